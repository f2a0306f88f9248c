//! Turns the bitcode in rustc's objects and archives into machine code, in parallel and through the cache.

use std::io::Cursor;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use anyhow::{Context, Result};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use limpid::{Assembler, OptimizationLevel, Options, RelocationModel};
use object::read::archive::ArchiveFile;

use super::cache::Cache;
use super::invocation::Invocation;
use super::rustc::inherited_cache;
use crate::assembler::Installed;
use crate::files;
use crate::wrappers::module::{Module, Outcome, is_bitcode};
use crate::wrappers::settings::Settings;
use crate::wrappers::{clang, run_tool, temporary_folder};

/// An object or an archive.
pub struct Input {
    path: PathBuf,
    contents: Box<dyn AsRef<[u8]>>,
}

/// A member of an archive, or the whole of an object.
struct Part<'a> {
    name: String,
    bytes: &'a [u8],
}

impl Input {
    pub fn open(path: &Path) -> Result<Input> {
        let contents = files::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Input { path: path.to_owned(), contents })
    }

    fn bytes(&self) -> &[u8] {
        (*self.contents).as_ref()
    }

    fn is_archive(&self) -> bool {
        self.bytes().starts_with(&object::archive::MAGIC)
    }

    fn parts(&self) -> Result<Vec<Part<'_>>> {
        let bytes = self.bytes();
        if !self.is_archive() {
            return Ok(vec![Part { name: self.path.file_name().unwrap_or_default().display().to_string(), bytes }]);
        }
        let members = || -> object::Result<_> {
            let mut parts = Vec::new();
            for member in ArchiveFile::parse(bytes)?.members() {
                let member = member?;
                parts.push(Part { name: String::from_utf8_lossy(member.name()).into(), bytes: member.data(bytes)? });
            }
            Ok(parts)
        };
        members().with_context(|| format!("cannot read {}", self.path.display()))
    }
}

impl Part<'_> {
    /// rustc's names for objects start with the crate's, and go on with a hash.
    fn origin(&self) -> String {
        format!("crate {}", self.name.split(['-', '.']).next().unwrap_or_default())
    }
}

/// Notes whether a module needs an assembler. If so, its object depends on more than the cache's key says.
#[derive(Debug, Default)]
struct WatchedAssembler {
    has_run: AtomicBool,
}

impl Assembler for WatchedAssembler {
    fn assemble(&self, triple: &str, source: &str) -> Result<Vec<u8>, String> {
        self.has_run.store(true, Ordering::Relaxed);
        // Rust's assembly is written for LLVM's assembler, though GNU's takes most of it.
        let usual = clang::find().map_or(Installed::Gnu, |clang| Installed::Clang(clang.into()));
        usual.unless_overridden().assemble(triple, source)
    }
}

pub struct Converter<'a> {
    options: Options,
    target: Option<&'a str>,
    settings: Settings,
    cache: Cache,
    warn: &'a (dyn Fn(&str) + Sync),
}

