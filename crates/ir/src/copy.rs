//! Copying values between arenas, and adding globals, for the passes that work on a whole module.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::{
    CallInfo, FunctionHeader, Global, GlobalId, GlobalKind, Instruction, Kind, List, Module, Signature, SourceOffset,
    Value, Values,
};

impl Values {
    /// Adds a copy of `value`, which is not a phi. `operands` stand for its own, in the order of `for_each_operand`.
    pub fn copy_from(&mut self, source: &Values, value: Value, operands: &[Value]) -> Value {
        let Instruction { mut kind, ty, .. } = source[value];
        let mut rest = operands.iter().copied();
        kind.visit_operands(|operand| *operand = rest.next().expect("each operand has a stand-in"));
        match &mut kind {
            Kind::Bits(bits) => return self.integer(ty, *bits as i64),
            Kind::Runtime(function) => return self.runtime_function(source.runtime_name(*function)),
            Kind::WideBits(words) => *words = List::append(&mut self.words, words.of(&source.words).iter().copied()),
            Kind::Data(bytes) => *bytes = List::append(&mut self.bytes, bytes.of(&source.bytes).iter().copied()),
            Kind::Assembly(id) => *id = self.assembly.push(source.assembly[*id].clone()),
            Kind::Shuffle(.., mask) => {
                *mask = List::append(&mut self.words, source.shuffle_mask(*mask, ty).iter().copied()).start;
            }
            Kind::Switch(_, cases) => {
                let copies: Vec<Value> = source[*cases].iter().map(|&case| self.copy_from(source, case, &[])).collect();
                *cases = self.list(copies);
            }
            Kind::Call(list, id) | Kind::Invoke(list, id) | Kind::CallBranch(list, id) => {
                let attributes = source.calls[*id].arguments.of(&source.argument_attributes);
                let arguments = List::append(&mut self.argument_attributes, attributes.iter().copied());
                (*list, *id) = (self.list(rest), self.calls.push(CallInfo { arguments, ..source.calls[*id] }));
            }
            Kind::Elements(list) | Kind::Pack(list) | Kind::Intrinsic(_, list) => *list = self.list(rest),
            Kind::LandingPad { clauses, .. } => *clauses = self.list(rest),
            Kind::Phi { .. } => unreachable!("a phi names blocks, which an arena does not have"),
            _ => {}
        }
        self.instructions.push(Instruction { kind, ..source[value] })
    }
}

/// The names of a module's globals, through which a pass adds more.
pub struct GlobalNames(HashMap<Box<[u8]>, GlobalId>);

impl GlobalNames {
    pub fn of(module: &Module) -> GlobalNames {
        let named = module.globals.entries().filter(|(_, global)| !global.is_numbered);
        GlobalNames(named.map(|(id, global)| (global.name.clone(), id)).collect())
    }

    /// Adds a global. If its name is taken, it gets a number after it.
    pub fn add(&mut self, module: &mut Module, mut global: Global) -> GlobalId {
        let (stem, mut number) = (global.name.clone(), 0);
        while self.0.contains_key(&global.name) {
            number += 1;
            global.name = [&stem, format!(".{number}").as_bytes()].concat().into();
        }
        self.0.insert(global.name.clone(), module.globals.next_id());
        module.globals.push(global)
    }

    /// The global of this name, which is declared as an external function if there is none.
    pub fn declare(&mut self, module: &mut Module, name: &str, signature: Signature) -> GlobalId {
        self.0.get(name.as_bytes()).copied().unwrap_or_else(|| {
            let header = FunctionHeader { signature, attributes: Arc::default(), personality: None, has_body: false };
            let kind = GlobalKind::Function(Box::new(header));
            // Globals are printed in the order of their offsets.
            let offset = module.globals.last().map_or(SourceOffset(0), |last| last.offset);
            self.add(module, Global { name: name.as_bytes().into(), kind, offset, ..Global::default() })
        })
    }
}
