//! Decodes a function's instructions, and gives each its positions in the source.

use std::collections::HashMap;

use limpid_instr_ref::FunctionDebug;
use limpid_ir::metadata::{Key, NodeKind};
use limpid_ir::{Module, NodeId};
use limpid_machine::{Code, InstructionSet, RelocationKind};

use super::{Instruction, Source, SourceFile};
use crate::listing;
use crate::locations::decode::text;

pub fn decode(
    module: &Module,
    target: &dyn InstructionSet,
    code: &Code,
    debug: &FunctionDebug,
) -> (Vec<Instruction>, Vec<SourceFile>) {
    let metadata = &module.metadata;
    let decoded = listing::decode(target, code).into_iter().map(|(address, text, relocations)| {
        let names = relocations.iter().map(|relocation| listing::symbol_name(module, code, relocation.symbol));
        let names = names.collect::<Vec<_>>().join(", ");
        // Until it is relocated, the operand is only a placeholder.
        let text = match (relocations.first().map(|relocation| relocation.kind), text.split_once(' ')) {
            (Some(RelocationKind::Call | RelocationKind::Jump), Some((mnemonic, _))) => format!("{mnemonic} {names}"),
            (Some(_), _) => format!("{text} ; {names}"),
            (None, _) => text,
        };
        Instruction { address, text, sources: Vec::new() }
    });
    let mut instructions: Vec<Instruction> = decoded.collect();

    let (mut files, mut indices) = (Vec::new(), HashMap::new());
    let mut source = |scope: NodeId, line: u32, column: u16| {
        let node = metadata.node(scope).child(Key::File);
        let field = |key| node.and_then(|node| node.text(key));
        let file = *indices.entry((field(Key::Filename), field(Key::Directory))).or_insert_with(|| {
            let embedded = field(Key::Source).filter(|source| !source.is_empty()).map(|source| text(Some(source)));
            files.push(SourceFile {
                name: text(field(Key::Filename)),
                directory: text(field(Key::Directory)),
                text: embedded,
            });
            files.len() - 1
        });
        Source { file, line, column: column.into() }
    };
    let mut add = |start: u32, end: u32, source: Source| {
        let first = instructions.partition_point(|instruction| instruction.address < start);
        let within = instructions[first..].iter_mut().take_while(|instruction| instruction.address < end);
        within.for_each(|instruction| instruction.sources.push(source));
    };
    // A scope comes after its parent, so outer calls come first.
    for scope in debug.scopes.iter().filter(|scope| metadata.node(scope.node).kind() == NodeKind::Subprogram) {
        let Some(call) = scope.inlined_at.map(|call| metadata.location(call)) else { continue };
        let call = source(call.scope, call.line, call.column);
        scope.ranges.of(&debug.ranges).iter().for_each(|range| add(range.start, range.end, call));
    }
    for (index, row) in debug.lines.iter().enumerate() {
        let end = debug.lines.get(index + 1).map_or(u32::MAX, |next| next.address);
        add(row.address, end, source(row.scope, row.line, row.column));
    }
    (instructions, files)
}
