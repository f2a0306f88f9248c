//! Guesses which way branches go, where the input does not say. Loops are accounted for later, on machine code.

use limpid_ir::{Block, Function, FunctionFlags, IndexVec, Kind, Module, Predicate, Value};

const COLD: u32 = 1;
const ORDINARY: u32 = 2048;
const UNLIKELY: u32 = 1280;

pub struct Guesses {
    /// Whether every path from the block ends the program, throws, or calls a cold function.
    is_cold: IndexVec<Block, bool>,
}

/// The attributes of a call and, if it is direct, of its callee.
pub fn call_flags(module: &Module, function: &Function, call: Value) -> FunctionFlags {
    let values = &function.values;
    let Some((operands, id)) = values[call].kind.call() else { return FunctionFlags::empty() };
    let callee = match values.kind(values[operands][0]) {
        Kind::Global(global, 0) => module.globals[global].function(),
        _ => None,
    };
    values.calls[id].flags | callee.map_or(FunctionFlags::empty(), |header| header.attributes.flags)
}

impl Guesses {
    pub fn new(module: &Module, function: &Function, reverse_postorder: &[Block]) -> Guesses {
        let mut is_cold = IndexVec::filled(function.blocks.len(), false);
        for &block in reverse_postorder.iter().rev() {
            let successors = function.successors(block);
            let is_cold_itself = |&value: &Value| match function.values[value].kind {
                Kind::Unreachable | Kind::LandingPad { .. } => true,
                Kind::Call(..) | Kind::Invoke(..) => call_flags(module, function, value).contains(FunctionFlags::COLD),
                _ => false,
            };
            is_cold[block] = (!successors.is_empty() && successors.iter().all(|edge| is_cold[edge.target]))
                || function.instructions(block).iter().any(is_cold_itself);
        }
        Guesses { is_cold }
    }

    /// The weight of the edge with this index.
    pub fn weight(&self, function: &Function, block: Block, index: usize) -> u32 {
        if self.is_cold[function.successors(block)[index].target] {
            return COLD;
        }
        let values = &function.values;
        let Some(Kind::Branch(condition)) = function.terminator(block).map(|last| values.kind(last)) else {
            return ORDINARY;
        };
        let unlikely_edge = match values.kind(condition) {
            Kind::Part(whole, 1) if matches!(values.kind(whole), Kind::Overflow(..)) => 0,
            Kind::Compare(predicate, left, right) => match (predicate, values.signed(right)) {
                (Predicate::EQ, _) if values.ty(left).is_pointer() => 0,
                (Predicate::NE, _) if values.ty(left).is_pointer() => 1,
                // A test of a flag says nothing about its outcome.
                _ if matches!(values.kind(left), Kind::Binary(limpid_ir::BinaryOp::And, ..)) => return ORDINARY,
                (Predicate::EQ, Some(0 | -1))
                | (Predicate::SLT, Some(0 | 1))
                | (Predicate::UNO | Predicate::OEQ, _) => 0,
                (Predicate::NE | Predicate::SGT, Some(0 | -1)) | (Predicate::ORD | Predicate::UNE, _) => 1,
                _ => return ORDINARY,
            },
            _ => return ORDINARY,
        };
        if index == unlikely_edge { UNLIKELY } else { ORDINARY }
    }
}
