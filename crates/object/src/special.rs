//! The variables that speak to the backend and hold no data (`llvm.used`, `llvm.global_ctors` and their like), and the
//! attachments that do.

use hashbrown::HashMap;
use limpid_ir::metadata::Field;
use limpid_ir::{Global, GlobalId, GlobalKind, Kind, Linkage, Mentions, Module, Result, Value};

use crate::global_error;

pub const DEFAULT_PRIORITY: u16 = u16::MAX;

/// A function that runs at start-up or at exit.
pub struct Structor {
    pub priority: u16,
    pub function: GlobalId,
    /// It runs only if the linker keeps this global's definition.
    pub key: Option<GlobalId>,
}

/// The global that the linker must keep or drop another with. Optimisation may have deleted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Associate(pub Option<GlobalId>);

#[derive(Default)]
pub struct Directives {
    /// What the linker must keep even if nothing refers to it.
    pub retained: Vec<GlobalId>,
    /// In order of priority, as are the destructors.
    pub constructors: Vec<Structor>,
    pub destructors: Vec<Structor>,
    pub associates: HashMap<GlobalId, Associate>,
}

/// Whether a variable stays out of the object file.
pub fn is_special(global: &Global) -> bool {
    global.linkage == Linkage::Appending || global.section.as_deref() == Some(b"llvm.metadata")
}

impl Directives {
    pub fn new(module: &Module) -> Result<Directives> {
        let mut directives = Directives::default();
        for (id, global) in module.globals.entries().filter(|(_, global)| is_special(global)) {
            let GlobalKind::Variable { initializer: Some(list), .. } = global.kind else { continue };
            let items = elements(module, list);
            match &*global.name {
                b"llvm.used" => directives.retained.extend(items.iter().filter_map(|&item| named(module, item))),
                b"llvm.global_ctors" => directives.constructors = structors(module, id, items)?,
                b"llvm.global_dtors" => directives.destructors = structors(module, id, items)?,
                b"llvm.compiler.used" => {}
                _ if global.section.as_deref() == Some(b"llvm.metadata") => {}
                _ => return Err(global_error(module, id, "has appending linkage, which only LLVM's own arrays can")),
            }
        }
        let mut mentions = Mentions::default();
        for (id, node) in module.globals.entries().filter_map(|(id, global)| Some((id, global.associated?))) {
            let associate = match module.metadata.node(node).items().collect::<Vec<_>>()[..] {
                [Field::Null | Field::Constant(b"ptr null" | b"ptr poison" | b"ptr undef")] => None,
                [Field::Constant(text)] if let Some(other) = mentions.find(module, text) => Some(other),
                _ => return Err(global_error(module, id, "must be associated with one global")),
            };
            directives.associates.insert(id, Associate(associate));
        }
        Ok(directives)
    }
}

/// The bytes that `-fsanitize=function` reads before a function's address.
pub fn type_check(module: &Module, function: GlobalId) -> Result<Vec<u8>> {
    let Some(node) = module.globals[function].type_check else { return Ok(Vec::new()) };
    match module.metadata.node(node).items().collect::<Vec<_>>()[..] {
        [Field::Integer(marker), Field::Integer(hash)] => {
            Ok([marker, hash].map(|word| (word as u32).to_le_bytes()).concat())
        }
        _ => Err(global_error(module, function, "must have two integers as its func_sanitize")),
    }
}

fn elements(module: &Module, value: Value) -> &[Value] {
    if let Kind::Elements(list) = module.constants.kind(value) { &module.constants[list] } else { &[] }
}

/// The global that a constant points to, in whichever address space.
fn named(module: &Module, mut value: Value) -> Option<GlobalId> {
    loop {
        match module.constants.kind(value) {
            Kind::Global(global, 0) => return Some(global),
            Kind::Cast(_, source) => value = source,
            _ => return None,
        }
    }
}

fn structors(module: &Module, list: GlobalId, items: &[Value]) -> Result<Vec<Structor>> {
    let malformed = || global_error(module, list, "must hold a priority, a function and a global or null in each item");
    let mut structors = Vec::new();
    for &item in items {
        let (priority, function, key) = match *elements(module, item) {
            [priority, function] => (priority, function, None),
            [priority, function, key] => (priority, function, named(module, key)),
            _ if module.constants.kind(item) == Kind::Zero => break,
            _ => return Err(malformed()),
        };
        // A null function ends the list.
        if module.constants.unsigned(function) == Some(0) {
            break;
        }
        let priority = module.constants.unsigned(priority).ok_or_else(malformed)?;
        let function = named(module, function).ok_or_else(malformed)?;
        // Whichever object defines the key also runs the function.
        if key.is_none_or(|key| module.globals[key].is_defined()) {
            structors.push(Structor { priority: priority.try_into().unwrap_or(DEFAULT_PRIORITY), function, key });
        }
    }
    structors.sort_by_key(|structor| structor.priority);
    Ok(structors)
}
