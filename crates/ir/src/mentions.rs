//! Finds the globals that metadata names. A node holds a constant only as its text, such as `ptr @"a name"`.

use hashbrown::HashMap;

use crate::{GlobalId, Module, print};

/// An index that is built when it is first needed, which for most modules is never.
#[derive(Default)]
pub struct Mentions(HashMap<Vec<u8>, GlobalId>);

impl Mentions {
    /// The global whose address `constant` is.
    pub fn find(&mut self, module: &Module, constant: &[u8]) -> Option<GlobalId> {
        let name = constant.strip_prefix(b"ptr @")?;
        if self.0.is_empty() {
            self.0.extend(module.globals.entries().map(|(id, global)| match global.is_numbered {
                true => (global.name.to_vec(), id),
                false => (print::identifier(&global.name).to_string().into_bytes(), id),
            }));
        }
        // Text may have quotes that the name does not need.
        self.0.get(name).or_else(|| self.0.get(name.strip_prefix(b"\"")?.strip_suffix(b"\"")?)).copied()
    }
}
