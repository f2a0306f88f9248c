//! A listing for people: the decoded code, with source lines and variable locations as comments.

use std::fmt::{self, Display};

use limpid_instr_ref::{FunctionDebug, Locations};
use limpid_ir::metadata::Key;
use limpid_ir::print::{identifier, separated};
use limpid_ir::{GlobalId, Id, List, Module};
use limpid_machine::text::display_steps;
use limpid_machine::{Code, Description, InstructionSet, Relocation, Symbol};

pub fn display<'a>(
    module: &'a Module,
    target: &'a dyn InstructionSet,
    id: GlobalId,
    code: &'a Code,
    debug: Option<&'a FunctionDebug>,
) -> impl Display + 'a {
    fmt::from_fn(move |out| {
        let comments = debug.map(|debug| comments(module, target.description(), debug)).unwrap_or_default();
        let mut comments = comments.iter().peekable();
        writeln!(out, "{}:", identifier(&module.globals[id].name))?;
        for (address, text, relocations) in decode(target, code) {
            while let Some((_, comment)) = comments.next_if(|comment| comment.0 <= address) {
                writeln!(out, "        ; {comment}")?;
            }
            let targets: Vec<String> = relocations.iter().map(|each| relocation_text(module, code, each)).collect();
            match targets.is_empty() {
                true => writeln!(out, "{address:6x}: {text}")?,
                false => writeln!(out, "{address:6x}: {text:40} ; {}", targets.join(", "))?,
            }
        }
        Ok(())
    })
}

/// Each instruction's address, text and relocations.
pub fn decode<'a>(target: &dyn InstructionSet, code: &'a Code) -> Vec<(u32, String, &'a [Relocation])> {
    let (mut instructions, mut rest) =
        (target.disassemble(&code.text.bytes).into_iter().peekable(), &code.text.relocations[..]);
    let decoded = std::iter::from_fn(|| {
        let ((address, text), end) = (instructions.next()?, instructions.peek().map_or(u32::MAX, |next| next.0));
        let own = rest.split_off(..rest.iter().take_while(|relocation| relocation.offset < end).count())?;
        Some((address, text, own))
    });
    decoded.collect()
}

pub fn symbol_name(module: &Module, code: &Code, symbol: Symbol) -> String {
    match symbol {
        Symbol::Global(global) | Symbol::Definition(global) => identifier(&module.globals[global].name).to_string(),
        Symbol::External(index) => code.externals[index as usize].clone(),
        Symbol::Literal(index) => format!("literal {:#x}", code.literals[index as usize].bits),
        Symbol::Label(label) => format!("label {}", label.index()),
        _ => "jump tables".to_owned(),
    }
}

fn relocation_text(module: &Module, code: &Code, relocation: &Relocation) -> String {
    let name = symbol_name(module, code, relocation.symbol);
    if relocation.addend == 0 { name } else { format!("{name}{:+}", relocation.addend) }
}

/// Escaping keeps a name with a line break in it on its own line.
pub fn escaped(name: Option<&[u8]>) -> String {
    String::from_utf8_lossy(name.unwrap_or(b"?")).escape_debug().to_string()
}

/// What to say before each address, in order.
fn comments(module: &Module, description: &Description, debug: &FunctionDebug) -> Vec<(u32, String)> {
    let place = |pieces: List| {
        separated(pieces.of(&debug.pieces).iter().map(|piece| {
            let bits = piece.fragment.map(|fragment| format!("bits {}..{} ", fragment.offset, fragment.end()));
            format!(
                "{}{}",
                bits.unwrap_or_default(),
                display_steps(module, description, piece.expression.of(&debug.steps))
            )
        }))
    };
    let mut comments = Vec::new();
    for row in &debug.lines {
        let file = module.metadata.node(row.scope).child(Key::File).and_then(|file| file.text(Key::Filename));
        comments.push((row.address, format!("{}:{}:{}", escaped(file), row.line, row.column)));
    }
    for variable in &debug.variables {
        let name = escaped(module.metadata.node(variable.node).text(Key::Name));
        match variable.locations {
            Locations::Everywhere(pieces) => comments.push((0, format!("{name} is {} throughout", place(pieces)))),
            Locations::Ranges(ranges) => comments.extend(ranges.of(&debug.location_ranges).iter().map(|range| {
                (range.addresses.start, format!("{name} is {} until {:x}", place(range.pieces), range.addresses.end))
            })),
        }
    }
    comments.sort_by_key(|comment| comment.0);
    comments
}
