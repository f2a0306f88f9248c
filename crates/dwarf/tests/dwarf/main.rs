//! Writes debug information for small modules and reads it back with gimli's reader.

mod entries;
mod frames;
mod locations;
mod support;
