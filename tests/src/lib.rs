//! Limpid's integration tests, which use the `limpid` library with all of its checks on.
//!
//! | Folder | Holds |
//! |---|---|
//! | `cases` | Modules whose headers say what a debugger must show |
//! | `programs` | Programs that must print what clang's builds print. Adding a file adds a test |
//! | `coroutines` | Coroutines of many shapes, with what they print |
//! | `fixtures` | The inputs of single tests |
//!
//! Only the module `tools`, behind the feature of that name, may start another program.

#![cfg(test)]

mod builder;
mod checkers;
mod coroutines;
mod dwarf;
mod errors;
mod fat_pointers;
mod frames;
mod library;
mod limits;
mod locations;
mod mir;
mod mir_input;
mod objects;
mod support;
#[cfg(feature = "tools")]
mod tools;
