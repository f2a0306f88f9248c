//! Finds the values that cross a suspend, and recomputes the cheap ones on the far side.
//!
//! A value is recomputed if what it is made of takes no more room in the frame than it would itself. An address in
//! the frame takes none.

use hashbrown::{HashMap, HashSet};
use limpid_ir::{
    BinaryOp, Block, Builder, Id, IndexVec, Instruction, Kind, Module, ParameterFlags, Rewrite, Type, UnaryOp, Value,
    Values,
};
use smallvec::SmallVec;

use crate::funclet::Funclet;
use crate::shape::{Coroutine, Marker};

/// The most instructions that are spent on recomputing one value.
pub const LONGEST_RECIPE: u32 = 8;

pub struct Crossing {
    /// The values that a resumed funclet depends on. It may leave the others out: only the ramp's result uses them.
    pub is_needed: IndexVec<Value, bool>,
    pub crosses: IndexVec<Value, bool>,
    /// The blocks in which some funclet lacks a value.
    sites: HashSet<(Block, Value)>,
}

impl Crossing {
    pub fn find(coroutine: &Coroutine, funclets: &[Funclet]) -> Crossing {
        let (function, values) = (&coroutine.function, &coroutine.function.values);
        let mut is_resumed = IndexVec::filled(function.blocks.len(), false);
        funclets[1..]
            .iter()
            .flat_map(|funclet| funclet.blocks.iter().skip(1))
            .for_each(|&block| is_resumed[block] = true);
        let mut is_needed = IndexVec::filled(values.count(), false);
        let effects =
            coroutine.instructions().filter(|&(block, _, value)| is_resumed[block] && values.kind(value).has_effect());
        let mut pending: Vec<Value> = effects.map(|(_, _, value)| value).collect();
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut is_needed[value], true) {
                values.for_each_operand(value, |operand| pending.push(operand));
            }
        }
        let (mut crosses, mut sites) = (IndexVec::filled(values.count(), false), HashSet::new());
        for funclet in &funclets[1..] {
            for node in funclet.blocks.ids() {
                let users = funclet.instructions(coroutine, node).iter();
                for &user in users.filter(|&&user| is_needed[user] && !is_lifetime_marker(values, user)) {
                    funclet.for_each_use(coroutine, node, user, |operand, at| {
                        if !funclet.has(coroutine, operand, at) {
                            crosses[operand] = true;
                            sites.insert((funclet.blocks[at], operand));
                        }
                    });
                }
            }
        }
        Crossing { is_needed, crosses, sites }
    }
}

pub fn is_lifetime_marker(values: &Values, value: Value) -> bool {
    use limpid_ir::Intrinsic::{LifetimeEnd, LifetimeStart};
    matches!(values.kind(value), Kind::Intrinsic(LifetimeStart | LifetimeEnd, _))
}

/// Whether the operation is quick, cannot trap, and gives the same result each time, which `freeze` does not.
fn is_cheap(instruction: &Instruction) -> bool {
    let is_simple = |ty: Type| ty.is_scalar() && ty.bits() <= 64;
    is_simple(instruction.ty)
        && match instruction.kind {
            Kind::Binary(op, ..) if op.is_float() => op <= BinaryOp::FloatMultiply,
            Kind::Binary(op, ..) => op <= BinaryOp::Xor && !op.is_division(),
            Kind::Cast(..) | Kind::Offset { .. } | Kind::Compare(..) | Kind::Select(..) => true,
            kind => matches!(kind, Kind::Unary(UnaryOp::FloatNegate, _)),
        }
}

/// Which values are recomputed wherever they are lacking.
fn choose(module: &Module, coroutine: &Coroutine, crossing: &Crossing) -> IndexVec<Value, bool> {
    let values = &coroutine.function.values;
    let mut is_recomputed = IndexVec::filled(values.count(), false);
    // For each recomputed value, the bytes of frame and the instructions that it takes.
    let mut costs = IndexVec::filled(values.count(), (0, 0));
    for (_, _, value) in coroutine.instructions().filter(|&(_, _, value)| is_cheap(&values[value])) {
        let (mut bytes, mut length) = (0, 1);
        values.for_each_operand(value, |operand| {
            let is_object = matches!(values.kind(operand), Kind::Alloca { .. })
                || coroutine.parameter_flags(module, operand).contains(ParameterFlags::BY_VALUE);
            if is_recomputed[operand] {
                (bytes, length) = (bytes + costs[operand].0, length + costs[operand].1);
            } else if !(is_object || coroutine.is_everywhere(operand) || crossing.crosses[operand]) {
                bytes += module.types.size(values.ty(operand));
            }
        });
        is_recomputed[value] = length <= LONGEST_RECIPE && bytes <= module.types.size(values.ty(value));
        costs[value] = (bytes, length);
    }
    is_recomputed
}

