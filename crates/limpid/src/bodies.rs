//! Where the workers get function bodies from, and the passes that must see a whole module.
//!
//! As a rule a body is parsed by the worker that compiles it. A module with coroutines or fat pointers is parsed
//! whole first, because those passes add functions and change signatures. Other modules pay only for the question.

use limpid_ir::verify::{VerifiedMetadata, verify_function, verify_module};
use limpid_ir::{Function, GlobalId, IndexVec, Module, Result, SourceOffset};
use limpid_reader::Scratch;
use rayon::prelude::*;

use crate::error::{catch_panic, internal};
use crate::timing::{Clock, Stage};
use crate::{OptimizationLevel, Options, Pass};

pub enum Bodies<'a> {
    Unread(limpid_reader::Bodies<'a>),
    Rewritten { functions: Vec<Function>, positions: IndexVec<GlobalId, usize> },
    Machine(crate::mir::Functions<'a>),
}

struct ModulePass {
    pass: Pass,
    is_needed: fn(&Module) -> bool,
    run: fn(&mut Module, &mut Vec<Function>, &Options) -> Result<()>,
    /// Drops the declarations that the pass has made useless, once nothing is left to verify.
    tidy: fn(&mut Module),
}

const MODULE_PASSES: [ModulePass; 2] = [
    ModulePass {
        pass: Pass::SplitCoroutines,
        is_needed: limpid_coro::is_needed,
        run: split_coroutines,
        tidy: limpid_coro::forget_intrinsics,
    },
    ModulePass {
        pass: Pass::SplitFatPointers,
        is_needed: limpid_transform::may_have_fat_pointers,
        run: |module, functions, _| limpid_transform::split_fat_pointers(module, functions),
        tidy: limpid_transform::forget_fat_intrinsics,
    },
];

fn split_coroutines(module: &mut Module, functions: &mut Vec<Function>, options: &Options) -> Result<()> {
    // Assignments are linked to stores to allocas, which are about to move to the frame.
    for function in functions.iter_mut().filter(|function| limpid_coro::is_coroutine(module, function)) {
        limpid_instr_ref::track_assignments(module, function);
    }
    let settings = limpid_coro::Settings {
        optimize: options.optimization != OptimizationLevel::None,
        always_entry_values: options.entry_values.is_always(&module.triple),
    };
    limpid_coro::split_module(module, functions, settings)
}

impl<'a> Bodies<'a> {
    /// Verifies the module, and runs the module passes that it needs and that `options` allow.
    pub fn prepare(
        module: &mut Module,
        unread: limpid_reader::Bodies<'a>,
        options: &Options,
        clock: &Clock,
    ) -> Result<(Bodies<'a>, VerifiedMetadata)> {
        let mut metadata = verify_module(module)?;
        clock.lap_all(Stage::VerifyModule);
        let is_wanted =
            |step: &&ModulePass| options.stop.is_none_or(|stop| stop.allows(step.pass)) && (step.is_needed)(module);
        let steps: Vec<&ModulePass> = MODULE_PASSES.iter().filter(is_wanted).collect();
        if steps.is_empty() {
            return Ok((Bodies::Unread(unread), metadata));
        }
        let mut functions = read_all(module, &metadata, &unread)?;
        clock.lap_all(Stage::ReadBodies);
        for step in &steps {
            let fault = |problem: &str| internal(format_args!("pass '{}'", step.pass.name()), problem);
            catch_panic(|| (step.run)(module, &mut functions, options)).unwrap_or_else(|panic| Err(fault(&panic)))?;
            clock.lap_all(Stage::Pass(step.pass));
            metadata = verify_module(module).map_err(|error| fault(error.message()))?;
            clock.lap_all(Stage::VerifyModule);
        }
        steps.iter().for_each(|step| (step.tidy)(module));
        let mut positions = IndexVec::filled(module.globals.len(), 0);
        functions.iter().enumerate().for_each(|(position, function)| positions[function.id] = position);
        Ok((Bodies::Rewritten { functions, positions }, metadata))
    }

    /// The functions that have a body, in the order of the output.
    pub fn functions(&self) -> Vec<GlobalId> {
        match self {
            Bodies::Unread(unread) => unread.functions().map(|(id, _)| id).collect(),
            Bodies::Rewritten { functions, .. } => functions.iter().map(|function| function.id).collect(),
            Bodies::Machine(functions) => functions.order.clone(),
        }
    }

    /// Where an error in the function `id` is, if it does not say.
    pub fn offset(&self, module: &Module, id: GlobalId) -> SourceOffset {
        if let Bodies::Machine(functions) = self { functions.offset(id) } else { module.globals[id].offset }
    }

    /// Makes `function` the body of `id`, which the caller must verify.
    pub fn read(&self, module: &Module, id: GlobalId, scratch: &mut Scratch, function: &mut Function) -> Result<()> {
        match self {
            Bodies::Unread(unread) => unread.read(module, id, scratch, function)?,
            Bodies::Rewritten { functions, positions } => function.clone_from(&functions[positions[id]]),
            Bodies::Machine(_) => function.reset(id),
        }
        Ok(())
    }
}

/// The error is that of the earliest function that has one.
fn read_all(module: &Module, metadata: &VerifiedMetadata, unread: &limpid_reader::Bodies) -> Result<Vec<Function>> {
    let read = |scratch: &mut Scratch, id: GlobalId| {
        let mut function = Function::default();
        unread
            .read(module, id, scratch, &mut function)
            .and_then(|()| verify_function(module, metadata, &function))
            .map_err(|error| error.or_at(module.globals[id].offset))?;
        Ok(function)
    };
    let ids: Vec<GlobalId> = unread.functions().map(|(id, _)| id).collect();
    let results: Vec<Result<Function>> = ids.into_par_iter().map_init(Scratch::default, read).collect();
    results.into_iter().collect()
}
