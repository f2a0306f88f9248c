//! Compiles a module, and puts its functions' results together.

use limpid_dwarf::DebugWriter;
use limpid_ir::print::display_module;
use limpid_ir::{Culprit, Error, GlobalId, Result};
use limpid_machine::assembly::Rendered;
use limpid_machine::text::display_function;
use limpid_object::CompiledFunction;
use limpid_object::assembly::Assembled;

use crate::bodies::Bodies;
use crate::error::{catch_panic, internal};
use crate::locations::{Locations, decode};
use crate::pipeline::{Job, Outcome, Worker};
use crate::target::{self, Target};
use crate::timing::{Clock, Stage};
use crate::workers::for_each_function;
use crate::{Emit, Options, Output, Pass, RelocationModel, Stop, VERSION, assembler, frame_layout, listing, mir};

/// Enough for the recursion that `limits::NESTING` allows.
const WORKER_STACK_BYTES: usize = 16 << 20;
/// Starting a thread costs more than compiling a smaller input does.
const BYTES_PER_THREAD: usize = 32 << 10;

/// Starts the threads, reads and verifies all but the function bodies, and runs `work` on the pool.
pub fn with_job<T: Send>(
    input: &[u8],
    options: &Options,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> Result<T, crate::Error> {
    let wanted = options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let threads = wanted.min(1 + input.len() / BYTES_PER_THREAD);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(WORKER_STACK_BYTES);
    let pool = if options.adopts_thread { pool.use_current_thread() } else { pool }.build();
    pool.map_err(|error| Error::new(format!("cannot start a thread: {error}")).blaming(Culprit::System))
        .and_then(|pool| {
            catch_panic(|| pool.install(|| read_and_run(input, options, work)))
                .unwrap_or_else(|panic| Err(internal("reading the module or writing the output", &panic)))
        })
        .map_err(|error| crate::Error::new(&error, input))
}

fn read_and_run<T>(input: &[u8], options: &Options, work: impl FnOnce(&Job) -> Result<T>) -> Result<T> {
    let mut options = options.clone();
    match options.emit {
        Emit::Mir => _ = options.stop.get_or_insert(Stop::After(Pass::LayOutBlocks)),
        Emit::Ir => _ = options.stop.get_or_insert(Stop::Before(Pass::ALL[0])),
        _ => {}
    }
    let clock = &Clock::new(options.time_passes);
    let (target, is_mir) = (target::choice(&options)?, mir::is_mir(input));
    mir::check_options(is_mir, &options)?;
    let (module, bodies, metadata) = if is_mir {
        let (module, functions, metadata) = mir::read_module(input, &target)?;
        clock.lap_all(Stage::ReadModule);
        (module, Bodies::Machine(functions), metadata)
    } else {
        let (mut module, unread) = limpid_reader::read_module(input, &target)?;
        clock.lap_all(Stage::ReadModule);
        let (bodies, metadata) = Bodies::prepare(&mut module, unread, &options, clock)?;
        (module, bodies, metadata)
    };
    work(&Job { module: &module, bodies: &bodies, metadata: &metadata, options: &options, clock, assembled: None })
}

pub fn compile(job: &Job) -> Result<Output> {
    let options = job.options;
    let mut locations = (options.locations || options.emit == Emit::Locations).then(Locations::default);
    let bytes = match options.stop {
        Some(stop) if !stop.allows(Pass::Select) => write_ir(job, stop)?,
        None if matches!(options.emit, Emit::Object | Emit::Nothing) => write_object(job, locations.as_mut())?,
        None if options.emit == Emit::Locations => {
            compile_functions(job, Target::of(job.module)?, locations.as_mut(), |_, _| (), Ok)?;
            locations.iter().flat_map(|locations| locations.to_string().into_bytes()).collect()
        }
        _ => write_text(job, locations.as_mut())?,
    };
    job.clock.lap_all(Stage::WriteOutput);
    let bytes = if options.emit == Emit::Nothing { Vec::new() } else { bytes };
    Ok(Output { bytes, locations: locations.filter(|_| options.locations), timings: job.clock.timings() })
}

fn write_ir(job: &Job, stop: Stop) -> Result<Vec<u8>> {
    // A module for a target without an emitter can still be read, rewritten by the module passes, and printed.
    let target = stop.allows(Pass::TrackAssignments).then(|| Target::of(job.module)).transpose()?;
    let mut functions = Vec::new();
    let work = |worker: &mut Worker, _| {
        target.map(|target| worker.compile(job, target)).transpose()?;
        Ok(worker.function.clone())
    };
    for_each_function(job, &job.bodies.functions(), work, |function| {
        functions.push(function);
        Ok(())
    })?;
    Ok(display_module(job.module, &functions).to_string().into_bytes())
}

/// Compiles each function that the object defines, and gives `collect` what `finish` makes of it on its worker. Their
/// variables are added to `locations`, if that is present.
fn compile_functions<T: Send>(
    job: &Job,
    target: Target,
    mut locations: Option<&mut Locations>,
    finish: impl Fn(GlobalId, Outcome) -> T + Sync,
    mut collect: impl FnMut(T) -> Result<()> + Send,
) -> Result<Assembled> {
    let (description, is_wanted) = (target.instructions.description(), locations.is_some());
    let finish = |id, outcome: Outcome| {
        let located = match &outcome {
            Outcome::Code(code, _, Some(debug), _) if is_wanted => {
                decode::function(job.module, description, id, code.text.bytes.len() as u32, debug)
            }
            _ => None,
        };
        (finish(id, outcome), located.map(|(function, _)| function))
    };
    compile_chosen_functions(job, target, &job.bodies.functions(), finish, |(result, located)| {
        locations.iter_mut().zip(located).for_each(|(locations, function)| locations.functions.push(function));
        collect(result)
    })
}

/// Functions with inline assembly come last. They are compiled once to learn its text, and again when that is assembled.
pub fn compile_chosen_functions<T: Send>(
    job: &Job,
    target: Target,
    functions: &[GlobalId],
    finish: impl Fn(GlobalId, Outcome) -> T + Sync,
    mut collect: impl FnMut(T) -> Result<()> + Send,
) -> Result<Assembled> {
    enum Progress<T> {
        Done(T),
        Waiting(GlobalId, Vec<Rendered>),
        Unneeded,
    }
    let (finishing, collecting) = match job.options.emit {
        Emit::Object | Emit::Nothing if job.options.stop.is_none() => {
            (Stage::PrepareDebugInfo, Stage::CollectDebugInfo)
        }
        _ => (Stage::WriteOutput, Stage::WriteOutput),
    };
    let (mut waiting, mut statements) = (Vec::new(), Vec::new());
    let mut run = |job: &Job, functions: &[GlobalId]| {
        let work = |worker: &mut Worker, id: GlobalId| {
            Ok(match job.module.globals[id].is_defined().then(|| worker.compile(job, target)).transpose()? {
                Some(Outcome::Assembly(statements)) => Progress::Waiting(id, statements),
                Some(outcome) => {
                    let result = finish(id, outcome);
                    job.clock.lap(finishing);
                    Progress::Done(result)
                }
                None => Progress::Unneeded,
            })
        };
        for_each_function(job, functions, work, |progress| {
            match progress {
                Progress::Done(result) => {
                    collect(result)?;
                    job.clock.lap(collecting);
                }
                Progress::Waiting(id, own) => {
                    waiting.push(id);
                    statements.extend(own);
                }
                Progress::Unneeded => {}
            }
            Ok(())
        })?;
        Ok::<_, Error>((std::mem::take(&mut waiting), std::mem::take(&mut statements)))
    };
    let (waiting, statements) = run(job, functions)?;
    if job.options.stop.is_some() {
        return Ok(Assembled::default());
    }
    let assembled = assembler::assemble(job.module, target, &statements, job.options)?;
    if !waiting.is_empty() {
        job.clock.lap(Stage::RunAssembler);
        run(&Job { assembled: Some(&assembled), ..*job }, &waiting)?;
    }
    Ok(assembled)
}

fn write_text(job: &Job, locations: Option<&mut Locations>) -> Result<Vec<u8>> {
    let (module, target) = (job.module, Target::of(job.module)?);
    let mut text = Vec::new();
    let finish = |id, outcome: Outcome| match outcome {
        Outcome::Mir(function) => format!("{}\n", display_function(module, function)),
        Outcome::Code(_, function, debug, _) if job.options.emit == Emit::FrameLayout => {
            format!("{}\n", frame_layout::display(module, function, debug))
        }
        Outcome::Code(code, _, debug, _) => {
            format!("{}\n", listing::display(module, target.instructions, id, &code, debug))
        }
        Outcome::Ir | Outcome::Assembly(_) => unreachable!("selection runs, and assembly is waited for"),
    };
    compile_functions(job, target, locations, finish, |function| {
        text.extend(function.into_bytes());
        Ok(())
    })?;
    text.extend(job.options.stop.map(|_| mir::trailer(module)).unwrap_or_default().into_bytes());
    Ok(text)
}

fn write_object(job: &Job, locations: Option<&mut Locations>) -> Result<Vec<u8>> {
    let (module, options, target) = (job.module, job.options, Target::of(job.module)?);
    let description = target.instructions.description();
    let (mut functions, mut debug_writer) = (Vec::new(), DebugWriter::new(module, description)?);
    let finish = |id, outcome: Outcome| {
        let Outcome::Code(code, _, debug, _) = outcome else { unreachable!("all passes run") };
        let prepared = debug
            .map(|debug| limpid_dwarf::prepare_function(module, description, id, code.text.bytes.len() as u32, debug));
        (CompiledFunction { id, exception_table: limpid_dwarf::exception_table(&code), code: *code }, prepared)
    };
    let assembled = compile_functions(job, target, locations, finish, |(function, prepared)| {
        functions.push(function);
        prepared.map_or(Ok(()), |prepared| debug_writer.add_function(prepared))
    })?;
    let unwind = limpid_dwarf::unwind_tables(
        module,
        description,
        functions.iter().map(|function| (function.id, &function.code)),
    )?;
    let mut sections = debug_writer.finish()?;
    sections.extend(unwind);
    job.clock.lap_all(Stage::WriteDebugInfo);
    let object_options = limpid_object::Options {
        function_sections: options.function_sections,
        data_sections: options.data_sections,
        is_position_independent: options.relocation_model == RelocationModel::PositionIndependent,
        producer: format!("Limpid {VERSION}"),
    };
    limpid_object::write_object(module, &functions, &sections, &assembled, &object_options)
}
