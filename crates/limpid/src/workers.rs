//! Shares a module's functions among threads, and hands their results on in order.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use limpid_ir::{GlobalId, Result};

use crate::error::catch_panic;
use crate::pipeline::{Job, Worker, internal_error};

/// Results that are waiting for an earlier one.
struct Queue<T> {
    /// The index of the function whose result is at the front.
    first: usize,
    results: VecDeque<Option<Result<T>>>,
}

/// Reads each function and gives it to `work`, on all threads. `collect` gets the results in input order, on
/// whichever thread finds the next one ready. The error is that of the earliest function that has one.
pub fn for_each_function<T: Send>(
    job: &Job,
    functions: &[GlobalId],
    work: impl Fn(&mut Worker, GlobalId) -> Result<T> + Sync,
    collect: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    const POISONED: &str = "a panic on another thread ends the compilation";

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
    let result = catch_panic(|| worker.read(job, id).and_then(|()| work(worker, id)))
        .unwrap_or_else(|panic| Err(internal_error(job, id, worker.pass, &panic)));
    result.map_err(|error| {
        // Its buffers may be in any state.
        *worker = Worker::default();
        error.or_at(job.bodies.offset(job.module, id))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::module::with_job;
    use crate::{ErrorKind, Options, Pass};

    #[test]
    fn a_panic_is_an_error_that_names_the_function_and_the_pass() {
        let ir = b"define void @sound() { ret void }\ndefine void @doomed() { ret void }";
        let error = with_job(ir, &Options::default(), |job| {
            let functions = job.bodies.functions();
            let work = |worker: &mut Worker, id| {
                worker.pass = Some(Pass::Allocate);
                assert!(id == functions[0], "on purpose");
                Ok(())
            };
            for_each_function(job, &functions, work, Ok)
        });
        let error = error.unwrap_err();
        let expected = "internal error in function '@doomed', pass 'regalloc': on purpose\nThis is a fault in Limpid.";
        assert!(error.message().starts_with(expected) && error.message().contains("report it"), "{error}");
        assert_eq!((error.kind(), error.position().map(|position| position.line)), (ErrorKind::Internal, Some(2)));
    }
}
