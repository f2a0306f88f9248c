//! Matches what a user types with functions' names, mangled or not, and suggests the right one after a near miss.

use std::collections::BTreeSet;

use cpp_demangle::DemangleOptions;

/// How alike two names must be, from 0 to 1, for one to be suggested for the other.
const LEAST_SIMILARITY: f64 = 0.8;
/// A name is also suggested for any part of it that has this many bytes.
const SHORTEST_PART: usize = 4;
const MOST_SUGGESTIONS: usize = 3;
/// Templates can make a name thousands of bytes long.
const LONGEST_NAME: usize = 80;

pub struct FunctionName {
    symbol: String,
    /// As the debug information has it, such as `area` or `max<int>`.
    plain: String,
    /// With the namespace or module, such as `shapes::area`.
    path: String,
    /// With the parameters too, if the symbol has them.
    pub full: String,
}

impl FunctionName {
    pub fn new(symbol: &str, plain: &str) -> FunctionName {
        let fallback = if plain.is_empty() { symbol } else { plain };
        let (path, full) = demangle(symbol).unwrap_or_else(|| (fallback.to_owned(), fallback.to_owned()));
        FunctionName { symbol: symbol.to_owned(), plain: plain.to_owned(), path, full }
    }

    /// What is offered after a near miss.
    pub fn suggestion(&self) -> String {
        shortened(&self.path)
    }

    /// As much of it as suits a line of a report. It still matches.
    pub fn brief(&self) -> String {
        if self.full.len() <= LONGEST_NAME { self.full.clone() } else { self.suggestion() }
    }

    /// Leading namespaces, generic arguments, parameters, qualifiers and spaces may be left out.
    pub fn matches(&self, wanted: &str) -> bool {
        let tight = without_spaces(wanted);
        let ends_with_it = |name: &str| {
            without_spaces(name).strip_suffix(&tight).is_some_and(|before| before.is_empty() || before.ends_with("::"))
        };
        let unqualified = self.full.rfind(')').map_or(&*self.full, |end| &self.full[..=end]);
        let names = [&*self.plain, &self.path, &self.full, unqualified];
        !tight.is_empty()
            && (wanted == self.symbol || names.iter().any(|name| ends_with_it(name) || ends_with_it(&bare(name))))
    }
}

/// A name as it is if that is short, and otherwise without generic arguments.
pub fn shortened(name: &str) -> String {
    if name.len() <= LONGEST_NAME { name.to_owned() } else { bare(name) }
}

/// An instruction with the names that the source has for its symbols.
pub fn demangled(instruction: &str) -> String {
    let pieces = instruction.split_inclusive([' ', ',']).map(|piece| {
        let word = piece.trim_end_matches([' ', ',']);
        let name = demangle(word.trim_matches('"')).map(|(path, _)| shortened(&path));
        name.map_or(piece.to_owned(), |name| name + &piece[word.len()..])
    });
    pieces.collect()
}

/// The path and the full name.
fn demangle(symbol: &str) -> Option<(String, String)> {
    // Without this prefix, a C function named `f` would be the type `float`.
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return None;
    }
    // Rust's older symbols are valid in C++ too, where their hash would show.
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return Some((format!("{name:#}"), format!("{name:#}")));
    }
    let name = cpp_demangle::Symbol::new(symbol).ok()?;
    let options = DemangleOptions::new().no_return_type();
    Some((name.demangle_with_options(&options.no_params()).ok()?, name.demangle_with_options(&options).ok()?))
}

fn without_spaces(name: &str) -> String {
    name.split_whitespace().collect()
}

/// A name without its generic arguments. Rust's `<Type>::method` and `<Type as Trait>::method` become `Type::method`.
fn bare(name: &str) -> String {
    let (mut kept, mut depth, mut previous) = (String::new(), 0usize, ' ');
    let (name, mut is_in_type) = name.strip_prefix('<').map_or((name, false), |rest| (rest, true));
    for (index, character) in name.char_indices() {
        match character {
            _ if depth == 0 && kept.ends_with("operator") => return kept + &name[index..],
            ' ' if depth == 0 && is_in_type && name[index..].starts_with(" as ") => (depth, is_in_type) = (1, false),
            '<' => depth += 1,
            '>' if previous != '-' => (depth, is_in_type) = (depth.saturating_sub(1), is_in_type && depth > 0),
            _ if depth == 0 => kept.push(character),
            _ => {}
        }
        previous = character;
    }
    kept.replace("::::", "::").trim_end_matches("::").to_owned()
}

