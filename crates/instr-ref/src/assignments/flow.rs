//! Follows each cell through the function, and writes a record wherever its place changes.

use std::ops::Range;

use limpid_ir::{Block, DebugRecord, Function, IndexVec, Intrinsic, Kind, List, RecordKind, Value};
use limpid_machine::persistent::{Map, Unmatched};
use smallvec::SmallVec;

use super::{Link, Tracker, base_of};

/// What is known about one cell. An assignment is named by the number of its [`Link`].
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

/// The states of all cells at one point.
#[derive(Clone, Copy, Default)]
struct Point {
    states: Map,
    /// The cells that may be bound to a value, which a write to their memory would outdate.
    valued: Map,
}

impl Tracker<'_> {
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

    pub(super) fn run(&mut self) -> Vec<(DebugRecord, Option<usize>)> {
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
            let Link { number: link, ref assignments, .. } = self.links[&record.subject];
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
            RecordKind::Assign { id, .. } if self.links[&id].has_store && self.home_of(&record).is_some() => {
                State::Awaiting(self.links[&id].number)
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
