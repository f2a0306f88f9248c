//! Finds the functions and variables that a user names, and explains no others.

use std::collections::HashSet;

use limpid::explain::{Explanation, explain};
use limpid::locations::{Function, Variable};
use limpid::{Emit, Options};

use super::names::{FunctionName, printable, suggest};

const NO_DEBUG_INFORMATION: &str = "no function has debug information for variables: compile with -g";

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub function: Option<&'a str>,
    pub variable: Option<&'a str>,
}

pub enum Failure {
    Compilation(limpid::Error),
    NothingFound(String),
}

impl From<limpid::Error> for Failure {
    fn from(error: limpid::Error) -> Failure {
        Failure::Compilation(error)
    }
}

impl Query<'_> {
    /// There is at least one function in the answer.
    pub fn answer(self, input: &[u8], options: &Options) -> Result<Vec<Explanation>, Failure> {
        let mut found = match (self.function, self.variable) {
            (None, None) => explain(input, options, |_, _| true)?,
            (Some(wanted), _) => {
                explain(input, options, |symbol, name| FunctionName::new(symbol, name).matches(wanted))?
            }
            (None, Some(_)) => Vec::new(),
        };
        // Limited debug information describes functions, but not their variables.
        if found.is_empty() || self.function.is_none() && found.iter().all(|each| each.gaps.is_empty()) {
            return self.search(input, options);
        } else if self.variable.is_some() {
            self.require_variable(found.iter().flat_map(|explanation| &explanation.function.variables))?;
            retain(&mut found, |variable| self.names(variable));
        }
        Ok(found)
    }

    /// Looks for a variable in any function, or for a function that lives on only in its callers. Locating all
    /// variables takes a fraction of the time of explaining them.
    fn search(self, input: &[u8], options: &Options) -> Result<Vec<Explanation>, Failure> {
        let mut locating = options.clone();
        (locating.emit, locating.locations) = (Emit::Nothing, true);
        let functions = limpid::compile(input, &locating)?.locations.unwrap_or_default().functions;
        let variables = || functions.iter().flat_map(|function| &function.variables);
        if variables().next().is_none() {
            return Err(Failure::NothingFound(NO_DEBUG_INFORMATION.into()));
        }
        let callees: HashSet<(&str, &str)> = variables().filter_map(callee).collect();
        let is_named = |(symbol, name): &&(&str, &str)| {
            self.function.is_some_and(|wanted| FunctionName::new(symbol, name).matches(wanted))
        };
        let named: HashSet<(&str, &str)> = callees.iter().filter(is_named).copied().collect();
        if let Some(wanted) = self.function.filter(|_| named.is_empty()) {
            let all = functions.iter().map(|function| (&*function.symbol, &*function.name)).chain(callees);
            let known: Vec<String> = all.map(|(symbol, name)| FunctionName::new(symbol, name).suggestion()).collect();
            let hint = suggest(wanted, known.iter().map(String::as_str));
            return Err(Failure::NothingFound(format!("no function is named '{}'{hint}", printable(wanted))));
        }
        let is_in_function =
            |variable: &Variable| self.function.is_none() || callee(variable).is_some_and(|name| named.contains(&name));
        self.require_variable(variables().filter(|variable| is_in_function(variable)))?;
        let is_wanted = |variable: &Variable| is_in_function(variable) && self.names(variable);
        let has_any = |function: &&Function| function.variables.iter().any(is_wanted);
        let symbols: HashSet<&str> = functions.iter().filter(has_any).map(|function| &*function.symbol).collect();
        let mut found = explain(input, options, |symbol, _| symbols.contains(symbol))?;
        retain(&mut found, is_wanted);
        Ok(found)
    }

    fn names(self, variable: &Variable) -> bool {
        self.variable.is_none_or(|wanted| variable.name == wanted)
    }

    fn require_variable<'a>(self, variables: impl Iterator<Item = &'a Variable>) -> Result<(), Failure> {
        let names: HashSet<&str> = variables.map(|variable| &*variable.name).collect();
        let Some(wanted) = self.variable.filter(|wanted| !names.contains(wanted)) else { return Ok(()) };
        let place = self.function.map(|name| format!(" in '{}'", printable(name))).unwrap_or_default();
        let hint = suggest(wanted, names.into_iter());
        Err(Failure::NothingFound(format!("no variable{place} is named '{}'{hint}", printable(wanted))))
    }
}

/// The symbol and the name of the inlined function that declares it.
fn callee(variable: &Variable) -> Option<(&str, &str)> {
    variable.inlined.last().map(|call| (&*call.symbol, &*call.callee))
}

/// Keeps these variables, and the functions that have any of them.
fn retain(explanations: &mut Vec<Explanation>, is_wanted: impl Fn(&Variable) -> bool) {
    explanations.retain_mut(|explanation| {
        let all = explanation.function.variables.drain(..).zip(explanation.gaps.drain(..));
        (explanation.function.variables, explanation.gaps) = all.filter(|(variable, _)| is_wanted(variable)).unzip();
        !explanation.gaps.is_empty()
    });
}
