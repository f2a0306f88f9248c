//! Turns into instructions what targets cannot treat as a constant or a plain slot, and the other way round.

use limpid_ir::{
    BinaryOp, Block, Build, Builder, CastOp, Function, IndexVec, Intrinsic, Kind, Module, Rewrite, Type, Value,
    sign_extend,
};
use limpid_machine::STACK_ALIGN;

use crate::slots::static_layout;

/// The largest offset that is folded into a symbol's address.
const FARTHEST_OFFSET: u64 = 1 << 23;

/// Expands over-aligned and dynamic allocas, and addresses that are thread-local or far from their symbol.
pub fn expand_values(module: &Module, function: &mut Function) {
    // Mach-O's addends stop just short of it.
    let farthest = FARTHEST_OFFSET - u64::from(module.triple.is_apple());
    let is_computed_address = |kind: Kind| matches!(kind, Kind::Global(global, offset) if module.globals[global].thread_local.is_some() || offset.unsigned_abs() > farthest);
    let entry_end = function.blocks[Block::FIRST].instructions.end();
    let entry_start = function.blocks[Block::FIRST].instructions.start;
    let is_special_alloca = |function: &Function, value: Value, is_in_entry: bool| {
        matches!(function.values.kind(value), Kind::Alloca { .. })
            && !(is_in_entry && static_layout(module, function, value).is_some_and(|(_, align)| align <= STACK_ALIGN))
    };
    let mut addresses = Vec::new();
    let mut has_special_alloca = false;
    let may_have_addresses =
        function.values.instructions.iter().any(|instruction| is_computed_address(instruction.kind));
    for (position, &value) in (0..).zip(&function.order) {
        has_special_alloca |= is_special_alloca(function, value, (entry_start..entry_end).contains(&position));
        if may_have_addresses && !is_thread_local_address(module, function, value) {
            function.values.for_each_operand(value, |operand| {
                addresses.extend(is_computed_address(function.values.kind(operand)).then_some(operand))
            });
        }
    }
    if addresses.is_empty() && !has_special_alloca {
        return;
    }
    let mut replacements = IndexVec::<Value, Option<Value>>::filled(function.values.count(), None);
    let mut rewrite = Rewrite::default();
    let blocks: Vec<Block> = function.blocks.ids().filter(|&block| function.terminator(block).is_some()).collect();
    rewrite.start(function);
    let mut builder = Builder::new(function);
    for block in blocks {
        rewrite.enter(&mut builder, block);
        for address in addresses.drain(..) {
            if replacements[address].is_none() {
                replacements[address] = Some(compute_address(module, &mut builder, address));
            }
        }
        while let Some(value) = rewrite.next(&mut builder) {
            if !is_thread_local_address(module, builder.function, value) {
                builder.values().map_operands(value, |operand| replacements[operand].unwrap_or(operand));
            }
            match builder.values().kind(value) {
                // Its operand has become the address already.
                Kind::Intrinsic(Intrinsic::ThreadLocalAddress, operands)
                    if !is_thread_local_address(module, builder.function, value) =>
                {
                    builder.function.values[value].kind = Kind::Cast(CastOp::Bit, builder.function.values[operands][0]);
                }
                _ if is_special_alloca(builder.function, value, block == Block::FIRST) => {
                    expand_alloca(module, &mut builder, value)
                }
                _ => {}
            }
            builder.place(value);
        }
    }
    rewrite.finish(function);
}

/// Whether `value` is the intrinsic that takes the address of a whole thread-local.
fn is_thread_local_address(module: &Module, function: &Function, value: Value) -> bool {
    let values = &function.values;
    matches!(values.kind(value), Kind::Intrinsic(Intrinsic::ThreadLocalAddress, operands)
        if matches!(values.kind(values[operands][0]), Kind::Global(global, 0) if module.globals[global].thread_local.is_some()))
}

fn compute_address(module: &Module, builder: &mut Builder, address: Value) -> Value {
    let Kind::Global(global, offset) = builder.values().kind(address) else {
        unreachable!("the value is a global's address")
    };
    let mut base = builder.values().add(Kind::Global(global, 0), Type::PTR);
    if module.globals[global].thread_local.is_some() {
        let operands = builder.values().list([base]);
        base = builder.emit(Kind::Intrinsic(Intrinsic::ThreadLocalAddress, operands), Type::PTR);
    }
    let (pointer, ty) = (builder.offset(base, offset), builder.type_of(address));
    if ty.is_pointer() { pointer } else { builder.cast(CastOp::PointerToInteger, pointer, ty) }
}

/// Emits an alloca of bytes with room to round its address up, and makes `value` the rounded address.
fn expand_alloca(module: &Module, builder: &mut Builder, value: Value) {
    let Kind::Alloca { element, count, align } = builder.values().kind(value) else {
        unreachable!("the value is an alloca")
    };
    let (unit, slack) = (module.types.size(element), align.bytes().saturating_sub(STACK_ALIGN.bytes()));
    let bytes = match builder.values().unsigned(count) {
        Some(count) => {
            let size = unit.saturating_mul(count).min(limpid_ir::limits::TYPE_BYTES);
            builder.integer(Type::I64, STACK_ALIGN.round_up(size + slack) as i64)
        }
        None => {
            let size = builder.with_constant(BinaryOp::Multiply, count, unit as i64);
            let padded = builder.with_constant(BinaryOp::Add, size, (slack + STACK_ALIGN.bytes() - 1) as i64);
            builder.with_constant(BinaryOp::And, padded, -(STACK_ALIGN.bytes() as i64))
        }
    };
    let raw = Kind::Alloca { element: Type::I8, count: bytes, align: STACK_ALIGN };
    builder.function.values[value].kind = if slack == 0 {
        raw
    } else {
        let slot = builder.emit(raw, Type::PTR);
        let beyond = builder.offset(slot, slack as i64);
        let integer = builder.cast(CastOp::PointerToInteger, beyond, Type::I64);
        Kind::Cast(CastOp::IntegerToPointer, builder.with_constant(BinaryOp::And, integer, -(align.bytes() as i64)))
    };
}

/// Turns integer operations on constants into constants, where they stand.
pub fn fold_constants(function: &mut Function) {
    let values = &mut function.values;
    for &value in &function.order {
        let folded = match values.kind(value) {
            Kind::Binary(op, left, right)
                if let (Kind::Bits(left), Kind::Bits(right)) = (values.kind(left), values.kind(right))
                    && let Some(result) = op.evaluate(left, right, values.ty(value).bits()) =>
            {
                result
            }
            Kind::Cast(op, source)
                if let Kind::Bits(constant) = values.kind(source)
                    && !values.ty(value).is_vector() =>
            {
                match op {
                    CastOp::SignExtend => sign_extend(constant, values.ty(source).bits()) as u64,
                    CastOp::Truncate
                    | CastOp::ZeroExtend
                    | CastOp::Bit
                    | CastOp::IntegerToPointer
                    | CastOp::PointerToInteger => constant,
                    _ => continue,
                }
            }
            _ => continue,
        };
        values[value].kind = Kind::Bits(folded & limpid_ir::low_mask(values.ty(value).bits()));
    }
}
