//! Random control flow. A function is a series of *regions*, each a random graph that is entered in two places.
//!
//! Each block of a region has a phi for every variable. One of them counts down, and ends the region.

use super::body::{Body, Value, list};
use super::types::Type;
use crate::random::Choose;
use crate::toolchain::Target;

const COUNTER: Type = Type::integer(32);

/// A block with phis.
struct Join {
    label: String,
    phis: Vec<Value>,
    /// For each edge, its source and the variables' values there.
    edges: Vec<(String, Vec<Value>)>,
    text: String,
}

impl Join {
    fn finish(self) -> String {
        let mut text = format!("{}:\n", self.label);
        for (index, phi) in self.phis.iter().enumerate() {
            let incoming = self.edges.iter().map(|(from, values)| format!("[ {}, %{from} ]", values[index].name));
            text += &format!("  {} = phi {} {}\n", phi.name, phi.ty, list(incoming));
        }
        text + &self.text
    }
}

impl Body<'_> {
    /// Writes about `length` operations with no branch.
    pub fn straight_line(&mut self, length: u32) {
        for _ in 0..self.program.rng.u32(length / 2..=length) {
            match self.program.rng.u32(..100) {
                0..8 => self.change_memory(),
                8..11 if self.may_call => self.call_any(),
                11..16 => self.suspend(),
                16 if self.program.has_long_branches => self.pad(),
                _ => {
                    let ty = self.any_type();
                    let value = self.compute(ty);
                    self.offer(value);
                }
            }
        }
    }

    /// Puts what follows beyond the range of AArch64's bit tests, or of all its conditional branches.
    fn pad(&mut self) {
        let jump = if self.program.target == Target::X86_64 { "jmp" } else { "b" };
        let bytes = self.program.rng.pick(&[33_000, 1_050_000]);
        self.statement(format_args!("call void asm sideeffect \"{jump} 1f\\0A.space {bytes}\\0A1:\", \"\"()"));
    }

    /// `length` is that of each block. Afterwards the variables' last values are on offer.
    pub fn region(&mut self, variable_count: u32, length: u32) {
        let rounds = Value::splat(COUNTER, self.program.rng.u32(3..16));
        let mut first = vec![rounds];
        for _ in 0..variable_count {
            let ty = self.any_type();
            first.push(self.operand(ty));
        }
        let mut joins: Vec<Join> = (0..self.program.rng.u32(2..8)).map(|_| self.join(&first)).collect();
        let (exit, dominating) = (joins.len() - 1, self.pool.len());
        self.report();
        self.branch(&mut joins[..exit], 0, &first);
        let mut text = std::mem::take(&mut self.text);
        for index in 0..exit {
            let mut values = self.enter(&joins[index]);
            self.straight_line(length);
            for value in &mut values[1..] {
                if self.program.rng.u32(..variable_count.max(8)) < 4 {
                    *value = self.operand(value.ty);
                }
            }
            if self.program.rng.percent(70) {
                self.report();
            }
            self.unused.clear();
            values[0] = self.binary("sub", &values[0], &Value::splat(COUNTER, 1));
            let (is_done, rest) = (self.compare("icmp eq", &values[0], &Value::splat(COUNTER, 0)), self.new_label());
            self.statement(format_args!("br {is_done}, label %{}, label %{rest}", joins[exit].label));
            joins[exit].edges.push((self.label.clone(), values.clone()));
            self.start_block(&rest);
            self.branch(&mut joins[..exit], (index + 1) % exit, &values);
            joins[index].text = std::mem::take(&mut self.text);
            self.pool.truncate(dominating);
        }
        self.unused = self.enter(&joins[exit]);
        text.extend(joins.into_iter().map(Join::finish));
        self.text = text;
    }

    fn join(&mut self, variables: &[Value]) -> Join {
        let phis = variables.iter().map(|value| Value { ty: value.ty, name: format!("%v{}", self.program.number()) });
        Join { phis: phis.collect(), label: self.new_label(), edges: Vec::new(), text: String::new() }
    }

    fn enter(&mut self, join: &Join) -> Vec<Value> {
        self.label.clone_from(&join.label);
        self.pool.extend_from_slice(&join.phis);
        join.phis.clone()
    }

    /// Ends the block. It may go to any of `joins`, and always can go to `next`.
    fn branch(&mut self, joins: &mut [Join], next: usize, values: &[Value]) {
        let mut targets = vec![next, self.program.rng.usize(..joins.len())];
        self.program.rng.shuffle(&mut targets);
        let [first, second] = [0, 1].map(|index| joins[targets[index]].label.clone());
        let selector = self.related_type(COUNTER);
        match self.program.rng.u32(..10) {
            0..3 if !selector.is_float() => {
                let (selector, cases) = self.switch_cases(selector);
                targets = vec![next];
                targets.extend(cases.iter().map(|_| self.program.rng.usize(..joins.len())));
                let cases = cases.iter().zip(&targets[1..]);
                let cases: String =
                    cases.map(|(case, &to)| format!("{} {case}, label %{} ", selector.ty, joins[to].label)).collect();
                self.statement(format_args!("switch {selector}, label %{} [ {cases}]", joins[next].label));
            }
            3 if self.form.is_none() => {
                let (condition, function) = (self.condition(COUNTER), self.program.functions.len());
                let [yes, no] = [&first, &second].map(|label| format!("ptr blockaddress(@f{function}, %{label})"));
                let address = self.define(format_args!("select {condition}, {yes}, {no}"));
                self.statement(format_args!("indirectbr ptr {address}, [ label %{first}, label %{second} ]"));
            }
            _ => {
                let condition = self.condition(COUNTER);
                self.statement(format_args!("br {condition}, label %{first}, label %{second}"));
            }
        }
        targets.into_iter().for_each(|to| joins[to].edges.push((self.label.clone(), values.to_vec())));
    }

    /// A value that is one of a few, which are close together or far apart, and most of those.
    fn switch_cases(&mut self, ty: Type) -> (Value, Vec<i128>) {
        let (bits, rng) = (ty.bits().min(120), &mut self.program.rng);
        let (count, far) = (2 << rng.u32(..bits.min(5)), rng.i128(..1 << bits).rem_euclid(1 << bits) | 1);
        let (stride, start) = (rng.pick(&[1, 1, 3, far]), rng.pick(&[0, -2, far]));
        let wrapped = |number: i128| number << (128 - ty.bits().min(128)) >> (128 - ty.bits().min(128));
        let cases = (0..count).filter(|_| rng.percent(75)).map(|index| wrapped(start + index * stride)).collect();
        let any = self.variable_operand(ty);
        let index = self.binary("and", &any, &Value::splat(ty, wrapped(count - 1)));
        let scaled = self.binary("mul", &index, &Value::splat(ty, wrapped(stride)));
        (self.binary("add", &scaled, &Value::splat(ty, wrapped(start))), cases)
    }
}
