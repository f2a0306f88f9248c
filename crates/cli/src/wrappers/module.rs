//! Compiles one module of a build, and decides what happens if Limpid refuses it.

use std::fs;

use anyhow::{Context, Result, bail};
use limpid::Options;
use xxhash_rust::xxh3::xxh3_64;

use super::settings::{self, Settings};
use crate::files;

/// Bitcode from a front end.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    /// Its source file or crate, as messages name it.
    pub origin: &'a str,
    pub bitcode: &'a [u8],
}

pub enum Outcome {
    Object(Vec<u8>),
    /// The caller is to give the module to clang, and to show this warning.
    LeftToClang(String),
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde")
}

impl Module<'_> {
    pub fn compile(self, options: &Options, settings: &Settings) -> Result<Outcome> {
        let origin = self.origin;
        match limpid::compile(self.bitcode, options) {
            Ok(output) => Ok(Outcome::Object(output.bytes)),
            Err(error) if settings.falls_back => {
                Ok(Outcome::LeftToClang(format!("{origin} is left to clang: {}", error.message())))
            }
            Err(error) => bail!(
                "{origin}: {}\nnote: set {}=1 to leave such modules to clang, or {}=FOLDER to get their bitcode",
                error.message(),
                settings::FALLBACK,
                settings::SAVE_MODULES
            ),
        }
    }

    /// Copies the bitcode to the folder that the user has set for that, if there is one.
    pub fn save(self, settings: &Settings) -> Result<()> {
        let Some(folder) = &settings.saved_modules else { return Ok(()) };
        let last_part = self.origin.rsplit(['/', ' ']).next().unwrap_or_default();
        let path = folder.join(format!("{last_part}-{:016x}.bc", xxh3_64(self.bitcode)));
        fs::create_dir_all(folder)
            .and_then(|()| files::write(&path, self.bitcode))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
