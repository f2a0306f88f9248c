//! A random module: a few functions over a few types, so that each seed goes deeply into some of them.

use std::collections::BTreeSet;
use std::fmt::Display;

use fastrand::Rng;

use super::body::{Body, Value, list};
use super::coroutines::{Form, SUPPORT};
use super::memory::GLOBAL_BYTES;
use super::stand_ins;
use super::types::Type;
use crate::random::Choose;
use crate::toolchain::Target;

/// Who is to compile the program. Both versions print the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Backend,
    /// It has no coroutines, and stand-ins for some intrinsics.
    Reference,
}

#[derive(Clone)]
pub struct Signature {
    name: String,
    convention: &'static str,
    parameters: Vec<Type>,
    results: Vec<Type>,
    is_leaf: bool,
}

impl Signature {
    fn result(&self) -> String {
        match &self.results[..] {
            [] => "void".into(),
            [only] => only.to_string(),
            several => format!("{{ {} }}", list(several)),
        }
    }
}

pub struct Program {
    pub rng: Rng,
    pub target: Target,
    pub audience: Audience,
    pub palette: Vec<Type>,
    pub has_long_branches: bool,
    /// Those that are finished.
    pub functions: Vec<Signature>,
    /// How many values, labels and nodes there are.
    pub numbers: usize,
    pub text: String,
    declarations: BTreeSet<String>,
    metadata: String,
}

pub fn generate(seed: u64, target: Target, audience: Audience) -> String {
    let mut rng = Rng::with_seed(seed);
    let palette = (0..rng.u32(2..7)).map(|_| Type::random(&mut rng, target)).collect();
    let has_long_branches = rng.percent(20);
    // Features decide how wide vectors are passed, so all functions have the same.
    let features = rng.pick(match target {
        Target::X86_64 => &["", "+sse4.2,+popcnt", "+avx2,+bmi,+bmi2,+lzcnt,+popcnt,+fma,+f16c"][..],
        Target::AArch64 => &["+neon", "+neon,+lse,+fullfp16"],
    });
    let frame_pointer = rng.pick(&["none", "none", "all"]);
    let (functions, text, declarations, metadata) = Default::default();
    let mut program = Program {
        rng,
        target,
        audience,
        palette,
        has_long_branches,
        functions,
        numbers: 3,
        text,
        declarations,
        metadata,
    };
    for is_leaf in [true, true, false] {
        program.function(is_leaf);
    }
    program.entry_point();
    let Program { text, declarations, metadata, .. } = program;
    let (declarations, support) =
        (String::from_iter(declarations), if audience == Audience::Backend { SUPPORT } else { "" });
    format!(
        "target triple = \"{target}-unknown-linux-gnu\"\n\n\
         @noise = external global [0 x i8]\n\
         @journal = external global [0 x i8]\n\
         @far = internal global [{GLOBAL_BYTES} x i8] zeroinitializer, align 16\n\n\
         {text}declare void @report(i32)\n{declarations}\n{support}\n\
         attributes #0 = {{ \"target-features\"=\"{features}\" \"frame-pointer\"=\"{frame_pointer}\" }}\n\n\
         !llvm.dbg.cu = !{{!0}}\n\
         !llvm.module.flags = !{{!2, !3}}\n\
         !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug)\n\
         !1 = !DIFile(filename: \"seed{seed}\", directory: \".\")\n\
         !2 = !{{i32 7, !\"Dwarf Version\", i32 5}}\n\
         !3 = !{{i32 2, !\"Debug Info Version\", i32 3}}\n{metadata}"
    )
}

impl Program {
    pub fn number(&mut self) -> usize {
        self.numbers += 1;
        self.numbers
    }

    pub fn node(&mut self, contents: String) -> usize {
        let number = self.number();
        self.metadata += &format!("!{number} = {contents}\n");
        number
    }

    /// The function that this program calls instead of an intrinsic, if there is one.
    pub fn stand_in(&mut self, name: &str, ty: Type) -> Option<String> {
        let symbol = format!("@{name}.{}", ty.mangled());
        let definition = stand_ins::definition(&symbol, name, ty).filter(|_| self.audience == Audience::Reference)?;
        self.declarations.insert(definition);
        Some(symbol)
    }

    /// `callee` is a result type and a name.
    pub fn declare(&mut self, callee: &str, parameters: impl Display) {
        self.declarations.insert(format!("declare {callee}({parameters})\n"));
    }

