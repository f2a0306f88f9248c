//! The passes that take one function from text to code.

use std::collections::BTreeMap;
use std::sync::Arc;

use limpid_instr_ref::{Analysis, FunctionDebug, Keeper, Verdict};
use limpid_ir::verify::{VerifiedMetadata, verify_function};
use limpid_ir::{Error, Function, GlobalId, Module, Result};
use limpid_lower::{Kept, Selection, Settings, TargetLegality};
use limpid_machine::assembly::{self, Rendered, StatementId};
use limpid_machine::passes::{self, Addresses};
use limpid_machine::{Code, Flow, MachineFunction};

use limpid_object::assembly::Assembled;
use limpid_regalloc::Allocator;
use limpid_transform::Legalizer;

use crate::bodies::Bodies;
use crate::target::Target;
use crate::timing::{Clock, Stage};
use crate::{Options, Pass, Stop};

/// What all workers share. None of it changes while they run.
pub struct Job<'a> {
    pub module: &'a Module,
    pub bodies: &'a Bodies<'a>,
    pub metadata: &'a VerifiedMetadata,
    pub options: &'a Options,
    pub clock: &'a Clock,
    /// The module's assembly, once the assembler has run.
    pub assembled: Option<&'a Assembled>,
}

/// One thread's function, in each of its forms, and the buffers that the passes reuse.
#[derive(Default)]
pub struct Worker {
    pub function: Function,
    machine: Option<MachineFunction>,
    /// The pass that is running, for the report of an internal error.
    pub pass: Option<Pass>,
    /// By the address of a list of attributes, which many functions share.
    settings: BTreeMap<usize, Settings>,
    reader: limpid_reader::Scratch,
    legalizer: Legalizer,
    selection: Selection,
    allocator: Allocator,
    addresses: Addresses,
    analysis: Analysis,
}

/// How far a function got.
pub enum Outcome<'a> {
    /// The pipeline was stopped before selection, and the worker's `function` is the result.
    Ir,
    Mir(&'a MachineFunction),
    /// It must be compiled again once these statements are assembled.
    Assembly(Vec<Rendered>),
    Code(Box<Code>, &'a MachineFunction, Option<&'a FunctionDebug>, Remains<'a>),
}

/// What else the passes leave behind, from which gaps are explained.
pub struct Remains<'a> {
    pub function: &'a Function,
    pub addresses: &'a Addresses,
    pub analysis: &'a Analysis,
}

impl Worker {
    pub fn read(&mut self, job: &Job, id: GlobalId) -> Result<()> {
        self.pass = None;
        job.bodies.read(job.module, id, &mut self.reader, &mut self.function)?;
        if let Bodies::Machine(functions) = job.bodies {
            self.machine = Some(functions.read(job, id)?);
            job.clock.lap(Stage::ReadBodies);
            return Ok(());
        }
        job.clock.lap(Stage::ReadBodies);
        verify_function(job.module, job.metadata, &self.function)?;
        job.clock.lap(Stage::VerifyBodies);
        Ok(())
    }

    /// Compiles the function that has just been read.
    pub fn compile(&mut self, job: &Job, target: Target) -> Result<Outcome<'_>> {
        let (module, options, function) = (job.module, job.options, &mut self.function);
        let attributes = Arc::as_ptr(&module.header(function.id).attributes).addr();
        let settings =
            *self.settings.entry(attributes).or_insert_with(|| target.settings(module, function.id, options));
        let is_ir = !matches!(job.bodies, Bodies::Machine(_));
        let has_debug_info = limpid_instr_ref::has_debug_info(module, function.id);
        let keeps_variables = options.keep_variables && has_debug_info && is_ir;
        macro_rules! run {
            ($pass:ident, $body:expr) => {
                if options.stop.is_some_and(|stop| !stop.allows(Pass::$pass)) {
                    return Ok(Outcome::Ir);
                }
                self.pass = Some(Pass::$pass);
                if is_ir {
                    $body;
                    job.clock.lap(Stage::Pass(Pass::$pass));
                }
            };
        }

        let legality = TargetLegality(target.selector, settings.features);
        run!(TrackAssignments, limpid_instr_ref::track_assignments(module, function));
        run!(Legalize, self.legalizer.run(module, function, &legality, settings.optimize)?);
        run!(KeepVariables, keeps_variables.then(|| limpid_instr_ref::add_missing_phis(module, function)));
        run!(Select, limpid_lower::prepare(module, function, settings, &mut self.selection));

