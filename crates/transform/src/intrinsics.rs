//! Decides what becomes of each intrinsic: it stays, disappears, folds or expands.

use limpid_ir::{Access, Align, Architecture, BinaryOp, Build, Intrinsic, Kind, List, Predicate, Type, Value};
use smallvec::SmallVec;

use crate::expander::{Expander, Parts};
use crate::parts::is_split;

impl Expander<'_> {
    #[inline]
    pub(crate) fn expand_intrinsic(&mut self, intrinsic: Intrinsic, list: List, ty: Type) -> Option<Value> {
        use Intrinsic::*;
        match intrinsic {
            LifetimeStart | LifetimeEnd | Prefetch | StackSave | StackRestore | VaStart | Trap | DebugTrap
            | SanitizerTrap | ReadCycleCounter | GetRounding | UnwindInit | ThreadLocalAddress | ThreadPointer
            | FrameAddress | ReturnAddress | CallFrameAddress | TypeIdFor => {
                let has_odd_type = is_split(ty) || self.arena()[list].iter().any(|&operand| is_split(self.ty(operand)));
                has_odd_type.then(|| self.fail(ty, format!("'{intrinsic}' is not supported with these types")))
            }
            _ => {
                let operands = Parts::from_slice(&self.arena()[list]);
                Some(self.replace_intrinsic(intrinsic, &operands, ty).unwrap_or_else(|| self.nothing()))
            }
        }
    }

    /// Gives each register of a value a fake use, unless that could come between a guaranteed tail call and its return.
    fn keep_alive(&mut self, value: Value) {
        let is_register = self.module.types.is_sized(self.ty(value)) && !self.arena().kind(value).is_constant();
        if !is_register || self.module.header(self.builder.function.id).signature.convention.guarantees_tail_calls() {
            return;
        }
        for part in self.held_parts(value) {
            let operands = self.values().list([part]);
            self.keep(Kind::Intrinsic(Intrinsic::FakeUse, operands), Type::VOID);
        }
    }

    /// Gives the result, if there is one.
    fn replace_intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value], ty: Type) -> Option<Value> {
        use Intrinsic::*;
        Some(match intrinsic {
            VaEnd | Assume | DoNothing | SideEffect | ScopeDeclaration | InvariantEnd | VariableAnnotation => {
                return None;
            }
            MemoryCopy | MemoryCopyInline | MemoryMove | MemorySet | MemorySetInline => {
                self.transfer_memory(intrinsic, [0, 1, 2, 3].map(|index| operands[index]));
                return None;
            }
            FakeUse => {
                self.keep_alive(*operands.first()?);
                return None;
            }
            VaCopy => {
                self.copy_argument_list(operands[0], operands[1]);
                return None;
            }
            ClearCache if self.module.triple.architecture() == Architecture::X86_64 => return None,
            ClearCache => self.call_runtime("__clear_cache", &operands[..2], Type::VOID),
            Annotation | PointerAnnotation | LaunderInvariant | StripInvariant | Expect | ArithmeticFence => {
                operands[0]
            }
            InvariantStart => self.integer(ty, 0),
            IsConstant => {
                let is_known = operands.first().is_some_and(|&operand| self.arena().word(operand, 0).is_some());
                self.integer(ty, is_known.into())
            }
            // The size is unknown. The second operand asks for a lower bound.
            ObjectSize => self.integer(ty, if self.constant(operands[1]) == Some(0) { -1 } else { 0 }),
            LoadRelative => {
                let entry = self.emit(Kind::Offset { base: operands[0], index: operands[1], scale: 1 }, ty);
                let index = self.load(Type::I32, entry, Access::aligned(Align::of(4)));
                self.emit(Kind::Offset { base: operands[0], index, scale: 1 }, ty)
            }
            PointerMask => {
                let (address, mask) =
                    (self.reinterpret(operands[0], Type::I64), self.resize(operands[1], Type::I64, false));
                let masked = self.binary(BinaryOp::And, address, mask);
                self.reinterpret(masked, ty)
            }
            SignedCompare | UnsignedCompare => {
                let [above, below] = [Predicate::SGT, Predicate::SLT].map(|predicate| {
                    let predicate = if intrinsic == SignedCompare { predicate } else { predicate.unsigned() };
                    let holds = self.compare(predicate, operands[0], operands[1]);
                    self.resize(holds, ty, false)
                });
                self.binary(BinaryOp::Subtract, above, below)
            }
            IsFloatClass => self.is_in_classes(operands[0], self.constant(operands[1])?),
            Canonicalize => {
                let one = self.float_power_of_two(ty, 0);
                self.binary(BinaryOp::FloatMultiply, operands[0], one)
            }
            _ => {
                let operands = &operands[..intrinsic.signature().1.len()];
                if !ty.is_aggregate() {
                    return Some(self.mathematical_function(intrinsic, operands, &[ty])[0]);
                }
                let types: SmallVec<[Type; 2]> = self.module.types.members(ty).map(|member| member.0).collect();
                let results = self.mathematical_function(intrinsic, operands, &types);
                self.pair(ty, results[0], results[1])
            }
        })
    }
}
