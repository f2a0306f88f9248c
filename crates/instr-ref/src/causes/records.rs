//! Why a `DBG_INSTR_REF` is empty: the input said so, or one of Limpid's passes found nothing true to say.

use hashbrown::HashSet;
use limpid_ir::expression::Fragment;
use limpid_ir::{DebugRecord, Function, Intrinsic, Kind, NodeId, RecordKind};
use limpid_machine::debug::{Variable, VariableId};

use super::{Cause, Subject};

pub struct Records<'a> {
    subject: Subject<'a>,
    /// The variables that assignment tracking writes the records of.
    tracked: HashSet<Variable>,
    /// The input's records that have no value, each by its variable and its place in the input.
    dropped: HashSet<(Variable, u32)>,
    /// Those among them that go with an alloca, and so only announce their variable.
    announcing: HashSet<(Variable, u32)>,
}

fn is_empty(record: &DebugRecord) -> bool {
    record.operands.is_empty() && record.expression.is_empty()
}

fn has_lost_operand(function: &Function, record: &DebugRecord) -> bool {
    let values = &function.values;
    values[record.operands].iter().any(|&operand| values.kind(operand).is_undefined())
}

impl<'a> Records<'a> {
    pub fn new(subject: Subject<'a>) -> Records<'a> {
        let function = subject.original;
        let marks_alloca = |record: &&DebugRecord| {
            record.kind == RecordKind::Stored
                && matches!(function.values.kind(function.order[record.position as usize - 1]), Kind::Alloca { .. })
        };
        let allocas: HashSet<NodeId> =
            function.records.iter().filter(marks_alloca).map(|record| record.subject).collect();
        let mut records =
            Records { subject, tracked: HashSet::new(), dropped: HashSet::new(), announcing: HashSet::new() };
        for record in &function.records {
            let Some(variable) = Variable::of(&subject.module.metadata, record) else { continue };
            if let RecordKind::Assign { id, .. } = record.kind {
                records.tracked.insert(variable);
                records.announcing.extend(allocas.contains(&id).then_some((variable, record.offset.0)));
            }
            if is_empty(record) || has_lost_operand(function, record) {
                records.dropped.insert((variable, record.offset.0));
            }
        }
        records
    }

    /// Why a fragment is made unavailable at this position. The last record there that touches it decides.
    pub fn cause(&self, (variable, fragment): (VariableId, Option<Fragment>), position: u32) -> Cause {
        let Subject { module, selected: function, machine, .. } = self.subject;
        let variable = machine.debug.variables[variable];
        let until = &function.records[..function.records.partition_point(|record| record.position <= position)];
        let last = until.iter().rev().take_while(|record| record.position == position).find(|record| {
            Variable::of(&module.metadata, record) == Some(variable)
                && fragment.zip(record.fragment).is_none_or(|(wanted, own)| wanted.overlaps(own))
        });
        let cause = last.map_or(Cause::Inexpressible, |record| {
            let origin = (variable, record.offset.0);
            if is_empty(record) && self.tracked.contains(&variable) {
                Cause::StaleMemory
            } else if has_lost_operand(function, record) && self.announcing.contains(&origin) {
                Cause::NotAssigned
            } else if has_lost_operand(function, record) || is_empty(record) && self.dropped.contains(&origin) {
                Cause::Dropped
            } else {
                Cause::Inexpressible
            }
        });
        match function.order.get(position as usize).map(|&next| function.values.kind(next)) {
            Some(Kind::Intrinsic(Intrinsic::LifetimeEnd, _)) if cause != Cause::Dropped => Cause::NotAlive,
            _ => cause,
        }
    }
}
