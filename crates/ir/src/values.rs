//! The arena of a function's values, or of a module's constants.

use std::ops::{Index, IndexMut};

use hashbrown::HashMap;

use crate::{
    AssemblyId, CallId, CallInfo, IndexVec, InlineAssembly, Instruction, Kind, List, ParameterAttributes,
    RuntimeFunction, Type, Value,
};

/// Values, and the pools that hold their lists.
///
/// A value's number depends on the debug records that were read before it, so no decision about code may.
#[derive(Clone, Debug, Default)]
pub struct Values {
    pub instructions: IndexVec<Value, Instruction>,
    pub operands: Vec<Value>,
    /// Wide constants, shuffle masks and debug expressions.
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    pub calls: IndexVec<CallId, CallInfo>,
    pub argument_attributes: Vec<ParameterAttributes>,
    pub assembly: IndexVec<AssemblyId, InlineAssembly>,
    runtime_names: Vec<String>,
    scalars: HashMap<(Type, u64), Value>,
}

/// The word of a shuffle mask for a lane whose value does not matter.
pub const ANY_LANE: u64 = u64::MAX;

/// The lowest `bits` bits, for up to 64.
#[inline]
pub fn low_mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

#[inline]
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    let unused = 64 - bits.clamp(1, 64);
    (value << unused) as i64 >> unused
}

impl Values {
    /// Empties the arena and keeps its memory.
    pub fn clear(&mut self) {
        self.instructions.clear();
        self.operands.clear();
        self.words.clear();
        self.bytes.clear();
        self.calls.clear();
        self.argument_attributes.clear();
        self.assembly.clear();
        self.runtime_names.clear();
        clear_map(&mut self.scalars);
    }

    pub fn count(&self) -> usize {
        self.instructions.len()
    }

    #[inline]
    pub fn add(&mut self, kind: Kind, ty: Type) -> Value {
        self.instructions.push(Instruction::new(kind, ty))
    }

    pub fn list(&mut self, operands: impl IntoIterator<Item = Value>) -> List {
        List::append(&mut self.operands, operands)
    }

    /// The constant of type `ty` whose every lane is `value`, sign-extended or truncated.
    #[inline]
    pub fn integer(&mut self, ty: Type, value: i64) -> Value {
        if ty.is_vector() {
            let lane = self.integer(ty.element(), value);
            return self.splat(ty, lane);
        }
        if ty.bits() > 64 {
            let upper = std::iter::repeat((value >> 63) as u64);
            return self.wide(ty, std::iter::once(value as u64).chain(upper));
        }
        let bits = value as u64 & low_mask(ty.bits());
        *self
            .scalars
            .entry((ty, bits))
            .or_insert_with(|| self.instructions.push(Instruction::new(Kind::Bits(bits), ty)))
    }

    /// The scalar constant with these words, lowest first, zero-extended or truncated.
    pub fn wide(&mut self, ty: Type, words: impl IntoIterator<Item = u64>) -> Value {
        let mut words = words.into_iter().chain(std::iter::repeat(0));
        if ty.bits() <= 64 {
            return self.integer(ty, words.next().unwrap_or(0) as i64);
        }
        let masks = (0..ty.bits()).step_by(64).map(|start| low_mask(ty.bits() - start));
        let list = List::append(&mut self.words, masks.zip(words).map(|(mask, word)| word & mask));
        self.add(Kind::WideBits(list), ty)
    }

    /// The constant of type `ty` whose every lane has these bits.
    pub fn from_bits(&mut self, ty: Type, bits: u128) -> Value {
        let lane = self.wide(ty.element(), [bits as u64, (bits >> 64) as u64]);
        self.splat(ty, lane)
    }

    /// The constant of type `ty` whose every lane is the constant `lane`.
    pub fn splat(&mut self, ty: Type, lane: Value) -> Value {
        if !ty.is_vector() {
            return lane;
        }
        let lanes = self.list(std::iter::repeat_n(lane, ty.lanes() as usize));
        self.add(Kind::Elements(lanes), ty)
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.is_scalar() { self.integer(ty, 0) } else { self.add(Kind::Zero, ty) }
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.add(Kind::Poison, ty)
    }

