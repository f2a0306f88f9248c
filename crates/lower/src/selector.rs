//! What selection needs from a target.

use limpid_ir::{Align, CallingConvention, FloatFormat, Kind, Parameter, Result, Triple, Type, Types, Value, Values};
use limpid_machine::{Address, FrameIndex, MCRegister, MachineInstruction, Operand, RegisterSet, Symbol, VReg};
use limpid_transform::{Expander, Idiom, Legality, NamedCall};

use crate::Lowering;

/// The optional instructions that a function may use. Each target gives the bits their meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(pub u64);

impl Features {
    #[inline]
    pub fn has(self, feature: Features) -> bool {
        self.0 & feature.0 == feature.0
    }

    /// Applies a list such as `+avx,-bmi`. In `table`, each name's own bit is followed by the bits that it implies.
    /// Names that make no difference to Limpid's code are not in the table, and are passed over.
    pub fn with_list(mut self, list: &str, table: &[(&str, Features, Features)]) -> Features {
        for (sign, name) in list.split(',').filter_map(|item| item.split_at_checked(1)) {
            let Some(&(_, own, implied)) = table.iter().find(|row| row.0 == name) else { continue };
            if sign == "+" {
                self.0 |= own.0 | implied.0;
            } else if own.0 != 0 {
                self.0 &= !table.iter().filter(|row| row.2.has(own)).fold(own.0, |bits, row| bits | row.1.0);
            }
        }
        self
    }
}

/// When a function keeps a frame pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FramePointer {
    #[default]
    IfNeeded,
    NonLeaf,
    Always,
}

/// How one function is compiled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub optimize: bool,
    pub features: Features,
    pub frame_pointer: FramePointer,
    pub is_position_independent: bool,
    /// Whether the code is known to end up in an executable, not a shared library.
    pub is_executable: bool,
    /// Where the stack protector's secret is from the thread pointer. Otherwise it is in `__stack_chk_guard`.
    pub stack_guard_offset: Option<i64>,
    pub signing: limpid_machine::Signing,
    pub marks_landings: bool,
}

/// A value that allocation can make wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Bits(u128),
    /// If it does not bind locally, its address is in the global offset table.
    Symbol {
        symbol: Symbol,
        offset: i32,
        binds_locally: bool,
    },
    Frame(FrameIndex, i32),
    Undefined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentPlace {
    Register(MCRegister),
    /// At this offset from the stack pointer at the call.
    Stack(u32),
    /// A `byval` argument: what the pointer points to is copied to the stack.
    Copied {
        offset: u32,
        size: u32,
    },
    Upper(UpperPart),
    /// A result that the target moves itself, with [`Selector::receive_special`] and [`Selector::send_special`].
    Special,
}

/// A part of a wide vector that is passed above the 128 bits of a register that code otherwise uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UpperPart {
    pub register: MCRegister,
    /// Counted from the register's ordinary part, which is zero.
    pub index: u8,
    /// Of the whole register.
    pub bytes: u8,
}

/// Where the arguments or results of one call are.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    /// One for each part of each value, in order.
    pub places: Vec<(Type, ArgumentPlace)>,
    pub stack_bytes: u32,
    pub stack_align: Align,
    /// How many of each bank's argument registers are taken or passed over.
    pub general_used: usize,
    pub vector_used: usize,
    /// Whether the rules are Apple's variant of the target's.
    pub is_apple: bool,
    /// Whether the arguments from here on are those that a variadic callee does not name.
    pub is_past_named: bool,
    /// Those of the function that is being compiled, which decide how wide the vector registers are.
    pub features: Features,
    pub convention: CallingConvention,
    pub is_variadic: bool,
}

impl Assignment {
    /// Makes this empty, for a list of arguments or for a result.
    pub fn start(&mut self, triple: &Triple, features: Features, convention: CallingConvention) {
        let mut places = std::mem::take(&mut self.places);
        places.clear();
        *self = Assignment { places, is_apple: triple.is_apple(), features, convention, ..Assignment::default() };
    }

    /// Reserves stack space and returns its offset. A size that is out of range saturates, and is refused with the frame.
    pub fn reserve(&mut self, size: u64, align: Align) -> u32 {
        let offset = align.round_up(self.stack_bytes.into());
        self.stack_bytes = (offset + size).min(i32::MAX as u64) as u32;
        self.stack_align = self.stack_align.max(align);
        offset.min(i32::MAX as u64) as u32
    }
}

/// The fixed registers of a target's calling conventions.
pub struct CallRegisters {
    pub general_arguments: &'static [MCRegister],
    pub vector_arguments: &'static [MCRegister],
    /// Where a landing pad finds the exception and its selector.
    pub exception: [MCRegister; 2],
    /// Where a function returns its `sret` pointer, if it must.
    pub returned_pointer: Option<MCRegister>,
    /// Where a variadic call says how many vector registers it uses, if it must.
    pub vector_count: Option<MCRegister>,
    /// Holds the address of an indirect tail call, unless the convention preserves it. No argument is in it.
    pub tail_callee: MCRegister,
    /// Carries a `swifterror` value into a call and out of it.
    pub swift_error: MCRegister,
}

pub trait Selector: Sync {
    fn features(&self, cpu: &str, list: &str) -> Features;

    /// See [`Legality::supports`].
    fn supports(&self, features: Features, values: &Values, kind: &Kind, ty: Type) -> bool;

