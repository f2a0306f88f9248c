//! Assignment tracking: turns `#dbg_assign`s into plain records, choosing between a variable's memory and its value.
//!
//! Memory is right when the last store to it belongs to the last assignment in the source. For most variables that
//! is always so, and they become declarations. The others are cut into *cells* at the edges of their fragments, and
//! each cell's state is found by data flow.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use limpid_ir::expression::Fragment;
use limpid_ir::{
    Block, DebugRecord, Function, IndexVec, Intrinsic, Kind, List, Module, NodeId, Parameter, ParameterFlags,
    RecordKind, Value,
};
use limpid_machine::debug::Variable;
use limpid_machine::persistent::{Map, Maps, Sets, Unmatched};
use smallvec::SmallVec;

use crate::emit::expression::reads_memory;
use crate::sunk::distrust_sunk_records;

/// A variable with more cells than this is taken as one, which keeps the cost linear.
const MOST_CELLS: usize = 64;

/// What is known about one cell. An assignment is named by its number in `Tracker::links`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unknown,
    InMemory,
    /// It has a value that is never stored.
    Unstored,
    /// It has the value of a `#dbg_value`, which memory may or may not hold too.
    Valued,
    /// It has the value of an assignment whose store has not run.
    Awaiting(u32),
    /// Memory holds the value of an assignment that the source has not reached.
    StoredAhead(u32),
}

impl State {
    fn encode(self) -> u32 {
        match self {
            State::Unknown => 0,
            State::InMemory => 1,
            State::Unstored => 2,
            State::Valued => 3,
            State::Awaiting(link) => 4 + 2 * link,
            State::StoredAhead(link) => 5 + 2 * link,
        }
    }

    fn decode(word: u32) -> State {
        match word {
            0..4 => [State::Unknown, State::InMemory, State::Unstored, State::Valued][word as usize],
            _ if word.is_multiple_of(2) => State::Awaiting(word / 2 - 2),
            _ => State::StoredAhead(word / 2 - 2),
        }
    }
}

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

/// The states of all cells at one point.
#[derive(Clone, Copy, Default)]
struct Point {
    states: Map,
    /// The cells that may be bound to a value, which a write to their memory would outdate.
    valued: Map,
}

struct Tracker<'a> {
    module: &'a Module,
    function: &'a Function,
    subjects: Vec<Subject>,
    subject_of: Vec<Option<usize>>,
    cells: Vec<Cell>,
    /// For each `DIAssignID`: its number, whether an instruction carries it, and the assignments that name it.
    links: HashMap<NodeId, (u32, bool, SmallVec<[usize; 2]>)>,
    cells_in: HashMap<Value, SmallVec<[usize; 4]>>,
    has_lifetime: HashSet<Value>,
    escapes: HashSet<Value>,
    maps: Maps,
    sets: Sets,
    /// The new records, on the pass that writes them. The cell is given for one that points to memory.
    output: Option<Vec<(DebugRecord, Option<usize>)>>,
}