    pub fn runtime_function(&mut self, name: &str) -> Value {
        let index = self.runtime_names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.runtime_names.push(name.to_owned());
            self.runtime_names.len() - 1
        });
        self.add(Kind::Runtime(RuntimeFunction(index as u32)), Type::PTR)
    }

    pub fn runtime_name(&self, function: RuntimeFunction) -> &str {
        &self.runtime_names[function.0 as usize]
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    #[inline]
    pub fn kind(&self, value: Value) -> Kind {
        self[value].kind
    }

    /// The bits of a scalar constant that fits in a word, zero-extended.
    #[inline]
    pub fn unsigned(&self, value: Value) -> Option<u64> {
        match self[value].kind {
            Kind::Bits(bits) => Some(bits),
            Kind::WideBits(words) => match words.of(&self.words) {
                [low, upper @ ..] if upper.iter().all(|&word| word == 0) => Some(*low),
                _ => None,
            },
            _ => None,
        }
    }

    /// The bits of a scalar constant of up to 64 bits, sign-extended.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        match self[value].kind {
            Kind::Bits(bits) => Some(sign_extend(bits, self[value].ty.element_bits())),
            _ => None,
        }
    }

    /// Word `index` of a scalar constant. Undefined bits read as zero.
    pub fn word(&self, value: Value, index: usize) -> Option<u64> {
        match self[value].kind {
            Kind::Bits(bits) => Some(if index == 0 { bits } else { 0 }),
            Kind::WideBits(words) => Some(words.of(&self.words).get(index).copied().unwrap_or(0)),
            Kind::Undefined | Kind::Poison | Kind::Zero => Some(0),
            _ => None,
        }
    }

    /// The bits of a constant scalar or vector of up to 128 bits that holds no address.
    pub fn register_bits(&self, value: Value) -> Option<u128> {
        let Kind::Elements(lanes) = self[value].kind else {
            return Some(u128::from(self.word(value, 0)?) | u128::from(self.word(value, 1)?) << 64);
        };
        let width = self[value].ty.element_bits();
        self[lanes].iter().rev().try_fold(0u128, |bits, &lane| Some(bits << width | u128::from(self.word(lane, 0)?)))
    }

    /// The bits that a scalar constant, or every defined lane of a vector constant, has.
    pub fn uniform(&self, value: Value) -> Option<u64> {
        match self[value].kind {
            Kind::Zero => Some(0),
            Kind::Elements(lanes) => {
                let mut defined = self[lanes].iter().filter(|&&lane| !self[lane].kind.is_undefined());
                let first = self.unsigned(*defined.next()?)?;
                defined.all(|&lane| self.unsigned(lane) == Some(first)).then_some(first)
            }
            _ => self.unsigned(value),
        }
    }

    pub fn shuffle_mask(&self, start: u32, ty: Type) -> &[u64] {
        List { start, length: ty.lanes() }.of(&self.words)
    }

    pub fn argument_attributes(&self, call: CallId, argument: usize) -> ParameterAttributes {
        self.calls[call].arguments.of(&self.argument_attributes).get(argument).copied().unwrap_or_default()
    }

    #[inline]
    pub fn for_each_operand(&self, value: Value, mut visit: impl FnMut(Value)) {
        let list = self.kind(value).visit_operands(|operand| visit(*operand));
        self[list].iter().copied().for_each(visit);
    }

    #[inline]
    pub fn map_operands(&mut self, value: Value, mut map: impl FnMut(Value) -> Value) {
        let list = self.instructions[value].kind.visit_operands(|operand| *operand = map(*operand));
        for operand in &mut self.operands[list.range()] {
            *operand = map(*operand);
        }
    }
}

/// Empties a map that is reused between functions. Clearing costs as much as the map's capacity, so one that a
/// large function has grown is dropped instead.
pub fn clear_map<K, V>(map: &mut HashMap<K, V>) {
    if map.capacity() > 1024 {
        *map = HashMap::new();
    } else {
        map.clear();
    }
}

impl Index<Value> for Values {
    type Output = Instruction;

    #[inline]
    fn index(&self, value: Value) -> &Instruction {
        &self.instructions[value]
    }
}

impl IndexMut<Value> for Values {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Instruction {
        &mut self.instructions[value]
    }
}

impl Index<List> for Values {
    type Output = [Value];

    #[inline]
    fn index(&self, list: List) -> &[Value] {
        list.of(&self.operands)
    }
}
