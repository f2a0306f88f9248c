//! Splits coroutines at their suspends, in the switch form of C++ and the async form of Swift.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! A coroutine becomes several *funclets*. The *ramp* keeps its name and runs until the first suspend. The others are
//! *resumed*: they start just after a suspend. What one funclet leaves for another is in the *frame*.
//!
//! | Step | Module |
//! |---|---|
//! | Lower the intrinsics that need no frame layout | `handles` |
//! | Give each suspend a block of its own | `shape` |
//! | Find the blocks of each funclet | `funclet` |
//! | Recompute cheap values after suspends, and find the others that cross one | `crossing` |
//! | Find the allocas whose contents cross a suspend | `objects` |
//! | Lay out the frame | `frame` |
//! | Find each variable's place in it | `debug` |
//! | Write the funclets | `emit` |
//!
//! Debug records are read only once the frame is laid out, so they cannot change it.

mod crossing;
mod debug;
mod emit;
mod flow;
mod frame;
mod funclet;
mod handles;
mod import;
mod objects;
mod shape;
mod survey;
mod symbols;

use hashbrown::HashMap;
use limpid_ir::verify::verify_suspends;
use limpid_ir::{CoroutineIntrinsic, Function, FunctionFlags, GlobalId, GlobalKind, Module, Result};

use crate::crossing::Crossing;
use crate::debug::{Nodes, Variables};
use crate::frame::Frame;
use crate::funclet::Funclet;
use crate::objects::Objects;
use crate::shape::Coroutine;
use crate::symbols::Symbols;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// Whether allocas whose lifetimes never overlap share a field of the frame.
    pub optimize: bool,
    /// Whether async variables use an entry value even where it leads through a context that the funclet releases.
    pub always_entry_values: bool,
}

/// Whether the module has coroutines, or handles to them.
pub fn is_needed(module: &Module) -> bool {
    module.globals.iter().any(|global| CoroutineIntrinsic::from_name(&global.name).is_some())
}

/// Whether the function is an unsplit coroutine.
pub fn is_coroutine(module: &Module, function: &Function) -> bool {
    let values = &function.values;
    function.order.iter().any(|&value| match CoroutineIntrinsic::called_by(module, values, value) {
        Some((CoroutineIntrinsic::Id, _)) => !handles::is_split_id(module, values, value),
        called => called.is_some_and(|(intrinsic, _)| intrinsic == CoroutineIntrinsic::IdAsync),
    })
}

/// Removes every call of `llvm.coro.*`. `functions` are the module's verified bodies; each coroutine's funclets are
/// put after it. A `#dbg_assign` in a coroutine must have been turned into plain records, or its variable is lost.
pub fn split_module(module: &mut Module, functions: &mut Vec<Function>, settings: Settings) -> Result<()> {
    let mut symbols = Symbols::new(module);
    let mut coroutines = Vec::new();
    for (position, function) in functions.iter_mut().enumerate() {
        let is_coroutine = is_coroutine(module, function);
        handles::lower(module, &mut symbols, function, is_coroutine)?;
        symbols::clear_presplit(module, function.id);
        coroutines.extend(is_coroutine.then(|| (position, std::mem::take(function))));
    }
    let plain = functions.iter().filter(|function| !function.blocks.is_empty());
    let helpers: Helpers = plain.map(|function| (function.id, function)).collect();
    let mut nodes = Nodes::new(&module.metadata);
    let mut results = HashMap::new();
    for (position, function) in coroutines {
        let offset = module.globals[function.id].offset;
        let funclets = split(module, &mut symbols, &mut nodes, &helpers, function, settings);
        results.insert(position, funclets.map_err(|error| error.or_at(offset))?);
    }
    drop(helpers);
    let old = std::mem::take(functions).into_iter().enumerate();
    functions.extend(old.flat_map(|(position, function)| results.remove(&position).unwrap_or_else(|| vec![function])));
    nodes.finish(&mut module.metadata);
    functions.extend(symbols.finish(module)?);
    Ok(())
}

/// Keeps the declarations of the intrinsics out of printed IR. The module cannot be verified afterwards.
pub fn forget_intrinsics(module: &mut Module) {
    for global in module.globals.iter_mut().filter(|global| CoroutineIntrinsic::from_name(&global.name).is_some()) {
        global.kind = GlobalKind::Pending;
    }
}

/// The bodies that may be inlined.
type Helpers<'a> = HashMap<GlobalId, &'a Function>;

fn split(
    module: &mut Module,
    symbols: &mut Symbols,
    nodes: &mut Nodes,
    helpers: &Helpers,
    function: Function,
    settings: Settings,
) -> Result<Vec<Function>> {
    let is_optimized = !module.header(function.id).attributes.flags.contains(FunctionFlags::OPTIMIZE_NONE);
    let mut coroutine = Coroutine::new(module, function)?;
    let funclets = Funclet::find_all(&coroutine);
    crossing::rematerialize(module, &mut coroutine, &funclets);
    verify_suspends(module, &coroutine.function)?;
    let crossing = Crossing::find(&coroutine, &funclets);
    let objects = Objects::find(module, &coroutine, &funclets, &crossing, settings.optimize && is_optimized)?;
    let frame = Frame::lay_out(module, &coroutine, &crossing, &objects)?;
    let ids = symbols.declare_funclets(module, &mut coroutine, &funclets, &frame)?;
    let variables = Variables::find(module, nodes, &coroutine, &objects, &frame);
    let plan = emit::Plan {
        module,
        helpers,
        settings,
        coroutine: &coroutine,
        crossing: &crossing,
        objects: &objects,
        frame: &frame,
        variables: &variables,
        ids: &ids,
    };
    let written = funclets.iter().zip(&ids).map(|(funclet, &id)| emit::write(&plan, nodes, funclet, id));
    let written: Vec<_> = written.collect::<Result<_>>()?;
    let attach = |(function, subprogram): (Function, Option<_>)| {
        module.globals[function.id].debug = subprogram.into_iter().collect();
        function
    };
    Ok(written.into_iter().map(attach).collect())
}
