//! Reads a command line of rustc or rustdoc, and works out what to add to it.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use limpid::{OptimizationLevel, Options, RelocationModel};

/// The options that matter here and take a value, with their other spellings.
const OPTIONS: &[(&str, &str)] = &[
    ("-C", "--codegen"),
    ("-o", "-o"),
    ("--crate-name", "--crate-name"),
    ("--crate-type", "--crate-type"),
    ("--emit", "--emit"),
    ("--out-dir", "--out-dir"),
    ("--print", "--print"),
    ("--target", "--target"),
];

pub struct Invocation {
    /// With the files that `@` names expanded.
    pub words: Vec<String>,
    /// Those of [`OPTIONS`], in order.
    options: Vec<(&'static str, String)>,
}

impl Invocation {
    pub fn read(arguments: &[OsString]) -> Result<Invocation> {
        let mut words = Vec::new();
        // rustc itself refuses an argument that is not UTF-8.
        for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
            match argument.strip_prefix('@') {
                Some(path) => {
                    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
                    words.extend(text.lines().map(str::to_owned));
                }
                None => words.push(argument.into_owned()),
            }
        }
        Ok(Invocation::new(words))
    }

    pub fn new(words: Vec<String>) -> Invocation {
        let (mut options, mut rest) = (Vec::new(), words.iter());
        while let Some(word) = rest.next() {
            let joined = |name: &str| {
                let value = word.strip_prefix(name)?;
                if name.starts_with("--") { value.strip_prefix('=') } else { Some(value) }
            };
            options.extend(OPTIONS.iter().find_map(|&(name, other)| {
                let value =
                    if word == name || word == other { rest.next()? } else { joined(name).or(joined(other))? };
                Some((name, value.to_owned()))
            }));
            options.extend((word == "-O").then(|| ("-C", "opt-level=3".to_owned())));
        }
        Invocation { words, options }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    fn values(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |(name, _)| *name == option).map(|(_, value)| value.as_str())
    }

    fn list(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.values(option).flat_map(|value| value.split(','))
    }

    /// The last value of a `-C` option, which is empty if the option is given without one.
    fn codegen(&self, key: &str) -> Option<&str> {
        let pairs = self.values("-C").map(|option| option.split_once('=').unwrap_or((option, "")));
        pairs.filter(|(name, _)| name.replace('_', "-") == key).last().map(|(_, value)| value)
    }

    fn is_on(&self, key: &str) -> bool {
        self.codegen(key).is_some_and(|value| !["n", "no", "off", "false"].contains(&value))
    }

    fn emits(&self, kind: &str) -> bool {
        self.list("--emit").any(|emitted| emitted.split('=').next() == Some(kind))
    }

    /// Whether rustc makes a library or a program.
    pub fn builds(&self) -> bool {
        // These two are printed on the way, and all others instead.
        let stops = self.values("--print").any(|what| !what.starts_with("link-args") && !what.starts_with("native-"));
        let has_input = self.words.iter().any(|word| word.ends_with(".rs")) || self.values("--crate-name").count() > 0;
        has_input && !stops && (self.emits("link") || self.values("--emit").next().is_none())
    }

    pub fn crate_name(&self) -> Option<&str> {
        self.values("--crate-name").last()
    }

    pub fn target(&self) -> Option<&str> {
        self.values("--target").last()
    }

    /// The linker that rustc would have started.
    pub fn linker(&self) -> &str {
        self.codegen("linker").unwrap_or(match self.codegen("linker-flavor") {
            Some("ld") => "ld",
            Some("ld.lld") => "lld",
            _ => "cc",
        })
    }

    pub fn links(&self) -> bool {
        let mut kinds = self.list("--crate-type").peekable();
        self.has("--test") || kinds.peek().is_none() || kinds.any(|kind| !["lib", "rlib", "staticlib"].contains(&kind))
    }

    /// The libraries whose bitcode is to be compiled as soon as rustc has written them.
    pub fn archives(&self) -> Vec<PathBuf> {
        let extension = |kind| match kind {
            "staticlib" => Some("a"),
            "lib" | "rlib" if !self.awaits_lto() => Some("rlib"),
            _ => None,
        };
        let (name, suffix) =
            (self.crate_name().unwrap_or_default(), self.codegen("extra-filename").unwrap_or_default());
        let folder = PathBuf::from(self.values("--out-dir").last().unwrap_or_default());
        let path = |extension| match self.values("-o").last() {
            Some(output) => PathBuf::from(output),
            None => folder.join(format!("lib{name}{suffix}.{extension}")),
        };
        self.list("--crate-type").filter(|_| !self.has("--test")).filter_map(extension).map(path).collect()
    }

