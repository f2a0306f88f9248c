//! Building instructions, and rewriting a function block by block.

use crate::{
    Access, BinaryOp, Block, BlockData, CallInfo, CastOp, DebugRecord, Edge, Function, IndexVec, Instruction,
    InstructionFlags, Kind, List, NodeId, Predicate, SourceOffset, Type, UnaryOp, Value, Values,
};

/// Shorthands for whatever can append an instruction.
pub trait Build {
    fn values(&mut self) -> &mut Values;

    fn emit(&mut self, kind: Kind, ty: Type) -> Value;

    fn type_of(&mut self, value: Value) -> Type {
        self.values().ty(value)
    }

    fn integer(&mut self, ty: Type, value: i64) -> Value {
        self.values().integer(ty, value)
    }

    fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        let ty = self.type_of(value);
        self.emit(Kind::Unary(op, value), ty)
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let ty = self.type_of(left);
        self.emit(Kind::Binary(op, left, right), ty)
    }

    fn with_constant(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        if right == 0 && (op.is_shift() || matches!(op, BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor)) {
            return left;
        }
        let ty = self.type_of(left);
        let right = self.integer(ty, right);
        self.binary(op, left, right)
    }

    fn not(&mut self, value: Value) -> Value {
        self.with_constant(BinaryOp::Xor, value, -1)
    }

    fn negate(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        let zero = self.integer(ty, 0);
        self.binary(BinaryOp::Subtract, zero, value)
    }

    /// Every bit set to the sign of `value`.
    fn sign_mask(&mut self, value: Value) -> Value {
        let bits = self.type_of(value).element_bits();
        self.with_constant(BinaryOp::ShiftRightSigned, value, i64::from(bits) - 1)
    }

    fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let ty = self.type_of(left).with_element(Type::I1);
        self.emit(Kind::Compare(predicate, left, right), ty)
    }

    fn compare_constant(&mut self, predicate: Predicate, left: Value, right: i64) -> Value {
        let ty = self.type_of(left);
        let right = self.integer(ty, right);
        self.compare(predicate, left, right)
    }

    fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let ty = self.type_of(if_true);
        self.emit(Kind::Select(condition, if_true, if_false), ty)
    }

    fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.emit(Kind::Cast(op, value), ty) }
    }

    /// Converts between types of one size, pointers included.
    fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        let from = self.type_of(value);
        match (from.element().is_pointer(), ty.element().is_pointer()) {
            _ if from == ty => value,
            (true, _) => {
                let integer = self.cast(CastOp::PointerToInteger, value, from.as_integer());
                self.reinterpret(integer, ty)
            }
            (false, true) => {
                let integer = self.cast(CastOp::Bit, value, ty.as_integer());
                self.cast(CastOp::IntegerToPointer, integer, ty)
            }
            (false, false) => self.cast(CastOp::Bit, value, ty),
        }
    }

    /// Extends or truncates integers.
    fn resize(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        let op = match self.type_of(value).element_bits() > ty.element_bits() {
            true => CastOp::Truncate,
            false if is_signed => CastOp::SignExtend,
            false => CastOp::ZeroExtend,
        };
        self.cast(op, value, ty)
    }

    fn offset(&mut self, base: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return base;
        }
        let (index, ty) = (self.integer(Type::I64, bytes), self.type_of(base));
        self.emit(Kind::Offset { base, index, scale: 1 }, ty)
    }

    fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.emit(Kind::Load(address, access), ty)
    }

    fn store(&mut self, value: Value, address: Value, access: Access) {
        self.emit(Kind::Store { value, address, access }, Type::VOID);
    }

    fn extract_lane(&mut self, vector: Value, lane: u32) -> Value {
        let (index, ty) = (self.integer(Type::I32, lane.into()), self.type_of(vector).element());
        self.emit(Kind::ExtractElement(vector, index), ty)
    }

    fn insert_lane(&mut self, vector: Value, element: Value, lane: u32) -> Value {
        let (index, ty) = (self.integer(Type::I32, lane.into()), self.type_of(vector));
        self.emit(Kind::InsertElement(vector, element, index), ty)
    }

    fn shuffle(&mut self, first: Value, second: Value, mask: impl IntoIterator<Item = u64>) -> Value {
        let mask = List::append(&mut self.values().words, mask);
        let ty = self.type_of(first).element().vector(mask.length);
        self.emit(Kind::Shuffle(first, second, mask.start), ty)
    }

    /// A call that is not yet placed.
    fn call_kind(&mut self, callee: Value, arguments: &[Value], info: CallInfo) -> Kind {
        let values = self.values();
        let operands = values.list(std::iter::once(callee).chain(arguments.iter().copied()));
        Kind::Call(operands, values.calls.push(info))
    }

    fn call_runtime(&mut self, name: &str, arguments: &[Value], result: Type) -> Value {
        let callee = self.values().runtime_function(name);
        let call = self.call_kind(callee, arguments, CallInfo::default());
        self.emit(call, result)
    }
}

