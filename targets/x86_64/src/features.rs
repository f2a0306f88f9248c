//! The extensions that selection makes use of, and the processors that have them.
//!
//! Only 128-bit registers are used, so AVX-512 matters only for what it implies, and for how vectors are passed.

use limpid_lower::Features;

pub const SSSE3: Features = Features(1 << 0);
pub const SSE41: Features = Features(1 << 1);
pub const POPCNT: Features = Features(1 << 2);
pub const LZCNT: Features = Features(1 << 3);
pub const BMI: Features = Features(1 << 4);
pub const BMI2: Features = Features(1 << 5);
pub const CX16: Features = Features(1 << 6);
pub const SSE42: Features = Features(1 << 7);
pub const AVX: Features = Features(1 << 8);
pub const AVX2: Features = Features(1 << 9);
pub const FMA: Features = Features(1 << 10);
pub const F16C: Features = Features(1 << 11);
pub const AVX512: Features = Features(1 << 12);
pub const MOVBE: Features = Features(1 << 13);
const SSE3: Features = Features(1 << 14);

const NONE: Features = Features(0);
const UP_TO_SSSE3: Features = Features(SSE3.0 | SSSE3.0);
const UP_TO_SSE41: Features = Features(UP_TO_SSSE3.0 | SSE41.0);
const UP_TO_SSE42: Features = Features(UP_TO_SSE41.0 | SSE42.0);
const UP_TO_AVX: Features = Features(UP_TO_SSE42.0 | AVX.0);
const UP_TO_AVX2: Features = Features(UP_TO_AVX.0 | AVX2.0);
const BELOW_AVX512: Features = Features(UP_TO_AVX2.0 | FMA.0 | F16C.0);
const UP_TO_AVX512: Features = Features(BELOW_AVX512.0 | AVX512.0);
const LEVEL_2: Features = Features(UP_TO_SSE42.0 | POPCNT.0 | CX16.0);
const LEVEL_3: Features = Features(LEVEL_2.0 | BELOW_AVX512.0 | LZCNT.0 | BMI.0 | BMI2.0 | MOVBE.0);

const NAMES: &[(&str, Features, Features)] = &[
    ("sse3", SSE3, NONE),
    ("ssse3", SSSE3, SSE3),
    ("sse4.1", SSE41, UP_TO_SSSE3),
    ("sse4.2", SSE42, UP_TO_SSE41),
    ("avx", AVX, UP_TO_SSE42),
    ("avx2", AVX2, UP_TO_AVX),
    ("fma", FMA, UP_TO_AVX),
    ("f16c", F16C, UP_TO_AVX),
    ("avx512f", AVX512, BELOW_AVX512),
    ("popcnt", POPCNT, NONE),
    ("lzcnt", LZCNT, NONE),
    ("bmi", BMI, NONE),
    ("bmi2", BMI2, NONE),
    ("cx16", CX16, NONE),
    ("movbe", MOVBE, NONE),
    ("sse4a", NONE, SSE3),
    ("fma4", NONE, UP_TO_AVX),
    ("xop", NONE, UP_TO_AVX),
    ("vpclmulqdq", NONE, UP_TO_AVX),
    ("sm3", NONE, UP_TO_AVX),
    ("vaes", NONE, UP_TO_AVX2),
    ("sha512", NONE, UP_TO_AVX2),
    ("sm4", NONE, UP_TO_AVX2),
    ("avxvnni", NONE, UP_TO_AVX2),
    ("avxvnniint8", NONE, UP_TO_AVX2),
    ("avxvnniint16", NONE, UP_TO_AVX2),
    ("avxifma", NONE, UP_TO_AVX2),
    ("avxneconvert", NONE, UP_TO_AVX2),
    ("avx512bw", NONE, UP_TO_AVX512),
    ("avx512cd", NONE, UP_TO_AVX512),
    ("avx512dq", NONE, UP_TO_AVX512),
    ("avx512vl", NONE, UP_TO_AVX512),
    ("avx512bf16", NONE, UP_TO_AVX512),
    ("avx512bitalg", NONE, UP_TO_AVX512),
    ("avx512fp16", NONE, UP_TO_AVX512),
    ("avx512ifma", NONE, UP_TO_AVX512),
    ("avx512vbmi", NONE, UP_TO_AVX512),
    ("avx512vbmi2", NONE, UP_TO_AVX512),
    ("avx512vnni", NONE, UP_TO_AVX512),
    ("avx512vp2intersect", NONE, UP_TO_AVX512),
    ("avx512vpopcntdq", NONE, UP_TO_AVX512),
    ("avx10.1", NONE, UP_TO_AVX512),
    ("avx10.2", NONE, UP_TO_AVX512),
];

const PROCESSORS: &[(&str, Features)] = &[
    ("nocona", Features(SSE3.0 | CX16.0)),
    ("core2 atom bonnell", Features(UP_TO_SSSE3.0 | CX16.0)),
    ("penryn", Features(UP_TO_SSE41.0 | CX16.0)),
    ("amdfam10 barcelona", Features(SSE3.0 | CX16.0 | POPCNT.0 | LZCNT.0)),
    ("btver1", Features(UP_TO_SSSE3.0 | CX16.0 | POPCNT.0 | LZCNT.0)),
    ("x86-64-v2 nehalem corei7 westmere", LEVEL_2),
    ("silvermont slm goldmont goldmont-plus tremont", Features(LEVEL_2.0 | MOVBE.0)),
    ("sandybridge corei7-avx", Features(LEVEL_2.0 | AVX.0)),
    ("ivybridge core-avx-i", Features(LEVEL_2.0 | AVX.0 | F16C.0)),
    ("bdver1", Features(LEVEL_2.0 | AVX.0 | LZCNT.0)),
    ("btver2", Features(LEVEL_2.0 | AVX.0 | LZCNT.0 | F16C.0 | BMI.0 | MOVBE.0)),
    ("bdver2 bdver3", Features(LEVEL_2.0 | AVX.0 | LZCNT.0 | F16C.0 | BMI.0 | FMA.0)),
    (
        "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake gracemont arrowlake \
         arrowlake-s lunarlake pantherlake wildcatlake sierraforest grandridge clearwaterforest bdver4 znver1 znver2 \
         znver3",
        LEVEL_3,
    ),
    (
        "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake icelake-client icelake-server rocketlake \
         tigerlake sapphirerapids emeraldrapids graniterapids graniterapids-d diamondrapids novalake knl knm znver4 \
         znver5 znver6",
        Features(LEVEL_3.0 | AVX512.0),
    ),
];

/// A processor that is not named here gets the baseline, which every one runs.
pub fn parse(cpu: &str, list: &str) -> Features {
    let is_named = |row: &&(&str, Features)| row.0.split(' ').any(|name| name == cpu);
    let base = if matches!(cpu, "" | "x86-64") { None } else { PROCESSORS.iter().find(is_named) };
    base.map_or(NONE, |row| row.1).with_list(list, NAMES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_bring_and_take_those_that_depend_on_them() {
        assert_eq!(parse("x86-64", "+avx512vbmi"), UP_TO_AVX512);
        assert_eq!(parse("znver3", "-avx512vl,-avx512f,-sse4a"), LEVEL_3);
        assert_eq!(parse("x86-64-v4", "-avx"), Features(LEVEL_2.0 | LZCNT.0 | BMI.0 | BMI2.0 | MOVBE.0));
    }
}
