//! Compares, in the MIR of both, where Limpid and llc put the arguments and results of random signatures.
//!
//! A signature without unnamed arguments is defined, and one with them is called. Its places are its argument
//! registers in order, its offsets on the stack, and its result registers in order.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use regex_lite::Regex;

use super::tools::Mac;
use crate::backend::Backend;
use crate::process::{Run, command};
use crate::random::Choose;
use crate::toolchain::llvm;

const SIGNATURES: usize = 50;

const NARROW: &[&str] = &["i1 zeroext", "i8", "i8 signext", "i8 zeroext", "i16", "i16 signext", "i16 zeroext"];
const WIDE: &[&str] = &["i32", "i64", "ptr", "i128", "[2 x i64]", "[2 x ptr]", "{ i64, i32 }"];
const REAL: &[&str] =
    &["float", "double", "<2 x float>", "<4 x i32>", "[3 x float]", "[4 x double]", "[2 x <4 x float>]"];
const NAMED_ONLY: &[&str] = &["half", "ptr byval([3 x i64]) align 8", "ptr byval(i128) align 16", "{ i8, i16 }"];
const RESULTS: &[&str] =
    &["i8", "i32", "ptr", "i128", "float", "half", "<4 x i32>", "[2 x i64]", "{ i64, double }", "[2 x double]"];

#[derive(Debug, Default, PartialEq)]
struct Places {
    arguments: Vec<String>,
    stack: BTreeSet<u32>,
    results: Vec<String>,
}

/// The type of a parameter that is written with its attributes.
fn type_of(parameter: &str) -> &str {
    [" signext", " zeroext", " byval"].iter().fold(parameter, |rest, start| rest.split(start).next().unwrap_or(rest))
}

/// A function in which every part of every argument is used.
fn function(random: &mut Rng, index: usize) -> String {
    let is_call = random.percent(35);
    let mut palette = match random.u32(..4) {
        0 => [NARROW, WIDE].concat(),
        1 => [NARROW, &["i32", "i128"]].concat(),
        2 => REAL.to_vec(),
        _ => [NARROW, WIDE, REAL].concat(),
    };
    palette.extend(if is_call { &[] } else { NAMED_ONLY });
    let (count, result) = (random.pick(&[2, 5, 9, 12, 16, 24]), random.pick(RESULTS));
    let parameters: Vec<&str> = (0..count).map(|_| random.pick(&palette)).collect();
    let each = |line: &dyn Fn(usize, &str) -> String| -> Vec<_> {
        parameters.iter().enumerate().map(|(position, parameter)| line(position, parameter)).collect()
    };
    let list = each(&|position, parameter| format!("{parameter} %v{position}")).join(", ");
    if is_call {
        let loads =
            each(&|position, parameter| format!("  %v{position} = load volatile {}, ptr @cell\n", type_of(parameter)));
        let named = each(&|_, parameter| type_of(parameter).into())[..random.usize(1..count)].join(", ");
        format!(
            "define void @f{index}() {{\n{}  call void ({named}, ...) @callee({list})\n  ret void\n}}\n",
            loads.concat()
        )
    } else {
        let stores =
            each(&|position, parameter| format!("  store volatile {} %v{position}, ptr @cell\n", type_of(parameter)));
        let end = format!("  %result = load volatile {result}, ptr @cell\n  ret {result} %result");
        format!("define {result} @f{index}({list}) {{\n{}{end}\n}}\n", stores.concat())
    }
}

/// One name for all sizes of a register.
fn whole_register(name: &str) -> String {
    let digits = name.trim_matches(|letter: char| letter.is_ascii_alphabetic());
    match name.as_bytes()[0] {
        _ if digits.is_empty() => name.trim_start_matches(['r', 'e']).trim_end_matches(['x', 'l']).to_owned(),
        b'r' | b'w' | b'x' if !name.starts_with("xmm") => format!("general {digits}"),
        _ => format!("vector {digits}"),
    }
}

/// How one backend's MIR shows a function's places. Each pattern's group is a list of registers, or an offset.
struct Reader {
    start: &'static str,
    arguments: Regex,
    stack: Regex,
    results: Regex,
}

impl Reader {
    fn new(start: &'static str, [arguments, stack, results]: [&str; 3]) -> Result<Self> {
        Ok(Self { start, arguments: Regex::new(arguments)?, stack: Regex::new(stack)?, results: Regex::new(results)? })
    }

    fn read(&self, mir: &str) -> Result<Vec<Places>> {
        let register = Regex::new(r"(implicit-def (?:dead )?)?\$(\w+)")?;
        let groups = |pattern: &Regex, text: &str| -> Vec<String> {
            let group =
                |found: regex_lite::Captures| found.iter().skip(1).flatten().map(|part| part.as_str()).collect();
            pattern.captures_iter(text).map(group).collect()
        };
        let registers = |pattern: &Regex, text: &str| {
            let list = groups(pattern, text).join(" ");
            let used =
                register.captures_iter(&list).filter(|found| found.get(1).is_none() && !found[2].ends_with("sp"));
            used.map(|found| whole_register(&found[2])).collect()
        };
        let places = |text: &str| Places {
            arguments: registers(&self.arguments, text),
            stack: groups(&self.stack, text).iter().map(|offset| offset.parse().unwrap_or(0)).collect(),
            results: registers(&self.results, text),
        };
        Ok(mir.split(self.start).skip(1).map(places).collect())
    }
}

pub fn check(mac: &Mac, backend: &Backend, seed: u64, folder: &Path) -> Result<()> {
    let (mut random, module) = (Rng::with_seed(seed), folder.join("places.ll"));
    let functions: Vec<_> = (0..SIGNATURES).map(|index| function(&mut random, index)).collect();
    let head = format!("target triple = {:?}\n@cell = global [8 x i64] zeroinitializer, align 16\n", mac.triple());
    fs::write(&module, format!("{head}declare void @callee(...)\n{}", functions.concat()))?;

    let flags = ["-O2", "-stop-after=finalize-isel", "-o", "-"];
    let own = command!(backend.limpid().context("only Limpid's MIR can be read")?, module).args(flags).read()?;
    let patterns =
        [r"(.*) = ARRIVE|\bCALL (.*)", r"argument size .* offset (\d+)|address\((\d+)\), \$[re]?sp", r"RETURN (.*)"];
    let own = Reader::new("function @", patterns)?.read(&own)?;
    let patterns = [
        r"- \{ reg: '(.*?)'|@callee, csr(.*)",
        r"type: default, offset: (\d+)|into stack(?: \+ (\d+))?",
        r"\bRET(?:_ReallyLR)? (.*)",
    ];
    let expected = Reader::new("\nname: ", patterns)?.read(&llvm("llc").arg(&module).args(flags).read()?)?;

    ensure!(own.len() == SIGNATURES && expected.len() == SIGNATURES, "the MIR cannot be read");
    for ((own, expected), function) in own.iter().zip(&expected).zip(&functions) {
        let signature =
            function.lines().find(|line| line.contains("@callee")).or(function.lines().next()).unwrap_or("");
        ensure!(!expected.arguments.is_empty() || !expected.stack.is_empty(), "{signature}\nhas no places");
        ensure!(own == expected, "{signature}\nLimpid: {own:?}\nllc:    {expected:?}");
    }
    Ok(())
}
