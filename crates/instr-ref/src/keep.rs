//! The part of `--keep-variables` that works on IR.
//!
//! Where paths give a variable different values and the program has no use for the result, no value exists that
//! could be kept. Such a variable gets a slot, and each of its records stores to that.

use hashbrown::HashMap;
use limpid_ir::expression::{self, Fragment};
use limpid_ir::graph::{Dominators, Graph};
use limpid_ir::{
    Access, Align, BinaryOp, Block, Build, Builder, DebugRecord, Function, Id, IndexVec, Kind, List, Module, Predicate,
    RecordKind, Rewrite, Type, Value, define_index, low_mask,
};
use limpid_machine::VReg;
use limpid_machine::debug::{Operator, Step};
use limpid_machine::persistent::{Map, Maps, Unmatched};

use crate::emit::Steps;
use crate::emit::expression::{Shape, Term, describe};

define_index! {
    /// One fragment of one variable.
    struct Key;
}

const SLOT: Access = Access { align: Align::of(16), ordering: limpid_ir::Ordering::NotAtomic, is_volatile: true };

/// Runs on legal IR.
pub fn store_merged_variables(module: &Module, function: &mut Function) {
    let mut numbers = HashMap::new();
    let keys: Vec<Option<Key>> = (function.records.iter())
        .map(|record| {
            let inlined_at = module.metadata.location(record.location?).inlined_at;
            let next = Key::new(numbers.len());
            is_value(record).then(|| *numbers.entry((record.subject, inlined_at, record.fragment)).or_insert(next))
        })
        .collect();
    let graph = function.graph();
    let is_contested = find_contested(function, &graph, &keys, numbers.len());
    if !is_contested.contains(&true) {
        return;
    }
    let storable = find_storable(function, &graph);
    let mut slots = IndexVec::<Key, Option<Value>>::filled(numbers.len(), None);
    let (mut rewrite, old_records, old_blocks) =
        (Rewrite::default(), function.records.clone(), function.blocks.clone());
    rewrite.start(function);
    let mut builder = Builder::new(function);
    for &block in &graph.reverse_postorder {
        rewrite.enter(&mut builder, block);
        for key in is_contested.ids().filter(|_| block == Block::FIRST).filter(|&key| is_contested[key]) {
            let count = builder.integer(Type::I64, 16);
            slots[key] = Some(builder.emit(Kind::Alloca { element: Type::I8, count, align: SLOT.align }, Type::PTR));
        }
        let mut old = Function::records_in(&old_records, old_blocks[block].instructions);
        while let first = builder.function.records.len()
            && let Some(value) = rewrite.next(&mut builder)
        {
            let carried = first..builder.function.records.len();
            for (new, old) in carried.clone().zip(&mut old) {
                if let Some(slot) = keys[old].and_then(|key| slots[key]).filter(|_| storable[old]) {
                    store_record(module, &mut builder, new, slot);
                }
            }
            // The records take effect once their stores have run.
            let position = builder.function.order.len() as u32;
            builder.function.records[carried].iter_mut().for_each(|record| record.position = position);
            builder.place(value);
        }
    }
    rewrite.finish(function);
}

fn is_value(record: &DebugRecord) -> bool {
    matches!(record.kind, RecordKind::Value | RecordKind::Assign { .. })
}

/// The keys that reach a join with different values, where no record then says which one they have.
fn find_contested(
    function: &Function,
    graph: &Graph<Block>,
    keys: &[Option<Key>],
    key_count: usize,
) -> IndexVec<Key, bool> {
    let (records, values) = (&function.records, &function.values);
    let is_same = |left: &DebugRecord, right: &DebugRecord| {
        values[left.operands] == values[right.operands]
            && left.expression.of(&values.words) == right.expression.of(&values.words)
    };
    let mut is_contested = IndexVec::filled(key_count, false);
    let mut maps = Maps::default();
    maps.reset(key_count);
    // Each key maps to a record, counted from one. Keeping the first of two makes the iteration end.
    let mut exits = IndexVec::<Block, Option<Map>>::filled(function.blocks.len(), None);
    graph.iterate_forwards(|block| {
        let own = Function::records_in(records, function.blocks[block].instructions);
        let first_position = function.blocks[block].instructions.start + function.phis(block).len() as u32;
        let opening = || own.clone().take_while(|&index| records[index].position <= first_position);
        let incoming = graph.predecessors[block].iter().filter_map(|&from| exits[from]);
        let joined = incoming.reduce(|left, right| {
            maps.merge(left, right, Unmatched::Drop, |key, left, right| {
                let key = Key::new(key as usize);
                let agree = is_contested[key] || is_same(&records[left as usize - 1], &records[right as usize - 1]);
                is_contested[key] |= !agree && opening().all(|index| keys[index] != Some(key));
                left
            })
        });
        let mut map = joined.unwrap_or_default();
        for (index, key) in own.clone().filter_map(|index| Some((index, keys[index]?))) {
            maps.set(
                &mut map,
                key.index() as u32,
                if records[index].operands.is_empty() { 0 } else { index as u32 + 1 },
            );
        }
        maps.freeze();
        exits[block].replace(map).is_none_or(|old| !maps.are_equal(old, map))
    });
    is_contested
}

