//! Finds the variables whose address never changes, and bounds those in shared slots by their lifetimes.

use hashbrown::HashSet;
use limpid_ir::expression::ENTRY_VALUE;
use limpid_ir::{DebugRecord, Groups, IndexVec, Intrinsic, Kind, List, RecordKind, Value};
use limpid_lower::ArgumentHome;
use limpid_machine::debug::{Operator, Step, VariableAddress, VariableDbgInfo, VariableId};

use super::{Emitter, Steps, expression};

/// A `#dbg_declare` whose address never changes.
#[derive(Clone, Copy)]
struct Home {
    info: VariableDbgInfo,
    record: usize,
}

impl Emitter<'_> {
    fn fixed_address(&mut self, record: &DebugRecord) -> Option<(VariableAddress, List)> {
        let (values, words) = (&self.function.values, record.expression.of(&self.function.values.words));
        let (RecordKind::Declare, &[operand]) = (record.kind, &values[record.operands]) else { return None };
        let (words, entry_register) = match words {
            [ENTRY_VALUE, 1, rest @ ..] => (rest, Some(self.entry_register(operand)?)),
            _ => (words, None),
        };
        let base = if entry_register.is_some() {
            Steps::from_slice(&[Step::Constant(0)])
        } else {
            self.frame_address(operand)?
        };
        let steps = expression::address(base, words)?;
        let address = match (entry_register, steps[0]) {
            (Some(register), _) => VariableAddress::EntryValue(register),
            (None, Step::Frame(slot)) => VariableAddress::StackSlot(slot),
            _ => return None,
        };
        Some((address, List::append(&mut self.machine.debug.steps, steps[1..].iter().copied())))
    }

    fn entry_register(&self, parameter: Value) -> Option<limpid_machine::MCRegister> {
        self.selection.arguments.iter().find_map(|argument| match argument.home {
            ArgumentHome::Register(register)
                if argument.parameter == parameter && argument.ty.is_integer_or_pointer() =>
            {
                Some(register)
            }
            _ => None,
        })
    }

    /// Follows constant offsets and masks down to an alloca or `byval` parameter, adding to `steps` last first.
    fn slot_owner(&self, mut value: Value, steps: &mut Steps) -> Option<Value> {
        use limpid_ir::{BinaryOp, CastOp};
        let values = &self.function.values;
        for _ in 0..16 {
            if self.selection.slots[value].is_some() {
                return Some(value);
            }
            value = match values.kind(value) {
                Kind::Cast(CastOp::Bit | CastOp::PointerToInteger | CastOp::IntegerToPointer, source) => source,
                Kind::Offset { base, index, scale } => {
                    steps.extend([
                        Step::Apply(Operator::Add),
                        Step::Constant(values.signed(index)?.wrapping_mul(scale.into()) as u64),
                    ]);
                    base
                }
                Kind::Binary(BinaryOp::And, source, mask) => {
                    steps.extend([Step::Apply(Operator::And), Step::Constant(values.unsigned(mask)?)]);
                    source
                }
                _ => return None,
            };
        }
        None
    }

    pub(super) fn frame_address(&self, value: Value) -> Option<Steps> {
        let mut steps = Steps::new();
        let owner = self.slot_owner(value, &mut steps)?;
        steps.push(Step::Frame(self.selection.slots[owner]?));
        steps.reverse();
        Some(steps)
    }

    /// Fills in `VariableDbgInfo`, and says for each variable whether that is all there is to say about it.
    pub(super) fn find_homes(&mut self, variables: &[Option<VariableId>]) -> IndexVec<VariableId, bool> {
        let mut is_settled = IndexVec::filled(self.machine.debug.variables.len(), true);
        let mut homes = Vec::new();
        for (index, (record, variable)) in self.function.records.iter().zip(variables).enumerate() {
            let Some(variable) = *variable else { continue };
            match self.fixed_address(record) {
                Some((address, expression)) => homes.push(Home {
                    info: VariableDbgInfo { variable, fragment: record.fragment, address, expression },
                    record: index,
                }),
                // A declaration whose address has been deleted says nothing about the others.
                None if record.kind == RecordKind::Declare && record.operands.is_empty() => {}
                None => is_settled[variable] = false,
            }
        }
        homes.sort_by_key(|home| (home.info.variable, home.info.fragment, home.record));
        let steps = &self.machine.debug.steps;
        homes.dedup_by(|next, kept| {
            let (next, kept) = (next.info, kept.info);
            let is_same = (next.variable, next.fragment, next.address) == (kept.variable, kept.fragment, kept.address)
                && next.expression.of(steps) == kept.expression.of(steps);
            let is_apart = next.fragment.zip(kept.fragment).is_some_and(|(next, kept)| !next.overlaps(kept));
            let is_same_kind = std::mem::discriminant(&next.address) == std::mem::discriminant(&kept.address);
            is_settled[next.variable] &= next.variable != kept.variable || is_same || (is_apart && is_same_kind);
            is_same
        });
        self.machine
            .debug
            .variable_info
            .extend(homes.iter().map(|home| home.info).filter(|info| is_settled[info.variable]));
        is_settled
    }

    /// A slot that allocas share is a variable's only from the start of its lifetime to the end.
    pub(super) fn bound_by_lifetimes(
        &mut self,
        variables: &[Option<VariableId>],
        is_settled: &IndexVec<VariableId, bool>,
    ) {
        let (function, values) = (self.function, &self.function.values);
        if self.selection.shared_allocas.is_empty() {
            return;
        }
        let mut is_shared = IndexVec::filled(values.count(), false);
        self.selection.shared_allocas.iter().for_each(|&alloca| is_shared[alloca] = true);
        let mut tenants = Vec::new();
        let mut is_listed = HashSet::new();
        for (index, (record, variable)) in function.records.iter().zip(variables).enumerate() {
            let reads_memory =
                record.kind == RecordKind::Declare || expression::reads_memory(record.expression.of(&values.words));
            for &operand in values[record.operands].iter().filter(|_| reads_memory) {
                let owner = self.slot_owner(operand, &mut Steps::new()).filter(|&owner| is_shared[owner]);
                if let (Some(owner), Some(variable)) = (owner, *variable)
                    && is_listed.insert((owner, variable, record.fragment))
                {
                    tenants.push((owner, (variable, index)));
                }
            }
        }
        let mut has_shared_home = IndexVec::filled(is_settled.len(), false);
        tenants.iter().for_each(|&(_, (variable, _))| has_shared_home[variable] = is_settled[variable]);
        // Any other fragments of such a variable hold from the start.
        self.position = function.blocks[limpid_ir::Block::FIRST].instructions.start;
        for (record, variable) in function.records.iter().zip(variables) {
            let is_private =
                |&operand: &Value| self.slot_owner(operand, &mut Steps::new()).is_some_and(|owner| !is_shared[owner]);
            if let Some(variable) =
                variable.filter(|&variable| has_shared_home[variable] && values[record.operands].iter().any(is_private))
            {
                self.bind(variable, record);
            }
        }
        let tenants = Groups::new(values.count(), tenants.iter().copied());
        for (position, &value) in (0..).zip(&function.order) {
            let Kind::Intrinsic(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), operands) =
                values.kind(value)
            else {
                continue;
            };
            self.position = position;
            for &(variable, index) in &tenants[values[operands][0]] {
                let record = &function.records[index];
                match marker {
                    Intrinsic::LifetimeStart if record.kind == RecordKind::Declare && is_settled[variable] => {
                        self.bind(variable, record)
                    }
                    Intrinsic::LifetimeStart => {}
                    _ => self.refer(variable, record.fragment, &[]),
                }
            }
        }
    }
}