    /// See [`Legality::expand_intrinsic`].
    fn expand_intrinsic(&self, features: Features, expander: &mut Expander, call: &NamedCall) -> Option<Value>;

    /// See [`Legality::expand_idiom`].
    fn expand_idiom(&self, features: Features, expander: &mut Expander, idiom: Idiom) -> Option<Value>;

    fn long_double(&self) -> FloatFormat;

    fn call_registers(&self) -> &'static CallRegisters;

    /// The registers that a callee keeps. Fails for a convention that the target lacks.
    fn preserved(&self, convention: CallingConvention) -> Result<RegisterSet>;

    /// Whether Apple's variant packs named arguments on the stack, and passes all unnamed ones there.
    fn packs_apple_arguments(&self) -> bool {
        false
    }

    /// Adds the places of one more argument.
    fn assign_argument(&self, types: &Types, argument: Parameter, assignment: &mut Assignment);

    /// Adds the places of a result. Returns false if it does not fit in registers, and so goes through memory.
    fn assign_result(&self, types: &Types, ty: Type, assignment: &mut Assignment) -> bool;

    /// The bytes that a callee with this many bytes of stack arguments releases, under a convention that guarantees
    /// tail calls.
    fn popped_bytes(&self, stack_bytes: u32) -> u32;

    /// Emits the code of an instruction. The driver itself handles phis, jumps, calls, returns, landing pads, static
    /// allocas and casts that change no bits. A dynamic alloca's count is in bytes, and a multiple of sixteen.
    fn select(&self, lowering: &mut Lowering, value: Value) -> Result<()>;

    /// Emits the code of a call of an intrinsic that only this target has. Gives `None` if it does not know the name.
    fn select_target_intrinsic(&self, _lowering: &mut Lowering, _call: Value, _name: &str) -> Option<Result<()>> {
        None
    }

    /// Builds, without emitting it, the one instruction that puts a constant of type `ty` in `result`. It must read
    /// no value and leave the flags alone.
    fn constant(&self, lowering: &mut Lowering, result: VReg, ty: Type, constant: Constant) -> MachineInstruction;

    /// Builds, without emitting it, the one instruction that loads from a base and any offset.
    fn load(&self, lowering: &mut Lowering, result: VReg, ty: Type, address: Address) -> MachineInstruction;

    /// Emits a store to a base and any offset.
    fn store(&self, lowering: &mut Lowering, source: VReg, ty: Type, address: Address);

    /// Emits code that computes a base plus any offset.
    fn address(&self, lowering: &mut Lowering, result: VReg, address: Address);

    /// Emits code that extends the lowest 1, 8 or 16 bits of `source` to 32, whatever is above them.
    fn extend(&self, lowering: &mut Lowering, result: VReg, source: VReg, bits: u32, is_signed: bool);

    /// Emits code that takes the next [`ArgumentPlace::Special`] result of a call.
    fn receive_special(&self, _lowering: &mut Lowering, _result: VReg, _ty: Type) {
        unreachable!("the target has no special places")
    }

    /// Emits code that returns a [`ArgumentPlace::Special`] result. The last comes first.
    fn send_special(&self, _lowering: &mut Lowering, _source: Value) {
        unreachable!("the target has no special places")
    }

    /// Emits code that changes only this part of a register. No move that allocation adds may disturb it.
    fn fill_upper_part(&self, _lowering: &mut Lowering, _part: UpperPart, _source: VReg) {
        unreachable!("the target has no wide registers")
    }

    /// Emits a store of the whole register that has this part.
    fn save_wide_register(&self, _lowering: &mut Lowering, _part: UpperPart, _pointer: VReg) {
        unreachable!("the target has no wide registers")
    }

    /// Emits code that tells the processor that no upper part is needed any more.
    fn release_upper_parts(&self, _lowering: &mut Lowering) {
        unreachable!("the target has no wide registers")
    }
}

/// A target with the features of one function.
pub struct TargetLegality<'a>(pub &'a dyn Selector, pub Features);

impl Legality for TargetLegality<'_> {
    fn supports(&self, values: &Values, kind: &Kind, ty: Type) -> bool {
        self.0.supports(self.1, values, kind, ty)
    }

    fn long_double(&self) -> FloatFormat {
        self.0.long_double()
    }

    fn returns_in_memory(&self, module: &limpid_ir::Module, convention: CallingConvention, ty: Type) -> bool {
        let mut assignment = Assignment::default();
        assignment.start(&module.triple, self.1, convention);
        !self.0.assign_result(&module.types, ty, &mut assignment)
    }

    fn expand_intrinsic(&self, expander: &mut Expander, call: &NamedCall) -> Option<Value> {
        self.0.expand_intrinsic(self.1, expander, call)
    }

    fn expand_idiom(&self, expander: &mut Expander, idiom: Idiom) -> Option<Value> {
        self.0.expand_idiom(self.1, expander, idiom)
    }
}

/// A use of `value` in a particular register.
pub fn fixed_use(value: VReg, register: MCRegister) -> Operand {
    Operand::new(value, limpid_machine::Role::Use, register)
}

/// A definition of `value` in a particular register.
pub fn fixed_def(value: VReg, register: MCRegister) -> Operand {
    Operand::new(value, limpid_machine::Role::Def, register)
}
