//! Runs a function whose parameters point to buffers, before or after legalisation.
//!
//! A value is its lanes, or the lanes of its members in turn. Before legalisation poison spreads, and marks the
//! bytes that may be anything. Afterwards it is random junk, as in a register. An access outside a buffer panics.

use limpid_ir::{
    ANY_LANE, AtomicOp, BinaryOp, Block, CastOp, Function, IndexVec, Intrinsic, Kind, Module, Predicate, Type, UnaryOp,
    Value,
};

use crate::arithmetic::{self, ones, signed};

type Lanes = Vec<Option<u128>>;
pub type Buffer = Vec<Option<u8>>;

/// A division has trapped.
#[derive(Debug)]
pub struct Trap;

struct Machine<'a> {
    module: &'a Module,
    function: &'a Function,
    results: IndexVec<Value, Option<Lanes>>,
    /// An address is a buffer's number in its upper half and an offset in its lower.
    memory: Vec<Buffer>,
    junk: Option<fastrand::Rng>,
}

/// Gives the buffers as the function leaves them.
pub fn run(module: &Module, function: &Function, buffers: &[Buffer], is_legalized: bool) -> Result<Vec<Buffer>, Trap> {
    let mut machine = Machine {
        module,
        function,
        results: IndexVec::filled(function.values.count(), None),
        memory: buffers.to_vec(),
        junk: is_legalized.then(|| fastrand::Rng::with_seed(1)),
    };
    for (number, &parameter) in (0..).zip(&function.parameters) {
        machine.results[parameter] = Some(vec![Some(number << 32)]);
    }
    machine.run()?;
    machine.memory.truncate(buffers.len());
    Ok(machine.memory)
}

fn to_bits(lanes: &[Option<u128>], width: u32) -> Vec<Option<bool>> {
    lanes.iter().flat_map(|lane| (0..width).map(move |bit| lane.map(|lane| lane >> bit & 1 != 0))).collect()
}

/// Missing bits are zero.
fn from_bits(bits: &[Option<bool>], width: u32, count: u32) -> Lanes {
    let bit = |index: u32| bits.get(index as usize).copied().unwrap_or(Some(false));
    (0..count).map(|lane| (0..width).map(|index| Some(u128::from(bit(lane * width + index)?) << index)).sum()).collect()
}

