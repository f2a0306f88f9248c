//! Reads and verifies IR files, and reports the time of each step: `read [--print] FILE...`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use limpid_ir::verify::{verify_function, verify_module};
use limpid_ir::{Function, Result, print};
use limpid_reader::{Scratch, TargetChoice, locate, read_module};

fn timed<T>(total: &mut Duration, step: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = step();
    *total += start.elapsed();
    result
}

fn read(path: &str, input: &[u8], prints: bool) -> Result<()> {
    let [mut top_level, mut bodies_read, mut module_verified, mut bodies_verified] = [Duration::ZERO; 4];
    let (module, bodies) = timed(&mut top_level, || read_module(input, &TargetChoice::FromModule))?;
    let metadata = timed(&mut module_verified, || verify_module(&module))?;
    let (mut scratch, mut function, mut kept) = (Scratch::default(), Function::default(), Vec::new());
    for (id, _) in bodies.functions() {
        timed(&mut bodies_read, || bodies.read(&module, id, &mut scratch, &mut function))?;
        timed(&mut bodies_verified, || verify_function(&module, &metadata, &function))?;
        kept.extend(prints.then(|| function.clone()));
    }
    if prints {
        let text = print::display_module(&module, &kept).to_string();
        print!("{text}");
    } else {
        println!(
            "{path}: read {top_level:.1?} + {bodies_read:.1?}, verify {module_verified:.1?} + {bodies_verified:.1?}"
        );
    }
    Ok(())
}

fn main() -> std::io::Result<ExitCode> {
    let (flags, paths): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|argument| argument == "--print");
    let mut status = ExitCode::SUCCESS;
    for path in paths {
        let input = std::fs::read(&path)?;
        if let Err(error) = read(&path, &input, !flags.is_empty()) {
            match error.offset().map(|offset| locate(&input, offset)) {
                Some(at) => eprintln!("{path}:{}:{}: {error}\n{:.300}", at.line, at.column, at.text),
                None => eprintln!("{path}: {error}"),
            }
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}