pub fn track_assignments(module: &Module, function: &mut Function) {
    distrust_unread_arguments(module, function);
    distrust_sunk_records(&module.metadata, function);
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

/// Where a function does not read all the memory that it is passed, its callers need not have filled that.
fn distrust_unread_arguments(module: &Module, function: &mut Function) {
    let parameters = &module.header(function.id).signature.parameters;
    let is_unfilled = |parameter: &Parameter| {
        parameter.attributes.is_unread && !parameter.attributes.flags.contains(ParameterFlags::STRUCT_RETURN)
    };
    if !parameters.iter().any(is_unfilled) {
        return;
    }
    for index in 0..function.records.len() {
        let (record, values) = (function.records[index], &function.values);
        let is_suspect = |&operand: &Value| {
            base_of(function, operand).is_some_and(|(base, _)| matches!(values.kind(base), Kind::Parameter(position) if is_unfilled(&parameters[position as usize])))
        };
        let reads_memory = record.kind == RecordKind::Declare || reads_memory(record.expression.of(&values.words));
        if reads_memory && values[record.operands].iter().any(is_suspect) {
            function.records[index].make_unavailable();
        }
    }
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

    fn find_subjects(&mut self) {
        let records = &self.function.records;
        let variable_of = |record: &DebugRecord| {
            Some(Variable {
                node: record.subject,
                inlined_at: self.module.metadata.location(record.location?).inlined_at,
            })
        };
        let mut numbers = HashMap::new();
        let mut assigned_nodes = HashSet::new();
        for (index, record) in records.iter().enumerate() {
            let ((RecordKind::Assign { id, .. }, _) | (RecordKind::Stored, id)) = (record.kind, record.subject) else {
                continue;
            };
            let number = self.links.len() as u32;
            let link = self.links.entry(id).or_insert((number, false, SmallVec::new()));
            if record.kind == RecordKind::Stored {
                link.1 = true;
            } else {
                link.2.push(index);
                assigned_nodes.insert(record.subject);
                let number = numbers.len();
                numbers.entry(variable_of(record)).or_insert(number);
            }
        }
        self.subjects.resize_with(numbers.len(), Subject::default);
        for (index, record) in records.iter().enumerate() {
            let is_candidate = matches!(record.kind, RecordKind::Value | RecordKind::Assign { .. })
                && assigned_nodes.contains(&record.subject);
            let subject = is_candidate.then(|| numbers.get(&variable_of(record)).copied()).flatten();
            subject.into_iter().for_each(|subject| self.subjects[subject].records.push(index));
            self.subject_of.push(subject);
        }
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

    fn cut_into_cells(&mut self, subject: usize) {
        let indices = std::mem::take(&mut self.subjects[subject].records);
        let records = || indices.iter().map(|&index| &self.function.records[index]);
        let variable = self.module.metadata.node(self.function.records[indices[0]].subject);
        let whole = Fragment { offset: 0, size: variable.variable_bits().unwrap_or(u32::MAX) };
        let fragments: Vec<Fragment> = records().map(|record| record.fragment.unwrap_or(whole)).collect();
        let mut edges: Vec<u32> = fragments.iter().flat_map(|bits| [bits.offset, bits.end()]).collect();
        edges.sort_unstable();
        edges.dedup();
        if edges.len() > MOST_CELLS {
            edges = vec![edges[0], edges[edges.len() - 1]];
        }
        let (first, mut is_regular) = (self.cells.len(), indices.iter().all(|&index| self.follows_store(index)));
        for bits in edges.windows(2).map(|pair| Fragment { offset: pair[0], size: pair[1] - pair[0] }) {
            let overlapping = || records().zip(&fragments).filter(|(_, fragment)| fragment.overlaps(bits));
            let Some((template, _)) = overlapping().next() else { continue };
            // Each assignment says where the variable's first bit would be. They must agree.
            let origin = |(record, fragment): (&DebugRecord, &Fragment)| {
                self.home_of(record).map(|(base, offset)| (base, i128::from(offset) * 8 - i128::from(fragment.offset)))
            };
            let home = overlapping()
                .find_map(origin)
                .filter(|&first| overlapping().filter_map(origin).all(|other| other == first));
            let start =
                home.map(|(base, origin)| (base, origin + i128::from(bits.offset))).filter(|start| start.1 % 8 == 0);
            let home = start.and_then(|(base, start)| Some((base, u64::try_from(start / 8).ok()?)));
            let is_lost = |(record, _): (&DebugRecord, _)| matches!(record.kind, RecordKind::Assign { id, .. } if !self.links[&id].1 || self.home_of(record).is_none());
            let has_lost_store = overlapping().any(is_lost);
            is_regular &= home.is_some() && !has_lost_store;
            let fragment = (edges.len() > 2 || template.fragment.is_some() && bits != whole).then_some(bits);
            self.cells.push(Cell {
                template: DebugRecord { kind: RecordKind::Value, fragment, ..*template },
                bits,
                home,
                has_lost_store,
            });
        }
        for cell in (first..self.cells.len()).filter(|_| !is_regular) {
            self.cells[cell].home.into_iter().for_each(|(base, _)| self.cells_in.entry(base).or_default().push(cell));
        }
        self.subjects[subject] =
            Subject { records: indices, whole: Some(whole), cells: first..self.cells.len(), is_declared: is_regular };
    }

    fn find_escapes(&mut self) {
        let (function, values) = (self.function, &self.function.values);
        for &user in &function.order {
            let mut escape = |pointer: Value| self.escapes.extend(base_of(function, pointer).map(|base| base.0));
            match values.kind(user) {
                Kind::Intrinsic(Intrinsic::LifetimeStart, operands) => {
                    _ = self.has_lifetime.insert(values[operands][0])
                }
                Kind::Load(..) | Kind::Offset { .. } | Kind::Compare(..) | Kind::Intrinsic(..) => {}
                Kind::Store { value, .. } => escape(value),
                _ => values.for_each_operand(user, escape),
            }
        }
    }

    fn run(&mut self) -> Vec<(DebugRecord, Option<usize>)> {
        let function = self.function;
        let mut output = Vec::with_capacity(function.records.len());
        for subject in self.subjects.iter().filter(|subject| subject.is_declared) {
            output.extend(
                subject
                    .cells
                    .clone()
                    .map(|cell| (DebugRecord { kind: RecordKind::Declare, ..self.cells[cell].template }, Some(cell))),
            );
        }
        let is_untouched = |(index, record): &(usize, &DebugRecord)| {
            self.subject_of[*index].is_none() && record.kind != RecordKind::Stored
        };
        output.extend(function.records.iter().enumerate().filter(is_untouched).map(|(_, record)| (*record, None)));
        if self.subjects.iter().all(|subject| subject.is_declared) {
            return output;
        }
        self.find_escapes();
        self.maps.reset(self.cells.len());
        self.sets.reset(self.cells.len());
        let graph = function.graph();
        let mut entries = IndexVec::filled(function.blocks.len(), Point::default());
        let mut exits = IndexVec::<Block, Option<Point>>::filled(function.blocks.len(), None);
        graph.iterate_forwards(|block| {
            // Meeting with the old entry too keeps the iteration monotone.
            let old = exits[block].map(|_| entries[block]);
            let incoming = graph.predecessors[block].iter().filter_map(|&from| exits[from]).chain(old);
            let joined = incoming.reduce(|left, right| Point {
                states: self.maps.merge(left.states, right.states, Unmatched::Drop, |_, _, _| State::Unknown.encode()),
                valued: self.sets.union(left.valued, right.valued),
            });
            entries[block] = joined.unwrap_or_default();
            let exit = self.visit(block, entries[block]);
            exits[block].replace(exit).is_none_or(|old| {
                !self.maps.are_equal(old.states, exit.states) || !self.sets.are_equal(old.valued, exit.valued)
            })
        });
        self.output = Some(output);
        graph.reverse_postorder.iter().for_each(|&block| _ = self.visit(block, entries[block]));
        self.output.take().unwrap_or_default()
    }

    fn visit(&mut self, block: Block, mut point: Point) -> Point {
        let function = self.function;
        let positions = function.blocks[block].instructions;
        let mut records = Function::records_in(&function.records, positions);
        for position in positions.start..positions.end() {
            let next = |records: &Range<usize>| function.records[records.clone()].first();
            while next(&records).is_some_and(|record| record.position == position) {
                self.apply_record(&mut point, records.start);
                records.start += 1;
            }
            if function.values[function.order[position as usize]].kind.has_effect() {
                let is_linked =
                    next(&records).is_some_and(|next| next.kind == RecordKind::Stored && next.position == position + 1);
                self.apply_instruction(&mut point, position, is_linked);
            }
        }
        self.maps.freeze();
        self.sets.freeze();
        point
    }

    fn state(&self, point: &Point, cell: usize) -> State {
        State::decode(self.maps.get(point.states, cell as u32))
    }

    /// For any state but that of memory, the caller writes the record.
    fn set(&mut self, point: &mut Point, cell: usize, state: State, position: u32) {
        if state == State::InMemory && self.state(point, cell) != State::InMemory {
            self.write(DebugRecord { position, ..self.cells[cell].template }, Some(cell));
        }
        self.maps.set(&mut point.states, cell as u32, state.encode());
        self.sets.assign(
            &mut point.valued,
            cell as u32,
            matches!(state, State::Unstored | State::Valued | State::Awaiting(_)),
        );
    }

    fn lose(&mut self, point: &mut Point, cell: usize, state: State, position: u32) {
        self.write(
            DebugRecord { position, operands: List::EMPTY, expression: List::EMPTY, ..self.cells[cell].template },
            None,
        );
        self.set(point, cell, state, position);
    }

    fn write(&mut self, record: DebugRecord, cell: Option<usize>) {
        self.output.iter_mut().for_each(|output| output.push((record, cell)));
    }

    fn cells_of(&self, index: usize) -> SmallVec<[usize; 8]> {
        let (subject, bits) = (self.subject_of[index].map(|subject| &self.subjects[subject]), self.bits_of(index));
        let cells = subject.filter(|subject| !subject.is_declared).map_or(0..0, |subject| subject.cells.clone());
        cells.filter(|&cell| self.cells[cell].bits.overlaps(bits)).collect()
    }

    fn apply_record(&mut self, point: &mut Point, index: usize) {
        let record = self.function.records[index];
        if record.kind == RecordKind::Stored {
            let (link, _, ref assignments) = self.links[&record.subject];
            let mut cells = SmallVec::<[usize; 8]>::new();
            assignments.iter().for_each(|&assignment| cells.extend_from_slice(&self.cells_of(assignment)));
            for cell in cells {
                match self.state(point, cell) {
                    _ if self.cells[cell].home.is_none() => {}
                    State::Awaiting(awaited) if awaited == link => {
                        self.set(point, cell, State::InMemory, record.position)
                    }
                    _ => self.lose(point, cell, State::StoredAhead(link), record.position),
                }
            }
            return;
        } else if self.subject_of[index].is_none_or(|subject| self.subjects[subject].is_declared) {
            return;
        }
        let (cells, bits) = (self.cells_of(index), self.bits_of(index));
        let valued_state = match record.kind {
            RecordKind::Assign { id, .. } if self.links[&id].1 && self.home_of(&record).is_some() => {
                State::Awaiting(self.links[&id].0)
            }
            RecordKind::Assign { .. } => State::Unstored,
            _ => State::Valued,
        };
        let is_stored = |tracker: &Self, cell: usize| match (valued_state, tracker.cells[cell].home) {
            (State::Awaiting(link), Some(_)) => {
                tracker.state(point, cell) == State::StoredAhead(link) || tracker.follows_store(index)
            }
            _ => false,
        };
        // The assignment that goes with an alloca gives no value. If the slot is shared it is not even the variable's yet.
        let is_too_early =
            self.follows_store(index) && self.has_lifetime.contains(&self.function.order[record.position as usize - 1]);
        let stored: SmallVec<[bool; 8]> = cells.iter().map(|&cell| !is_too_early && is_stored(self, cell)).collect();
        if stored.contains(&false) {
            // A cell that is larger than the record ends with it.
            cells
                .iter()
                .filter(|&&cell| !bits.contains(self.cells[cell].bits))
                .collect::<SmallVec<[_; 2]>>()
                .into_iter()
                .for_each(|&cell| self.lose(point, cell, State::Unknown, record.position));
            self.write(DebugRecord { kind: RecordKind::Value, ..record }, None);
            cells.iter().for_each(|&cell| {
                self.set(point, cell, if is_too_early { State::Unknown } else { valued_state }, record.position)
            });
        } else {
            for cell in cells {
                let state = if bits.contains(self.cells[cell].bits) || !self.cells[cell].has_lost_store {
                    State::InMemory
                } else {
                    State::Unknown
                };
                self.set(point, cell, state, record.position);
            }
        }
    }

    fn apply_instruction(&mut self, point: &mut Point, position: u32, is_linked: bool) {
        let (function, values, types) = (self.function, &self.function.values, &self.module.types);
        let value = function.order[position as usize];
        // An invoke's effects have no position after it, so they end bindings and start none.
        let after = (!values.kind(value).is_terminator()).then_some(position + 1);
        match values.kind(value) {
            Kind::Intrinsic(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), operands) => {
                for cell in self.cells_in.get(&values[operands][0]).cloned().unwrap_or_default() {
                    match (marker, self.state(point, cell)) {
                        (Intrinsic::LifetimeStart, State::Unknown | State::StoredAhead(_))
                            if !self.sets.contains(point.valued, cell as u32) =>
                        {
                            self.set(point, cell, State::InMemory, position + 1);
                        }
                        (Intrinsic::LifetimeEnd, State::InMemory) => self.lose(point, cell, State::Unknown, position),
                        _ => {}
                    }
                }
            }
            _ if is_linked => {}
            Kind::Store { value, address, .. } => {
                self.overwrite(point, address, Some(types.store_size(values.ty(value))), position)
            }
            Kind::Atomic { address, .. } | Kind::CompareExchange { address, .. } => {
                self.overwrite(point, address, None, position)
            }
            Kind::Intrinsic(intrinsic, operands)
                if (Intrinsic::MemoryCopy..=Intrinsic::MemorySetInline).contains(&intrinsic) =>
            {
                self.overwrite(point, values[operands][0], values.unsigned(values[operands][2]), position);
            }
            Kind::Intrinsic(Intrinsic::VaStart | Intrinsic::VaCopy, operands) => {
                self.overwrite(point, values[operands][0], None, position)
            }
            Kind::Call(operands, _) | Kind::Invoke(operands, _) | Kind::CallBranch(operands, _) => {
                values[operands][1..].iter().for_each(|&argument| self.expose(point, argument, position, after));
                self.outdate_escaped(point, position);
            }
            _ => {}
        }
    }

    /// A store that no assignment goes with. It makes memory right where it covers a cell.
    fn overwrite(&mut self, point: &mut Point, pointer: Value, size: Option<u64>, position: u32) {
        let Some((base, offset)) = base_of(self.function, pointer).filter(|found| self.cells_in.contains_key(&found.0))
        else {
            return self.outdate_escaped(point, position);
        };
        let Some((start, size)) = offset.and_then(|offset| u64::try_from(offset).ok()).zip(size) else {
            return self.expose(point, pointer, position, Some(position + 1));
        };
        for cell in self.cells_in[&base].clone() {
            let own_start = self.cells[cell].home.map_or(0, |home| home.1);
            let (own_end, end) =
                (own_start + u64::from(self.cells[cell].bits.size.div_ceil(8)), start.saturating_add(size));
            if start <= own_start && own_end <= end {
                self.set(point, cell, State::InMemory, position + 1);
            } else if start < own_end && own_start < end && self.state(point, cell) != State::InMemory {
                self.lose(point, cell, State::Unknown, position + 1);
            }
        }
    }

    /// Code that is given a variable's address may read and write any of it, so afterwards only memory can be right.
    /// It is, unless a store that would have made it so has been deleted or is still to come.
    fn expose(&mut self, point: &mut Point, pointer: Value, position: u32, after: Option<u32>) {
        let Some(cells) = base_of(self.function, pointer).and_then(|(base, _)| self.cells_in.get(&base)) else {
            return;
        };
        for cell in cells.clone() {
            let state = self.state(point, cell);
            if state != State::InMemory {
                self.lose(point, cell, State::Unknown, position);
                if let Some(after) = after
                    .filter(|_| matches!(state, State::Unknown | State::Valued) && !self.cells[cell].has_lost_store)
                {
                    self.set(point, cell, State::InMemory, after);
                }
            }
        }
    }

    /// Code that may reach a variable through an escaped pointer ends any binding to a value. An exception is a value
    /// whose store was deleted, since the optimiser has then found that this code does not touch the memory.
    fn outdate_escaped(&mut self, point: &mut Point, position: u32) {
        let mut outdated = SmallVec::<[usize; 8]>::new();
        self.sets.for_each_difference(Map::EMPTY, point.valued, |cell, _| outdated.push(cell as usize));
        for cell in outdated {
            if self.state(point, cell) != State::Unstored
                && self.cells[cell].home.is_some_and(|(base, _)| self.escapes.contains(&base))
            {
                self.lose(point, cell, State::Unknown, position);
            }
        }
    }
}
