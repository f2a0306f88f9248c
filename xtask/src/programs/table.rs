//! The real programs. To add one, write a driver in `drivers/` and a row here.

use super::{Language, Program};
use crate::sources::Source;

const USUAL: Program = Program {
    name: "",
    language: Language::C,
    source: Source::Own("drivers"),
    folders: &[],
    left_out: &[],
    headers: "",
    flags: &[],
    timed_size: 1,
    is_one_module: false,
    is_quick: false,
};

pub const PROGRAMS: &[Program] = &[
    Program {
        name: "lua",
        source: Source::Crate("lua-src", "551.1.1"),
        folders: &["lua-5.4.9"],
        headers: "lua-5.4.9",
        // Lua otherwise seeds its hashes and pivots from the clock, and no two runs would take the same path.
        flags: &["-DLUA_USE_POSIX", "-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0"],
        timed_size: 40,
        is_quick: true,
        ..USUAL
    },
    Program {
        name: "sqlite",
        source: Source::Crate("libsqlite3-sys", "0.41.0"),
        folders: &["sqlite3"],
        left_out: &["wasm32-wasi-vfs"],
        headers: "sqlite3",
        timed_size: 30,
        is_one_module: true,
        is_quick: true,
        ..USUAL
    },
    Program {
        name: "zlib",
        source: Source::Crate("libz-sys", "1.1.33"),
        folders: &["src/zlib"],
        headers: "src/zlib",
        flags: &["-DHAVE_UNISTD_H"],
        timed_size: 11,
        is_quick: true,
        ..USUAL
    },
    Program {
        name: "zstd",
        source: Source::Crate("zstd-sys", "2.2.1"),
        folders: &["zstd/lib/common", "zstd/lib/compress", "zstd/lib/decompress"],
        headers: "zstd/lib",
        // Its decoder in assembly would be the same for every backend.
        flags: &["-DZSTD_DISABLE_ASM"],
        timed_size: 20,
        ..USUAL
    },
    Program {
        name: "quickjs",
        source: Source::Crate("rquickjs-sys", "0.15.0"),
        folders: &["quickjs"],
        left_out: &[
            "api-test",
            "ctest",
            "fuzz",
            "lre-test",
            "qjs",
            "qjs-wasi-reactor",
            "qjsc",
            "quickjs-libc",
            "run-test262",
            "unicode_gen",
        ],
        headers: "quickjs",
        flags: &["-D_GNU_SOURCE", "-DNDEBUG", "-funsigned-char"],
        timed_size: 40,
        ..USUAL
    },
    Program { name: "numeric", flags: &["-fno-math-errno"], timed_size: 80, ..USUAL },
    Program {
        name: "json",
        language: Language::Cxx,
        source: Source::Debian("nlohmann-json3"),
        headers: "include",
        flags: &["-std=c++20", "-DNDEBUG"],
        timed_size: 400,
        ..USUAL
    },
    Program { name: "rust", language: Language::Rust, source: Source::Own("drivers/rust"), timed_size: 120, ..USUAL },
];
