//! A function's exception table, in the form that the personalities of C, C++ and Rust read.
//!
//! The call sites cover the whole function, because a personality ends the program at a call that it cannot find.
//! The selector of a caught type is its index plus one, and that of a filter is negative.

use hashbrown::HashMap;
use limpid_machine::{Blob, Clause, Code, RelocationKind, Symbol};

use crate::bytes::{INDIRECT_POINTER, push_relocated, push_signed, push_unsigned};

/// The language-specific data area, if the function has guarded calls.
pub fn exception_table(code: &Code) -> Option<Blob> {
    if code.guarded_calls.is_empty() {
        return None;
    }
    let mut actions = Actions::default();
    let sites = call_sites(code, &mut actions);
    let mut body = vec![gimli::DW_EH_PE_uleb128.0];
    push_unsigned(&mut body, sites.len() as u64);
    body.extend(sites);
    body.extend(actions.records);

    // Landing pads are relative to the function's start.
    let mut table = Blob { bytes: vec![gimli::DW_EH_PE_omit.0], relocations: Vec::new() };
    if code.exception_types.is_empty() && actions.filters.is_empty() {
        table.bytes.push(gimli::DW_EH_PE_omit.0);
        table.bytes.extend(body);
        return Some(table);
    }
    table.bytes.push(INDIRECT_POINTER.0);
    push_unsigned(&mut table.bytes, (body.len() + 4 * code.exception_types.len()) as u64);
    // Redundant bytes align the types without changing the distance to them.
    while !(table.bytes.len() + body.len()).is_multiple_of(4) {
        *table.bytes.last_mut()? |= 0x80;
        table.bytes.push(0);
    }
    table.bytes.extend(body);
    for ty in code.exception_types.iter().rev() {
        match *ty {
            Some(global) => push_relocated(&mut table, RelocationKind::Relative32, Symbol::Indirect(global), 0),
            None => table.bytes.extend([0; 4]),
        }
    }
    table.bytes.extend(actions.filters);
    Some(table)
}

fn call_sites<'a>(code: &'a Code, actions: &mut Actions<'a>) -> Vec<u8> {
    let mut sites = Vec::new();
    let mut add = |start: u32, end: u32, landing_pad: u32, action: u32| {
        if start < end {
            [start, end - start, landing_pad, action]
                .into_iter()
                .for_each(|field| push_unsigned(&mut sites, field.into()));
        }
    };
    let mut covered = 0;
    for call in &code.guarded_calls {
        add(covered, call.range.start, 0, 0);
        add(call.range.start, call.range.end, call.landing_pad, actions.add(&call.clauses));
        covered = call.range.end;
    }
    add(covered, code.text.bytes.len() as u32, 0, 0);
    sites
}

#[derive(Default)]
struct Actions<'a> {
    records: Vec<u8>,
    filters: Vec<u8>,
    known: HashMap<&'a [Clause], u32>,
}

impl<'a> Actions<'a> {
    /// One more than the offset of the first record for these clauses, or zero if they only clean up.
    fn add(&mut self, clauses: &'a [Clause]) -> u32 {
        if clauses.iter().all(|clause| *clause == Clause::Cleanup) {
            return 0;
        }
        *self.known.entry(clauses).or_insert_with(|| {
            let first = self.records.len() as u32 + 1;
            for (index, clause) in clauses.iter().enumerate() {
                let selector = match clause {
                    Clause::Cleanup => 0,
                    Clause::Catch(ty) => i64::from(*ty) + 1,
                    Clause::Filter(types) => {
                        let selector = -1 - self.filters.len() as i64;
                        types.iter().for_each(|&ty| push_unsigned(&mut self.filters, u64::from(ty) + 1));
                        self.filters.push(0);
                        selector
                    }
                };
                push_signed(&mut self.records, selector);
                // The distance from this byte to the next record.
                self.records.push(u8::from(index + 1 < clauses.len()));
            }
            first
        })
    }
}
