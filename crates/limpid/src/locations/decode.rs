//! Lists a function's variables as its debug information does, from what the analysis found.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use limpid_instr_ref::{FunctionDebug, Locations, ScopeId};
use limpid_ir::dwarf_names::emission;
use limpid_ir::metadata::{Key, Node, NodeKind};
use limpid_ir::{GlobalId, IndexVec, List, Module, NodeId};
use limpid_machine::Description;

use super::place::Speller;
use super::{Function, InlinedCall, Kind, Location, Variable};

/// What a [`Variable`] was made from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub node: NodeId,
    pub scope: ScopeId,
    /// In `FunctionDebug::variables`, unless no record mentions it.
    pub index: Option<usize>,
}

pub fn text(bytes: Option<&[u8]>) -> String {
    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
}

/// The subprogram of a function whose variables the object describes.
pub fn described_subprogram(module: &Module, id: GlobalId) -> Option<Node<'_>> {
    let subprogram = module.metadata.node(module.subprogram(id)?);
    let is_described = module.globals[id].is_defined() && limpid_dwarf::has_debug_information(module);
    (is_described && subprogram.emission_kind() == emission::FULL).then_some(subprogram)
}

/// `None` if the object says nothing of the function's variables.
pub fn function(
    module: &Module,
    description: &Description,
    id: GlobalId,
    size: u32,
    debug: &FunctionDebug,
) -> Option<(Function, Vec<Origin>)> {
    let subprogram = described_subprogram(module, id).filter(|_| size != 0)?;
    let (metadata, speller) = (&module.metadata, Speller { module, description, debug });
    // For each scope, that of the function or inlined call that it is in.
    let mut frames = IndexVec::<ScopeId, ScopeId>::default();
    for (id, scope) in debug.scopes.entries() {
        let block_parent = scope.parent.filter(|_| metadata.node(scope.node).kind() != NodeKind::Subprogram);
        frames.push(block_parent.map_or(id, |parent| frames[parent]));
    }
    let mut origins = origins(module, debug);
    origins.sort_by_cached_key(|origin| {
        let node = metadata.node(origin.node);
        (frames[origin.scope], node.number(Key::Argument).wrapping_sub(1), node.number(Key::Line), origin.scope)
    });
    let variable = |origin: &Origin| {
        let (node, scope) = (metadata.node(origin.node), debug.scopes[origin.scope].ranges.of(&debug.ranges));
        let outer = |&frame: &ScopeId| debug.scopes[frame].parent.map(|parent| frames[parent]);
        let calls = std::iter::successors(Some(frames[origin.scope]), outer).filter_map(|frame| {
            let (callee, call) = (metadata.node(debug.scopes[frame].node), debug.scopes[frame].inlined_at?);
            let (name, line) = (callee.text(Key::Name), metadata.location(call).line);
            Some(InlinedCall { callee: text(name), symbol: text(callee.text(Key::LinkageName).or(name)), line })
        });
        let mut inlined: Vec<InlinedCall> = calls.collect();
        inlined.reverse();
        let ranges: Vec<(Range<u32>, List)> = match origin.index.map(|index| debug.variables[index].locations) {
            None => Vec::new(),
            Some(Locations::Everywhere(pieces)) => vec![(0..size, pieces)],
            Some(Locations::Ranges(ranges)) => {
                ranges.of(&debug.location_ranges).iter().map(|range| (range.addresses.clone(), range.pieces)).collect()
            }
        };
        Variable {
            name: text(node.text(Key::Name)),
            line: node.number(Key::Line) as u32,
            is_parameter: node.number(Key::Argument) != 0,
            inlined,
            scope: scope.to_vec(),
            locations: locations(&speller, node, scope, ranges),
        }
    };
    let (symbol, name) = (text(Some(&module.globals[id].name)), text(subprogram.text(Key::Name)));
    Some((Function { symbol, name, size, variables: origins.iter().map(variable).collect() }, origins))
}

/// The variables that records mention, and those that their subprograms retain.
fn origins(module: &Module, debug: &FunctionDebug) -> Vec<Origin> {
    let located = debug.variables.iter().enumerate();
    let mut origins: Vec<Origin> =
        located.map(|(index, each)| Origin { node: each.node, scope: each.scope, index: Some(index) }).collect();
    let scopes: HashMap<_, _> =
        debug.scopes.entries().map(|(id, scope)| ((scope.node, scope.inlined_at), id)).collect();
    for scope in debug.scopes.iter() {
        let retained = module.metadata.node(scope.node).children(Key::RetainedNodes);
        origins.extend(retained.filter(|node| node.kind() == NodeKind::LocalVariable).filter_map(|node| {
            let mut homes = std::iter::successors(node.child(Key::Scope), |home| home.child(Key::Scope));
            let home = homes.find(|home| home.kind() != NodeKind::LexicalBlockFile)?;
            Some(Origin { node: node.id, scope: *scopes.get(&(home.id, scope.inlined_at))?, index: None })
        }));
    }
    let mut seen = HashSet::new();
    origins.retain(|origin| seen.insert((origin.node, origin.scope)));
    origins
}

/// A range may run on through the holes of its scope, where no debugger asks. This cuts those out.
fn locations(
    speller: &Speller,
    variable: Node,
    scope: &[Range<u32>],
    ranges: Vec<(Range<u32>, List)>,
) -> Vec<Location> {
    let mut locations = Vec::new();
    for (range, pieces) in ranges {
        let Some((kind, place)) = speller.place(variable, pieces) else { continue };
        let parts = scope[scope.partition_point(|part| part.end <= range.start)..].iter();
        locations.extend(parts.take_while(|part| part.start < range.end).map(|part| Location {
            addresses: part.start.max(range.start)..part.end.min(range.end),
            kind,
            place: place.clone(),
        }));
    }
    if locations.is_empty() && variable.holds_no_data() {
        let zero =
            |part: &Range<u32>| Location { addresses: part.clone(), kind: Kind::Constant, place: "0".to_owned() };
        locations.extend(scope.iter().map(zero));
    }
    locations
}