/// The end of a sentence that offers the names most like `wanted`. It is empty if none is close.
pub fn suggest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    let (names, wanted) = (names.collect::<BTreeSet<_>>(), bare(wanted).to_lowercase());
    let similarity = |name: &str| {
        let name = bare(name).to_lowercase();
        // As in a match, the user may have left out leading namespaces.
        let start = name.rmatch_indices("::").nth(wanted.matches("::").count()).map_or(0, |(index, _)| index + 2);
        let is_part = wanted.len() >= SHORTEST_PART && name[start..].contains(&wanted);
        strsim::jaro(&wanted, &name[start..]).max(if is_part { LEAST_SIMILARITY } else { 0.0 })
    };
    let mut close: Vec<(f64, &str)> = names.into_iter().map(|name| (similarity(name), name)).collect();
    close.retain(|&(similarity, _)| similarity >= LEAST_SIMILARITY);
    close.sort_by(|left, right| right.0.total_cmp(&left.0));
    let quoted: Vec<_> =
        close.iter().take(MOST_SUGGESTIONS).map(|(_, name)| format!("'{}'", printable(name))).collect();
    if quoted.is_empty() { String::new() } else { format!("; did you mean {}?", quoted.join(" or ")) }
}

/// Spells out the characters that could steer a terminal, or reorder or hide the text around them.
pub fn printable(text: &str) -> String {
    let escaped = text.split_inclusive(['\'', '"', '\\']).map(|part| {
        let plain = part.trim_end_matches(['\'', '"', '\\']);
        format!("{}{}", plain.escape_debug(), &part[plain.len()..])
    });
    escaped.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(symbol: &str, plain: &str, matching: &[&str], others: &[&str]) {
        let name = FunctionName::new(symbol, plain);
        for wanted in matching.iter().chain([&symbol, &plain]) {
            assert!(name.matches(wanted), "{wanted} should match {}", name.full);
        }
        for wanted in others.iter().chain([&""]) {
            assert!(!name.matches(wanted), "{wanted} should not match {}", name.full);
        }
    }

    #[test]
    fn names_match_in_each_language() {
        check("f", "f", &[], &["float"]);
        let spellings = ["Circle::area", "area(int, double)", "shapes::Circle::area(int,double) const"];
        check("_ZNK6shapes6Circle4areaEid", "area", &spellings, &["rea", "Square::area", "area(int)"]);
        check("_Z3maxIiET_S0_S0_", "max<int>", &["max", "max<int>(int, int)"], &["max<long>"]);
        check("_ZN3BoxIiEltERKS0_", "operator<", &["Box::operator<"], &["operator", "operator>"]);
        check("_ZN4tour5parse17h0123456789abcdefE", "parse", &["tour::parse"], &["h0123456789abcdef"]);
        let method = "_ZN48_$LT$tour..Grid$LT$T$GT$$u20$as$u20$core..Eq$GT$2eq17h0123456789abcdefE";
        check(method, "eq<u8>", &["eq", "Grid::eq", "<tour::Grid<T> as core::Eq>::eq"], &["Other::eq"]);
        check("_RINvCs1234_4tour3sumlEB2_", "sum<i32>", &["tour::sum", "tour::sum::<i32>"], &["tour"]);
    }

    #[test]
    fn long_names_are_shortened_to_ones_that_match() {
        let nested = format!("_ZN3BoxI{}i{}E4openEv", "7WrapperI".repeat(10), "E".repeat(10));
        for (symbol, brief) in [("_ZN3BoxIiE4openEv", "Box<int>::open()"), (&nested, "Box::open")] {
            let name = FunctionName::new(symbol, "open");
            assert!(name.brief() == brief && name.matches(brief), "{}", name.brief());
        }
        assert_eq!(demangled(&format!("call {nested}")), "call Box::open");
        assert_eq!(demangled("add x0, x0, f ; _ZN4tour5TABLE17h0123456789abcdefE"), "add x0, x0, f ; tour::TABLE");
    }

    #[test]
    fn a_near_miss_gets_a_suggestion() {
        let names = ["bill", "main", "sqlite3VdbeExec", "shapes::Circle::area"];
        assert_eq!(suggest("VdbeExec", names.into_iter()), "; did you mean 'sqlite3VdbeExec'?");
        assert_eq!(suggest("Cirlce::area", names.into_iter()), "; did you mean 'shapes::Circle::area'?");
        assert_eq!(suggest("sqlite3vdbexec", names.into_iter()), "; did you mean 'sqlite3VdbeExec'?");
        assert_eq!(suggest("quux", names.into_iter()), "");
    }

    #[test]
    fn only_dangerous_characters_are_spelled_out() {
        assert_eq!(printable("größe<'a>\"\\\x1b[31m\n\u{202e}"), r#"größe<'a>"\\u{1b}[31m\n\u{202e}"#);
    }
}
