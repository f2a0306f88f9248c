//! Arithmetic on vectors of integers, comparisons of any vectors, and moves of single lanes.

use limpid_ir::{BinaryOp, Kind, Predicate, Type, UnaryOp, Value, low_mask};
use limpid_lower::Constant;
use limpid_machine::{Opcode, VReg};

use super::{Matcher, lane_size, width};
use crate::opcodes::*;

/// The instruction that reverses smaller lanes within each lane of `size` bytes.
pub fn reversal(size: u8) -> Opcode {
    [REV16_VECTOR, REV32_VECTOR, REV64_VECTOR][size.ilog2() as usize - 1]
}

impl Matcher<'_, '_> {
    pub fn vector_binary(&mut self, result: VReg, ty: Type, op: BinaryOp, left: Value, right: Value) {
        use BinaryOp::*;
        let size = lane_size(ty);
        let orders = [(left, right), (right, left)];
        let mut orders = orders.into_iter().take(1 + usize::from(op.is_commutative()));
        if orders.clone().any(|(left, right)| self.widening_binary(result, ty, op, left, right))
            || orders.any(|(left, right)| self.fuse(result, ty, op, left, right))
        {
            return;
        }
        let opcode = match op {
            Add => ADD_VECTOR,
            Subtract if self.values.uniform(left) == Some(0) => {
                return self.emit_plain(NEG_VECTOR, size, result, [right]);
            }
            Subtract => SUB_VECTOR,
            Multiply => MUL_VECTOR,
            And => AND_VECTOR,
            Or => ORR_VECTOR,
            Xor if self.is_all_ones(right) => return self.emit_plain(MVN_VECTOR, size, result, [left]),
            Xor => EOR_VECTOR,
            SignedMinimum => SMIN,
            SignedMaximum => SMAX,
            UnsignedMinimum => UMIN,
            UnsignedMaximum => UMAX,
            SignedAddSaturating => SQADD,
            UnsignedAddSaturating => UQADD,
            SignedSubtractSaturating => SQSUB,
            UnsignedSubtractSaturating => UQSUB,
            ShiftLeft | ShiftRight | ShiftRightSigned => return self.shift_lanes(result, ty, op, left, right),
            SignedMultiplyHigh | UnsignedMultiplyHigh => {
                let (sources, is_unsigned) = ((self.register(left), self.register(right)), op == UnsignedMultiplyHigh);
                let [low, high] =
                    [0, 1].map(|is_upper| self.compute(ty, MULL, size, (sources, is_upper, i32::from(is_unsigned))));
                return self.emit(UZP2, size, (result, low, high));
            }
            _ => unreachable!("legalisation expands the other operations"),
        };
        self.emit_plain(opcode, size, result, [left, right]);
    }

    fn is_all_ones(&self, vector: Value) -> bool {
        self.values.uniform(vector) == Some(low_mask(self.ty(vector).element_bits()))
    }

    /// Selects `op` together with the operation that makes `right`, if one instruction does both.
    fn fuse(&mut self, result: VReg, ty: Type, op: BinaryOp, left: Value, right: Value) -> bool {
        use BinaryOp::*;
        let (Some(Kind::Binary(inner, first, second)), size) = (self.foldable(right), lane_size(ty)) else {
            return false;
        };
        match (op, inner) {
            (Add, Multiply) if size < 8 => self.emit_plain(MLA, size, result, [left, first, second]),
            (Subtract, Multiply) if size < 8 => self.emit_plain(MLS, size, result, [left, first, second]),
            (And, Xor) if self.is_all_ones(second) => self.emit_plain(BIC_VECTOR, size, result, [left, first]),
            (Or, Xor) if self.is_all_ones(second) => self.emit_plain(ORN_VECTOR, size, result, [left, first]),
            (Add, ShiftRight | ShiftRightSigned) if let Some(amount) = self.uniform_shift(second) => {
                let sources = (self.register(left), self.register(first));
                self.emit(if inner == ShiftRight { USRA } else { SSRA }, size, (result, sources, amount));
            }
            _ => return false,
        }
        true
    }

    /// The amount, if all lanes are shifted by one that is in range and not zero.
    fn uniform_shift(&self, amounts: Value) -> Option<i32> {
        let amount = self.values.uniform(amounts)?;
        (1..self.ty(amounts).element_bits().into()).contains(&amount).then_some(amount as i32)
    }

    fn shift_lanes(&mut self, result: VReg, ty: Type, op: BinaryOp, source: Value, amounts: Value) {
        let (size, is_left, is_signed) = (lane_size(ty), op == BinaryOp::ShiftLeft, op == BinaryOp::ShiftRightSigned);
        let source = self.register(source);
        if let Some(amount) = self.uniform_shift(amounts) {
            return self.emit(
                if is_left {
                    SHL
                } else if is_signed {
                    SSHR
                } else {
                    USHR
                },
                size,
                (result, source, amount),
            );
        }
        // A shift reads the lowest byte of each lane, and goes right if that is negative.
        let amounts = match self.values.register_bits(amounts) {
            _ if is_left => self.register(amounts),
            Some(bits) => {
                self.constant(ty, Constant::Bits(u128::from_le_bytes(bits.to_le_bytes().map(u8::wrapping_neg))))
            }
            None => {
                let amounts = self.register(amounts);
                self.compute(ty, NEG_VECTOR, size, amounts)
            }
        };
        self.emit(if is_signed { SSHL } else { USHL }, size, (result, source, amounts));
    }

