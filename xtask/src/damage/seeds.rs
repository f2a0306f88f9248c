//! The inputs that the search starts from: the project's own cases, cut into small modules.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use regex_lite::Regex;

use super::{MOST_INPUT_BYTES, Reader};
use crate::backend::Backend;
use crate::cache::Key;
use crate::process::{Run, command};
use crate::scale;
use crate::toolchain::{Level, Target, llvm};
use crate::workspace::{asset, files_in, stem};

const FOLDERS: [&str; 9] = [
    "../examples",
    "../tests/cases",
    "../tests/fixtures",
    "../tests/programs",
    "../tests/coroutines",
    "../tests/apple",
    "../crates/reader/tests/text",
    "../crates/cli/tests/explain",
    "judge/cases",
];
/// How many functions are taken from a module that is too large to be a seed itself.
const FUNCTIONS_EACH: usize = 8;
const PASSES: [&str; 4] = ["instr-ref", "regalloc", "prologepilog", "block-placement"];

pub fn folder(reader: Reader, backend: &Backend) -> Result<PathBuf> {
    let text = text_folder()?;
    let modules = files_in(&text, "ll")?;
    let key = Key::with_tools(&format!("seeds-{}", reader.name())).files(&modules)?;
    // What a tool refuses is no seed: some cases are in an older dialect, or for one target only.
    let convert = |key: Key, write: &(dyn Fn(usize, &Path, &Path) -> Result<String> + Sync)| {
        key.folder(|folder| {
            modules.par_iter().enumerate().for_each(|(index, module)| {
                _ = write(index, module, &folder.join(format!("{}.seed", stem(module))));
            });
            drop_large(folder, "seed")
        })
    };
    match reader {
        Reader::Text => Ok(text),
        Reader::Bitcode => convert(key, &|_, module, seed| llvm("llvm-as").arg(module).arg("-o").arg(seed).read()),
        Reader::Mir => {
            let limpid = backend.limpid().context("only Limpid writes its MIR")?;
            convert(key.files([limpid])?, &|index, module, seed| {
                let target = format!("--target={}-linux-gnu", Target::ALL[index / PASSES.len() % Target::ALL.len()]);
                command!(limpid, target, "--stop-after", PASSES[index % PASSES.len()], module, "-o", seed).read()
            })
        }
    }
}

fn text_folder() -> Result<PathBuf> {
    let mut sources = Vec::new();
    for (folder, extension) in FOLDERS.iter().flat_map(|folder| ["ll", "c", "cpp"].map(|each| (folder, each))) {
        sources.extend(files_in(&asset(folder), extension)?);
    }
    let shapes: Vec<_> = scale::samples().collect();
    let key = shapes.iter().fold(Key::with_tools("seeds-text"), |key, (_, text)| key.bytes(text));
    key.files(&sources)?.folder(|folder| {
        shapes.iter().try_for_each(|(name, text)| fs::write(folder.join(format!("{name}.ll")), text))?;
        sources.par_iter().enumerate().try_for_each(|(index, source)| add_source(index, source, folder))?;
        drop_large(folder, "ll")
    })
}

/// Sources in C and C++ take turns at the targets and levels.
fn add_source(index: usize, source: &Path, folder: &Path) -> Result<()> {
    let name = format!("{index}-{}", stem(source));
    let module = folder.join(format!("{name}.ll"));
    if source.extension().is_some_and(|extension| extension == "ll") {
        fs::copy(source, &module)?;
    } else {
        let level = if index.is_multiple_of(3) { Level::O0 } else { Level::O2 };
        let compiles = |target: &Target| {
            let mut clang = target.clang();
            clang.args(["-g", "-S", "-emit-llvm", &level.flag(), "-I"]).arg(asset("judge"));
            clang.args(source.extension().filter(|extension| *extension == "cpp").map(|_| "-std=c++20"));
            clang.arg(source).arg("-o").arg(&module).read().is_ok()
        };
        if !Target::ALL.iter().cycle().skip(index % 2).take(2).any(compiles) {
            return Ok(());
        }
    }
    let text = fs::read_to_string(&module)?;
    let definition = Regex::new(r"(?m)^define [^@]*@([\w.]+)\(")?;
    let functions: Vec<_> =
        definition.captures_iter(&text).filter(|_| text.len() as u64 > MOST_INPUT_BYTES / 2).collect();
    for (number, function) in functions.iter().step_by(functions.len() / FUNCTIONS_EACH + 1).enumerate() {
        let mut extract = llvm("llvm-extract");
        extract.args(["-S", "--func", &function[1]]).arg(&module).arg("-o");
        let part = folder.join(format!("{name}-{number}.ll"));
        if extract.arg(&part).read().is_ok() && fs::metadata(&part)?.len() > MOST_INPUT_BYTES / 2 {
            llvm("opt").args(["-S", "-strip-debug"]).arg(&part).arg("-o").arg(&part).read()?;
        }
    }
    Ok(())
}

fn drop_large(folder: &Path, extension: &str) -> Result<()> {
    for file in files_in(folder, extension)? {
        if fs::metadata(&file)?.len() > MOST_INPUT_BYTES {
            fs::remove_file(file)?;
        }
    }
    Ok(())
}