        self.selection.kept = Kept::default();
        self.analysis.set_on_trial(keeps_variables);
        let trial = if keeps_variables { self.try_keeping(job, target, settings)? } else { None };
        // A trial runs every pass, and has placeholders for assembly.
        let code = match trial.filter(|code| options.stop.is_none() && code.statements.is_empty()) {
            None => self.generate(job, target, settings, options.stop)?,
            accepted => accepted,
        };
        let machine = self.machine.as_ref().expect("selection has run");
        if code.as_ref().is_some_and(|code| !code.statements.is_empty()) && job.assembled.is_none() {
            return assembly::render(module, machine).map(Outcome::Assembly);
        }
        Ok(code.map_or(Outcome::Mir(machine), |code| {
            let remains = Remains { function: &self.function, addresses: &self.addresses, analysis: &self.analysis };
            Outcome::Code(Box::new(code), machine, has_debug_info.then(|| self.analysis.output()), remains)
        }))
    }

    /// Settles what to keep, from what trials lose. Returns the code of the last one, if that needs no change.
    fn try_keeping(&mut self, job: &Job, target: Target, settings: Settings) -> Result<Option<Code>> {
        let mut keeper = Keeper::default();
        loop {
            let code = self.generate(&Job { assembled: None, ..*job }, target, settings, None)?;
            let (machine, kept) = (self.machine.as_ref().expect("selection has run"), &mut self.selection.kept);
            match keeper.learn(&self.analysis, &self.function, machine, &self.addresses, kept) {
                Verdict::Accept => return Ok(code),
                Verdict::TryAgain => {}
                Verdict::Finish => return Ok(None),
            }
        }
    }

    /// Runs the passes from selection on. There is no code if they are stopped.
    fn generate(&mut self, job: &Job, target: Target, settings: Settings, stop: Option<Stop>) -> Result<Option<Code>> {
        let (module, function, optimize) = (job.module, &self.function, settings.optimize);
        let description = target.instructions.description();
        let machine = self.machine.get_or_insert_with(|| MachineFunction::new(function.id, description));
        let has_debug_info = limpid_instr_ref::has_debug_info(module, function.id);
        macro_rules! run {
            ($pass:ident $(if $condition:expr)?, $body:expr) => {
                if stop.is_some_and(|stop| !stop.allows(Pass::$pass)) {
                    return Ok(None);
                }
                self.pass = Some(Pass::$pass);
                if job.options.start.is_none_or(|start| start.allows(Pass::$pass)) $(&& $condition)? {
                    $body;
                    job.clock.lap(Stage::Pass(Pass::$pass));
                }
                if job.options.verify {
                    check(machine).map_err(|problem| internal_error(job, function.id, self.pass, &problem))?;
                    job.clock.lap(Stage::Check);
                }
            };
        }

        run!(Select, limpid_lower::select(module, function, target.selector, settings, &mut self.selection, machine)?);
        run!(InstrRef if has_debug_info, {
            self.analysis.emit_records(module, function, &self.selection, optimize, machine);
            let always = job.options.entry_values.is_always(&module.triple);
            limpid_instr_ref::choose_entry_values(module, function, always, machine);
        });
        run!(FinalizeSelection, limpid_lower::finalize_selection(machine));
        let mut flow = Flow::new(machine);
        run!(Allocate, self.allocator.run(machine, &flow, optimize));
        run!(DuplicateTails if optimize, passes::duplicate_tails(&module.metadata, machine, &mut flow));
        run!(InsertFrame, passes::insert_frame(machine, target.instructions, &flow, optimize)?);
        run!(Peephole if optimize, target.instructions.peephole(machine));
        run!(LayOutBlocks, passes::lay_out_blocks(machine, &flow, optimize));
        if stop.is_some() {
            return Ok(None);
        }

        self.pass = None;
        if machine.frame.marks_landings {
            passes::mark_landings(machine);
        }
        for (index, statement) in (0..).zip(&mut machine.statements).filter(|(_, each)| !each.template.is_empty()) {
            match job.assembled.and_then(|all| all.statements.get(&StatementId { function: function.id, index })) {
                Some(code) => statement.code.clone_from(code),
                None => target.instructions.trap(&mut statement.code.text.bytes),
            }
        }
        let align = module.globals[function.id].align.unwrap_or_default().max(description.function_align);
        let code = passes::assemble(machine, target.instructions, align, &mut self.addresses)?;
        job.clock.lap(Stage::Encode);
        if has_debug_info {
            self.analysis.locate(module, machine, &flow.graph, &self.addresses, optimize);
            job.clock.lap(Stage::LocateVariables);
            if job.options.verify {
                limpid_instr_ref::check_locations(module, machine, &self.addresses, self.analysis.output())
                    .map_err(|problem| internal_error(job, function.id, None, &problem))?;
                job.clock.lap(Stage::Check);
            }
        }
        Ok(Some(code))
    }
}

fn check(function: &MachineFunction) -> Result<(), String> {
    let verdict = limpid_machine::verify(function);
    let verdict = verdict.and_then(|()| if function.is_allocated { limpid_regalloc::check(function) } else { Ok(()) });
    verdict.map_err(|fault| fault.to_string())
}

pub fn internal_error(job: &Job, function: GlobalId, pass: Option<Pass>, problem: &str) -> Error {
    let pass = pass.map(|pass| format!(", pass '{}'", pass.name())).unwrap_or_default();
    let name = job.module.globals[function].display_name();
    if let Bodies::Machine(_) = job.bodies {
        return Error::new(format!("the MIR of '@{name}' breaks an assumption of Limpid's{pass}: {problem}"));
    }
    crate::error::internal(format_args!("function '@{name}'{pass}"), problem)
}