    /// Whether link-time optimisation will want this crate's bitcode. Cargo turns embedding off when it will not.
    fn awaits_lto(&self) -> bool {
        self.codegen("embed-bitcode").is_none() || self.is_on("embed-bitcode") || self.is_on("linker-plugin-lto")
    }

    fn level(&self) -> Option<&str> {
        self.codegen("opt-level").filter(|&level| level != "0")
    }

    /// The flags that make rustc write finished bitcode in place of objects.
    pub fn additions(&self) -> Vec<String> {
        let mut flags = vec!["-Clinker-plugin-lto".to_owned()];
        if self.is_on("lto") {
            // rustc would leave thin LTO to the linker.
            flags.push("-Clto=fat".to_owned());
        } else if let Some(level) = self.level().filter(|_| !self.is_on("linker-plugin-lto")) {
            // rustc would leave the second half of its optimiser to the linker, and with it all inlining across units.
            flags.push(format!("-Cpasses=thinlto<O{level}>"));
            if self.codegen("codegen-units").is_none() && self.codegen("incremental").is_none() {
                flags.push("-Ccodegen-units=1".to_owned());
            }
        }
        flags.extend(self.is_on("split-debuginfo").then(|| "-Csplit-debuginfo=off".to_owned()));
        flags
    }

    /// What the user has asked for and will not get.
    pub fn warnings(&self) -> Vec<&'static str> {
        let lacks_lto = self.is_on("linker-plugin-lto") && self.links() && !self.is_on("lto");
        let warnings = [
            (self.is_on("split-debuginfo"), "split-debuginfo is ignored: debug information stays in the objects"),
            (lacks_lto, "-Clinker-plugin-lto leaves code half optimised, since no linker plugin runs: use lto instead"),
            (self.codegen("llvm-args").is_some(), "-Cllvm-args reaches only rustc's optimiser"),
            (self.emits("asm"), "--emit=asm: the assembly is LLVM's own, because Limpid writes only objects"),
            (self.emits("obj") && self.builds(), "--emit=obj: the file holds bitcode, for `limpid IN -o OUT`"),
            (self.emits("obj") && !self.builds(), "--emit=obj: the object is LLVM's own"),
        ];
        warnings.into_iter().filter(|warning| warning.0).map(|warning| warning.1).collect()
    }

    /// The options that stand for rustc's backend flags.
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        if self.level().is_none() {
            options.optimization = OptimizationLevel::None;
        }
        if matches!(self.codegen("relocation-model"), Some("static" | "dynamic-no-pic")) {
            options.relocation_model = RelocationModel::Static;
        }
        (options.function_sections, options.data_sections) = (true, true);
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invocation(line: &str) -> Invocation {
        Invocation::new(line.split(' ').map(str::to_owned).collect())
    }

    #[test]
    fn only_some_command_lines_build() {
        assert!(invocation("--crate-name a a.rs --emit=dep-info,metadata,link").builds());
        assert!(invocation("a.rs --print native-static-libs").builds());
        assert!(!invocation("--crate-name a a.rs --emit dep-info,metadata").builds());
        assert!(!invocation("- --crate-name ___ --print=file-names").builds());
        assert!(!invocation("--version --verbose").builds());
    }

    #[test]
    fn the_users_own_choices_stay() {
        let additions = |line| invocation(line).additions().join(" ");
        assert_eq!(additions("-C opt-level=3 -Copt-level=0"), "-Clinker-plugin-lto");
        assert_eq!(additions("-O"), "-Clinker-plugin-lto -Cpasses=thinlto<O3> -Ccodegen-units=1");
        assert_eq!(additions("--codegen opt_level=s -Ccodegen-units=4"), "-Clinker-plugin-lto -Cpasses=thinlto<Os>");
        assert_eq!(additions("-O -C lto=thin"), "-Clinker-plugin-lto -Clto=fat");
        assert_eq!(invocation("-C linker=one --codegen=linker=two").linker(), "two");
    }

    #[test]
    fn a_library_keeps_its_bitcode_for_lto() {
        let line = "--crate-name a --crate-type rlib --crate-type=staticlib -C extra-filename=-1 --out-dir deps";
        let archives = |more| invocation(&format!("{line} {more}")).archives();
        assert_eq!(archives("-C embed-bitcode=no"), ["deps/liba-1.rlib", "deps/liba-1.a"].map(PathBuf::from));
        assert_eq!(archives("-C linker-plugin-lto"), [PathBuf::from("deps/liba-1.a")]);
    }
}
