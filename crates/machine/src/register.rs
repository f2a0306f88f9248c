//! Physical and virtual registers.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Index, IndexMut, Sub, SubAssign};

use limpid_ir::{Type, define_index, spelled_enum};

use crate::persistent::difference_mask;

define_index! {
    /// An SSA value. It keeps this name after allocation, wherever it is.
    pub struct VReg;
}

/// A physical register: 32 general ones, then 32 vector ones, each numbered as the hardware encodes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MCRegister(u8);

impl MCRegister {
    pub const COUNT: usize = 64;
    /// The constant register of a target that has one. It is in no set and no table.
    pub const ZERO: MCRegister = MCRegister(64 + 31);
    /// Where a register has not been chosen.
    pub const NONE: MCRegister = MCRegister(u8::MAX);

    pub const fn general(number: u8) -> MCRegister {
        MCRegister(number)
    }

    pub const fn vector(number: u8) -> MCRegister {
        MCRegister(32 + number)
    }

    /// The number within its bank.
    #[inline]
    pub const fn number(self) -> u8 {
        self.0 & 31
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }

    #[inline]
    pub fn bank(self) -> Bank {
        if self.0 & 32 == 0 { Bank::General } else { Bank::Vector }
    }

    #[inline]
    pub fn get(self) -> Option<MCRegister> {
        (self != MCRegister::NONE).then_some(self)
    }
}

spelled_enum! {
    pub enum Bank {
        General = b"general",
        Vector = b"vector",
    }
}

impl Bank {
    #[inline]
    pub fn registers(self) -> RegisterSet {
        RegisterSet::of_bank(self, u32::MAX)
    }
}

spelled_enum! {
    /// The bank that a value lives in, and how much of the register a copy must keep.
    pub enum RegisterClass {
        General32 = b"g32",
        General64 = b"g64",
        Float32 = b"f32",
        Float64 = b"f64",
        Vector128 = b"v128",
    }
}

impl RegisterClass {
    /// The class of a legal type.
    #[inline]
    pub fn of(ty: Type) -> RegisterClass {
        match (ty.is_integer_or_pointer(), ty.bits()) {
            (true, ..=32) => RegisterClass::General32,
            (true, _) => RegisterClass::General64,
            (false, ..=32) => RegisterClass::Float32,
            (false, 64) => RegisterClass::Float64,
            (false, _) => RegisterClass::Vector128,
        }
    }

    #[inline]
    pub fn bank(self) -> Bank {
        if self <= RegisterClass::General64 { Bank::General } else { Bank::Vector }
    }

    #[inline]
    pub fn bytes(self) -> u8 {
        [4, 8, 4, 8, 16][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegisterSet(u64);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet(0);
    pub const ALL: RegisterSet = RegisterSet(u64::MAX);

    pub const fn of(registers: &[MCRegister]) -> RegisterSet {
        match registers {
            [] => RegisterSet::EMPTY,
            [first, rest @ ..] => RegisterSet(1 << first.index() | RegisterSet::of(rest).0),
        }
    }

    /// The registers of `bank` whose numbers are the bits of `mask`.
    #[inline]
    pub const fn of_bank(bank: Bank, mask: u32) -> RegisterSet {
        RegisterSet((mask as u64) << (32 * bank as u32))
    }

    pub fn mask(self, bank: Bank) -> u32 {
        (self.0 >> (32 * bank as u32)) as u32
    }

    pub const fn union(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 | other.0)
    }

    /// False for [`MCRegister::NONE`].
    #[inline]
    pub fn contains(self, register: MCRegister) -> bool {
        self.0.checked_shr(register.0.into()).is_some_and(|bits| bits & 1 != 0)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn first(self) -> Option<MCRegister> {
        (self.0 != 0).then(|| MCRegister(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn last(self) -> Option<MCRegister> {
        (self.0 != 0).then(|| MCRegister(63 - self.0.leading_zeros() as u8))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = MCRegister> + Clone {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }

    /// Those that are in `preferred`, if there are any; otherwise all.
    #[inline]
    pub fn prefer(self, preferred: impl Into<RegisterSet>) -> RegisterSet {
        let both = self & preferred.into();
        if both.is_empty() { self } else { both }
    }
}

/// Empty for [`MCRegister::NONE`] and [`MCRegister::ZERO`].
impl From<MCRegister> for RegisterSet {
    #[inline]
    fn from(register: MCRegister) -> RegisterSet {
        RegisterSet(1u64.checked_shl(register.0.into()).unwrap_or(0))
    }
}

macro_rules! set_operator {
    ($operator:ident $method:ident, $assigning:ident $assign:ident, |$left:ident, $right:ident| $result:expr) => {
        impl<T: Into<RegisterSet>> $operator<T> for RegisterSet {
            type Output = RegisterSet;

            #[inline]
            fn $method(self, other: T) -> RegisterSet {
                let ($left, $right) = (self.0, other.into().0);
                RegisterSet($result)
            }
        }

        impl<T: Into<RegisterSet>> $assigning<T> for RegisterSet {
            #[inline]
            fn $assign(&mut self, other: T) {
                *self = self.$method(other);
            }
        }
    };
}

set_operator!(BitOr bitor, BitOrAssign bitor_assign, |left, right| left | right);
set_operator!(BitAnd bitand, BitAndAssign bitand_assign, |left, right| left & right);
set_operator!(Sub sub, SubAssign sub_assign, |left, right| left & !right);

/// Something for each physical register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterMap<T>(pub [T; MCRegister::COUNT]);

impl<T: Copy + Default> Default for RegisterMap<T> {
    fn default() -> Self {
        RegisterMap([T::default(); MCRegister::COUNT])
    }
}

impl<T: PartialEq> RegisterMap<T> {
    /// The registers for which the two maps differ.
    #[inline]
    pub fn differences(&self, other: &Self) -> RegisterSet {
        let rows = self.0.as_chunks().0.iter().zip(other.0.as_chunks().0).rev();
        RegisterSet(rows.fold(0, |set, (left, right)| set << 16 | u64::from(difference_mask(left, right))))
    }
}

impl<T> Index<MCRegister> for RegisterMap<T> {
    type Output = T;

    #[inline]
    fn index(&self, register: MCRegister) -> &T {
        &self.0[register.index()]
    }
}

impl<T> IndexMut<MCRegister> for RegisterMap<T> {
    #[inline]
    fn index_mut(&mut self, register: MCRegister) -> &mut T {
        &mut self.0[register.index()]
    }
}
