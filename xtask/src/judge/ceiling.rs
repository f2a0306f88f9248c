//! The ceiling: optimised IR, rewritten so that no backend can lose or mistake what its debug records say.
//!
//! Real instructions compute each record's value and store it in a slot that is the variable's alone, and the record
//! then names that slot. A variable that still has its `alloca` is read from there. A record of poison stays one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::expression::{Emitter, evaluate};
use super::ir::{Metadata, Record, RecordKind, STEP_DECLARATION, step_call};

static LOCAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(label )?%([\w.]+)").expect("the pattern is valid"));

/// A step follows wherever records have changed a variable. It also keeps llc from moving a record past its store.
pub fn rewrite(module: &str) -> String {
    let module = module.replace("-assignment-tracking\", i1 true", "-assignment-tracking\", i1 false");
    let metadata = Metadata::of(&module);
    let mut output = String::new();
    let mut lines = module.split_inclusive('\n');
    while let Some(line) = lines.next() {
        output += line;
        if line.starts_with("define ") {
            let body: Vec<_> = lines.by_ref().take_while(|line| !line.starts_with('}')).collect();
            output += &Function::new(&body, &metadata).rewrite(&body);
            output += "}\n";
        }
    }
    output + STEP_DECLARATION
}

fn label(line: &str) -> Option<&str> {
    line.split_once(':').map(|(name, _)| name).filter(|_| !line.starts_with([' ', ';']))
}

fn defined_value(line: &str) -> Option<&str> {
    Some(line.strip_prefix("  %")?.split_once(" = ")?.0)
}

/// For each block, the values that some path to its start does not define. The entry block's name is empty.
fn undefined_on_entry<'a>(body: &[&'a str]) -> HashMap<&'a str, BTreeSet<&'a str>> {
    let (mut block, mut edges, mut defining_block) = ("", Vec::new(), HashMap::new());
    for line in body {
        block = label(line).unwrap_or(block);
        defining_block.extend(defined_value(line).map(|value| (value, block)));
        let successors = LOCAL.captures_iter(line).filter(|found| found.get(1).is_some());
        edges.extend(successors.filter_map(|found| Some((block, found.get(2)?.as_str()))));
    }
    let mut undefined = HashMap::from([("", defining_block.keys().copied().collect::<BTreeSet<_>>())]);
    let mut pending = vec![""];
    while let Some(block) = pending.pop() {
        let leaving: Vec<_> = undefined[block].iter().copied().filter(|value| defining_block[value] != block).collect();
        for &(_, successor) in edges.iter().filter(|&&(from, _)| from == block) {
            let before = undefined.get(successor).map(BTreeSet::len);
            let set = undefined.entry(successor).or_default();
            set.extend(&leaving);
            if before != Some(set.len()) {
                pending.push(successor);
            }
        }
    }
    undefined
}

/// A variable in one inlined copy of its function.
type Instance<'a> = (&'a str, Option<&'a str>);

struct Function<'a> {
    metadata: &'a Metadata<'a>,
    /// Each tracked `alloca`, by the node that links it to its records.
    allocas: HashMap<&'a str, &'a str>,
    in_memory: HashSet<Instance<'a>>,
    record_counts: HashMap<&'a str, usize>,
    slots: Vec<(Instance<'a>, Vec<&'a str>)>,
    /// The location of records that no step has followed yet.
    unstepped: Option<&'a str>,
    emitter: Emitter,
}

impl<'a> Function<'a> {
    fn new(body: &[&'a str], metadata: &'a Metadata<'a>) -> Self {
        let tracked_alloca = |line: &&'a str| {
            let (_, link) = line.split_once("!DIAssignID ").filter(|_| line.contains(" = alloca "))?;
            Some((link.split(',').next()?.trim(), defined_value(line)?))
        };
        let mut function = Self {
            metadata,
            allocas: body.iter().filter_map(tracked_alloca).collect(),
            in_memory: HashSet::new(),
            record_counts: HashMap::new(),
            slots: Vec::new(),
            unstepped: None,
            emitter: Emitter::default(),
        };
        for record in body.iter().filter_map(|line| Record::parse(line)) {
            *function.record_counts.entry(record.variable).or_default() += 1;
            if function.alloca_of(&record).is_some() {
                function.in_memory.insert(function.instance(&record));
            }
        }
        function
    }

