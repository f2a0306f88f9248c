//! Writes a function anew without fat pointers.

use hashbrown::HashSet;
use limpid_ir::expression::{self, Fragment};
use limpid_ir::{
    BinaryOp, Block, BlockData, Build, Builder, CallInfo, CallingConvention, CastOp, DebugRecord, Error, Function,
    GlobalNames, IndexVec, Intrinsic, Kind, List, Module, Parameter, Predicate, RecordKind, Result, Signature, Type,
    UnaryOp, Value,
};
use smallvec::SmallVec;

use super::{FAT, OFFSET, OFFSET_BITS, PACKED, RESOURCE, RESOURCE_BITS, TypeMap, is_fat};
use crate::debug::split_record;

/// What stands for a value.
#[derive(Clone, Copy)]
pub(super) enum Split {
    Whole(Value),
    /// The resource and the offset.
    Fat([Value; 2]),
}

impl Split {
    fn values(&self) -> &[Value] {
        match self {
            Split::Whole(value) => std::slice::from_ref(value),
            Split::Fat(parts) => parts,
        }
    }
}

pub(super) struct Splitter<'a> {
    pub module: &'a mut Module,
    names: &'a mut GlobalNames,
    pub types: &'a mut TypeMap,
    pub source: &'a Function,
    pub builder: Builder<'a>,
    splits: IndexVec<Value, Option<Split>>,
    /// The addresses that are used for more than loading or storing through them.
    exposed: HashSet<Value>,
}

pub(super) fn split(
    module: &mut Module,
    names: &mut GlobalNames,
    types: &mut TypeMap,
    source: &Function,
) -> Result<Function> {
    let blocks = IndexVec::filled(source.blocks.len(), BlockData::default());
    let mut function = Function { id: source.id, blocks, labels: source.labels.clone(), ..Function::default() };
    let mut exposed = HashSet::new();
    for &user in &source.order {
        match source.values.kind(user) {
            Kind::Load(..) | Kind::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _) => {}
            Kind::Store { value, .. } => _ = exposed.insert(value),
            _ => source.values.for_each_operand(user, |operand| _ = exposed.insert(operand)),
        }
    }
    let splits = IndexVec::filled(source.values.count(), None);
    Splitter { module, names, types, source, builder: Builder::new(&mut function), splits, exposed }.run()?;
    Ok(function)
}

pub(super) fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::new(format!("{what} is not supported for buffer fat pointers"))
}

