//! Where the debug information puts each variable, for a front end's own tests.
//!
//! Set [`Options::locations`](crate::Options::locations), and [`compile`](crate::compile) returns [`Locations`]
//! beside the object. Its [`Display`] form is made for snapshots:
//!
//! ```text
//! bill: 0x5c bytes
//!   length (parameter, line 17)
//!     0x0..0x1b   esi
//!     0x1b..0x5c  entry(rsi)
//!   saved (line 12, in cost at line 20)
//!     0x20..0x31  unavailable
//!     0x31..0x48  [cfa - 24]
//! ```
//!
//! That form will not change. What it describes may, whenever a new version generates other code or finds more
//! locations. Addresses are offsets from the function's start.
//!
//! ```
//! # let ir = r#"
//! # define i64 @twice(i64 %number) !dbg !2 {
//! #     #dbg_value(i64 %number, !4, !DIExpression(), !6)
//! #   %sum = add i64 %number, %number, !dbg !6
//! #   ret i64 %sum, !dbg !6
//! # }
//! # !llvm.dbg.cu = !{!0}
//! # !llvm.module.flags = !{!7}
//! # !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
//! # !1 = !DIFile(filename: "twice.c", directory: "/")
//! # !2 = distinct !DISubprogram(name: "twice", file: !1, line: 1, type: !3, unit: !0, spFlags: DISPFlagDefinition)
//! # !3 = !DISubroutineType(types: !{!5, !5})
//! # !4 = !DILocalVariable(name: "number", arg: 1, scope: !2, file: !1, line: 1, type: !5)
//! # !5 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
//! # !6 = !DILocation(line: 2, scope: !2)
//! # !7 = !{i32 2, !"Debug Info Version", i32 3}"#;
//! let mut options = limpid::Options::default();
//! options.target = Some(limpid::Target::AARCH64_LINUX);
//! options.locations = true;
//! let locations = limpid::compile(ir.as_bytes(), &options)?.locations.unwrap();
//! let number = &locations.functions[0].variables[0];
//! assert_eq!((&*number.name, &*number.locations[0].place), ("number", "x0"));
//! # Ok::<(), limpid::Error>(())
//! ```

pub(crate) mod decode;
mod place;

use std::fmt::{self, Display};
use std::ops::Range;

/// The variables of a module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Locations {
    /// Those that have code and full debug information.
    pub functions: Vec<Function>,
}

/// The variables in one function's code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its name in the IR, which may be mangled.
    pub symbol: String,
    /// Its name in the source.
    pub name: String,
    /// The bytes of its code.
    pub size: u32,
    /// Its own, then those of each inlined call. Parameters come first, and the others in order of line.
    pub variables: Vec<Variable>,
}

/// A parameter or local variable, in one copy of its function. One whose scope has no code is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// Empty if it has none.
    pub name: String,
    /// Where it is declared, or zero.
    pub line: u32,
    /// Whether it is a parameter.
    pub is_parameter: bool,
    /// The calls through which it was inlined, outermost first.
    pub inlined: Vec<InlinedCall>,
    /// The addresses at which a debugger lists it, in order.
    pub scope: Vec<Range<u32>>,
    /// In order, disjoint, and within `scope`. It is unavailable in the rest of that.
    pub locations: Vec<Location>,
}

/// A call that the optimiser has replaced with its callee's code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InlinedCall {
    /// The callee's name in the source.
    pub callee: String,
    /// Its mangled name, or else the same.
    pub symbol: String,
    /// The line of the call.
    pub line: u32,
}

/// Where a variable is over some addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// Not empty. For a register that a call clobbers, it ends one byte before the return address.
    pub addresses: Range<u32>,
    /// What kind of place it is.
    pub kind: Kind,
    /// The place, spelled as each [`Kind`] shows.
    pub place: String,
}

/// A kind of place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// `ebx`, `d0`.
    Register,
    /// `[cfa - 24]`: on the stack, at an offset from the call frame address.
    Slot,
    /// `[rdi + 8]`: at any other address.
    Memory,
    /// `-1`, `0.5`, `&table + 16`.
    Constant,
    /// `entry(rsi)`, or anything computed from that. A debugger can show it only if the caller describes the call.
    EntryValue,
    /// `zext32(rbx) >> 2`: computed from other places, on 64-bit words.
    Recipe,
    /// `{0..64: rax, 64..128: unavailable}`: a place for each range of bits.
    Pieces,
}

impl Variable {
    /// The parts of its scope in which it has no location, in order.
    pub fn gaps(&self) -> Vec<Range<u32>> {
        let (mut gaps, mut locations) = (Vec::new(), self.locations.iter().map(|each| &each.addresses).peekable());
        for part in &self.scope {
            let mut start = part.start;
            while let Some(located) = locations.next_if(|located| located.start < part.end) {
                gaps.push(start..located.start);
                start = located.end;
            }
            gaps.push(start..part.end);
        }
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }
}

/// Keeps a name with a line break in it on its own line.
fn printable(name: &str) -> impl Display {
    fmt::from_fn(move |out| match name {
        "" => out.write_str("(unnamed)"),
        _ => name.chars().try_for_each(|character| match character.is_control() {
            true => character.escape_default().fmt(out),
            false => character.fmt(out),
        }),
    })
}

impl Display for Locations {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.functions.iter().try_for_each(|function| write!(out, "{function}"))
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}: {:#x} bytes", printable(&self.symbol), self.size)?;
        self.variables.iter().try_for_each(|variable| write!(out, "{variable}"))
    }
}

impl Display for Variable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.is_parameter { "parameter, " } else { "" };
        write!(out, "  {} ({role}line {}", printable(&self.name), self.line)?;
        for call in self.inlined.iter().rev() {
            write!(out, ", in {} at line {}", printable(&call.callee), call.line)?;
        }
        writeln!(out, ")")?;
        let located = self.locations.iter().map(|location| (location.addresses.clone(), &*location.place));
        let mut rows: Vec<_> = located.chain(self.gaps().into_iter().map(|gap| (gap, "unavailable"))).collect();
        rows.sort_by_key(|(addresses, _)| addresses.start);
        for (Range { start, end }, place) in rows {
            writeln!(out, "    {:10}  {}", format!("{start:#x}..{end:#x}"), printable(place))?;
        }
        Ok(())
    }
}
