// Pairs in registers, enumerations with and without a niche, 128-bit integers, shadowing, and a borrowed array.
#![no_std]
include!(env!("JUDGE_PROBE"));

#[derive(Clone, Copy)]
enum Token {
    End,
    Number(i64),
    Span { start: u16, length: u32 },
}

#[derive(Clone, Copy)]
struct Point {
    x: f64,
    y: i32,
}

#[inline(never)]
#[unsafe(no_mangle)]
fn classify(seed: u64) -> Token {
    let kind = seed % 3;
    probe(1);
    match kind {
        0 => Token::End,
        1 => Token::Number(input() as i64),
        _ => Token::Span { start: input() as u16, length: input() as u32 },
    }
}

#[inline(never)]
#[unsafe(no_mangle)]
fn split(wide: u128, point: Point) -> (u64, Option<u32>) {
    let low = wide as u64;
    let high = (wide >> 64) as u32;
    probe(2);
    sinkf(point.x);
    let maybe = if point.y & 1 == 0 { Some(high) } else { None };
    probe(3);
    (low, maybe)
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let mut round = 0;
    while round < 3 {
        let token = classify(round);
        let point = Point { x: (input() % 64) as f64 / 8.0, y: round as i32 };
        let value = match token {
            Token::End => 0,
            Token::Number(number) => number as u64,
            Token::Span { start, length } => start as u64 + length as u64,
        };
        let pair = split(value as u128 * input() as u128, point);
        probe(4);
        let value = pair.0 ^ pair.1.unwrap_or(7) as u64;
        let mut cells = [value, 0, round];
        touch!(cells);
        probe(5);
        sink(cells[1]);
        round += 1;
    }
    0
}
