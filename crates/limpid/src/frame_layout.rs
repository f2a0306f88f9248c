//! A table of each function's stack slots, with the variables in them.

use std::fmt::{self, Display};

use limpid_instr_ref::{FunctionDebug, Locations, Piece};
use limpid_ir::metadata::Key;
use limpid_ir::print::identifier;
use limpid_ir::{Groups, Id, Module};
use limpid_machine::debug::Step;
use limpid_machine::{FrameIndex, MachineFunction};

use crate::listing::escaped;

pub fn display<'a>(
    module: &'a Module,
    function: &'a MachineFunction,
    debug: Option<&'a FunctionDebug>,
) -> impl Display + 'a {
    fmt::from_fn(move |out| {
        let frame = &function.frame;
        let name = identifier(&module.globals[function.id].name);
        writeln!(
            out,
            "{name}: {} bytes below the call frame address, {} of them for the return and saved registers",
            frame.size, frame.saved_bytes
        )?;
        let mut slots: Vec<FrameIndex> = frame.objects.ids().collect();
        slots.sort_by_key(|&slot| (frame.objects[slot].offset, frame.objects[slot].size));
        let tenants = debug.map(|debug| tenants(function, debug, &slots)).unwrap_or_default();
        let tenants = Groups::new(frame.objects.len(), tenants.iter().copied());
        for &slot in slots.iter().rev() {
            let object = frame.objects[slot];
            writeln!(
                out,
                "  offset {:+}, size {}, align {}, {}",
                object.offset,
                object.size,
                object.align.bytes(),
                object.kind
            )?;
            for variable in tenants[slot].iter().map(|&node| module.metadata.node(node)) {
                let file = variable.child(Key::File).and_then(|file| file.text(Key::Filename));
                writeln!(
                    out,
                    "    {} at {}:{}",
                    escaped(variable.text(Key::Name)),
                    escaped(file),
                    variable.number(Key::Line)
                )?;
            }
        }
        Ok(())
    })
}

/// Each slot that a variable is ever read from. One that is found from an entry value occupies none.
fn tenants(
    function: &MachineFunction,
    debug: &FunctionDebug,
    by_offset: &[FrameIndex],
) -> Vec<(FrameIndex, limpid_ir::NodeId)> {
    let objects = &function.frame.objects;
    let slot_of = |piece: &Piece| {
        let steps = piece.expression.of(&debug.steps);
        let (offset, rest) = match *steps.strip_suffix(&[Step::InMemory])? {
            [Step::CallFrame(offset), ref rest @ ..] => (offset, rest),
            [Step::Register(base), Step::Constant(offset), ref rest @ ..] if function.frame.anchor.contains(base) => {
                (offset as i32, rest)
            }
            _ => return None,
        };
        let slot = by_offset[by_offset.partition_point(|&slot| objects[slot].offset <= offset).checked_sub(1)?];
        let is_inside = offset.abs_diff(objects[slot].offset) as u64 <= objects[slot].size;
        (is_inside && !rest.iter().any(|step| matches!(step, Step::Load(_)))).then_some(slot)
    };
    let (mut tenants, mut slots) = (Vec::new(), Vec::new());
    for variable in &debug.variables {
        match variable.locations {
            Locations::Everywhere(pieces) => slots.extend(pieces.of(&debug.pieces).iter().filter_map(slot_of)),
            Locations::Ranges(ranges) => {
                slots.extend(
                    ranges
                        .of(&debug.location_ranges)
                        .iter()
                        .flat_map(|range| range.pieces.of(&debug.pieces))
                        .filter_map(slot_of),
                );
            }
        }
        slots.sort_unstable_by_key(|slot| slot.index());
        slots.dedup();
        tenants.extend(slots.drain(..).map(|slot| (slot, variable.node)));
    }
    tenants
}