/// Appends instructions to one block after another.
pub struct Builder<'a> {
    pub function: &'a mut Function,
    /// Given to each new instruction, as is `offset`.
    pub location: Option<NodeId>,
    pub offset: SourceOffset,
    block: Block,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function) -> Builder<'a> {
        Builder { function, location: None, offset: SourceOffset(0), block: Block::FIRST }
    }

    /// Makes new instructions stand for `value` in errors and in the line table.
    #[inline]
    pub fn stand_for(&mut self, value: Value) {
        let Instruction { location, offset, .. } = self.function.values[value];
        (self.location, self.offset) = (location, offset);
    }

    pub fn block(&self) -> Block {
        self.block
    }

    pub fn new_block(&mut self) -> Block {
        self.function.blocks.push(BlockData::default())
    }

    /// Starts the instructions of `block`. A block is built in one go.
    pub fn begin(&mut self, block: Block) {
        self.block = block;
        self.function.blocks[block].instructions = List { start: self.function.order.len() as u32, length: 0 };
    }

    #[inline]
    pub fn place(&mut self, value: Value) {
        self.function.order.push(value);
        self.function.blocks[self.block].instructions.length += 1;
    }

    /// Makes an instruction without placing it.
    #[inline]
    pub fn create(&mut self, kind: Kind, ty: Type) -> Value {
        let flags = InstructionFlags::empty();
        self.function.values.instructions.push(Instruction {
            kind,
            ty,
            flags,
            location: self.location,
            offset: self.offset,
        })
    }

    pub fn terminate(&mut self, kind: Kind, successors: impl IntoIterator<Item = Edge>) {
        self.emit(kind, Type::VOID);
        self.function.set_successors(self.block, successors);
    }

    pub fn jump(&mut self, target: Block) {
        self.terminate(Kind::Jump, [target.into()]);
    }
}

impl Build for Builder<'_> {
    #[inline]
    fn values(&mut self) -> &mut Values {
        &mut self.function.values
    }

    #[inline]
    fn emit(&mut self, kind: Kind, ty: Type) -> Value {
        let value = self.create(kind, ty);
        self.place(value);
        value
    }
}

/// The old instructions and records of a function that is being written anew through a [`Builder`].
///
/// It carries the records along, and lets a pass split a block by starting another: the phis of its successors are
/// put right at the end. A block that is never visited is deleted.
#[derive(Default)]
pub struct Rewrite {
    blocks: IndexVec<Block, BlockData>,
    order: Vec<Value>,
    records: Vec<DebugRecord>,
    /// The block in which each old block's terminator now stands.
    tails: IndexVec<Block, Block>,
    old_phi_blocks: usize,
    current: Option<Block>,
    positions: std::ops::Range<usize>,
    next_record: usize,
}

impl Rewrite {
    pub fn start(&mut self, function: &mut Function) {
        self.blocks.clone_from(&function.blocks);
        function.blocks.fill(BlockData::default());
        std::mem::swap(&mut self.order, &mut function.order);
        std::mem::swap(&mut self.records, &mut function.records);
        function.order.clear();
        function.records.clear();
        self.tails.clear();
        self.tails.extend(function.blocks.ids());
        self.old_phi_blocks = function.phi_blocks.len();
    }

    pub fn enter(&mut self, builder: &mut Builder, block: Block) {
        builder.begin(block);
        self.current = Some(block);
        self.positions = self.blocks[block].instructions.range();
        self.next_record = self.records.partition_point(|record| (record.position as usize) < self.positions.start);
    }

    /// The next old instruction of the block, for the pass to place or replace.
    #[inline]
    pub fn next(&mut self, builder: &mut Builder) -> Option<Value> {
        let Some(position) = self.positions.next() else {
            let old = self.current.take()?;
            self.tails[old] = builder.block;
            builder.function.blocks[builder.block].successors = self.blocks[old].successors;
            return None;
        };
        while let Some(record) =
            self.records.get(self.next_record).filter(|record| record.position as usize == position)
        {
            builder.function.records.push(DebugRecord { position: builder.function.order.len() as u32, ..*record });
            self.next_record += 1;
        }
        builder.stand_for(self.order[position]);
        Some(self.order[position])
    }

    pub fn finish(&mut self, function: &mut Function) {
        for block in &mut function.phi_blocks[..self.old_phi_blocks] {
            *block = self.tails[*block];
        }
    }
}
