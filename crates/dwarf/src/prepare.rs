//! The part of describing a function that needs no shared state, and so runs on the worker that compiled it.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use limpid_instr_ref::{Callee, FunctionDebug, LocatedVariable, LocationRange, Locations, Piece, Scope, ScopeId};
use limpid_ir::dwarf_names::{emission, flag};
use limpid_ir::metadata::{Key, Node, NodeKind};
use limpid_ir::{GlobalId, IndexVec, List, Metadata, Module, NodeId};
use limpid_machine::debug::Step;
use limpid_machine::{Blob, Description};

use crate::bytes::truncate;
use crate::expression::Encoder;
use crate::lists::{LOCATIONS, ListWriter};
use crate::nodes::{IntegerType, argument_order, is_fully_described, scope_of};
use crate::rows::Sequence;
use crate::version::{Version, has_debug_information};

/// Where a variable or label is.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Nowhere,
    /// In `expressions`.
    Expression(List),
    /// An offset in `location_lists`.
    List(u32),
    Constant(u64, IntegerType),
    Code(u32),
}

/// A variable or label in one copy of its scope.
pub(crate) struct Local {
    pub scope: ScopeId,
    pub node: NodeId,
    pub place: Place,
}

pub(crate) struct Call {
    pub addresses: Range<u32>,
    pub is_tail: bool,
    /// An indirect callee's list is in `expressions`.
    pub callee: Callee,
    /// In `arguments`.
    pub arguments: List,
}

/// A function's debug information, ready for [`DebugWriter::add_function`](crate::DebugWriter::add_function).
pub struct PreparedFunction {
    pub(crate) id: GlobalId,
    pub(crate) size: u32,
    /// `None` if there is nothing to describe.
    pub(crate) contents: Option<Contents>,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub rows: Sequence,
    pub scopes: IndexVec<ScopeId, Scope>,
    pub ranges: Vec<Range<u32>>,
    /// In order of scope, and in each the parameters first.
    pub locals: Vec<Local>,
    pub calls: Vec<Call>,
    /// Each argument's register and value, in `expressions`.
    pub arguments: Vec<(List, List)>,
    pub expressions: Blob,
    pub location_lists: Blob,
}

/// Encodes what the analysis found out about a function of `code_size` bytes.
pub fn prepare_function(
    module: &Module,
    description: &Description,
    id: GlobalId,
    code_size: u32,
    debug: &FunctionDebug,
) -> PreparedFunction {
    let metadata = &module.metadata;
    let subprogram = module.subprogram(id).map(|node| metadata.node(node)).filter(|subprogram| {
        code_size != 0 && subprogram.emission_kind() != emission::NONE && has_debug_information(module)
    });
    let contents = subprogram.map(|subprogram| {
        let (scopes, ranges) = (debug.scopes.clone(), debug.ranges.clone());
        let rows = Sequence::new(metadata, &debug.lines, code_size, description.instruction_align);
        let mut preparer = Preparer {
            metadata,
            encoder: Encoder { module, description, version: Version::of(module), steps: &debug.steps },
            id,
            debug,
            contents: Contents { rows, scopes, ranges, ..Contents::default() },
            scratch: Blob::default(),
        };
        if debug.scopes.is_empty() {
            let ranges = List::append(&mut preparer.contents.ranges, std::iter::once(0..code_size));
            preparer.contents.scopes.push(Scope { node: subprogram.id, inlined_at: None, parent: None, ranges });
        }
        if is_fully_described(subprogram) {
            preparer.add_locals();
            preparer.add_calls(subprogram.has_flag(flag::ALL_CALLS_DESCRIBED));
        }
        preparer.contents
    });
    PreparedFunction { id, size: code_size, contents }
}

struct Preparer<'a> {
    metadata: &'a Metadata,
    encoder: Encoder<'a>,
    id: GlobalId,
    debug: &'a FunctionDebug,
    contents: Contents,
    scratch: Blob,
}

impl<'a> Preparer<'a> {
    fn add_locals(&mut self) {
        let (debug, metadata) = (self.debug, self.metadata);
        let mut locals = Vec::with_capacity(debug.variables.len() + debug.labels.len());
        let mut seen = HashSet::with_capacity(locals.capacity());
        for variable in &debug.variables {
            if seen.insert((variable.scope, variable.node)) {
                locals.push(Local { scope: variable.scope, node: variable.node, place: self.place(variable) });
            }
        }
        for label in debug.labels.iter().filter(|label| seen.insert((label.scope, label.node))) {
            locals.push(Local { scope: label.scope, node: label.node, place: Place::Code(label.address) });
        }

        let scopes = &self.contents.scopes;
        let mut blocks = None;
        for (id, scope) in scopes.entries() {
            let subprogram = metadata.node(scope.node);
            if subprogram.kind() != NodeKind::Subprogram {
                continue;
            }
            let retained = subprogram.children(Key::RetainedNodes);
            for node in retained.filter(|node| matches!(node.kind(), NodeKind::LocalVariable | NodeKind::Label)) {
                let home = scope_of(node).and_then(|home| {
                    if home.id == scope.node {
                        return Some(id);
                    }
                    let all = || scopes.entries().map(|(id, scope)| ((scope.node, scope.inlined_at), id)).collect();
                    let blocks: &HashMap<_, _> = blocks.get_or_insert_with(all);
                    blocks.get(&(home.id, scope.inlined_at)).copied()
                });
                if let Some(home) = home.filter(|&home| seen.insert((home, node.id))) {
                    locals.push(Local { scope: home, node: node.id, place: Place::Nowhere });
                }
            }
        }
        // A type's only value needs no storage. Any bits serve for it.
        for local in locals.iter_mut().filter(|local| matches!(local.place, Place::Nowhere)) {
            if metadata.node(local.node).holds_no_data() {
                let zero = [gimli::DW_OP_lit0.0, gimli::DW_OP_stack_value.0];
                local.place = Place::Expression(self.expression(|out| out.bytes.extend(zero)));
            }
        }
        locals.sort_by_cached_key(|local| {
            let node = metadata.node(local.node);
            (local.scope, argument_order(node), node.kind(), node.number(Key::Line) as u32)
        });
        self.contents.locals = locals;
    }

