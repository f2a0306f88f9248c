// Closures, generic functions and methods that are inlined into one another, and a value that is dropped.
#![no_std]
include!(env!("JUDGE_PROBE"));

struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) {
        probe(1);
        sink(self.0);
    }
}

trait Step {
    fn step(self, by: u64) -> u64;
}

impl Step for u32 {
    fn step(self, by: u64) -> u64 {
        let widened = self as u64;
        probe(2);
        widened ^ by
    }
}

fn repeat<T: Step + Copy>(start: T, count: u64, function: impl Fn(u64) -> u64) -> u64 {
    let mut total = 0;
    let mut index = 0;
    while index < count {
        let stepped = start.step(index);
        total ^= function(stepped);
        index += 1;
    }
    total
}

#[inline(never)]
#[unsafe(no_mangle)]
fn work(seed: u64, scale: f32) -> Result<u64, u8> {
    let guard = Guard(seed / 3);
    let bias = input() as i16;
    let total = repeat(seed as u32, 2 + seed % 2, move |value| {
        let shifted = value >> 3;
        probe(3);
        sinkf(scale as f64);
        shifted ^ bias as u64
    });
    probe(4);
    if total % 2 == 0 { Ok(total ^ guard.0) } else { Err(total as u8) }
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let first = work(input(), 1.5);
    let second = work(input(), -0.25);
    probe(5);
    if let (Ok(left), Ok(right)) = (first, second) {
        probe(6);
        sink(left ^ right);
    }
    0
}