    pub fn vector_unary(&mut self, result: VReg, ty: Type, op: UnaryOp, source: Value) {
        let (size, mut source) = (lane_size(ty), self.register(source));
        let mut steps = smallvec::SmallVec::<[(Opcode, u8); 4]>::new();
        match op {
            UnaryOp::Absolute => steps.push((ABS, size)),
            UnaryOp::CountOnes => steps
                .extend([(CNT, 1), (UADDLP, 1), (UADDLP, 2), (UADDLP, 4)].into_iter().take(size.ilog2() as usize + 1)),
            UnaryOp::LeadingZeros => steps.push((CLZ_VECTOR, size)),
            _ => {
                steps.extend((size > 1).then(|| (reversal(size), 1)));
                steps.extend((op != UnaryOp::SwapBytes).then_some((RBIT_VECTOR, 1)));
                steps.extend((op == UnaryOp::TrailingZeros).then_some((CLZ_VECTOR, size)));
            }
        }
        let (last, last_size) = steps.pop().expect("every operation has a step");
        for (opcode, size) in steps {
            source = self.compute(ty, opcode, size, source);
        }
        self.emit(last, last_size, (result, source));
    }

    pub fn compare_lanes(&mut self, result: VReg, predicate: Predicate, left: Value, right: Value) {
        let (ty, size) = (self.ty(left), lane_size(self.ty(left)));
        if predicate == Predicate::NE && self.values.uniform(right) == Some(0) {
            let sources = match self.foldable(left) {
                Some(Kind::Binary(BinaryOp::And, first, second)) => [first, second],
                _ => [left, left],
            };
            return self.emit_plain(CMTST, size, result, sources);
        }
        if predicate == Predicate::NE || predicate.accepts_unordered() {
            let opposite = self.temporary(ty);
            self.compare_lanes(opposite, predicate.inverse(), left, right);
            return self.emit(MVN_VECTOR, size, (result, opposite));
        }
        let opcode = match predicate {
            Predicate::EQ => CMEQ,
            Predicate::SGT => CMGT,
            Predicate::SGE => CMGE,
            Predicate::UGT => CMHI,
            Predicate::UGE => CMHS,
            Predicate::OEQ => FCMEQ,
            Predicate::OGT => FCMGT,
            Predicate::OGE => FCMGE,
            Predicate::FALSE => {
                let zero = self.constant(ty, Constant::Bits(0));
                return self.alias(result, zero);
            }
            Predicate::ONE | Predicate::ORD => {
                let (left, right) = (self.register(left), self.register(right));
                let above =
                    self.compute(ty, if predicate == Predicate::ONE { FCMGT } else { FCMGE }, size, (left, right));
                let below = self.compute(ty, FCMGT, size, (right, left));
                return self.emit(ORR_VECTOR, size, (result, above, below));
            }
            _ => return self.compare_lanes(result, predicate.swapped(), right, left),
        };
        self.emit_plain(opcode, size, result, [left, right]);
    }

    pub fn reduce(&mut self, result: VReg, op: BinaryOp, vector: Value) {
        let (ty, size) = (self.ty(vector), lane_size(self.ty(vector)));
        let opcode = match op {
            BinaryOp::Add if size == 8 => ADDP,
            BinaryOp::Add => ADDV,
            BinaryOp::SignedMinimum => SMINV,
            BinaryOp::SignedMaximum => SMAXV,
            BinaryOp::UnsignedMinimum => UMINV,
            BinaryOp::UnsignedMaximum => UMAXV,
            _ => unreachable!("legalisation expands the other reductions"),
        };
        let vector = self.register(vector);
        let total = self.compute(ty, opcode, size, vector);
        self.emit(FMOV_TO_GENERAL, width(ty), (result, total));
    }

    /// A constant index into `vector`. One that is out of range gives poison, so any lane will do.
    pub fn lane(&self, vector: Value, index: Value) -> i32 {
        (self.values.word(index, 0).expect("legalisation leaves only constant lanes")
            % u64::from(self.ty(vector).lanes())) as i32
    }

    pub fn extract_lane(&mut self, result: VReg, ty: Type, vector: Value, index: Value) {
        let (lane, vector) = (self.lane(vector, index), self.register(vector));
        match (ty.is_float(), lane) {
            (true, 0) => self.alias(result, vector),
            (true, _) => self.emit(DUP_SCALAR, lane_size(ty), (result, vector, lane)),
            (false, _) => self.emit(UMOV, lane_size(ty), (result, vector, lane)),
        }
    }

    pub fn insert_lane(&mut self, result: VReg, vector: Value, element: Value, index: Value) {
        let (lane, ty) = (self.lane(vector, index), self.ty(element));
        if self.kind(vector).is_undefined() {
            return match self.foldable_load(element).filter(|_| lane == 0) {
                Some(address) => self.load(result, ty, address, limpid_ir::Access::default()),
                None => self.splat(result, element),
            };
        }
        let vector = self.register(vector);
        match self.lane_of(element) {
            Some((source, source_lane)) => {
                self.emit(INS_LANE, lane_size(ty), (result, vector, lane, source, source_lane))
            }
            None => {
                let source = self.source(element);
                self.emit(INS_GENERAL, lane_size(ty), (result, vector, lane, source));
            }
        }
    }

    pub fn splat(&mut self, result: VReg, element: Value) {
        let size = lane_size(self.ty(element));
        match self.lane_of(element) {
            Some(lane) => self.emit(DUP_LANE, size, (result, lane)),
            None => self.emit_plain(DUP_GENERAL, size, result, [element]),
        }
    }

    /// The vector register and the lane that hold a scalar, unless it is in a general register.
    fn lane_of(&mut self, element: Value) -> Option<(VReg, i32)> {
        match self.foldable(element) {
            Some(Kind::ExtractElement(vector, index)) => Some((self.register(vector), self.lane(vector, index))),
            _ => self.ty(element).is_float().then(|| (self.register(element), 0)),
        }
    }
}
