//! Unwind rules follow addresses, not edges, so each block restates whatever differs from the code before it.

use crate::{Encoder, InstructionSet, MCRegister, MachineFunction, UnwindRule, generic};

#[derive(Clone, PartialEq)]
struct UnwindState {
    frame: (MCRegister, i32),
    saved: Vec<(MCRegister, i32)>,
    is_signed: bool,
}

impl UnwindState {
    fn apply(&mut self, rule: UnwindRule) {
        match rule {
            UnwindRule::Frame(register, offset) => self.frame = (register, offset),
            UnwindRule::Saved(register, offset) if !self.saved.contains(&(register, offset)) => {
                self.saved.push((register, offset))
            }
            UnwindRule::Saved(..) => {}
            UnwindRule::ToggleSigning => self.is_signed ^= true,
            UnwindRule::Restored(register) => self.saved.retain(|saved| saved.0 != register),
        }
    }
}

pub struct Unwinder {
    bare: UnwindState,
    framed: UnwindState,
    current: UnwindState,
}

impl Unwinder {
    pub fn new(function: &MachineFunction, target: &dyn InstructionSet) -> Unwinder {
        let description = function.description;
        let bare = UnwindState {
            frame: (description.stack_pointer, description.return_address_bytes as i32),
            saved: Vec::new(),
            is_signed: false,
        };
        let mut framed = bare.clone();
        let mut starts = function
            .layout
            .iter()
            .filter(|&&block| !function.blocks[block].has_frame)
            .flat_map(|&block| function.instructions(block));
        if let Some(prologue) = starts.find(|instruction| instruction.opcode == generic::PROLOGUE) {
            let mut encoder = Encoder::new(function);
            target.encode(prologue, &mut encoder);
            encoder.unwind.into_iter().for_each(|(_, rule)| framed.apply(rule));
        }
        Unwinder { current: bare.clone(), bare, framed }
    }

    pub fn apply(&mut self, rule: UnwindRule) {
        self.current.apply(rule);
    }

    pub fn enter_block(&mut self, has_frame: bool, address: u32, rules: &mut Vec<(u32, UnwindRule)>) {
        let (current, wanted) = (&mut self.current, if has_frame { &self.framed } else { &self.bare });
        if current == wanted {
            return;
        }
        let frame = (current.frame != wanted.frame).then_some(UnwindRule::Frame(wanted.frame.0, wanted.frame.1));
        let restored = current
            .saved
            .iter()
            .filter(|saved| !wanted.saved.contains(saved))
            .map(|saved| UnwindRule::Restored(saved.0));
        let saved = wanted
            .saved
            .iter()
            .filter(|saved| !current.saved.contains(saved))
            .map(|saved| UnwindRule::Saved(saved.0, saved.1));
        let signing = (current.is_signed != wanted.is_signed).then_some(UnwindRule::ToggleSigning);
        rules.extend(frame.into_iter().chain(restored).chain(saved).chain(signing).map(|rule| (address, rule)));
        current.clone_from(wanted);
    }
}