pub fn rematerialize(module: &Module, coroutine: &mut Coroutine, funclets: &[Funclet]) {
    let crossing = Crossing::find(coroutine, funclets);
    let is_recomputed = choose(module, coroutine, &crossing);
    let is_wanted = |block: Block, value: Value| crossing.sites.contains(&(block, value)) && is_recomputed[value];
    // What is used on the way out of each block: by the phis of its successors, or by a marker that stays alone.
    let mut leaving = IndexVec::<Block, Vec<(Value, Block)>>::filled(coroutine.function.blocks.len(), Vec::new());
    let mut is_alone = IndexVec::filled(coroutine.function.blocks.len(), false);
    for &block in &coroutine.graph.reverse_postorder {
        let (function, predecessors) = (&coroutine.function, &coroutine.graph.predecessors[block]);
        for &phi in function.phis(block) {
            predecessors.iter().for_each(|&from| leaving[from].push((phi, block)));
        }
        if let Some(Marker::Suspend(_) | Marker::End { .. }) = coroutine.marker_of(block) {
            is_alone[block] = true;
            leaving[predecessors[0]].push((function.instructions(block)[0], block));
        }
    }
    // `objects` shares more fields if the instructions stay in the order of the source.
    let mut blocks = coroutine.graph.reverse_postorder.clone();
    blocks.sort_unstable_by_key(|&block| coroutine.function.blocks[block].instructions.start);
    let mut rewrite = Rewrite::default();
    rewrite.start(&mut coroutine.function);
    let builder = &mut Builder::new(&mut coroutine.function);
    for block in blocks {
        let mut recipes = Recipes { is_recomputed: &is_recomputed, copies: HashMap::new() };
        rewrite.enter(builder, block);
        while let Some(value) = rewrite.next(builder) {
            let kind = builder.function.values.kind(value);
            if !is_alone[block] && !matches!(kind, Kind::Phi { .. }) {
                recipes.supply(builder, value, |operand| is_wanted(block, operand));
            }
            for &(user, successor) in leaving[block].iter().filter(|_| kind.is_terminator()) {
                match coroutine.incoming.get_mut(&(user, block)) {
                    Some(given) if is_wanted(block, *given) => *given = recipes.recompute(builder, *given),
                    Some(_) => {}
                    None => recipes.supply(builder, user, |operand| is_wanted(successor, operand)),
                }
            }
            builder.place(value);
        }
    }
    rewrite.finish(&mut coroutine.function);
    coroutine.restate();
}

/// The copies that have been made in one block.
struct Recipes<'a> {
    is_recomputed: &'a IndexVec<Value, bool>,
    copies: HashMap<Value, Value>,
}

impl Recipes<'_> {
    /// Recomputes the wanted operands of `user`, and makes it use the copies.
    fn supply(&mut self, builder: &mut Builder, user: Value, is_wanted: impl Fn(Value) -> bool) {
        let mut operands = SmallVec::<[Value; 4]>::new();
        builder.function.values.for_each_operand(user, |operand| operands.push(operand));
        operands
            .iter_mut()
            .filter(|operand| is_wanted(**operand))
            .for_each(|operand| *operand = self.recompute(builder, *operand));
        let mut operands = operands.into_iter();
        builder.function.values.map_operands(user, |own| operands.next().unwrap_or(own));
    }

    fn recompute(&mut self, builder: &mut Builder, value: Value) -> Value {
        if let Some(&copy) = self.copies.get(&value) {
            return copy;
        }
        // The copy belongs to the line that uses it, so stepping does not go back.
        let original = Instruction { location: builder.location, ..builder.function.values[value] };
        let copy = builder.function.values.instructions.push(original);
        let is_recomputed = self.is_recomputed;
        self.supply(builder, copy, |operand| is_recomputed.get(operand.index()) == Some(&true));
        builder.place(copy);
        self.copies.insert(value, copy);
        copy
    }
}
