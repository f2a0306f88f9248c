//! What a machine function says about its variables. No pass that changes code reads any of it.

use std::ops::Range;

use limpid_ir::expression::Fragment;
use limpid_ir::{
    DebugRecord, GlobalId, IndexVec, List, Metadata, NodeId, define_index, low_mask, sign_extend, spelled_enum,
};

use crate::{FrameIndex, MCRegister, VReg};

define_index! {
    pub struct VariableId;
}

/// A variable or label in one inlined copy of its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable {
    pub node: NodeId,
    pub inlined_at: Option<NodeId>,
}

impl Variable {
    /// What a record is about.
    #[inline]
    pub fn of(metadata: &Metadata, record: &DebugRecord) -> Option<Variable> {
        Some(Variable { node: record.subject, inlined_at: metadata.location(record.location?).inlined_at })
    }
}

spelled_enum! {
    /// An operation on two 64-bit words.
    pub enum Operator {
        Add = b"add",
        Subtract = b"sub",
        Multiply = b"mul",
        /// Signed.
        Divide = b"div",
        And = b"and",
        Or = b"or",
        Xor = b"xor",
        /// The amount of a shift is below 64.
        ShiftLeft = b"shl",
        ShiftRight = b"shr",
        ShiftRightSigned = b"sar",
        /// A comparison gives zero or one. The orderings are signed.
        Equal = b"eq",
        NotEqual = b"ne",
        Less = b"lt",
        LessOrEqual = b"le",
        Greater = b"gt",
        GreaterOrEqual = b"ge",
    }
}

impl Operator {
    /// `None` where the operation is undefined.
    pub fn apply(self, left: u64, right: u64) -> Option<u64> {
        let (signed_left, signed_right) = (left as i64, right as i64);
        let amount = || u32::try_from(right).ok();
        Some(match self {
            Operator::Add => left.wrapping_add(right),
            Operator::Subtract => left.wrapping_sub(right),
            Operator::Multiply => left.wrapping_mul(right),
            Operator::Divide => signed_left.checked_div(signed_right)? as u64,
            Operator::And => left & right,
            Operator::Or => left | right,
            Operator::Xor => left ^ right,
            Operator::ShiftLeft => left.checked_shl(amount()?)?,
            Operator::ShiftRight => left.checked_shr(amount()?)?,
            Operator::ShiftRightSigned => signed_left.checked_shr(amount()?)? as u64,
            Operator::Equal => (left == right).into(),
            Operator::NotEqual => (left != right).into(),
            Operator::Less => (signed_left < signed_right).into(),
            Operator::LessOrEqual => (signed_left <= signed_right).into(),
            Operator::Greater => (signed_left > signed_right).into(),
            Operator::GreaterOrEqual => (signed_left >= signed_right).into(),
        })
    }
}

/// One step of an expression, in postfix order, on a stack of 64-bit words.
///
/// The bits above a value's width are junk, so an expression extends its operands wherever that matters.
/// `(%3 zext.32 const.4 shr)` is the 32-bit value `%3` shifted right by four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// An SSA value, wherever it is. The analysis replaces it with a place or a recipe.
    Value(VReg),
    /// The address of a frame object. The analysis replaces it with `CallFrame`.
    Frame(FrameIndex),
    Constant(u64),
    /// What the register holds now. A vector register can only be a whole expression, as can its entry value.
    Register(MCRegister),
    /// What the register held when the function was entered.
    EntryValue(MCRegister),
    /// The call frame address plus this offset.
    CallFrame(i32),
    /// The address of a global that is not thread-local.
    Global(GlobalId),
    /// Replaces an address with the 1, 2, 4 or 8 bytes there, zero-extended.
    Load(u8),
    /// Extends from this many bits.
    ZeroExtend(u8),
    SignExtend(u8),
    Apply(Operator),
    /// Ends an expression that gives the variable's address, not its value.
    InMemory,
}

