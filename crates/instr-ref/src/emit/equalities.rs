//! Writes a `DBG_EQUAL` wherever a branch has settled a value that a variable may need.

use limpid_ir::{BinaryOp, Block, CastOp, Id, Kind, Predicate, Type, Value, low_mask};
use limpid_machine::MachineBlock;
use limpid_machine::debug::{MachineRecord, Step};

use super::Emitter;
use super::recipes::DEEPEST;

/// How many operations are undone on the way from a branch's condition to a value.
const MOST_OPERATIONS: u8 = 4;

impl Emitter<'_> {
    pub fn write_equalities(&mut self) {
        let function = self.function;
        for block in function.blocks.ids() {
            let edges = function.successors(block);
            match function.terminator(block).map(|last| function.values.kind(last)) {
                Some(Kind::Branch(condition)) => {
                    for (edge, outcome) in edges.iter().zip([1, 0]) {
                        // Where the target has other ways in, the branch goes to a block for the edge.
                        if self.machine_successors(block).any(|successor| successor == edge.target) {
                            self.settle_in(edge.target, condition, outcome);
                        }
                    }
                }
                Some(Kind::JumpTable(index)) => {
                    let mut entries: Vec<(Block, u64)> = edges.iter().map(|edge| edge.target).zip(0..).collect();
                    entries.sort_unstable();
                    for target in self.machine_successors(block).collect::<Vec<_>>() {
                        let first = entries.partition_point(|entry| entry.0 < target);
                        let mut own = entries[first..].iter().take_while(|entry| entry.0 == target);
                        if let (Some(&(_, number)), None) = (own.next(), own.next()) {
                            self.settle_in(target, index, number);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Selection gives a machine block the number of its IR block, and numbers the blocks of edges after those.
    fn machine_successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.machine.successors(MachineBlock::new(block.index())).iter().map(|edge| Block::new(edge.block.index()))
    }

    fn settle_in(&mut self, block: Block, value: Value, bits: u64) {
        self.position = self.function.blocks[block].instructions.start;
        self.settle(value, bits, MOST_OPERATIONS);
    }

    /// Says that `value` is `bits`, and what follows from that for its operands.
    fn settle(&mut self, value: Value, bits: u64, operations: u8) -> Option<()> {
        let (values, ty) = (&self.function.values, self.function.values.ty(value));
        (ty.is_integer_or_pointer() && !values.kind(value).is_constant()).then_some(())?;
        let (ones, bits) = (low_mask(ty.bits()), bits & low_mask(ty.bits()));
        if let Some((name, _)) = self.own_name(value) {
            let expression = self.list(&[Step::Constant(bits)]);
            self.push(MachineRecord::Equal { value: name, expression });
        }
        let operations = operations.checked_sub(1)?;
        let mut both = |left, right| {
            self.settle(left, bits, operations);
            self.settle(right, bits, operations)
        };
        match values.kind(value) {
            Kind::Binary(BinaryOp::And, left, right) if bits == ones => both(left, right),
            Kind::Binary(BinaryOp::Or, left, right) if bits == 0 => both(left, right),
            // A select between booleans is how the optimiser writes `&&` and `||`.
            Kind::Select(left, right, other) if ty == Type::I1 && bits == 1 && values.unsigned(other) == Some(0) => {
                both(left, right)
            }
            Kind::Select(left, other, right) if ty == Type::I1 && bits == 0 && values.unsigned(other) == Some(1) => {
                both(left, right)
            }
            Kind::Binary(BinaryOp::Add, left, right) => {
                self.settle(left, bits.wrapping_sub(values.unsigned(right)?), operations)
            }
            Kind::Binary(BinaryOp::Xor, left, right) => self.settle(left, bits ^ values.unsigned(right)?, operations),
            Kind::Cast(CastOp::ZeroExtend | CastOp::SignExtend, source) => self.settle(source, bits, operations),
            Kind::Compare(predicate @ (Predicate::EQ | Predicate::NE), left, right) => {
                match (values.unsigned(right), (predicate == Predicate::EQ) == (bits == 1)) {
                    (Some(constant), true) => self.settle(left, constant, operations),
                    (Some(0), false) => self.settle(left, self.only_other_value(left)?, operations),
                    (None, true) if !values.kind(right).is_constant() => {
                        self.equate(left, right);
                        self.equate(right, left)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// What a test of one bit gives if it does not give zero.
    fn only_other_value(&self, value: Value) -> Option<u64> {
        let Kind::Binary(BinaryOp::And, _, mask) = self.function.values.kind(value) else { return None };
        self.function.values.unsigned(mask).filter(|mask| mask.is_power_of_two())
    }

    fn equate(&mut self, value: Value, other: Value) -> Option<()> {
        let (name, _) = self.own_name(value)?;
        let mut steps = self.operand(other, DEEPEST)?;
        // A call may pass the value zero-extended, under the same name.
        steps.push(Step::ZeroExtend(self.function.values.ty(value).bits() as u8));
        let expression = self.list(&steps);
        self.push(MachineRecord::Equal { value: name, expression });
        Some(())
    }
}
