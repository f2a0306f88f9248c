//! Copies constants from one function to another, and inlines the helpers of async suspends.
//!
//! Inlined code takes the location of its call and brings no variables: the helpers are not part of the source.

use hashbrown::HashMap;
use limpid_ir::{
    Block, Build, Builder, Edge, Function, FunctionFlags, Kind, Module, TailKind, Type, Value, Values, limits,
};
use smallvec::SmallVec;

/// The copies of one function's constants and constant expressions.
#[derive(Default)]
pub struct Constants {
    for_code: HashMap<Value, Value>,
    /// Kept apart, because an expression that only a record uses must not become code.
    for_records: HashMap<Value, Value>,
}

impl Constants {
    pub fn for_code(&mut self, source: &Values, value: Value, target: &mut Function) -> Value {
        import(&mut self.for_code, source, value, &mut target.values, &mut target.constant_expressions)
    }

    pub fn for_record(&mut self, source: &Values, value: Value, target: &mut Function) -> Value {
        import(&mut self.for_records, source, value, &mut target.values, &mut Vec::new())
    }
}

/// The reader limits how deep this goes.
fn import(
    known: &mut HashMap<Value, Value>,
    source: &Values,
    value: Value,
    target: &mut Values,
    expressions: &mut Vec<Value>,
) -> Value {
    if let Some(&copy) = known.get(&value) {
        return copy;
    }
    let mut operands = SmallVec::<[Value; 4]>::new();
    source.for_each_operand(value, |operand| operands.push(import(known, source, operand, target, expressions)));
    let copy = target.copy_from(source, value, &operands);
    expressions.extend((!source.kind(value).is_constant()).then_some(copy));
    known.insert(value, copy);
    copy
}

/// Whether the helper's body can stand in for a call of it in `caller` with these types.
pub fn can_inline(module: &Module, caller: &Function, helper: &Function, arguments: &[Value], result: Type) -> bool {
    let header = module.header(helper.id);
    let is_plain = |parameter: &limpid_ir::Parameter| parameter.attributes.pointee.is_none();
    header
        .signature
        .parameters
        .iter()
        .map(|parameter| parameter.ty)
        .eq(arguments.iter().map(|&value| caller.values.ty(value)))
        && header.signature.parameters.iter().all(is_plain)
        && header.signature.result.ty == result
        && !header.signature.is_variadic
        && header.personality.is_none()
        && !header.attributes.flags.contains(FunctionFlags::NO_INLINE)
        && helper.labels.is_empty()
}

/// Whether `caller` can promise a tail call with this convention and these arguments.
pub fn tail_kind(
    module: &Module,
    caller: &Function,
    convention: limpid_ir::CallingConvention,
    arguments: &[Value],
) -> TailKind {
    let types =
        |values: &'_ [Value]| values.iter().map(|&value| caller.values.ty(value)).collect::<SmallVec<[Type; 8]>>();
    let is_possible = module.header(caller.id).signature.convention == convention
        && (convention.guarantees_tail_calls() || types(arguments) == types(&caller.parameters));
    if is_possible { TailKind::Required } else { TailKind::Allowed }
}

/// Copies the helper's body to the end of the current block. A helper with a result must have only one block, and the
/// result is returned. The returns of any other helper become the caller's.
pub fn inline(module: &Module, builder: &mut Builder, helper: &Function, arguments: &[Value]) -> Option<Value> {
    let (source, graph) = (&helper.values, helper.graph());
    let mut known: HashMap<Value, Value> = helper.parameters.iter().copied().zip(arguments.iter().copied()).collect();
    let mut copy_of = |builder: &mut Builder, value: Value, copy: Option<Value>| {
        let function = &mut *builder.function;
        known.extend(copy.map(|copy| (value, copy)));
        import(&mut known, source, value, &mut function.values, &mut function.constant_expressions)
    };
    let mut blocks = HashMap::<Block, Block>::from([(Block::FIRST, builder.block())]);
    blocks.extend(graph.reverse_postorder[1..].iter().map(|&block| (block, builder.new_block())));
    let mut phis = Vec::new();
    for &block in &graph.reverse_postorder {
        if block != Block::FIRST {
            builder.begin(blocks[&block]);
        }
        for &value in helper.instructions(block) {
            let copy = match source.kind(value) {
                Kind::Return(Some(result)) => return Some(copy_of(builder, result, None)),
                Kind::Phi { .. } => builder.emit(source.kind(value), source.ty(value)),
                _ => {
                    let mut operands = SmallVec::<[Value; 4]>::new();
                    source.for_each_operand(value, |operand| operands.push(copy_of(builder, operand, None)));
                    let copy = builder.function.values.copy_from(source, value, &operands);
                    builder.function.values[copy].location = builder.location;
                    if let Kind::Call(_, id) = builder.function.values.kind(copy)
                        && let info = builder.function.values.calls[id]
                        && info.tail == TailKind::Required
                    {
                        let is_last = source.ty(value) == Type::VOID;
                        let tail = if is_last {
                            tail_kind(module, builder.function, info.convention, &operands[1..])
                        } else {
                            TailKind::None
                        };
                        builder.function.values.calls[id].tail = tail;
                    }
                    builder.place(copy);
                    copy
                }
            };
            copy_of(builder, value, Some(copy));
            phis.extend(matches!(source.kind(value), Kind::Phi { .. }).then_some((value, copy)));
        }
        let edges = helper.successors(block).iter().map(|edge| Edge { target: blocks[&edge.target], ..*edge });
        builder.function.set_successors(blocks[&block], edges);
    }
    for (phi, copy) in phis {
        let incoming = helper.incoming(phi).filter(|&(from, _)| graph.is_reachable(from));
        let incoming: Vec<_> = incoming.map(|(from, value)| (blocks[&from], copy_of(builder, value, None))).collect();
        builder.function.values[copy].kind = builder.function.phi_kind(incoming);
    }
    None
}

/// One step from the context that a continuation is given towards the coroutine's own.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Add(u64),
    Load,
}

/// What a projection does with its parameter, if it only follows pointers.
pub fn projection_steps(projection: &Function) -> Option<Vec<Step>> {
    let values = &projection.values;
    let Kind::Return(Some(mut value)) = values.kind(projection.terminator(Block::FIRST)?) else { return None };
    let mut steps = Vec::new();
    for _ in 0..limits::NESTING {
        value = match values.kind(value) {
            Kind::Parameter(_) => return Some(steps.into_iter().rev().collect()),
            Kind::Cast(limpid_ir::CastOp::Bit, source) => source,
            Kind::Load(address, _) => {
                steps.push(Step::Load);
                address
            }
            Kind::Offset { base, index, scale } => {
                steps.push(Step::Add(u64::try_from(values.signed(index)?).ok()?.checked_mul(scale.into())?));
                base
            }
            _ => return None,
        };
    }
    None
}
