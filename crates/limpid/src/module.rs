//! Compiles a module: shares its functions among threads, and puts their results together in input order.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use limpid_dwarf::{DebugWriter, PreparedFunction};
use limpid_ir::print::display_module;

use limpid_ir::{Error, GlobalId, Result};
use limpid_machine::text::display_function;
use limpid_object::CompiledFunction;

use crate::bodies::{Bodies, panic_message};
use crate::pipeline::{Job, Outcome, Worker, internal_error};
use crate::target::{self, Target};
use crate::{Emit, Options, Pass, RelocationModel, Stop, VERSION, frame_layout, listing};

/// Enough for the recursion that `limits::NESTING` allows.
const WORKER_STACK_BYTES: usize = 16 << 20;
/// Starting a thread costs more than compiling a smaller input does.
const BYTES_PER_THREAD: usize = 32 << 10;

pub fn compile_on_threads(input: &[u8], options: &Options) -> Result<Vec<u8>> {
    let wanted = options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let threads = wanted.min(1 + input.len() / BYTES_PER_THREAD);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(WORKER_STACK_BYTES).build();
    pool.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?.install(|| compile(input, options))
}

fn compile(input: &[u8], options: &Options) -> Result<Vec<u8>> {
    let (mut module, unread) = limpid_reader::read_module(input, &target::choice(options)?)?;

    let mut options = options.clone();
    match options.emit {
        Emit::Mir => _ = options.stop.get_or_insert(Stop::After(Pass::LayOutBlocks)),
        Emit::Ir => _ = options.stop.get_or_insert(Stop::Before(Pass::ALL[0])),
        _ => {}
    }
    let (bodies, metadata) = Bodies::prepare(&mut module, unread, &options)?;
    let job = Job { module: &module, bodies: &bodies, metadata: &metadata, options: &options };
    let output = match options.stop {
        Some(stop) if !stop.allows(Pass::Select) => write_ir(&job, stop)?,
        None if matches!(options.emit, Emit::Object | Emit::Nothing) => write_object(&job)?,
        _ => write_text(&job)?,
    };
    Ok(if options.emit == Emit::Nothing { Vec::new() } else { output })
}

fn write_ir(job: &Job, stop: Stop) -> Result<Vec<u8>> {
    // A module for a target without an emitter can still be read, rewritten by the module passes, and printed.
    let target = stop.allows(Pass::TrackAssignments).then(|| Target::of(job.module)).transpose()?;
    let mut functions = Vec::new();
    let work = |worker: &mut Worker, _| {
        target.map(|target| worker.compile(job, target)).transpose()?;
        Ok(worker.function.clone())
    };
    for_each_function(job, work, |function| {
        functions.push(function);
        Ok(())
    })?;
    Ok(display_module(job.module, &functions).to_string().into_bytes())
}

fn write_text(job: &Job) -> Result<Vec<u8>> {
    let (module, target) = (job.module, Target::of(job.module)?);
    let mut text = Vec::new();
    let work = |worker: &mut Worker, id: GlobalId| {
        if !module.globals[id].is_defined() {
            return Ok(String::new());
        }
        Ok(match worker.compile(job, target)? {
            Outcome::Mir(function) => format!("{}\n", display_function(module, function)),
            Outcome::Code(_, function, debug) if job.options.emit == Emit::FrameLayout => {
                format!("{}\n", frame_layout::display(module, function, debug))
            }
            Outcome::Code(code, _, debug) => {
                format!("{}\n", listing::display(module, target.instructions, id, &code, debug))
            }
            Outcome::Ir => unreachable!("selection runs"),
        })
    };
    for_each_function(job, work, |function| {
        text.extend(function.into_bytes());
        Ok(())
    })?;
    Ok(text)
}

