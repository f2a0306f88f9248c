//! Condition codes.

use limpid_ir::Predicate;
use limpid_machine::{Operand, Operands};

/// Numbered as the hardware encodes it, so that the lowest bit inverts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub const EQ: Condition = Condition(0);
    pub const NE: Condition = Condition(1);
    pub const HS: Condition = Condition(2);
    pub const LO: Condition = Condition(3);
    pub const MI: Condition = Condition(4);
    pub const PL: Condition = Condition(5);
    pub const VS: Condition = Condition(6);
    pub const VC: Condition = Condition(7);
    pub const HI: Condition = Condition(8);
    pub const LS: Condition = Condition(9);
    pub const GE: Condition = Condition(10);
    pub const LT: Condition = Condition(11);
    pub const GT: Condition = Condition(12);
    pub const LE: Condition = Condition(13);

    /// What holds after a comparison for which `predicate` is true. Four predicates on floats have no one code.
    pub fn of(predicate: Predicate) -> Option<Condition> {
        Some(match predicate {
            Predicate::EQ | Predicate::OEQ => Condition::EQ,
            Predicate::NE | Predicate::UNE => Condition::NE,
            Predicate::UGE => Condition::HS,
            Predicate::ULT => Condition::LO,
            Predicate::UGT => Condition::HI,
            Predicate::ULE | Predicate::OLE => Condition::LS,
            Predicate::SGE | Predicate::OGE => Condition::GE,
            Predicate::SLT => Condition::LT,
            Predicate::SGT | Predicate::OGT => Condition::GT,
            Predicate::SLE => Condition::LE,
            Predicate::OLT => Condition::MI,
            Predicate::ORD => Condition::VC,
            Predicate::ONE | Predicate::UEQ | Predicate::TRUE | Predicate::FALSE => return None,
            unordered => Condition::of(unordered.inverse())?.inverse(),
        })
    }

    pub fn inverse(self) -> Condition {
        Condition(self.0 ^ 1)
    }

    pub fn inverted_if(self, is_inverted: bool) -> Condition {
        Condition(self.0 ^ u8::from(is_inverted))
    }

    /// Flags for which it holds, as the four bits N, Z, C and V.
    pub fn satisfying_flags(self) -> i32 {
        [0b0100, 0, 0b0010, 0, 0b1000, 0, 0b0001, 0, 0b0010, 0, 0, 0b1000, 0, 0b0100][usize::from(self.0)]
    }
}

impl From<Condition> for Operand {
    fn from(condition: Condition) -> Operand {
        Operand::Condition(condition.0)
    }
}

impl Operands for Condition {
    #[inline]
    fn append_to(self, pool: &mut Vec<Operand>) {
        pool.push(self.into());
    }
}