    fn place(&mut self, variable: &LocatedVariable) -> Place {
        let (debug, node) = (self.debug, self.metadata.node(variable.node));
        let scope = debug.scopes[variable.scope].ranges.of(&debug.ranges);
        let pieces = match variable.locations {
            Locations::Everywhere(pieces) => pieces,
            Locations::Ranges(ranges) => match ranges.of(&debug.location_ranges) {
                ranges @ [first, rest @ ..]
                    if covers(ranges, scope) && rest.iter().all(|range| self.are_equal(range.pieces, first.pieces)) =>
                {
                    first.pieces
                }
                ranges => return self.list(node, ranges),
            },
        };
        // lldb takes a variable whose single location holds an address for a static one, and leaves it out of frames.
        let mut steps = pieces.of(&debug.pieces).iter().flat_map(|piece| piece.expression.of(&debug.steps));
        if steps.any(|step| matches!(step, Step::Global(_)))
            && let Some((first, last)) = scope.first().zip(scope.last())
        {
            return self.list(node, &[LocationRange { addresses: first.start..last.end, pieces }]);
        }
        self.single_place(node, pieces.of(&debug.pieces))
    }

    fn list(&mut self, variable: Node, ranges: &[LocationRange]) -> Place {
        let debug = self.debug;
        let (bits, lists) = (variable.variable_bits(), &mut self.contents.location_lists);
        let start = lists.bytes.len();
        let mut list = ListWriter::new(lists, self.encoder.version, &LOCATIONS, self.id);
        let mut is_anywhere = false;
        for range in ranges.iter().filter(|range| !range.addresses.is_empty()) {
            truncate(&mut self.scratch, 0);
            if self.encoder.location(&mut self.scratch, range.pieces.of(&debug.pieces), bits) {
                list.location(&range.addresses, ranges.len() == 1, &self.scratch);
                is_anywhere = true;
            }
        }
        if !is_anywhere {
            return Place::Nowhere;
        }
        list.finish();
        Place::List(start as u32)
    }

    fn are_equal(&self, left: List, right: List) -> bool {
        let debug = self.debug;
        let contents = |piece: &'a Piece| (piece.fragment, piece.expression.of(&debug.steps));
        left.of(&debug.pieces).iter().map(contents).eq(right.of(&debug.pieces).iter().map(contents))
    }

    fn single_place(&mut self, variable: Node, pieces: &[Piece]) -> Place {
        if let [Piece { fragment: None, expression }] = pieces
            && let [Step::Constant(value)] = *expression.of(&self.debug.steps)
            && let Some(ty @ IntegerType { bits: ..=64, .. }) = IntegerType::of(variable.child(Key::Type))
        {
            return Place::Constant(value, ty);
        }
        let encoder = self.encoder;
        let list = self.expression(|out| _ = encoder.location(out, pieces, variable.variable_bits()));
        if list.is_empty() { Place::Nowhere } else { Place::Expression(list) }
    }

    fn expression(&mut self, write: impl FnOnce(&mut Blob)) -> List {
        let out = &mut self.contents.expressions;
        let start = out.bytes.len();
        write(out);
        List::since(start, &out.bytes)
    }

    /// Encodes an expression in `steps`. The result is empty if that is not possible.
    fn value(&mut self, steps: List) -> List {
        let (encoder, steps) = (self.encoder, steps.of(&self.debug.steps));
        if encoder.can_encode(steps) { self.expression(|out| encoder.value(out, steps)) } else { List::EMPTY }
    }

    /// Unless all are wanted, adds only the calls that help a debugger to find entry values.
    fn add_calls(&mut self, wants_all: bool) {
        let (debug, encoder) = (self.debug, self.encoder);
        self.contents.calls.reserve_exact(debug.call_sites.len());
        self.contents.arguments.reserve_exact(debug.call_arguments.len());
        for site in debug.call_sites.iter().filter(|site| wants_all || site.is_tail || !site.arguments.is_empty()) {
            let start = self.contents.arguments.len();
            for argument in site.arguments.of(&debug.call_arguments) {
                let value = self.value(argument.expression);
                if !value.is_empty() {
                    let register = self.expression(|out| encoder.register(&mut out.bytes, argument.register));
                    self.contents.arguments.push((register, value));
                }
            }
            let callee = match site.callee {
                Callee::Indirect(target) => Callee::Indirect(self.value(target)),
                other => other,
            };
            let (addresses, arguments) = (site.addresses.clone(), List::since(start, &self.contents.arguments));
            self.contents.calls.push(Call { addresses, is_tail: site.is_tail, callee, arguments });
        }
    }
}

/// Whether each range of a scope lies within one of `ranges`.
fn covers(mut ranges: &[LocationRange], scope: &[Range<u32>]) -> bool {
    let (Some(only), Some(first), Some(last)) = (ranges.first(), scope.first(), scope.last()) else { return false };
    if only.addresses.start > first.start || only.addresses.end >= last.end {
        return only.addresses.start <= first.start;
    }
    scope.iter().all(|part| {
        ranges = &ranges[ranges.iter().take_while(|range| range.addresses.end < part.end).count()..];
        ranges.first().is_some_and(|range| range.addresses.start <= part.start)
    })
}