fn write_object(job: &Job) -> Result<Vec<u8>> {
    let (module, options, target) = (job.module, job.options, Target::of(job.module)?);
    let description = target.instructions.description();
    let (mut functions, mut debug_writer) = (Vec::new(), DebugWriter::new(module, description)?);
    let work = |worker: &mut Worker, id: GlobalId| {
        if !module.globals[id].is_defined() {
            return Ok(None);
        }
        let Outcome::Code(code, _, debug) = worker.compile(job, target)? else { unreachable!("all passes run") };
        let prepared = debug
            .map(|debug| limpid_dwarf::prepare_function(module, description, id, code.text.bytes.len() as u32, debug));
        Ok(Some((
            CompiledFunction { id, exception_table: limpid_dwarf::exception_table(&code), code: *code },
            prepared,
        )))
    };
    for_each_function(job, work, |result: Option<(CompiledFunction, Option<PreparedFunction>)>| {
        let Some((function, prepared)) = result else { return Ok(()) };
        functions.push(function);
        prepared.map_or(Ok(()), |prepared| debug_writer.add_function(prepared))
    })?;
    let unwind = limpid_dwarf::unwind_table(
        module,
        description,
        functions.iter().map(|function| (function.id, &function.code)),
    )?;
    let mut sections = debug_writer.finish()?;
    sections.push((limpid_machine::InfoSection::Unwind, unwind));
    let object_options = limpid_object::Options {
        function_sections: options.function_sections,
        data_sections: options.data_sections,
        is_position_independent: options.relocation_model == RelocationModel::PositionIndependent,
        producer: format!("Limpid {VERSION}"),
    };
    limpid_object::write_object(module, &functions, &sections, &object_options)
}

/// Results that are waiting for an earlier one.
struct Queue<T> {
    /// The index of the function whose result is at the front.
    first: usize,
    results: VecDeque<Option<Result<T>>>,
}

/// Reads each function and gives it to `work`, on all threads. `collect` gets the results in input order, on
/// whichever thread finds the next one ready. The error is that of the earliest function that has one.
fn for_each_function<T: Send>(
    job: &Job,
    work: impl Fn(&mut Worker, GlobalId) -> Result<T> + Sync,
    collect: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    const POISONED: &str = "a panic on another thread ends the compilation";
    let functions = job.bodies.functions();
    let next = AtomicUsize::new(0);
    let queue = Mutex::new(Queue { first: 0, results: VecDeque::new() });
    let collector = Mutex::new((collect, Ok(())));
    let take_ready = || {
        let mut queue = queue.lock().expect(POISONED);
        let ready = queue.results.pop_front_if(|front: &mut Option<_>| front.is_some()).flatten();
        queue.first += usize::from(ready.is_some());
        ready
    };
    let drain = |(collect, status): &mut (_, Result<()>)| {
        let collect: &mut dyn FnMut(T) -> Result<()> = collect;
        while let Some(result) = take_ready().filter(|_| status.is_ok()) {
            *status = result.and_then(&mut *collect).inspect_err(|_| next.store(functions.len(), Ordering::Relaxed));
        }
    };
    rayon::broadcast(|_| {
        let mut worker = Worker::default();
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(&id) = functions.get(index)
        {
            let result = guarded(job, &mut worker, id, &work);
            let mut waiting = queue.lock().expect(POISONED);
            let place = index - waiting.first;
            if waiting.results.len() <= place {
                waiting.results.resize_with(place + 1, || None);
            }
            waiting.results[place] = Some(result);
            drop(waiting);
            if let Ok(mut collector) = collector.try_lock() {
                drain(&mut collector);
            }
        }
    });
    let mut collector = collector.into_inner().expect(POISONED);
    drain(&mut collector);
    collector.1
}

/// Turns a panic into an error that names the function and the pass.
fn guarded<T>(
    job: &Job,
    worker: &mut Worker,
    id: GlobalId,
    work: impl Fn(&mut Worker, GlobalId) -> Result<T>,
) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(|| worker.read(job, id).and_then(|()| work(worker, id))))
        .unwrap_or_else(|panic| Err(internal_error(job.module, id, worker.pass, panic_message(&*panic))));
    result.map_err(|error| {
        // Its buffers may be in any state.
        *worker = Worker::default();
        error.or_at(job.module.globals[id].offset)
    })
}
