//! Assignment tracking: turns `#dbg_assign`s into plain records, choosing between a variable's memory and its value.
//!
//! Memory is right when the last store to it belongs to the last assignment in the source. For most variables that
//! is always so, and they become declarations. The others are cut into *cells* at the edges of their fragments, and
//! each cell's state is found by data flow.
//!
//! Before that, `unread`, `sunk` and `shrunk` withdraw the records that the optimiser has made untrue.

mod cells;
mod flow;
mod shrunk;
mod sunk;
mod unread;

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use limpid_ir::expression::Fragment;
use limpid_ir::{DebugRecord, Function, Kind, List, Module, NodeId, RecordKind, Type, Value};
use limpid_machine::persistent::{Maps, Sets};
use smallvec::SmallVec;

/// Some bits of a variable, and where in the frame they belong.
struct Cell {
    /// A record of the variable, whose fragment is this cell's.
    template: DebugRecord,
    bits: Fragment,
    /// An alloca or parameter, and a byte offset into it.
    home: Option<(Value, u64)>,
    /// Whether the optimiser has deleted a store to it.
    has_lost_store: bool,
}

/// The records of one variable that has a `#dbg_assign`.
#[derive(Default)]
struct Subject {
    records: Vec<usize>,
    /// All of its bits.
    whole: Option<Fragment>,
    cells: Range<usize>,
    is_declared: bool,
}

/// A `DIAssignID`.
#[derive(Default)]
struct Link {
    number: u32,
    /// Whether an instruction carries it.
    has_store: bool,
    /// The records that name it.
    assignments: SmallVec<[usize; 2]>,
}

struct Tracker<'a> {
    module: &'a Module,
    function: &'a Function,
    subjects: Vec<Subject>,
    subject_of: Vec<Option<usize>>,
    cells: Vec<Cell>,
    links: HashMap<NodeId, Link>,
    cells_in: HashMap<Value, SmallVec<[usize; 4]>>,
    has_lifetime: HashSet<Value>,
    escapes: HashSet<Value>,
    maps: Maps,
    sets: Sets,
    /// The new records, on the pass that writes them. The cell is given for one that points to memory.
    output: Option<Vec<(DebugRecord, Option<usize>)>>,
}

pub fn track_assignments(module: &Module, function: &mut Function) {
    unread::distrust_unread_arguments(module, function);
    sunk::distrust_sunk_records(&module.metadata, function);
    shrunk::distrust_shrunk_constants(function);
    if !function.records.iter().any(|record| matches!(record.kind, RecordKind::Assign { .. } | RecordKind::Stored)) {
        return;
    }
    let mut tracker = Tracker::new(module, function);
    let mut records = tracker.run();
    let homes: Vec<_> = tracker.cells.iter().map(|cell| cell.home).collect();
    records.sort_by_key(|(record, _)| record.position);
    function.records.clear();
    for (mut record, cell) in records {
        if let Some((base, offset)) = cell.and_then(|cell| homes[cell]) {
            let add = [gimli::DW_OP_plus_uconst.0.into(), offset].into_iter().filter(|_| offset != 0);
            let load = (record.kind == RecordKind::Value).then_some(gimli::DW_OP_deref.0.into());
            record.operands = function.values.list([base]);
            record.expression = List::append(&mut function.values.words, add.chain(load));
        }
        function.records.push(record);
    }
}

/// Leaves a record as the optimiser does when it knows that the value is lost.
fn withdraw(function: &mut Function, index: usize) {
    let (poison, record) = (function.values.poison(Type::I64), &mut function.records[index]);
    (record.operands, record.expression) = (function.values.list([poison]), List::EMPTY);
}

/// The alloca or parameter that `pointer` is derived from, and the offset if that is constant.
fn base_of(function: &Function, mut pointer: Value) -> Option<(Value, Option<i64>)> {
    let (values, mut offset) = (&function.values, Some(0i64));
    for _ in 0..16 {
        match values.kind(pointer) {
            Kind::Alloca { .. } | Kind::Parameter(_) => return Some((pointer, offset)),
            Kind::Offset { base, index, scale } => {
                offset = offset.and_then(|offset| offset.checked_add(values.signed(index)?.checked_mul(scale.into())?));
                pointer = base;
            }
            _ => break,
        }
    }
    None
}

impl<'a> Tracker<'a> {
    fn new(module: &'a Module, function: &'a Function) -> Tracker<'a> {
        let mut tracker = Tracker {
            module,
            function,
            subjects: Vec::new(),
            subject_of: Vec::new(),
            cells: Vec::new(),
            links: HashMap::new(),
            cells_in: HashMap::new(),
            has_lifetime: HashSet::new(),
            escapes: HashSet::new(),
            maps: Maps::default(),
            sets: Sets::default(),
            output: None,
        };
        tracker.find_subjects();
        (0..tracker.subjects.len()).for_each(|subject| tracker.cut_into_cells(subject));
        tracker
    }

    /// What a record of a subject describes, once that has been cut into cells.
    fn bits_of(&self, index: usize) -> Fragment {
        let whole = || self.subjects[self.subject_of[index]?].whole;
        self.function.records[index].fragment.or_else(whole).expect("the record belongs to a subject")
    }

    /// Where an assignment says that its fragment is.
    fn home_of(&self, record: &DebugRecord) -> Option<(Value, u64)> {
        let RecordKind::Assign { address, address_expression, .. } = record.kind else { return None };
        let (base, offset) = base_of(self.function, address)?;
        let added = match *address_expression.of(&self.function.values.words) {
            [] => 0,
            [op, added] if op == gimli::DW_OP_plus_uconst.0.into() => added,
            _ => return None,
        };
        Some((base, u64::try_from(offset?).ok()?.checked_add(added)?))
    }

    /// Whether the store of an assignment is the instruction just before it.
    fn follows_store(&self, index: usize) -> bool {
        let (records, record) = (&self.function.records, &self.function.records[index]);
        let first = records[..index].partition_point(|other| other.position < record.position);
        matches!(record.kind, RecordKind::Assign { id, .. } if records[first].kind == RecordKind::Stored && records[first].subject == id)
    }
}