    fn instance(&self, record: &Record<'a>) -> Instance<'a> {
        (record.variable, self.metadata.field(record.location, "inlinedAt"))
    }

    fn alloca_of(&self, record: &Record) -> Option<&'a str> {
        let RecordKind::Assign { link, .. } = record.kind else { return None };
        self.allocas.get(link).copied()
    }

    fn rewrite(mut self, body: &[&'a str]) -> String {
        let undefined_on_entry = undefined_on_entry(body);
        let mut undefined = undefined_on_entry[""].clone();
        // The optimiser may sink a value below a record that names it. Such a record waits for the value to the end
        // of the block, and beyond only if no other record could have replaced it on the way.
        let mut waiting: Vec<Record> = Vec::new();
        let is_ready = |record: &Record, undefined: &BTreeSet<&str>| {
            LOCAL.captures_iter(record.value).all(|found| !undefined.contains(&found[2]))
        };
        for &line in body {
            if let Some(block) = label(line) {
                undefined = undefined_on_entry.get(block).cloned().unwrap_or_default();
                waiting.retain(|record| self.record_counts[record.variable] == 1);
            } else if line.starts_with("  ") && !line.contains(" = phi ") {
                for record in waiting.extract_if(.., |record| is_ready(record, &undefined)) {
                    self.state(&record, true);
                }
            }
            match Record::parse(line) {
                Some(record) if record.kind != RecordKind::Declare => {
                    waiting.retain(|old| {
                        (self.instance(old), &old.fragment) != (self.instance(&record), &record.fragment)
                    });
                    let is_ready = is_ready(&record, &undefined);
                    self.state(&record, is_ready);
                    waiting.extend((!is_ready).then_some(record));
                }
                _ => {
                    self.step();
                    self.emitter.text += line;
                    defined_value(line).map(|value| undefined.remove(value));
                }
            }
        }
        let slots = (0..self.slots.len()).map(|slot| format!("  %slot.{slot} = alloca [64 x i8], align 64\n"));
        slots.collect::<String>() + &self.emitter.text
    }

    fn step(&mut self) {
        if let Some(location) = self.unstepped.take() {
            self.emitter.text += &step_call(location);
        }
    }

    fn state(&mut self, record: &Record<'a>, is_ready: bool) {
        if let Some(alloca) = self.alloca_of(record) {
            self.emitter.text += &record.restated("declare", &format!("ptr %{alloca}"), &record.operations);
        }
        if self.in_memory.contains(&self.instance(record)) {
            return;
        }
        if self.unstepped != Some(record.location) {
            self.step();
        }
        self.unstepped = Some(record.location);

        let operands = record.operands();
        let is_lost =
            |operand: &&str| operand.contains("poison") || operand.contains("undef") || operand.starts_with('!');
        let restated = if !is_ready {
            record.restated("value", "i8 poison", &[])
        } else if !operands.iter().any(is_lost)
            && let Some(value) = evaluate(&operands, &record.operations, &mut self.emitter)
        {
            let piece = (self.instance(record), record.fragment.clone());
            let slot = self.slots.iter().position(|known| *known == piece).unwrap_or_else(|| {
                self.slots.push(piece);
                self.slots.len() - 1
            });
            self.emitter.text += &format!("  store volatile {value}, ptr %slot.{slot}\n");
            record.restated("value", &format!("ptr %slot.{slot}"), &["DW_OP_deref"])
        } else {
            record.restated("value", record.value, &record.operations)
        };
        self.emitter.text += &restated;
    }
}