    fn subprogram(&mut self, name: &str) -> usize {
        self.node(format!(
            "distinct !DISubprogram(name: \"{}\", file: !1, type: !DISubroutineType(types: !{{null}}), \
             spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)",
            name.trim_start_matches('@')
        ))
    }

    fn types(&mut self, count: u32) -> Vec<Type> {
        (0..count).map(|_| self.rng.pick(&self.palette)).collect()
    }

    fn function(&mut self, is_leaf: bool) {
        let form = self.rng.weighted(&[(6, None), (1, Some(Form::Switch)), (1, Some(Form::Async))]);
        let (parameter_count, result_count) = (self.rng.pick(&[0, 2, 5, 14]), self.rng.pick(&[0, 1, 1, 2, 5]));
        let signature = Signature {
            name: format!("@f{}", self.functions.len()),
            convention: self.rng.pick(&["ccc", "fastcc"]),
            parameters: self.types(parameter_count),
            results: self.types(if form.is_some() { 0 } else { result_count }),
            is_leaf,
        };
        let Signature { name, convention, .. } = &signature;
        let (scope, result) = (self.subprogram(name), signature.result());
        let parameters = signature.parameters.iter().map(|&ty| Value { ty, name: format!("%v{}", self.number()) });
        let parameters: Vec<Value> = parameters.collect();

        let mut body = Body::new(self, scope, form, !is_leaf);
        let objects = body.allocate();
        body.begin_coroutine(name);
        body.open_windows(objects);
        parameters.iter().for_each(|parameter| body.offer(parameter.clone()));
        for _ in 0..body.program.rng.u32(1..3) {
            body.straight_line(16);
            let variable_count = body.program.rng.weighted(&[(3, 2), (3, 6), (1, 40)]);
            body.region(variable_count, 12);
        }
        body.straight_line(8);
        let results: Vec<Value> = signature.results.iter().map(|&ty| body.operand(ty)).collect();
        body.report();
        let text = body.finish_coroutine(name, convention, &parameters, scope).unwrap_or_else(|| {
            body.give(&result, &results);
            let header = format!("define {convention} {result} {name}({})", list(&parameters));
            format!("{header} #0 !dbg !{scope} {{\nentry:\n{}}}\n\n", body.text)
        });
        self.text += &text;
        self.functions.push(signature);
    }

    /// `run`, which calls each function.
    fn entry_point(&mut self) {
        let scope = self.subprogram("run");
        let mut body = Body::new(self, scope, None, false);
        let objects = body.allocate();
        body.open_windows(objects);
        for signature in body.program.functions.clone() {
            body.call(&signature);
            body.report();
        }
        body.give("void", &[]);
        let text = body.text;
        self.text += &format!("define void @run() #0 !dbg !{scope} {{\nentry:\n{text}}}\n\n");
    }
}

impl Body<'_> {
    /// Calls a function that calls no other, which bounds the program's time.
    pub fn call_any(&mut self) {
        let leaves: Vec<&Signature> = self.program.functions.iter().filter(|callee| callee.is_leaf).collect();
        let callee = self.program.rng.pick(&leaves).clone();
        self.call(&callee);
    }

    fn call(&mut self, callee: &Signature) {
        let arguments: Vec<Value> = callee.parameters.iter().map(|&ty| self.operand(ty)).collect();
        let (Signature { name, convention, .. }, result) = (callee, callee.result());
        let call = format!("call {convention} {result} {name}({})", list(arguments));
        if callee.results.is_empty() {
            return self.statement(call);
        }
        let whole = self.define(call);
        for (index, &ty) in callee.results.iter().enumerate() {
            let name = match callee.results.len() {
                1 => whole.clone(),
                _ => self.define(format_args!("extractvalue {result} {whole}, {index}")),
            };
            self.offer(Value { ty, name });
        }
    }

    fn give(&mut self, ty: &str, results: &[Value]) {
        let whole = match results {
            [] => String::new(),
            [only] => only.name.clone(),
            _ => results.iter().enumerate().fold("poison".to_owned(), |whole, (index, result)| {
                self.define(format_args!("insertvalue {ty} {whole}, {result}, {index}"))
            }),
        };
        self.statement(format_args!("ret {ty} {whole}"));
    }
}
