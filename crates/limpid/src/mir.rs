//! MIR as an input: machine functions, then a line `---`, then the module that they belong to, as IR.
//!
//! The IR's own function bodies are never read. Without a module, each function is an external one.

use std::collections::HashMap;
use std::ops::Range;

use limpid_ir::print::display_module;
use limpid_ir::verify::{VerifiedMetadata, verify_module};
use limpid_ir::{Culprit, Error, GlobalId, Module, Result, SourceOffset, limits};
use limpid_machine::MachineFunction;
use limpid_machine::text::{Names, check_input, read_function};
use limpid_reader::TargetChoice;

use crate::pipeline::Job;
use crate::target::Target;
use crate::{Options, Pass};

const SEPARATOR: &str = "---";

/// The machine functions of a module, not yet read.
pub struct Functions<'a> {
    text: &'a str,
    names: Names,
    pub order: Vec<GlobalId>,
    extents: HashMap<GlobalId, Range<usize>>,
}

/// What follows the functions in the output.
pub fn trailer(module: &Module) -> String {
    format!("{SEPARATOR}\n{}", display_module(module, &[]))
}

/// The lines that are not blank or comments, without their blanks.
fn lines(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input).split(|&byte| byte == b'\n');
    lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty() && !line.starts_with(b";"))
}

/// The name, if `line` starts a function.
fn function_name(line: &[u8]) -> Option<&[u8]> {
    let name = line.strip_prefix(b"function").filter(|rest| rest.first().is_some_and(u8::is_ascii_whitespace))?;
    let name = name.trim_ascii_start();
    let length = match name.strip_prefix(b"@\"") {
        Some(quoted) => quoted.iter().position(|&byte| byte == b'"').map(|end| end + 3),
        None => name.iter().position(|byte| b" \t{".contains(byte)),
    };
    Some(&name[..length.unwrap_or(name.len())])
}

pub fn is_mir(input: &[u8]) -> bool {
    !limpid_reader::is_bitcode(input)
        && lines(input).next().is_some_and(|first| function_name(first).is_some() || first == SEPARATOR.as_bytes())
}

fn wrong_options(problem: &str) -> Error {
    Error::new(problem).blaming(Culprit::Options)
}

/// Checks that the passes which `options` choose can take this kind of input.
pub fn check_options(is_mir: bool, options: &Options) -> Result<()> {
    let selects = options.start.is_none_or(|start| start.allows(Pass::Select));
    let first = Pass::ALL.iter().position(|&pass| options.start.is_none_or(|start| start.allows(pass)));
    let skipped = &Pass::ALL[..first.unwrap_or(Pass::ALL.len())];
    match (is_mir, selects) {
        _ if options.stop.zip(skipped.last()).is_some_and(|(stop, &pass)| !stop.allows(pass)) => {
            Err(wrong_options("the pipeline would stop before it starts"))
        }
        (true, true) => Err(wrong_options("the input is MIR, so name a pass after 'isel' to run or to start from")),
        (false, false) => Err(wrong_options("the input is IR, and the passes after 'isel' take MIR")),
        _ => Ok(()),
    }
}

