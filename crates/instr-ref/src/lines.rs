//! The line table.
//!
//! Code without a location of its own goes with the code before it in its block, or at the start of a block with
//! the code after it. So no row claims a line that does not run.

use hashbrown::{HashMap, HashSet};
use limpid_ir::metadata::{Key, Location};
use limpid_ir::{Metadata, NodeId};
use limpid_machine::passes::Addresses;
use limpid_machine::{MachineBlock, MachineFunction, OpcodeFlags, generic};

use crate::LineRow;

/// Consecutive instructions of one block with one location.
#[derive(Clone, Copy)]
pub struct Run {
    pub address: u32,
    /// `None` in the prologue, and in a block that has no location at all.
    pub location: Option<NodeId>,
    starts_block: bool,
    /// Whether the code before it can run on into it.
    follows_on: bool,
    has_call: bool,
    is_prologue_end: bool,
    is_epilogue_begin: bool,
}

pub fn find_runs(function: &MachineFunction, addresses: &Addresses) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::with_capacity(function.instructions.len() / 2);
    let mut is_in_prologue = true;
    let mut successors = &[][..];
    for &block in &function.layout {
        let previous_successors = std::mem::replace(&mut successors, function.successors(block));
        let is_fallen_into = previous_successors.iter().take(2).any(|edge| function.destination(edge.block) == block);
        let mut location = function.first_location(block).filter(|_| block != MachineBlock::FIRST);
        let mut starts_block = true;
        for id in function.instruction_ids(block).filter(|&id| !addresses.instructions[id].is_empty()) {
            let instruction = &function.instructions[id];
            let flags = function.flags(instruction);
            location = instruction.location.or(location);
            // The prologue ends before the first branch, so that a breakpoint on the function is always reached.
            let is_prologue_end = is_in_prologue
                && (location.is_some() || block != MachineBlock::FIRST || flags.contains(OpcodeFlags::TERMINATOR));
            is_in_prologue &= !is_prologue_end;
            let (has_call, is_epilogue_begin) = (
                flags.intersects(OpcodeFlags::CALL) || instruction.opcode == generic::TAIL_CALL,
                instruction.opcode == generic::EPILOGUE,
            );
            match runs.last_mut() {
                Some(last) if last.location == location && !(starts_block || is_prologue_end || is_epilogue_begin) => {
                    last.has_call |= has_call
                }
                _ => runs.push(Run {
                    address: addresses.instructions[id].start,
                    location,
                    starts_block,
                    follows_on: is_fallen_into || !starts_block,
                    has_call,
                    is_prologue_end,
                    is_epilogue_begin,
                }),
            }
            starts_block = false;
        }
    }
    runs
}

pub fn write_rows(metadata: &Metadata, subprogram: NodeId, runs: &[Run], rows: &mut Vec<LineRow>) {
    let function = metadata.node(subprogram);
    let opening_line =
        function.integer(Key::ScopeLine).filter(|&line| line != 0).unwrap_or(function.number(Key::Line).into()) as u32;
    let mut is_opening = true;
    let locations: Vec<Location> = runs
        .iter()
        .map(|run| {
            let unknown =
                Location { line: 0, column: 0, atom_rank: 0, atom_group: 0, scope: subprogram, inlined_at: None };
            let location = run.location.map_or(unknown, |id| metadata.location(id));
            // A function's first address, and the one where a debugger stops in it, must have a line.
            let needs_line = location.line == 0 && location.inlined_at.is_none() && (is_opening || run.is_prologue_end);
            is_opening = false;
            if needs_line { Location { line: opening_line, ..location } } else { location }
        })
        .collect();
    let statements = if function.is_set(Key::KeyInstructions) {
        key_statements(runs, &locations)
    } else {
        line_statements(runs, &locations)
    };
    for ((run, location), is_statement) in runs.iter().zip(&locations).zip(statements) {
        let row = LineRow {
            address: run.address,
            scope: location.scope,
            line: location.line,
            column: if location.line == 0 { 0 } else { location.column },
            is_statement: location.line != 0 && (is_statement || run.is_prologue_end || run.address == 0),
            is_prologue_end: run.is_prologue_end,
            is_epilogue_begin: run.is_epilogue_begin,
        };
        let says_more = row.is_statement || row.is_prologue_end || row.is_epilogue_begin;
        if says_more
            || rows.last().is_none_or(|last| {
                (last.line, last.column) != (row.line, row.column) || (last.scope != row.scope && row.line != 0)
            })
        {
            rows.push(row);
        }
    }
}

fn is_same_line(left: &Location, right: &Location) -> bool {
    left.line == right.line && left.inlined_at == right.inlined_at
}

/// Each change of line starts a statement, and so does a block that may be entered from another line.
fn line_statements(runs: &[Run], locations: &[Location]) -> Vec<bool> {
    let mut previous: Option<&Location> = None;
    let starts = runs.iter().zip(locations).map(|(run, location)| {
        let is_new = run.starts_block || previous.is_none_or(|previous| !is_same_line(previous, location));
        previous = if location.line == 0 && !run.starts_block { previous } else { Some(location) };
        is_new
    });
    starts.collect()
}

/// The front end has ranked the instructions of each source operation. In each block the last of the best rank
/// that still has code marks a statement, as does each call. The mark moves up to where its line's code begins.
fn key_statements(runs: &[Run], locations: &[Location]) -> Vec<bool> {
    let atom = |location: &Location| {
        (location.atom_rank != 0 && location.atom_group != 0).then_some((location.inlined_at, location.atom_group))
    };
    let mut best = HashMap::<_, (u8, usize)>::with_capacity(runs.len());
    for location in locations {
        if let Some(atom) = atom(location) {
            let (rank, _) = best.entry(atom).or_insert((u8::MAX, usize::MAX));
            *rank = location.atom_rank.min(*rank);
        }
    }
    let mut is_statement = vec![false; runs.len()];
    let (mut block, mut is_pending) = (0, false);
    for (index, (run, location)) in runs.iter().zip(locations).enumerate().rev() {
        let entry = atom(location).and_then(|atom| best.get_mut(&atom)).filter(|entry| entry.0 == location.atom_rank);
        is_pending |= run.has_call | entry.is_some_and(|entry| std::mem::replace(&mut entry.1, block) != block);
        if run.starts_block || run.is_prologue_end || !is_same_line(location, &locations[index - 1]) {
            is_statement[index] = std::mem::take(&mut is_pending);
        }
        block += usize::from(run.starts_block);
    }
    add_missing_lines(runs, locations, &mut is_statement);
    is_statement
}

/// Lets a debugger stop at each line that has code but no statement, in each inlined copy. Code that comes after a
/// later line's statement does not count: to stop there would be a step backwards.
fn add_missing_lines(runs: &[Run], locations: &[Location], is_statement: &mut [bool]) {
    let line_of = |location: &Location| (location.line, location.inlined_at);
    let mut stoppable = HashSet::with_capacity(runs.len());
    let stops = (0..runs.len()).filter(|&index| is_statement[index] || runs[index].is_prologue_end);
    stoppable.extend(stops.map(|index| line_of(&locations[index])));
    let mut last_stop: Option<&Location> = None;
    for ((run, location), is_statement) in runs.iter().zip(locations).zip(is_statement) {
        last_stop = last_stop.filter(|_| run.follows_on);
        let is_ahead = last_stop.is_none_or(|last| last.inlined_at != location.inlined_at || last.line < location.line);
        *is_statement = *is_statement || is_ahead && stoppable.insert(line_of(location));
        if *is_statement && location.line != 0 {
            last_stop = Some(location);
        }
    }
}