/// For each record, whether code can stand at its position and read its operands there.
fn find_storable(function: &Function, graph: &Graph<Block>) -> Vec<bool> {
    let (values, dominators) = (&function.values, Dominators::new(graph));
    let mut definitions = IndexVec::<Value, Option<(Block, u32)>>::filled(values.count(), None);
    for &block in &graph.reverse_postorder {
        let positions = function.blocks[block].instructions;
        (positions.start..)
            .zip(function.instructions(block))
            .for_each(|(position, &value)| definitions[value] = Some((block, position)));
    }
    let is_storable = |record: &DebugRecord| {
        let next = function.order[record.position as usize];
        let is_defined = |&operand: &Value| match (definitions[operand], definitions[next]) {
            (Some((home, position)), Some((block, _))) if home == block => position < record.position,
            (Some((home, _)), Some((block, _))) => {
                dominators.dominates(home, block) && !values.kind(operand).is_terminator()
            }
            _ => matches!(values.kind(operand), Kind::Bits(_) | Kind::Parameter(_)),
        };
        // Nothing may come between a tail call and its return.
        let is_pinned = matches!(values.kind(next), Kind::Phi { .. } | Kind::LandingPad { .. } | Kind::Return(_));
        !is_pinned
            && values[record.operands]
                .iter()
                .all(|operand| is_defined(operand) && limpid_transform::is_legal(values.ty(*operand)))
    };
    function.records.iter().map(is_storable).collect()
}

/// Computes what a record describes, stores it, and makes the record name the slot. Leaves any that it cannot compute.
fn store_record(module: &Module, builder: &mut Builder, index: usize, slot: Value) -> Option<()> {
    let (record, values) = (builder.function.records[index], &builder.function.values);
    let (operands, words) = (values[record.operands].to_vec(), record.expression.of(&values.words));
    // Each operand stands in the steps as the value with its index.
    let term = |(position, &operand): (usize, &Value)| {
        Term::new(Steps::from_slice(&[Step::Value(VReg::new(position))]), values.ty(operand))
    };
    let (terms, shape): (Vec<Term>, _) =
        (operands.iter().enumerate().map(term).collect(), Shape::of(module.metadata.node(record.subject)));
    let is_trusted = !expression::operations(words).any(|operation| operation.code == expression::ENTRY_VALUE)
        && !crate::emit::has_stand_in(values, &record);
    let pieces = describe(&terms, words, false, shape, record.fragment).filter(|_| is_trusted)?;
    let [(fragment, steps)]: &[(Option<Fragment>, Steps); 1] = pieces[..].try_into().ok()?;
    let is_computable = |step: &Step| !matches!(step, Step::InMemory | Step::Load(_) | Step::Apply(Operator::Divide));
    (*fragment == record.fragment && steps.iter().all(is_computable)).then_some(())?;
    let value = match steps[..] {
        [Step::Value(only)] => operands[only.index()],
        _ => compute(builder, &operands, steps)?,
    };
    builder.store(value, slot, SLOT);
    let values = &mut builder.function.values;
    let (operands, expression) = (values.list([slot]), List::append(&mut values.words, [gimli::DW_OP_deref.0.into()]));
    builder.function.records[index] = DebugRecord { kind: RecordKind::Value, operands, expression, ..record };
    Some(())
}

fn compute(builder: &mut Builder, operands: &[Value], steps: &[Step]) -> Option<Value> {
    let mut stack = Vec::new();
    for &step in steps {
        let result = match step {
            Step::Value(index) if builder.type_of(operands[index.index()]).is_pointer() => {
                builder.reinterpret(operands[index.index()], Type::I64)
            }
            Step::Value(index) => builder.resize(operands[index.index()], Type::I64, false),
            Step::Constant(value) => builder.integer(Type::I64, value as i64),
            Step::ZeroExtend(bits) => builder.with_constant(BinaryOp::And, stack.pop()?, low_mask(bits.into()) as i64),
            Step::SignExtend(bits) => {
                let raised = builder.with_constant(BinaryOp::ShiftLeft, stack.pop()?, 64 - i64::from(bits));
                builder.with_constant(BinaryOp::ShiftRightSigned, raised, 64 - i64::from(bits))
            }
            Step::Apply(operator) => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                apply(builder, operator, left, right)?
            }
            _ => return None,
        };
        stack.push(result);
    }
    stack.pop()
}

fn apply(builder: &mut Builder, operator: Operator, left: Value, right: Value) -> Option<Value> {
    let mut compare = |predicate: Predicate| {
        let outcome = builder.compare(predicate, left, right);
        Some(builder.resize(outcome, Type::I64, false))
    };
    let op = match operator {
        Operator::Add => BinaryOp::Add,
        Operator::Subtract => BinaryOp::Subtract,
        Operator::Multiply => BinaryOp::Multiply,
        Operator::And => BinaryOp::And,
        Operator::Or => BinaryOp::Or,
        Operator::Xor => BinaryOp::Xor,
        Operator::ShiftLeft => BinaryOp::ShiftLeft,
        Operator::ShiftRight => BinaryOp::ShiftRight,
        Operator::ShiftRightSigned => BinaryOp::ShiftRightSigned,
        Operator::Equal => return compare(Predicate::EQ),
        Operator::NotEqual => return compare(Predicate::NE),
        Operator::Less => return compare(Predicate::SLT),
        Operator::LessOrEqual => return compare(Predicate::SLE),
        Operator::Greater => return compare(Predicate::SGT),
        Operator::GreaterOrEqual => return compare(Predicate::SGE),
        // It could trap.
        Operator::Divide => return None,
    };
    Some(builder.binary(op, left, right))
}
