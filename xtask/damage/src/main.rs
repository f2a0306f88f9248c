//! Compiles whatever libFuzzer makes of its corpus, and notes each fault in `faults/`, without stopping.
//!
//! A fault is a panic, caught or not; an internal error; an error without a position; or more time or memory than the
//! input and output account for. Each has two files there: the shortest input that has shown it, and a report.

#![no_main]

mod choice;
mod mutate;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use libfuzzer_sys::{Corpus, fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use limpid::ErrorKind;
use peak_alloc::PeakAlloc;

use crate::choice::Choice;

/// What an input of a few kilobytes may take, beside the cost of its output.
const MOST_TIME: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 512 << 20;
const BYTES_PER_OUTPUT_BYTE: usize = 16;
const TIME_PER_OUTPUT_BYTE: Duration = Duration::from_micros(10);
/// Inputs that take longer would slow the search, and are not built on.
const SLOW: Duration = Duration::from_millis(100);

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// The place in the source of the current input's first panic, and its message.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);
/// Holds the input that is being compiled.
static LAST: LazyLock<File> = LazyLock::new(|| File::create("last-input").expect("the folder can be written"));
/// The length of the input that is saved for each fault.
static SHORTEST: LazyLock<Mutex<HashMap<String, usize>>> = LazyLock::new(Mutex::default);

fuzz_target!(init: note_panics(), |input: &[u8]| -> Corpus { judge(input) });

fuzz_mutator!(|buffer: &mut [u8], size: usize, room: usize, seed: u32| {
    match mutate::mutate(&buffer[..size], &buffer[..size], &mut Rng::with_seed(seed.into())) {
        Some(changed) if changed.len() <= room => copy(&changed, buffer),
        _ => fuzzer_mutate(buffer, size, room),
    }
});

fuzz_crossover!(|input: &[u8], donor: &[u8], buffer: &mut [u8], seed: u32| {
    let changed = mutate::mutate(input, donor, &mut Rng::with_seed(seed.into()));
    changed.filter(|changed| changed.len() <= buffer.len()).map_or(0, |changed| copy(&changed, buffer))
});

fn copy(bytes: &[u8], buffer: &mut [u8]) -> usize {
    buffer[..bytes.len()].copy_from_slice(bytes);
    bytes.len()
}

/// Replaces libFuzzer's hook, which would end the process.
fn note_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!("{} {}", place.file(), place.line())).unwrap_or_default();
        let place = place.rsplit_once("crates/").or(place.rsplit_once("targets/")).map_or(&*place, |parts| parts.1);
        let backtrace = std::backtrace::Backtrace::capture();
        PANIC.lock().unwrap().get_or_insert((format!("panic {place}"), format!("{panic}\n{backtrace}")));
    }));
}

fn judge(input: &[u8]) -> Corpus {
    let choice = Choice::of(input);
    // Given one file and no flag, libFuzzer runs only that, as after a crash.
    if std::env::args_os().len() == 2 {
        eprintln!("limpid {choice}");
    }
    // libFuzzer cannot save an input that has overflowed the stack.
    let mut last = &*LAST;
    let saved = last.rewind().and_then(|()| last.write_all(input)).and_then(|()| last.set_len(input.len() as u64));
    saved.expect("the folder can be written");
    HEAP.reset_peak_usage();
    let (start, held) = (Instant::now(), HEAP.current_usage());
    let outcome = choice.run(input);
    let (time, bytes) = (start.elapsed(), HEAP.peak_usage().saturating_sub(held));
    let output_bytes = *outcome.as_ref().unwrap_or(&0);
    let fault = PANIC.lock().unwrap().take().or_else(|| match outcome {
        Err(error) if error.kind() == ErrorKind::Internal => Some((kind_of("internal", &error), error.to_string())),
        Err(error) if error.kind() == ErrorKind::Input && error.offset().is_none() => {
            Some((kind_of("unplaced", &error), error.to_string()))
        }
        _ if bytes > MOST_BYTES + BYTES_PER_OUTPUT_BYTE * output_bytes => {
            Some((format!("memory {}", input.len()), format!("{bytes} bytes for an output of {output_bytes}")))
        }
        _ if time > MOST_TIME + TIME_PER_OUTPUT_BYTE * output_bytes as u32 => {
            Some((format!("time {}", input.len()), format!("{time:?} for an output of {output_bytes} bytes")))
        }
        _ => None,
    });
    let is_useful = fault.is_none() && time < SLOW;
    if let Some((name, report)) = fault {
        save(&name, input, &format!("limpid {choice}\n{report}\n"));
    }
    if is_useful { Corpus::Keep } else { Corpus::Reject }
}

/// The words of a message that are not names or numbers from the input.
fn kind_of(class: &str, error: &limpid::Error) -> String {
    let unquoted = error.message().lines().next().unwrap_or_default().split('\'').step_by(2);
    let words = unquoted.flat_map(|part| part.split(' ')).filter(|word| !word.is_empty());
    let words = words.filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    [class].into_iter().chain(words.take(12)).collect::<Vec<_>>().join(" ")
}

fn save(name: &str, input: &[u8], report: &str) {
    let path = format!("faults/{}", name.replace(|character: char| !character.is_ascii_alphanumeric(), "-"));
    let mut shortest = SHORTEST.lock().unwrap();
    let length = shortest.entry(path.clone()).or_insert(usize::MAX);
    if input.len() < *length {
        *length = input.len();
        let written = fs::create_dir_all("faults").and_then(|()| fs::write(&path, input));
        written.and_then(|()| fs::write(path + ".report", report)).expect("the folder can be written");
    }
}