impl Splitter<'_> {
    fn run(&mut self) -> Result<()> {
        let (source, graph) = (self.source, self.source.graph());
        let mut tails = IndexVec::filled(source.blocks.len(), Block::FIRST);
        let mut records = Vec::new();
        for &block in &graph.reverse_postorder {
            self.builder.begin(block);
            if block == Block::FIRST {
                self.receive_parameters();
                source.constant_expressions.iter().try_for_each(|&value| self.define(value))?;
            }
            for position in source.blocks[block].instructions.range() {
                let here = Function::records_in(&source.records, List { start: position as u32, length: 1 });
                let new_position = self.builder.function.order.len() as u32;
                records.extend(
                    source.records[here].iter().map(|&record| DebugRecord { position: new_position, ..record }),
                );
                self.define(source.order[position])?;
            }
            tails[block] = self.builder.block();
            self.builder.function.set_successors(tails[block], source.successors(block).iter().copied());
        }
        for &phi in graph.reverse_postorder.iter().flat_map(|&block| source.phis(block)) {
            let incoming = source.incoming(phi).filter(|&(from, _)| graph.is_reachable(from));
            let incoming: Vec<_> = incoming.map(|(from, value)| (tails[from], self.get(value))).collect();
            for (index, &part) in self.get(phi).values().iter().enumerate() {
                let given = incoming.iter().map(|(from, split)| (*from, split.values()[index]));
                self.builder.function.values[part].kind = self.builder.function.phi_kind(given);
            }
        }
        records.into_iter().for_each(|record| self.write_record(record));
        Ok(())
    }

    fn receive_parameters(&mut self) {
        for (index, &old) in (0..).zip(&self.source.parameters) {
            let ty = self.source.values.ty(old);
            let parameter = self.builder.create(Kind::Parameter(index), self.types.passed(&self.module.types, ty));
            self.builder.function.parameters.push(parameter);
            self.splits[old] = Some(self.receive(parameter, ty));
        }
    }

    fn define(&mut self, value: Value) -> Result<()> {
        let instruction = self.source.values[value];
        (self.builder.location, self.builder.offset) = (instruction.location, instruction.offset);
        self.splits[value] = Some(self.translate(value).map_err(|error| error.or_at(instruction.offset))?);
        Ok(())
    }

    /// A constant is made when it is first asked for, which takes no code.
    pub fn get(&mut self, value: Value) -> Split {
        if let Some(known) = self.splits[value] {
            return known;
        }
        let (source, ty) = (&self.source.values, self.source.values.ty(value));
        let types = [RESOURCE, OFFSET].map(|part| ty.with_element(part));
        let split = match source.kind(value) {
            Kind::Bits(bits) if is_fat(ty) => Split::Fat([
                self.builder.integer(RESOURCE, (bits >> OFFSET_BITS) as i64),
                self.builder.integer(OFFSET, bits as i64),
            ]),
            Kind::Elements(lanes) if is_fat(ty) => Split::Fat([0, 1].map(|part| {
                let lanes: Vec<Value> = source[lanes].iter().map(|&lane| self.parts(lane)[part]).collect();
                let lanes = self.builder.values().list(lanes);
                self.builder.values().add(Kind::Elements(lanes), types[part])
            })),
            kind if is_fat(ty) => Split::Fat(types.map(|ty| self.builder.values().add(kind, ty))),
            _ => Split::Whole(self.packed_constant(value)),
        };
        *self.splits[value].insert(split)
    }

    fn packed_constant(&mut self, value: Value) -> Value {
        let (source, ty) = (&self.source.values, self.source.values.ty(value));
        match (source.kind(value), self.splits[value]) {
            (Kind::Bits(bits), _) if ty == FAT => return self.builder.values().wide(PACKED, [bits]),
            (_, Some(Split::Whole(known))) => return known,
            _ => {}
        }
        let mut members = SmallVec::<[Value; 4]>::new();
        source.for_each_operand(value, |member| members.push(self.packed_constant(member)));
        let copy = self.builder.values().copy_from(source, value, &members);
        self.builder.values()[copy].ty = self.types.packed(&self.module.types, ty);
        copy
    }

    pub fn parts(&mut self, value: Value) -> [Value; 2] {
        let Split::Fat(parts) = self.get(value) else { unreachable!("it is a fat pointer") };
        parts
    }

    /// The value as it is in memory or in an aggregate.
    pub fn pack(&mut self, value: Value) -> Value {
        let [resource, offset] = match self.get(value) {
            Split::Whole(whole) => return whole,
            Split::Fat(parts) => parts,
        };
        let ty = self.builder.type_of(offset).with_element(PACKED);
        let upper = self.builder.cast(CastOp::PointerToInteger, resource, ty);
        let upper = self.builder.with_constant(BinaryOp::ShiftLeft, upper, OFFSET_BITS.into());
        let lower = self.builder.resize(offset, ty, false);
        self.builder.binary(BinaryOp::Or, upper, lower)
    }

    /// The inverse of `pack`, for a value whose type was `ty`.
    pub fn unpack(&mut self, packed: Value, ty: Type) -> Split {
        if !is_fat(ty) {
            return Split::Whole(packed);
        }
        let upper = self.builder.with_constant(BinaryOp::ShiftRight, packed, OFFSET_BITS.into());
        let upper = self.builder.resize(upper, ty.with_element(Type::integer(RESOURCE_BITS)), false);
        let resource = self.builder.cast(CastOp::IntegerToPointer, upper, ty.with_element(RESOURCE));
        Split::Fat([resource, self.builder.resize(packed, ty.with_element(OFFSET), false)])
    }

    /// The value as an argument or a result.
    fn pass(&mut self, value: Value) -> Value {
        let Split::Fat(parts) = self.get(value) else { return self.pack(value) };
        let ty = self.types.passed(&self.module.types, self.source.values.ty(value));
        let empty = self.builder.values().poison(ty);
        (0..).zip(parts).fold(empty, |pair, (index, part)| self.builder.emit(Kind::InsertValue(pair, part, index), ty))
    }

    fn receive(&mut self, passed: Value, ty: Type) -> Split {
        let mut part = |index, part| self.builder.emit(Kind::ExtractValue(passed, index), ty.with_element(part));
        if is_fat(ty) { Split::Fat([part(0, RESOURCE), part(1, OFFSET)]) } else { Split::Whole(passed) }
    }

    /// Places a copy of `value`, whose operands are what `convert` makes of its own.
    fn copy(&mut self, value: Value, ty: Type, mut convert: impl FnMut(&mut Self, Value) -> Value) -> Value {
        let (source, mut operands) = (&self.source.values, SmallVec::<[Value; 4]>::new());
        source.for_each_operand(value, |operand| operands.push(convert(self, operand)));
        let copy = self.builder.values().copy_from(source, value, &operands);
        self.builder.values()[copy].ty = ty;
        self.builder.place(copy);
        copy
    }

    /// Calls a function of the target, whose name is complete.
    pub fn call_intrinsic(&mut self, name: &str, arguments: &[Value], result: Type) -> Value {
        let types = arguments.iter().map(|&argument| self.builder.function.values.ty(argument));
        let id = self.names.declare(self.module, name, Signature::plain(CallingConvention::C, result, types));
        let callee = self.builder.values().add(Kind::Global(id, 0), Type::PTR);
        let call = self.builder.call_kind(callee, arguments, CallInfo::default());
        self.builder.emit(call, result)
    }

    fn translate(&mut self, value: Value) -> Result<Split> {
        let source = &self.source.values;
        let (kind, ty) = (source.kind(value), source.ty(value));
        let packed_type = self.types.packed(&self.module.types, ty);
        let part_types = [RESOURCE, OFFSET].map(|part| if is_fat(ty) { ty.with_element(part) } else { ty });
        let mut uses_fat = is_fat(ty);
        source.for_each_operand(value, |operand| uses_fat |= is_fat(source.ty(operand)));
        Ok(match kind {
            Kind::Phi { .. } if uses_fat => Split::Fat(part_types.map(|ty| self.builder.emit(kind, ty))),
            Kind::Phi { .. } => Split::Whole(self.builder.emit(kind, packed_type)),
            Kind::Alloca { element, count, align } if !uses_fat => {
                let is_exact = element == FAT && source.unsigned(count) == Some(1) && !self.exposed.contains(&value);
                let element = if is_exact { PACKED } else { self.types.storage(&self.module.types, element)? };
                let count = self.pack(count);
                Split::Whole(self.builder.emit(Kind::Alloca { element, count, align }, ty))
            }
            Kind::Load(..) | Kind::Store { .. } | Kind::Atomic { .. } | Kind::CompareExchange { .. } => {
                match self.access(value)? {
                    Some(result) => self.unpack(result, ty),
                    None => Split::Whole(self.copy(value, ty, Self::pack)),
                }
            }
            Kind::Call(..) | Kind::Invoke(..) | Kind::CallBranch(..) => self.call(value, uses_fat)?,
            Kind::Return(_) => Split::Whole(self.copy(value, ty, Self::pass)),
            _ if !uses_fat => Split::Whole(self.copy(value, packed_type, Self::pack)),
            Kind::ExtractValue(..) | Kind::InsertValue(..) => {
                let packed = self.copy(value, packed_type, Self::pack);
                self.unpack(packed, ty)
            }
            Kind::Select(..)
            | Kind::Unary(UnaryOp::Freeze, _)
            | Kind::Cast(CastOp::Bit, _)
            | Kind::ExtractElement(..)
            | Kind::InsertElement(..)
            | Kind::Shuffle(..) => Split::Fat([0, 1].map(|part| {
                self.copy(value, part_types[part], |splitter, operand| match splitter.get(operand) {
                    Split::Whole(whole) => whole,
                    Split::Fat(parts) => parts[part],
                })
            })),
            Kind::Offset { base, index, scale } => self.advance(base, index, scale, ty),
            Kind::Compare(predicate, left, right) if predicate.is_equality() => {
                let (left, right) = (self.parts(left), self.parts(right));
                let [resources, offsets] = [0, 1].map(|part| self.builder.compare(predicate, left[part], right[part]));
                let op = if predicate == Predicate::EQ { BinaryOp::And } else { BinaryOp::Or };
                Split::Whole(self.builder.binary(op, resources, offsets))
            }
            Kind::Compare(..) => Split::Whole(self.copy(value, ty, Self::pack)),
            Kind::Cast(CastOp::PointerToInteger, pointer) => {
                let packed = self.pack(pointer);
                Split::Whole(self.builder.resize(packed, ty, false))
            }
            Kind::Cast(CastOp::IntegerToPointer, integer) => {
                let integer = self.pack(integer);
                let packed = self.builder.resize(integer, packed_type, false);
                self.unpack(packed, ty)
            }
            Kind::Cast(CastOp::AddressSpace, from) if is_fat(ty) => match source.kind(from) {
                _ if source.ty(from).element() == RESOURCE => {
                    Split::Fat([self.pack(from), self.builder.values().zero(part_types[1])])
                }
                Kind::Bits(0) | Kind::Zero => Split::Fat(part_types.map(|ty| self.builder.values().zero(ty))),
                kind if kind.is_undefined() => Split::Fat(part_types.map(|ty| self.builder.values().add(kind, ty))),
                _ => return Err(unsupported("a cast from anything but a buffer resource")),
            },
            Kind::Cast(..) => return Err(unsupported("a cast to another address space")),
            Kind::Intrinsic(intrinsic, operands) => self.intrinsic(intrinsic, &source[operands])?,
            _ => return Err(unsupported("this instruction")),
        })
    }

    /// The offset wraps at 32 bits, and never carries into the resource.
    fn advance(&mut self, base: Value, index: Value, scale: u32, ty: Type) -> Split {
        let [resource, offset] = self.parts(base).map(|part| self.spread(part, ty));
        let offset_type = ty.with_element(OFFSET);
        let distance = match self.source.values.signed(index) {
            Some(count) => self.builder.integer(offset_type, count.wrapping_mul(scale.into())),
            None => {
                let index = self.pack(index);
                let index = self.spread(index, ty);
                let index = self.builder.resize(index, offset_type, true);
                if scale == 1 { index } else { self.builder.with_constant(BinaryOp::Multiply, index, scale.into()) }
            }
        };
        Split::Fat([resource, self.add_offsets(offset, distance)])
    }

    pub fn add_offsets(&mut self, left: Value, right: Value) -> Value {
        match [left, right].map(|value| self.builder.values().uniform(value)) {
            [Some(0), _] => right,
            [_, Some(0)] => left,
            _ => self.builder.binary(BinaryOp::Add, left, right),
        }
    }

    /// Gives a scalar the lanes of `shape`.
    fn spread(&mut self, value: Value, shape: Type) -> Value {
        let ty = self.builder.type_of(value);
        if ty.is_vector() || !shape.is_vector() {
            return value;
        }
        let empty = self.builder.values().poison(shape.with_element(ty));
        let first = self.builder.insert_lane(empty, value, 0);
        self.builder.shuffle(first, empty, std::iter::repeat_n(0, shape.lanes() as usize))
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Result<Split> {
        use Intrinsic::*;
        match intrinsic {
            LaunderInvariant | StripInvariant | PointerAnnotation => Ok(self.get(operands[0])),
            InvariantStart => Ok(Split::Whole(self.builder.integer(Type::PTR, 0))),
            InvariantEnd | Prefetch | FakeUse => Ok(Split::Whole(self.builder.values().poison(Type::VOID))),
            PointerMask if self.source.values.ty(operands[1]) == OFFSET => {
                let ([resource, offset], mask) = (self.parts(operands[0]), self.pack(operands[1]));
                Ok(Split::Fat([resource, self.builder.binary(BinaryOp::And, offset, mask)]))
            }
            MemoryCopy | MemoryCopyInline | MemorySet | MemorySetInline => {
                self.fill(operands)?;
                Ok(Split::Whole(self.builder.values().poison(Type::VOID)))
            }
            _ => Err(unsupported(format_args!("'{intrinsic}'"))),
        }
    }

    fn call(&mut self, value: Value, uses_fat: bool) -> Result<Split> {
        const MAKE_RESOURCE: &str = "llvm.amdgcn.make.buffer.rsrc";
        let source = &self.source.values;
        let (ty, (operands, id)) = (source.ty(value), source.kind(value).call().expect("it is a call"));
        let (&callee, arguments) = source[operands].split_first().expect("a call has a callee");
        match source.kind(callee) {
            Kind::Global(global, _) if uses_fat && self.module.globals[global].name.starts_with(b"llvm.") => {
                let name = self.module.globals[global].display_name().into_owned();
                let base =
                    arguments.first().map(|&base| source.ty(base)).filter(|&base| base.is_pointer() && base != FAT);
                let Some(base) = base.filter(|_| name.starts_with(MAKE_RESOURCE) && ty == FAT) else {
                    return Err(unsupported(format_args!("'{name}'")));
                };
                let arguments: Vec<Value> = arguments.iter().map(|&argument| self.pack(argument)).collect();
                let name = format!("{MAKE_RESOURCE}.p8.{}", super::memory::mangled(base));
                return Ok(Split::Fat([
                    self.call_intrinsic(&name, &arguments, RESOURCE),
                    self.builder.integer(OFFSET, 0),
                ]));
            }
            Kind::Assembly(_) if uses_fat => return Err(unsupported("inline assembly")),
            _ if is_fat(ty) && source.kind(value).is_terminator() => {
                return Err(unsupported("the result of an invoke"));
            }
            _ => {}
        }
        let result_type = self.types.passed(&self.module.types, ty);
        let copy = self.copy(value, result_type, Self::pass);
        let values = self.builder.values();
        let (_, new_id) = values.kind(copy).call().expect("it is a call");
        for (attributes, &argument) in
            values.argument_attributes[values.calls[new_id].arguments.range()].iter_mut().zip(arguments)
        {
            *attributes = self
                .types
                .parameter(&self.module.types, Parameter { ty: source.ty(argument), attributes: *attributes })?
                .attributes;
        }
        // Only the return uses the result of a `musttail` call, and nothing may come between them.
        Ok(if source.calls[id].tail == limpid_ir::TailKind::Required {
            Split::Whole(copy)
        } else {
            self.receive(copy, ty)
        })
    }

    /// What stands for a value in a record. An aggregate's members have moved, so it has nothing.
    fn described(&mut self, value: Value) -> Option<Split> {
        let (kind, ty) = (self.source.values.kind(value), self.source.values.ty(value));
        let is_known = self.splits[value].is_some() || (kind.is_constant() && !matches!(kind, Kind::Elements(_)));
        let split = is_known.then(|| self.get(value))?;
        let has_changed = self.types.has_fat(&self.module.types, ty);
        (!has_changed || (ty == FAT && matches!(split, Split::Fat(_)))).then_some(split)
    }

    fn write_record(&mut self, mut record: DebugRecord) {
        let source = &self.source.values;
        let (words, operands) = (record.expression.of(&source.words), &source[record.operands]);
        if let RecordKind::Assign { address, address_expression, .. } = &mut record.kind {
            *address = match self.described(*address) {
                Some(Split::Whole(address)) => address,
                _ => self.builder.values().poison(Type::PTR),
            };
            let words = address_expression.of(&source.words).iter().copied();
            *address_expression = List::append(&mut self.builder.values().words, words);
        }
        let splits: Option<SmallVec<[Split; 2]>> = operands.iter().map(|&operand| self.described(operand)).collect();
        record.make_unavailable();
        match splits.as_deref() {
            Some(&[Split::Fat([resource, offset])])
                if record.kind != RecordKind::Declare && expression::is_identity(words) =>
            {
                let pieces = [
                    (resource, Fragment { offset: 0, size: RESOURCE_BITS }),
                    (offset, Fragment { offset: RESOURCE_BITS, size: OFFSET_BITS }),
                ];
                return split_record(&self.module.metadata, self.builder.function, record, &pieces);
            }
            Some(splits) if splits.iter().all(|split| matches!(split, Split::Whole(_))) => {
                record.operands = self.builder.values().list(splits.iter().map(|split| split.values()[0]));
                record.expression = List::append(&mut self.builder.values().words, words.iter().copied());
            }
            _ => {}
        }
        self.builder.function.records.push(record);
    }
}