impl Step {
    /// Appends the step, folding it into the constants before it if it can.
    #[inline]
    pub fn fold_into(self, steps: &mut Vec<Step>, start: usize) {
        use Operator::{Add, Subtract};
        use Step::*;
        let (popped, folded) = match (&steps[start..], self) {
            (_, ZeroExtend(64..) | SignExtend(64..)) => return,
            (&[.., Constant(value)], ZeroExtend(bits)) => (1, Constant(value & low_mask(bits.into()))),
            (&[.., Constant(value)], SignExtend(bits)) => (1, Constant(sign_extend(value, bits.into()) as u64)),
            (&[.., ZeroExtend(inner)], ZeroExtend(outer)) => (1, ZeroExtend(inner.min(outer))),
            (&[.., ZeroExtend(inner) | SignExtend(inner)], ZeroExtend(outer) | SignExtend(outer)) if outer <= inner => {
                (1, self)
            }
            (&[.., ZeroExtend(_) | SignExtend(_)], SignExtend(_)) => return,
            (&[.., Load(bytes)], ZeroExtend(bits)) if bits >= 8 * bytes => return,
            (&[.., Constant(left), Constant(right)], Apply(operator))
                if let Some(result) = operator.apply(left, right) =>
            {
                (2, Constant(result))
            }
            (&[.., Constant(right)], Apply(Subtract)) => {
                steps.pop();
                steps.push(Constant(right.wrapping_neg()));
                return Apply(Add).fold_into(steps, start);
            }
            (&[.., _, Constant(0)], Apply(Add)) => return steps.truncate(steps.len() - 1),
            (&[.., CallFrame(base), Constant(offset)], Apply(Add))
                if let Ok(sum) = i32::try_from((offset as i64).saturating_add(base.into())) =>
            {
                (2, CallFrame(sum))
            }
            (&[.., Constant(first), Apply(Add), Constant(second)], Apply(Add)) => {
                steps.truncate(steps.len() - 3);
                steps.push(Constant(first.wrapping_add(second)));
                return self.fold_into(steps, start);
            }
            _ => (0, self),
        };
        steps.truncate(steps.len() - popped);
        steps.push(folded);
    }
}

/// An address that holds for the whole function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableAddress {
    /// It may be an incoming argument's.
    StackSlot(FrameIndex),
    EntryValue(MCRegister),
}

/// A variable, or a fragment of one, that always lives at one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariableDbgInfo {
    pub variable: VariableId,
    pub fragment: Option<Fragment>,
    pub address: VariableAddress,
    /// Steps that lead from `address` to the variable's own.
    pub expression: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub position: u32,
    pub kind: MachineRecord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineRecord {
    /// `DBG_INSTR_REF`: from here on, the fragment is this expression. If that is empty, it is unavailable.
    InstrRef { variable: VariableId, fragment: Option<Fragment>, expression: List },
    /// `DBG_PHI`: names what a register holds here, for a value that no instruction needs to define.
    Phi { register: MCRegister, bytes: u8, value: VReg },
    /// `DBG_EQUAL`: on the paths through here, the value is also this expression.
    Equal { value: VReg, expression: List },
    /// `DBG_LABEL`.
    Label(VariableId),
}

/// A way to compute a value from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub value: VReg,
    pub expression: List,
}

spelled_enum! {
    /// When a variable is described by an argument's entry value. Without a rule, that is the last resort.
    pub enum EntryRule {
        Never = b"never",
        /// Once the function has released its frame.
        InEpilogue = b"in-epilogue",
        Always = b"always",
    }
}

#[derive(Clone, Debug, Default)]
pub struct DebugInfo {
    pub variables: IndexVec<VariableId, Variable>,
    pub variable_info: Vec<VariableDbgInfo>,
    /// Sorted by position.
    pub records: Vec<Record>,
    pub recipes: Vec<Recipe>,
    pub entry_rules: Vec<(VariableId, EntryRule)>,
    /// Recipes that read memory. Each holds from the instruction that defines its value until memory may be written.
    pub loads: Vec<Recipe>,
    /// The pool of all expressions.
    pub steps: Vec<Step>,
}

impl DebugInfo {
    /// The entries of `variable_info` that are in stack slots.
    pub fn stack_slot_variables(&self) -> impl Iterator<Item = (FrameIndex, &VariableDbgInfo)> {
        self.variable_info.iter().filter_map(|info| match info.address {
            VariableAddress::StackSlot(slot) => Some((slot, info)),
            VariableAddress::EntryValue(_) => None,
        })
    }

    /// The entries of `variable_info` that are found from a register's entry value.
    pub fn entry_value_variables(&self) -> impl Iterator<Item = (MCRegister, &VariableDbgInfo)> {
        self.variable_info.iter().filter_map(|info| match info.address {
            VariableAddress::EntryValue(register) => Some((register, info)),
            VariableAddress::StackSlot(_) => None,
        })
    }

    /// The records at these positions, as indices.
    pub fn records_in(&self, positions: List) -> Range<usize> {
        if positions.is_empty() {
            return 0..0;
        }
        let first = self.records.partition_point(|record| record.position < positions.start);
        first..first + self.records[first..].iter().take_while(|record| record.position < positions.end()).count()
    }
}