impl Machine<'_> {
    fn run(&mut self) -> Result<(), Trap> {
        let (function, values) = (self.function, &self.function.values);
        let (mut from, mut block) = (Block::FIRST, Block::FIRST);
        loop {
            let phis = function.phis(block);
            let incoming = |&phi| function.incoming(phi).find(|edge| edge.0 == from).expect("the phi names the edge").1;
            let arriving: Vec<Lanes> = phis.iter().map(|phi| self.get(incoming(phi))).collect();
            phis.iter().zip(arriving).for_each(|(&phi, lanes)| self.results[phi] = Some(lanes));
            for &value in &function.instructions(block)[phis.len()..] {
                let successor = match values.kind(value) {
                    Kind::Return(_) => return Ok(()),
                    Kind::Jump => 0,
                    Kind::Branch(condition) => usize::from(self.scalar(condition) == 0),
                    Kind::Switch(selector, cases) => values[cases]
                        .iter()
                        .position(|&case| self.scalar(case) == self.scalar(selector))
                        .map_or(0, |case| case + 1),
                    kind => {
                        let lanes = self.execute(kind, values.ty(value))?;
                        self.results[value] = Some(self.settle(lanes, values.ty(value)));
                        continue;
                    }
                };
                (from, block) = (block, function.successors(block)[successor].target);
            }
        }
    }

    fn settle(&mut self, lanes: Lanes, ty: Type) -> Lanes {
        let mask = if ty.bits() == 0 { u128::MAX } else { ones(ty.element_bits()) };
        lanes
            .into_iter()
            .map(|lane| Some(lane.or_else(|| self.junk.as_mut().map(|junk| junk.u128(..)))? & mask))
            .collect()
    }

    fn get(&mut self, value: Value) -> Lanes {
        let (values, ty) = (&self.function.values, self.function.values.ty(value));
        let count = self.module.types.leaf_count(ty) as usize;
        let lanes = match values.kind(value) {
            Kind::Bits(_) | Kind::WideBits(_) => vec![values.register_bits(value)],
            Kind::Zero => vec![Some(0); count],
            Kind::Undefined | Kind::Poison => vec![None; count],
            Kind::Elements(elements) => values[elements].iter().flat_map(|&element| self.get(element)).collect(),
            kind => return self.results[value].clone().unwrap_or_else(|| panic!("{kind:?} has not run")),
        };
        self.settle(lanes, ty)
    }

    fn scalar(&mut self, value: Value) -> u128 {
        self.get(value)[0].expect("the value is not poison")
    }

    fn bytes(&mut self, address: u128, length: usize) -> &mut [Option<u8>] {
        &mut self.memory[(address >> 32) as usize][address as u32 as usize..][..length]
    }

    fn load(&mut self, ty: Type, address: u128) -> Lanes {
        // An empty aggregate counts as one lane of no bits.
        if self.module.types.member(ty, 0).is_some() {
            return self
                .module
                .types
                .members(ty)
                .flat_map(|(member, offset)| self.load(member, address + u128::from(offset)))
                .collect();
        }
        let bytes: Lanes =
            self.bytes(address, ty.bits().div_ceil(8) as usize).iter().map(|byte| byte.map(u128::from)).collect();
        from_bits(&to_bits(&bytes, 8), ty.element_bits(), ty.lanes())
    }

    fn store(&mut self, ty: Type, mut lanes: &[Option<u128>], address: u128) {
        for (member, offset) in self.module.types.members(ty) {
            let own =
                lanes.split_off(..self.module.types.leaf_count(member) as usize).expect("the member has its lanes");
            self.store(member, own, address + u128::from(offset));
        }
        // Which NaN an operation gives is not specified.
        let is_specified = |&lane: &u128| {
            self.junk.is_some() || !ty.element().is_float() || !arithmetic::float(lane, ty.element()).is_nan()
        };
        let lanes: Lanes = lanes.iter().map(|lane| lane.filter(is_specified)).collect();
        let bytes = from_bits(&to_bits(&lanes, ty.element_bits()), 8, ty.bits().div_ceil(8));
        self.bytes(address, bytes.len())
            .iter_mut()
            .zip(bytes)
            .for_each(|(place, byte)| *place = byte.map(|byte| byte as u8));
    }

    fn lane_wise<const COUNT: usize>(
        &mut self,
        operands: [Value; COUNT],
        compute: impl Fn([u128; COUNT], Type) -> Option<u128>,
    ) -> Lanes {
        let element = self.function.values.ty(operands[0]).element();
        let operands = operands.map(|operand| self.get(operand));
        let one_lane = |lane: usize| {
            let inputs: Option<Vec<u128>> = operands.iter().map(|lanes| lanes[lane % lanes.len()]).collect();
            compute(inputs?.try_into().ok()?, element)
        };
        (0..operands.iter().map(Vec::len).max().unwrap_or(0)).map(one_lane).collect()
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Result<Lanes, Trap> {
        let lanes = self.lane_wise([left, right], |[left, right], ty| arithmetic::binary(op, left, right, ty));
        if op.is_division() && lanes.contains(&None) { Err(Trap) } else { Ok(lanes) }
    }

    fn member(&self, ty: Type, index: u32) -> std::ops::Range<usize> {
        let types = &self.module.types;
        let end =
            |count: u32| types.members(ty).take(count as usize).map(|member| types.leaf_count(member.0) as usize).sum();
        end(index)..end(index + 1)
    }

    fn execute(&mut self, kind: Kind, ty: Type) -> Result<Lanes, Trap> {
        let values = &self.function.values;
        Ok(match kind {
            Kind::Cast(CastOp::Bit, source) => {
                from_bits(&to_bits(&self.get(source), values.ty(source).element_bits()), ty.element_bits(), ty.lanes())
            }
            Kind::Cast(op, source) => {
                let mut lanes =
                    self.lane_wise([source], |[value], from| arithmetic::cast(op, value, from, ty.element()));
                lanes.resize(ty.lanes() as usize, None);
                lanes
            }
            Kind::Unary(UnaryOp::Freeze, source) => self.get(source),
            Kind::Unary(op, source) => self.lane_wise([source], |[value], ty| Some(arithmetic::unary(op, value, ty))),
            Kind::Binary(op, left, right) => self.binary(op, left, right)?,
            Kind::Ternary(op, first, second, third) => {
                self.lane_wise([first, second, third], |operands, ty| Some(arithmetic::ternary(op, operands, ty)))
            }
            Kind::Overflow(op, left, right) => {
                let wrapped = self.binary(op.operation(), left, right)?;
                let flags = self.lane_wise([left, right], |[left, right], ty| {
                    Some(arithmetic::overflows(op, left, right, ty.bits()).into())
                });
                [self.settle(wrapped, values.ty(left)), flags].concat()
            }
            Kind::Compare(predicate, left, right) => self.lane_wise([left, right], |[left, right], ty| {
                Some(u128::from(arithmetic::compare(predicate, left, right, ty)).wrapping_neg())
            }),
            Kind::Select(condition, if_true, if_false) => {
                let all = ones(values.ty(condition).element_bits());
                let [conditions, if_true, if_false] = [condition, if_true, if_false].map(|operand| self.get(operand));
                let choose = |lane: usize| match conditions[lane % conditions.len()]? {
                    0 => if_false[lane],
                    bits => if_true[lane].filter(|_| bits == all),
                };
                (0..if_true.len()).map(choose).collect()
            }
            Kind::Offset { base, index, scale } => {
                let distance = |bits| signed(bits, values.ty(index).element_bits()).wrapping_mul(scale.into());
                self.lane_wise([base, index], |[base, index], _| Some(base.wrapping_add_signed(distance(index))))
            }
            Kind::ExtractElement(vector, index) => {
                vec![self.get(vector).get(self.scalar(index) as usize).copied().flatten()]
            }
            Kind::InsertElement(vector, element, index) => {
                let mut lanes = self.get(vector);
                match lanes.get_mut(self.scalar(index) as usize) {
                    Some(lane) => *lane = self.get(element)[0],
                    None => lanes.fill(None),
                }
                lanes
            }
            Kind::Shuffle(first, second, start) => {
                let sources = [self.get(first), self.get(second)].concat();
                values
                    .shuffle_mask(start, ty)
                    .iter()
                    .map(|&lane| if lane == ANY_LANE { None } else { sources[lane as usize] })
                    .collect()
            }
            Kind::Reduce(op, vector) => {
                let combine = |left: Option<u128>, right: Option<u128>| {
                    Some(arithmetic::binary(op, left?, right?, ty)? & ones(ty.bits()))
                };
                vec![self.get(vector).into_iter().reduce(combine).flatten()]
            }
            Kind::ExtractValue(aggregate, index) => {
                self.get(aggregate)[self.member(values.ty(aggregate), index)].to_vec()
            }
            Kind::InsertValue(aggregate, member, index) => {
                let mut lanes = self.get(aggregate);
                lanes[self.member(ty, index)].copy_from_slice(&self.get(member));
                lanes
            }
            Kind::Pack(limbs) => vec![Some(self.scalar(values[limbs][0]) | self.scalar(values[limbs][1]) << 64)],
            Kind::Part(whole, index) => {
                let lanes = self.get(whole);
                let is_wide = values.ty(whole) == Type::I128
                    || self.module.types.member(values.ty(whole), 0).is_some_and(|first| first.0 == Type::I128);
                let halves = [lanes[0], lanes[0].map(|bits| bits >> 64)];
                vec![[&halves[..=usize::from(is_wide)], &lanes[1..]].concat()[index as usize]]
            }
            Kind::Alloca { element, count, .. } => {
                let bytes = self.module.types.size(element) as usize * self.scalar(count) as usize;
                self.memory.push(vec![None; bytes]);
                vec![Some((self.memory.len() as u128 - 1) << 32)]
            }
            Kind::Load(address, _) => {
                let address = self.scalar(address);
                self.load(ty, address)
            }
            Kind::Store { value, address, .. } => {
                let (lanes, address) = (self.get(value), self.scalar(address));
                self.store(values.ty(value), &lanes, address);
                Vec::new()
            }
            Kind::Atomic { op, address, value, .. } => {
                let (address, operand) = (self.scalar(address), self.scalar(value));
                let old = self.load(ty, address);
                self.store(ty, &[old[0].and_then(|old| updated(op, old, operand, ty))], address);
                old
            }
            Kind::CompareExchange { address, expected, replacement, .. } => {
                let (address, ty) = (self.scalar(address), values.ty(expected));
                let old = self.load(ty, address);
                let matches = old == self.get(expected);
                let new = if matches { self.get(replacement) } else { old.clone() };
                self.store(ty, &new, address);
                vec![old[0], Some(matches.into())]
            }
            Kind::Intrinsic(intrinsic, operands) => self.intrinsic(intrinsic, &values[operands]),
            Kind::Call(operands, _) => match values.kind(values[operands][0]) {
                Kind::Runtime(callee) => self.call(values.runtime_name(callee), &values[operands][1..], ty)?,
                Kind::Global(callee, _) => {
                    self.call(&self.module.globals[callee].display_name(), &values[operands][1..], ty)?
                }
                callee => panic!("cannot call {callee:?}"),
            },
            _ => panic!("{kind:?} is not modelled"),
        })
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Lanes {
        use Intrinsic::*;
        let pair = || [operands[0], operands[1]];
        match intrinsic {
            SignBits => {
                let sign = self.function.values.ty(operands[0]).element_bits() - 1;
                let lanes = self.get(operands[0]);
                vec![(0..).zip(lanes).map(|(index, lane)| Some(lane? >> sign << index)).sum()]
            }
            FullProduct => self.lane_wise(pair(), |[left, right], _| Some(left * right)),
            IsFloatClass => {
                self.lane_wise(pair(), |[value, classes], ty| Some(classes >> arithmetic::class(value, ty) & 1))
            }
            SignedCompare | UnsignedCompare => self.lane_wise(pair(), |[left, right], ty| {
                let less = if intrinsic == SignedCompare { Predicate::SLT } else { Predicate::ULT };
                Some(if arithmetic::compare(less, left, right, ty) { u128::MAX } else { (left != right).into() })
            }),
            _ => {
                let [destination, source, length] = [0, 1, 2].map(|index| self.scalar(operands[index]));
                let bytes = match intrinsic {
                    MemorySet | MemorySetInline => vec![Some(source as u8); length as usize],
                    _ => self.bytes(source, length as usize).to_vec(),
                };
                self.bytes(destination, bytes.len()).copy_from_slice(&bytes);
                Vec::new()
            }
        }
    }

    fn call(&mut self, name: &str, arguments: &[Value], result: Type) -> Result<Lanes, Trap> {
        let convert = |this: &mut Self, op| this.execute(Kind::Cast(op, arguments[0]), result);
        match name {
            "__udivti3" => self.binary(BinaryOp::UnsignedDivide, arguments[0], arguments[1]),
            "__umodti3" => self.binary(BinaryOp::UnsignedRemainder, arguments[0], arguments[1]),
            "__divti3" => self.binary(BinaryOp::SignedDivide, arguments[0], arguments[1]),
            "__modti3" => self.binary(BinaryOp::SignedRemainder, arguments[0], arguments[1]),
            "fmod" | "fmodf" => self.binary(BinaryOp::FloatRemainder, arguments[0], arguments[1]),
            "floor" | "floorf" => self.execute(Kind::Unary(UnaryOp::Floor, arguments[0]), result),
            "__floattisf" | "__floattidf" => convert(self, CastOp::SignedToFloat),
            "__floatuntisf" | "__floatuntidf" => convert(self, CastOp::UnsignedToFloat),
            "__fixsfti" | "__fixdfti" => convert(self, CastOp::FloatToSigned),
            "__fixunssfti" | "__fixunsdfti" => convert(self, CastOp::FloatToUnsigned),
            "memcpy" | "memmove" => Ok(self.intrinsic(Intrinsic::MemoryMove, arguments)),
            "memset" => Ok(self.intrinsic(Intrinsic::MemorySet, arguments)),
            "memcmp" => {
                let [first, second, length] = [0, 1, 2].map(|index| self.scalar(arguments[index]));
                let [first, second] = [first, second].map(|address| self.bytes(address, length as usize).to_vec());
                Ok(vec![Some(first.cmp(&second) as i128 as u128)])
            }
            "__atomic_compare_exchange" => {
                let [size, address, expected, new] = [0, 1, 2, 3].map(|index| self.scalar(arguments[index]));
                let [old, wanted, new] =
                    [address, expected, new].map(|address| self.bytes(address, size as usize).to_vec());
                let (place, bytes) = if old == wanted { (address, &new) } else { (expected, &old) };
                self.bytes(place, bytes.len()).copy_from_slice(bytes);
                Ok(vec![Some((old == wanted).into())])
            }
            "__atomic_load" => Ok(self.intrinsic(Intrinsic::MemoryMove, &[arguments[2], arguments[1], arguments[0]])),
            "__atomic_store" => Ok(self.intrinsic(Intrinsic::MemoryMove, &[arguments[1], arguments[2], arguments[0]])),
            _ => panic!("{name} is not modelled"),
        }
    }
}

fn updated(op: AtomicOp, old: u128, operand: u128, ty: Type) -> Option<u128> {
    let plain = |op| arithmetic::binary(op, old, operand, ty);
    match op {
        AtomicOp::Exchange => Some(operand),
        AtomicOp::Nand => Some(!(old & operand)),
        AtomicOp::IncrementWrapping => Some(if old >= operand { 0 } else { old + 1 }),
        AtomicOp::DecrementWrapping => Some(if old == 0 || old > operand { operand } else { old - 1 }),
        AtomicOp::SubtractConditionally => Some(old.checked_sub(operand).unwrap_or(old)),
        AtomicOp::SubtractSaturating => Some(old.saturating_sub(operand)),
        AtomicOp::SignedMaximum => plain(BinaryOp::SignedMaximum),
        AtomicOp::UnsignedMinimum => plain(BinaryOp::UnsignedMinimum),
        _ => plain(BinaryOp::from_spelling(op.spelling().as_bytes()).expect("the operation is modelled")),
    }
}
