//! Limpid's integration tests.