impl<'a> Converter<'a> {
    pub fn new(invocation: &'a Invocation, warn: &'a (dyn Fn(&str) + Sync)) -> Result<Converter<'a>> {
        let (mut options, settings) = (invocation.options(), Settings::from_environment());
        options.keep_variables = settings.keeps_variables;
        Ok(Converter { options, target: invocation.target(), settings, cache: inherited_cache()?, warn })
    }

    /// The new contents of each input, or `None` if it holds no bitcode.
    pub fn convert(&self, inputs: &[Input]) -> Result<Vec<Option<Vec<u8>>>> {
        let parts = inputs.iter().map(Input::parts).collect::<Result<Vec<_>>>()?;
        let modules: Vec<_> = parts.iter().flatten().filter(|part| is_bitcode(part.bytes)).collect();
        let mut objects = self.compile_all(&modules)?.into_iter();
        let rebuild = |(input, parts): (&Input, &Vec<Part>)| {
            let count = parts.iter().filter(|part| is_bitcode(part.bytes)).count();
            let mut own = objects.by_ref().take(count);
            if count == 0 || !input.is_archive() {
                return Ok(own.next());
            }
            write_archive(parts, own).map(Some).with_context(|| format!("cannot rebuild {}", input.path.display()))
        };
        inputs.iter().zip(&parts).map(rebuild).collect()
    }

    /// Takes the largest modules first, and gives each a share of the cores that suits its size.
    fn compile_all(&self, modules: &[&Part]) -> Result<Vec<Vec<u8>>> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let total: usize = modules.iter().map(|module| module.bytes.len()).sum();
        let mut results: Vec<_> = modules.iter().map(|_| Ok(Vec::new())).collect();
        let mut waiting: Vec<_> = modules.iter().zip(&mut results).collect();
        waiting.sort_by_key(|(module, _)| module.bytes.len());
        let waiting = Mutex::new(waiting);
        let take = || waiting.lock().expect("taking a module cannot panic").pop();
        thread::scope(|scope| {
            for _ in 0..cores.min(modules.len()) {
                scope.spawn(|| {
                    while let Some((module, result)) = take() {
                        *result = self.compile(module, NonZeroUsize::new((cores * module.bytes.len()).div_ceil(total)));
                    }
                });
            }
        });
        results.into_iter().collect()
    }

    fn compile(&self, part: &Part, threads: Option<NonZeroUsize>) -> Result<Vec<u8>> {
        let module = Module { origin: &part.origin(), bitcode: part.bytes };
        module.save(&self.settings)?;
        let key = self.cache.key(part.bytes, &self.options);
        if let Some(object) = self.cache.get(key) {
            return Ok(object);
        }
        let (mut options, assembler) = (self.options.clone(), Arc::new(WatchedAssembler::default()));
        options.threads = threads;
        options.assembler = Some(assembler.clone());
        match module.compile(&options, &self.settings)? {
            Outcome::Object(object) => {
                if !assembler.has_run.load(Ordering::Relaxed) {
                    self.cache.put(key, &object);
                }
                Ok(object)
            }
            Outcome::LeftToClang(warning) => {
                (self.warn)(&warning);
                self.compile_with_clang(part.bytes)
            }
        }
    }

    fn compile_with_clang(&self, bitcode: &[u8]) -> Result<Vec<u8>> {
        let folder = temporary_folder()?;
        let (input, output) = (folder.path().join("module.bc"), folder.path().join("module.o"));
        fs::write(&input, bitcode).context("cannot write a temporary file")?;
        let mut clang = Command::new(clang::find()?);
        clang.args(["-c", "-w", "-Xclang", "-disable-llvm-passes", "-ffunction-sections", "-fdata-sections"]);
        clang.arg(if self.options.optimization == OptimizationLevel::None { "-O0" } else { "-O2" });
        clang.arg(if self.options.relocation_model == RelocationModel::Static { "-fno-pic" } else { "-fPIC" });
        run_tool(clang.args(self.target.map(|target| format!("--target={target}"))).arg(input).arg("-o").arg(&output))?;
        fs::read(output).context("cannot read clang's object")
    }
}

/// An archive of `parts`, with `objects` in place of those that are bitcode, and an index of their symbols.
fn write_archive(parts: &[Part], mut objects: impl Iterator<Item = Vec<u8>>) -> std::io::Result<Vec<u8>> {
    let members: Vec<_> = parts
        .iter()
        .map(|part| match is_bitcode(part.bytes).then(|| objects.next()).flatten() {
            Some(object) => NewArchiveMember::new(object, &DEFAULT_OBJECT_READER, part.name.clone()),
            None => NewArchiveMember::new(part.bytes, &DEFAULT_OBJECT_READER, part.name.clone()),
        })
        .collect();
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None)?;
    Ok(archive.into_inner())
}