pub fn read_module<'a>(input: &'a [u8], target: &TargetChoice) -> Result<(Module, Functions<'a>, VerifiedMetadata)> {
    if input.len() >= limits::INPUT_BYTES {
        return Err(Error::new("the input is larger than the limit of 2 GiB"));
    }
    let offset_of = |part: &[u8]| part.as_ptr().addr() - input.as_ptr().addr();
    let at = |part: &[u8], problem: &str| Error::at(SourceOffset(offset_of(part) as u32), problem);
    let separator = lines(input).find(|&line| line == SEPARATOR.as_bytes()).map(offset_of);
    let code = &input[..separator.unwrap_or(input.len())];
    let text = str::from_utf8(code).map_err(|error| at(&code[error.valid_up_to()..], "MIR must be UTF-8"))?;
    let headers: Vec<(&[u8], &[u8])> = lines(code).filter_map(|line| Some((line, function_name(line)?))).collect();

    // Blanks stand for the machine code, so that a position in the IR is one in the input.
    let mut ir = vec![b' '; separator.map_or(0, |start| start + SEPARATOR.len())];
    let mut stand_ins = Vec::new();
    match separator {
        Some(_) => ir.extend(&input[ir.len()..]),
        None => headers.iter().for_each(|&(_, name)| {
            stand_ins.push((ir.len(), name));
            ir.extend([b"define void ", name, b"() { unreachable }\n"].concat());
        }),
    }
    let blame_name = |error: Error| {
        let stand_in = error.offset().and_then(|offset| stand_ins.iter().rfind(|each| each.0 <= offset.0 as usize));
        stand_in.map_or(error.clone(), |&(_, name)| at(name, error.message()))
    };
    let (module, bodies) = limpid_reader::read_module(&ir, target).map_err(blame_name)?;
    let metadata = verify_module(&module).map_err(blame_name)?;

    let mut names = Names::new(&module, Target::of(&module)?.instructions.description());
    names.read_node = limpid_reader::read_inline_node;
    let number = |name: &[u8]| str::from_utf8(name.strip_prefix(b"label")?).ok()?.parse().ok();
    names.labels.extend(bodies.labels().into_iter().filter_map(|(name, label)| Some((number(&name)?, label))));
    let (mut order, mut extents) = (Vec::new(), HashMap::new());
    let ends = headers.iter().skip(1).map(|&(line, _)| offset_of(line)).chain([code.len()]);
    for (&(line, name), end) in headers.iter().zip(ends) {
        let id = names.globals.get(&*String::from_utf8_lossy(name)).copied();
        let id = id.filter(|&id| module.globals[id].function().is_some() && module.globals[id].is_defined());
        let id = id.ok_or_else(|| at(name, "expected a function that the module defines"))?;
        if extents.insert(id, offset_of(line)..end).is_some() {
            return Err(at(name, "the function is defined twice"));
        }
        order.push(id);
    }
    if let Some((id, _)) =
        bodies.functions().find(|(id, _)| module.globals[*id].is_defined() && !extents.contains_key(id))
    {
        return Err(Error::at(module.globals[id].offset, "the function has no machine code"));
    }
    Ok((module, Functions { text, names, order, extents }, metadata))
}

impl Functions<'_> {
    pub fn offset(&self, id: GlobalId) -> SourceOffset {
        SourceOffset(self.extents[&id].start as u32)
    }

    /// Reads and checks a function.
    pub fn read(&self, job: &Job, id: GlobalId) -> Result<MachineFunction> {
        let (function, places) = read_function(self.text, self.extents[&id].clone(), job.module, &self.names)?;
        check_input(job.module, job.metadata, Target::of(job.module)?.instructions, &function, &places)?;
        if function.is_allocated {
            limpid_regalloc::check(&function).map_err(|fault| places.locate(&function, fault))?;
        }
        check_stage(job, &function).map_err(|problem| Error::at(places.function, problem))?;
        Ok(function)
    }
}

/// Checks that no pass is repeated or left out that must run exactly once.
fn check_stage(job: &Job, function: &MachineFunction) -> Result<(), String> {
    let Options { start, stop, .. } = *job.options;
    let is_skipped = |pass| start.is_some_and(|start| !start.allows(pass));
    let chosen =
        Pass::ALL.iter().copied().filter(|&pass| !is_skipped(pass) && stop.is_none_or(|stop| stop.allows(pass)));
    if chosen.clone().any(|pass| pass == Pass::InstrRef) && limpid_instr_ref::has_debug_info(job.module, function.id) {
        return Err(
            "'instr-ref' reads the IR's debug records, so MIR with debug information must start after it".into()
        );
    }
    for (pass, is_done) in [
        (Pass::Allocate, function.is_allocated),
        (Pass::InsertFrame, function.frame.is_laid_out),
        (Pass::LayOutBlocks, !function.layout.is_empty()),
    ] {
        let is_needed = stop.is_none() || (pass == Pass::Allocate && chosen.clone().next().is_some());
        if let Some(early) = chosen.clone().find(|&other| is_done && other <= pass) {
            return Err(format!(
                "the function has been through '{}', so '{}' cannot run on it",
                pass.name(),
                early.name()
            ));
        } else if !is_done && is_skipped(pass) && is_needed {
            return Err(format!("the function has not been through '{}', which would be skipped", pass.name()));
        }
    }
    Ok(())
}
