//! The extensions that selection makes use of. A function's AVX and later features are not used, which is safe.

use limpid_lower::Features;

pub const SSSE3: Features = Features(1 << 0);
pub const SSE41: Features = Features(1 << 1);
pub const POPCNT: Features = Features(1 << 2);
pub const LZCNT: Features = Features(1 << 3);
pub const BMI: Features = Features(1 << 4);
pub const BMI2: Features = Features(1 << 5);
pub const CX16: Features = Features(1 << 6);

const NONE: Features = Features(0);
const UP_TO_SSE41: Features = Features(SSSE3.0 | SSE41.0);
const LEVEL_2: Features = Features(UP_TO_SSE41.0 | POPCNT.0 | CX16.0);
const LEVEL_3: Features = Features(LEVEL_2.0 | LZCNT.0 | BMI.0 | BMI2.0);

const NAMES: &[(&str, Features, Features)] = &[
    ("ssse3", SSSE3, NONE),
    ("sse4.1", SSE41, SSSE3),
    ("sse4.2", NONE, UP_TO_SSE41),
    ("avx", NONE, UP_TO_SSE41),
    ("avx2", NONE, UP_TO_SSE41),
    ("popcnt", POPCNT, NONE),
    ("lzcnt", LZCNT, NONE),
    ("bmi", BMI, NONE),
    ("bmi2", BMI2, NONE),
    ("cx16", CX16, NONE),
];

/// A processor that is not named here gets the baseline, which every one runs.
pub fn parse(cpu: &str, list: &str) -> Features {
    let base = match cpu {
        "x86-64-v2" | "nehalem" | "corei7" | "westmere" | "sandybridge" | "ivybridge" => LEVEL_2,
        "x86-64-v3" | "x86-64-v4" | "haswell" | "broadwell" | "skylake" | "skylake-avx512" => LEVEL_3,
        _ if cpu.starts_with("znver") => LEVEL_3,
        _ => NONE,
    };
    base.with_list(list, NAMES)
}
