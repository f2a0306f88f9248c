//! The projects, and which of their tests run.

use super::Project;
use super::recipes::Recipe;
use crate::sources::Source;

const fn cargo(
    name: &'static str,
    version: &'static str,
    unused: &'static [&'static str],
    arguments: &'static str,
) -> Project {
    let recipe = Recipe::Cargo { unused, unpackaged: &[], arguments };
    Project { name, source: Some(Source::Crate(name, version)), recipe }
}

pub const PROJECTS: &[Project] = &[
    Project { name: "sqlite", source: None, recipe: Recipe::Driver("sqlite") },
    Project {
        name: "zstd",
        source: Some(Source::Debian("libzstd")),
        recipe: Recipe::Make {
            folder: "tests",
            tests: &["poolTests", "fuzzer -s1 -i30 --no-big-tests", "zstreamtest -s1 -i30 --no-big-tests"],
        },
    },
    Project { name: "doctest", source: Some(Source::Debian("doctest")), recipe: Recipe::CTest { definitions: &[] } },
    Project {
        name: "fmt",
        source: Some(Source::Debian("fmtlib")),
        recipe: Recipe::CMake {
            definitions: &["-DFMT_DOC=OFF"],
            tests: &["bin/format-test", "bin/format-impl-test", "bin/printf-test", "bin/os-test"],
        },
    },
    Project {
        name: "nlohmann-json",
        source: Some(Source::Debian("nlohmann-json3")),
        // The data that other tests read is not packaged.
        recipe: Recipe::CMake {
            definitions: &["-DJSON_TestDataDirectory=absent"],
            tests: &[
                "tests/test-algorithms_cpp11",
                "tests/test-class_parser_cpp11",
                "tests/test-json_pointer_cpp11",
                "tests/test-to_chars_cpp11",
            ],
        },
    },
    cargo("crc32fast", "1.5.6", &["criterion"], ""),
    cargo("hashbrown", "0.17.2", &["criterion"], "--lib --tests"),
    cargo("serde_json", "1.0.157", &["trybuild"], "--lib --test test --test map --test stream --test lexical"),
    Project {
        name: "regex",
        source: Some(Source::Crate("regex", "1.13.2")),
        recipe: Recipe::Cargo { unused: &[], unpackaged: &["tests/fuzz.rs"], arguments: "--test integration" },
    },
    Project {
        name: "tokio",
        source: Some(Source::Own("drivers/tokio")),
        recipe: Recipe::Cargo { unused: &[], unpackaged: &[], arguments: "" },
    },
    // Vector instructions behind run-time detection, and inline assembly.
    cargo("memchr", "2.8.4", &[], "--lib"),
    cargo("sha2", "0.11.3", &[], ""),
    cargo("aes", "0.9.4", &[], ""),
    cargo("num-bigint", "0.5.1", &[], "--lib --test biguint --test modpow --test roots"),
    Project {
        name: "lz4",
        source: Some(Source::Debian("lz4")),
        recipe: Recipe::Make { folder: "tests", tests: &["fuzzer -s1 -i30", "frametest -s1 -i30"] },
    },
    Project {
        name: "xxhash",
        source: Some(Source::Debian("xxhash")),
        // It checks known hashes of every kind and length before it gives its version.
        recipe: Recipe::Make { folder: "", tests: &["xxhsum --version"] },
    },
    Project { name: "tinyxml2", source: Some(Source::Debian("tinyxml2")), recipe: Recipe::CTest { definitions: &[] } },
    Project { name: "libyaml", source: Some(Source::Debian("libyaml")), recipe: Recipe::CTest { definitions: &[] } },
    // Floating point. The skipped test expects another result than its source computes.
    cargo("libm", "0.2.16", &["no-panic"], "--lib -- --skip shr_u256_overflow"),
    cargo(
        "ryu",
        "1.0.23",
        &["criterion --target=cfg(not(miri))"],
        "--test d2s_test --test f2s_test --test s2d_test --test s2f_test",
    ),
    // Threads and unwinding.
    cargo("crossbeam-utils", "0.8.23", &[], "--lib --tests"),
    cargo("parking_lot", "0.13.0", &["postcard"], "--lib --tests"),
    cargo("scopeguard", "1.2.0", &[], ""),
    Project { name: "limpid", source: None, recipe: Recipe::Bootstrap },
];
