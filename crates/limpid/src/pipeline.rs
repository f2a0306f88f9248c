//! The passes that take one function from text to code.

use limpid_instr_ref::{Analysis, FunctionDebug};
use limpid_ir::verify::{VerifiedMetadata, verify_function};
use limpid_ir::{Error, Function, GlobalId, Module, Result};
use limpid_lower::{Selection, TargetLegality};
use limpid_machine::passes::{self, Addresses};
use limpid_machine::{Code, Flow, MachineFunction};
use limpid_reader::Bodies;
use limpid_regalloc::Allocator;
use limpid_transform::Legalizer;

use crate::target::Target;
use crate::{Options, Pass};

/// What all workers share. None of it changes while they run.
pub struct Job<'a> {
    pub module: &'a Module,
    pub bodies: &'a Bodies<'a>,
    pub metadata: &'a VerifiedMetadata,
    pub options: &'a Options,
}

/// One thread's function, in each of its forms, and the buffers that the passes reuse.
#[derive(Default)]
pub struct Worker {
    pub function: Function,
    machine: Option<MachineFunction>,
    /// The pass that is running, for the report of an internal error.
    pub pass: Option<Pass>,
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
    Code(Code, Option<&'a FunctionDebug>),
}

impl Worker {
    pub fn read(&mut self, job: &Job, id: GlobalId) -> Result<()> {
        self.pass = None;
        job.bodies.read(job.module, id, &mut self.reader, &mut self.function)?;
        verify_function(job.module, job.metadata, &self.function)
    }

    /// Compiles the function that has just been read.
    pub fn compile(&mut self, job: &Job, target: Target) -> Result<Outcome<'_>> {
        let (module, options, function) = (job.module, job.options, &mut self.function);
        let (description, settings) =
            (target.instructions.description(), target.settings(module, function.id, options));
        let machine = self.machine.get_or_insert_with(|| MachineFunction::new(function.id, description));
        let has_debug_info = limpid_instr_ref::has_debug_info(module, function.id);

        macro_rules! run {
            ($pass:ident, $body:expr) => {
                if options.stop.is_some_and(|stop| !stop.allows(Pass::$pass)) {
                    return Ok(if Pass::$pass <= Pass::Select { Outcome::Ir } else { Outcome::Mir(machine) });
                }
                self.pass = Some(Pass::$pass);
                $body;
                if options.verify && Pass::$pass >= Pass::Select {
                    check(machine).map_err(|problem| internal_error(module, function.id, self.pass, &problem))?;
                }
            };
        }

        run!(TrackAssignments, limpid_instr_ref::track_assignments(module, function));
        run!(
            Legalize,
            self.legalizer.run(
                module,
                function,
                &TargetLegality(target.selector, settings.features),
                settings.optimize
            )?
        );
        run!(Select, {
            limpid_lower::prepare(module, function, settings, &mut self.selection);
            limpid_lower::select(module, function, target.selector, settings, &mut self.selection, machine)?
        });
        run!(
            InstrRef,
            if has_debug_info {
                self.analysis.emit_records(module, function, &self.selection, settings.optimize, machine);
            }
        );
        run!(FinalizeSelection, limpid_lower::finalize_selection(machine));
        let mut flow = Flow::new(machine);
        run!(Allocate, self.allocator.run(machine, &flow, settings.optimize));
        run!(
            DuplicateTails,
            if settings.optimize && passes::duplicate_tails(machine, &flow) {
                flow = Flow::new(machine);
            }
        );
        run!(InsertFrame, passes::insert_frame(machine, target.instructions, &flow, settings.optimize)?);
        run!(Peephole, target.instructions.peephole(machine));
        run!(LayOutBlocks, passes::lay_out_blocks(machine, &flow, settings.optimize));
        if options.stop.is_some() {
            return Ok(Outcome::Mir(machine));
        }

        self.pass = None;
        let align = module.globals[function.id].align.unwrap_or_default().max(description.function_align);
        let code = passes::assemble(machine, target.instructions, align, &mut self.addresses)?;
        if !has_debug_info {
            return Ok(Outcome::Code(code, None));
        }
        let debug = self.analysis.locate(module, machine, &flow.graph, &self.addresses, settings.optimize);
        Ok(Outcome::Code(code, Some(debug)))
    }
}

fn check(function: &MachineFunction) -> Result<(), String> {
    limpid_machine::verify(function)?;
    if function.is_allocated { limpid_regalloc::check(function) } else { Ok(()) }
}

pub fn internal_error(module: &Module, function: GlobalId, pass: Option<Pass>, problem: &str) -> Error {
    let pass = pass.map(|pass| format!(", pass '{}'", pass.name())).unwrap_or_default();
    let name = module.globals[function].display_name();
    Error::new(format!(
        "internal error in function '@{name}'{pass}: {problem}\nThis is a fault in Limpid. Please report it, with the input and the command."
    ))
}
