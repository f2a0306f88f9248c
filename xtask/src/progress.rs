//! Tells on standard error how far a long command has got, in lines that suit a log as well as a terminal.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// The time between two lines about the same thing. Anything quicker than this shows none.
const INTERVAL: Duration = Duration::from_secs(20);

fn clock(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}

/// Counts the jobs of a batch as they end, on any thread.
pub struct Progress {
    noun: &'static str,
    total: usize,
    start: Instant,
    /// How many have ended, and when that was last told.
    state: Mutex<(usize, Instant)>,
}

impl Progress {
    pub fn new(noun: &'static str, total: usize) -> Self {
        Self { noun, total, start: Instant::now(), state: Mutex::new((0, Instant::now())) }
    }

    pub fn advance(&self) {
        let (done, told) = &mut *self.state.lock().expect("nothing panics under the lock");
        *done += 1;
        if told.elapsed() >= INTERVAL && *done < self.total {
            *told = Instant::now();
            eprintln!("...     {done} of {} {} after {}", self.total, self.noun, clock(self.start.elapsed()));
        }
    }
}

/// Does `work`, and says now and then that it is still going on.
pub fn while_waiting<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let (start, (alive, end)) = (Instant::now(), mpsc::channel::<()>());
    thread::scope(|scope| {
        scope.spawn(move || {
            while end.recv_timeout(INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                eprintln!("...     {} in {name}", clock(start.elapsed()));
            }
        });
        let _alive = alive;
        work()
    })
}
