//! `va_arg` and `va_copy`, written with selects so that they need no blocks.
//!
//! | Convention | `va_list` |
//! |---|---|
//! | System V | `{ i32 general_offset, i32 float_offset, ptr stack, ptr registers }` |
//! | AAPCS64 | `{ ptr stack, ptr general_top, ptr float_top, i32 general_offset, i32 float_offset }` |
//! | Win64, and Apple's AArch64 | `ptr stack` |

use limpid_ir::{
    Access, Align, Architecture, BinaryOp, Build, CallingConvention, CastOp, Intrinsic, Kind, Predicate, Type, Value,
};

use crate::expander::Expander;
use crate::parts::Form;

#[derive(Clone, Copy)]
enum ListKind {
    SystemV,
    Aapcs,
    Apple,
    Win64,
}

/// How an argument is passed.
#[derive(Clone, Copy)]
struct Argument {
    is_general: bool,
    /// A multiple of eight.
    bytes: i64,
    is_aligned_to_16: bool,
}

fn in_list() -> Access {
    Access::aligned(Align::of(8))
}

impl Expander<'_> {
    fn list_kind(&mut self) -> Option<ListKind> {
        let convention = self.module.header(self.builder.function.id).signature.convention;
        match self.module.triple.architecture() {
            Architecture::Other => {
                self.fail(Type::VOID, format!("variable arguments are not supported for {}", self.module.triple));
                None
            }
            _ if convention == CallingConvention::Win64 => Some(ListKind::Win64),
            Architecture::X86_64 => Some(ListKind::SystemV),
            Architecture::AArch64 if self.module.triple.is_apple() => Some(ListKind::Apple),
            Architecture::AArch64 => Some(ListKind::Aapcs),
        }
    }

    pub(crate) fn copy_argument_list(&mut self, destination: Value, source: Value) {
        let bytes = match self.list_kind() {
            Some(ListKind::SystemV) => 24,
            Some(ListKind::Aapcs) => 32,
            Some(ListKind::Apple | ListKind::Win64) | None => 8,
        };
        let (length, is_volatile) = (self.integer(Type::I64, bytes), self.integer(Type::I1, 0));
        self.transfer_memory(Intrinsic::MemoryCopy, [destination, source, length, is_volatile]);
    }

    pub(crate) fn next_argument(&mut self, list: Value, ty: Type) -> Value {
        let Some(kind) = self.list_kind() else { return self.poison(ty) };
        let most_bits = if matches!(kind, ListKind::Win64) { 64 } else { 128 };
        if ty.is_aggregate() || ty.bits() > most_bits || matches!(Form::of(ty), Form::Mask | Form::Scalarized) {
            return self.fail(ty, format!("va_arg of type {} is not supported", self.module.types.display(ty)));
        }
        if let Some(wide) = self.promoted_unnamed_type(ty) {
            let promoted = self.next_argument(list, wide);
            return self.cast(CastOp::FloatTruncate, promoted, ty);
        }
        let is_large = ty.bits() > 64;
        let argument = Argument {
            is_general: ty.is_integer_or_pointer(),
            bytes: if is_large { 16 } else { 8 },
            is_aligned_to_16: is_large,
        };
        let address = match kind {
            ListKind::SystemV if ty == Type::F80 => self.take_argument(list, 8, argument, None),
            ListKind::SystemV => {
                let saved = self.system_v_register(list, argument);
                self.take_argument(list, 8, argument, Some(saved))
            }
            ListKind::Aapcs => {
                let saved = self.aapcs_register(list, argument);
                self.take_argument(list, 0, argument, Some(saved))
            }
            ListKind::Apple | ListKind::Win64 => self.take_argument(list, 0, argument, None),
        };
        self.load(ty, address, in_list())
    }

    /// Apple's AArch64 convention passes an unnamed float of any narrower type as a `double`.
    pub(crate) fn promoted_unnamed_type(&self, ty: Type) -> Option<Type> {
        let triple = &self.module.triple;
        (ty.is_float() && ty.bits() < 64 && triple.is_apple() && triple.architecture() == Architecture::AArch64)
            .then_some(Type::F64)
    }

    fn round_up_to_16(&mut self, value: Value) -> Value {
        let raised = self.with_constant(BinaryOp::Add, value, 15);
        self.with_constant(BinaryOp::And, raised, -16)
    }

    /// The argument's address: `saved.1` if `saved.0`, and else on the stack, which is then advanced.
    fn take_argument(&mut self, list: Value, field: u64, argument: Argument, saved: Option<(Value, Value)>) -> Value {
        let stack = self.load_at(Type::PTR, list, field, in_list());
        let mut address = stack;
        if argument.is_aligned_to_16 {
            let bits = self.reinterpret(stack, Type::I64);
            let rounded = self.round_up_to_16(bits);
            address = self.reinterpret(rounded, Type::PTR);
        }
        let mut next = self.offset(address, argument.bytes);
        if let Some((is_saved, in_area)) = saved {
            (address, next) = (self.select(is_saved, in_area, address), self.select(is_saved, stack, next));
        }
        self.store_at(next, list, field, in_list());
        address
    }

    /// The address at `index` in the area that a field of the list points to.
    fn in_area(&mut self, list: Value, field: u64, index: Value) -> Value {
        let base = self.load_at(Type::PTR, list, field, in_list());
        self.emit(Kind::Offset { base, index, scale: 1 }, Type::PTR)
    }

    /// Whether the argument came in registers, and where they were saved.
    fn system_v_register(&mut self, list: Value, argument: Argument) -> (Value, Value) {
        let (field, step, end) = if argument.is_general { (0, argument.bytes, 6 * 8) } else { (4, 16, 6 * 8 + 8 * 16) };
        let offset = self.load_at(Type::I32, list, field, in_list());
        let (is_saved, advanced) = (
            self.compare_constant(Predicate::ULE, offset, end - step),
            self.with_constant(BinaryOp::Add, offset, step),
        );
        let next = self.select(is_saved, advanced, offset);
        self.store_at(next, list, field, in_list());
        (is_saved, self.in_area(list, 16, offset))
    }

    /// Offsets count up to zero. An argument that does not fit uses up the registers that are left.
    fn aapcs_register(&mut self, list: Value, argument: Argument) -> (Value, Value) {
        let (top, field, step) = if argument.is_general { (8, 24, argument.bytes) } else { (16, 28, 16) };
        let mut offset = self.load_at(Type::I32, list, field, in_list());
        if argument.is_general && argument.is_aligned_to_16 {
            offset = self.round_up_to_16(offset);
        }
        let (is_saved, advanced) =
            (self.compare_constant(Predicate::SLT, offset, 0), self.with_constant(BinaryOp::Add, offset, step));
        let next = self.select(is_saved, advanced, offset);
        self.store_at(next, list, field, in_list());
        (is_saved, self.in_area(list, top, offset))
    }
}
