//! Evaluates a location as a debugger would, and decides whether the result is what a binding means.
//!
//! Words are random, so recipes do not hold between them as numbers. Instead, the binding is computed in every way
//! that the recipes allow *from the words that the location read*, and one of the results must be the location's.
//! A location that reads any other word, such as an older instance's, leaves nothing to compute from.

use limpid_ir::{Id, low_mask, sign_extend};
use limpid_machine::debug::Step;
use limpid_machine::{Bank, MachineFunction, VReg};
use smallvec::{SmallVec, smallvec};

use super::instances::{Instance, Moment, Time};
use super::replay::{Held, Replay};
use super::scramble;

const CALL_FRAME: u64 = 0x7ffd_5a3c_96e1_b000;
/// How many recipes may lie between a binding and what a location reads.
const DEEPEST: u32 = 6;
/// After trying this many recipes and combinations for one location, the search gives it the benefit of the doubt.
const MOST_TRIES: usize = 4096;

type Numbers = SmallVec<[u64; 2]>;

/// A register or spill slot that a location read: what was there, and the number that reading it gave.
#[derive(Clone, Copy)]
struct Read {
    held: Held,
    number: u64,
}

/// What came of evaluating a location.
#[derive(Default)]
pub struct Reading {
    number: u64,
    reads: SmallVec<[Read; 4]>,
}

impl Reading {
    /// Tells apart readings that might not both be right.
    pub fn digest(&self, seed: u64) -> u64 {
        let words = self.reads.iter().map(|read| read.held.word.wrapping_add(read.held.bytes.into()));
        words.fold(scramble(seed) ^ self.number, |digest, word| scramble(digest) ^ word)
    }

    fn note(&mut self, held: Held, bytes: u8) -> u64 {
        let number = held.word & low_mask(8 * u32::from(bytes));
        self.reads.push(Read { held: Held { bytes: held.bytes.min(bytes), ..held }, number });
        number
    }
}

/// The number that a step pushes, if that never changes.
fn fixed_number(function: &MachineFunction, step: Step) -> Option<u64> {
    match step {
        Step::Constant(number) => Some(number),
        Step::Frame(object) => Some(CALL_FRAME.wrapping_add_signed(function.frame.objects[object].offset.into())),
        Step::CallFrame(offset) => Some(CALL_FRAME.wrapping_add_signed(offset.into())),
        Step::Global(global) => Some(scramble(!(global.index() as u64))),
        _ => None,
    }
}

/// The result of a step that has one operand. Memory holds a word that depends only on its address.
fn transform(step: Step, operand: u64) -> Option<u64> {
    match step {
        Step::ZeroExtend(bits) => Some(operand & low_mask(bits.into())),
        Step::SignExtend(bits) => Some(sign_extend(operand, bits.into()) as u64),
        Step::Load(bytes) => Some(scramble(operand.rotate_left(32)) & low_mask(8 * u32::from(bytes))),
        _ => None,
    }
}

/// Applies a step that reads no place. Random words may divide by zero where real ones do not, so that gives zero.
fn compute(function: &MachineFunction, step: Step, stack: &mut SmallVec<[u64; 8]>) -> Option<()> {
    let result = match step {
        _ if let Some(number) = fixed_number(function, step) => number,
        Step::Apply(operator) => {
            let right = stack.pop()?;
            operator.apply(stack.pop()?, right).unwrap_or(0)
        }
        _ => transform(step, stack.pop()?)?,
    };
    stack.push(result);
    Some(())
}

/// The result of an expression that depends on no value and no memory.
pub fn constant(function: &MachineFunction, steps: &[Step]) -> Option<u64> {
    let mut stack = SmallVec::new();
    for &step in steps {
        (!matches!(step, Step::Load(_))).then_some(())?;
        compute(function, step, &mut stack)?;
    }
    stack.pop()
}

/// What to make of a location that ends with [`Step::InMemory`].
#[derive(Clone, Copy)]
pub struct Access {
    /// The bytes from its start to the part that is wanted.
    pub offset: u32,
    pub wants_address: bool,
}

pub fn read_location(replay: &Replay, steps: &[Step], access: Access) -> Result<Reading, &'static str> {
    const MALFORMED: &str = "is not a well-formed location";
    let (mut reading, mut stack) = (Reading::default(), SmallVec::<[u64; 8]>::new());
    let slot_at = |address: u64| {
        let offset = i32::try_from(address.wrapping_sub(CALL_FRAME) as i64).ok();
        // A pointer in a register may dangle: that is the program's business.
        let names_frame = steps.iter().any(|step| matches!(step, Step::CallFrame(_)));
        match offset.filter(|_| names_frame) {
            Some(..0) if replay.is_frame_released => Err("reads a frame that has been released"),
            offset => Ok(offset.and_then(|offset| replay.slot(offset))),
        }
    };
    if access.wants_address && steps.last() != Some(&Step::InMemory) {
        return Err("is a value, but the variable is in memory");
    }
    for (index, &step) in steps.iter().enumerate() {
        let number = match step {
            Step::Register(register) | Step::EntryValue(register)
                if register.bank() == Bank::Vector && steps.len() > 1 =>
            {
                return Err("computes with a vector register");
            }
            Step::Register(register) if replay.subject.function.frame.anchor.contains(register) => CALL_FRAME,
            Step::Register(register) => reading.note(replay.registers[register], u8::MAX),
            Step::EntryValue(register) => reading.note(replay.entry_registers[register], u8::MAX),
            Step::Load(bytes) => {
                let address = stack.pop().ok_or(MALFORMED)?;
                match slot_at(address)? {
                    Some(held) => reading.note(held, bytes),
                    None => transform(step, address).ok_or(MALFORMED)?,
                }
            }
            Step::InMemory if index + 1 == steps.len() => {
                let address = stack.pop().ok_or(MALFORMED)?.wrapping_add(access.offset.into());
                match slot_at(address)? {
                    _ if access.wants_address => address,
                    Some(held) => reading.note(held, u8::MAX),
                    None => return Err("is in memory that is no spill slot, but the variable is a value"),
                }
            }
            Step::Value(_) | Step::Frame(_) => return Err(MALFORMED),
            _ => {
                compute(replay.subject.function, step, &mut stack).ok_or(MALFORMED)?;
                continue;
            }
        };
        stack.push(number);
    }
    let [number] = stack[..] else { return Err(MALFORMED) };
    Ok(Reading { number, ..reading })
}

/// A search for a way from a binding to what a location read.
pub struct Search<'a, 'subject> {
    replay: &'a Replay<'subject>,
    reading: &'a Reading,
    pub tries: usize,
}

/// How an expression's values are to be found.
#[derive(Clone, Copy)]
struct Context {
    moment: Moment,
    /// The most bytes of a value that can matter.
    bytes: u8,
    /// How many more recipes may be used.
    depth: u32,
    is_binding: bool,
}

impl<'a, 'subject> Search<'a, 'subject> {
    pub fn new(replay: &'a Replay<'subject>, reading: &'a Reading) -> Self {
        Search { replay, reading, tries: 0 }
    }

    /// Whether the reading is the lowest `bytes` of `steps`, with the instances that those meant at `moment`.
    pub fn confirms(&mut self, steps: &[Step], moment: Moment, bytes: u8) -> bool {
        (0..=DEEPEST).any(|depth| {
            let results = self.results(steps, Context { moment, bytes, depth, is_binding: true });
            results.is_some_and(|results| results.contains(&self.reading.number)) || self.is_exhausted()
        })
    }

    fn is_exhausted(&self) -> bool {
        self.tries > MOST_TRIES
    }

    fn spend(&mut self, tries: usize) -> Option<()> {
        self.tries += tries;
        (!self.is_exhausted()).then_some(())
    }

    fn results(&mut self, steps: &[Step], mut context: Context) -> Option<Numbers> {
        self.spend(1)?;
        if steps.len() > 1 {
            context.bytes = 8;
        }
        let mut stack = SmallVec::<[Numbers; 4]>::new();
        for &step in steps {
            let mut numbers = match step {
                Step::Value(value) => self.value(value, context),
                _ if let Some(number) = fixed_number(self.replay.subject.function, step) => {
                    let mut numbers = smallvec![number];
                    self.add_through_parameters(number, context, &mut numbers);
                    numbers
                }
                Step::Apply(operator) => {
                    let (rights, lefts) = (stack.pop()?, stack.pop()?);
                    self.spend(lefts.len() * rights.len() - 1)?;
                    let pairs = lefts.iter().flat_map(|&left| rights.iter().map(move |&right| (left, right)));
                    pairs.map(|(left, right)| operator.apply(left, right).unwrap_or(0)).collect()
                }
                _ => stack.pop()?.into_iter().filter_map(|operand| transform(step, operand)).collect(),
            };
            numbers.sort_unstable();
            numbers.dedup();
            stack.push(Some(numbers).filter(|numbers| !numbers.is_empty())?);
        }
        stack.pop()
    }

    fn value(&mut self, value: VReg, context: Context) -> Numbers {
        let replay = self.replay;
        let instance = replay.instances.find(value, context.moment);
        let mut numbers = Numbers::from_iter(replay.constants[value]);
        if let Some(word) = replay.constants[value].or(instance.map(|instance| instance.word)) {
            let bytes = replay.subject.function.values[value].class.bytes().min(context.bytes);
            let reads = self.reading.reads.iter().filter(|read| read.held.word == word && read.held.bytes >= bytes);
            numbers.extend(reads.map(|read| read.number));
            self.add_through_parameters(word, context, &mut numbers);
        }
        let moment = instance.map_or(context.moment, |instance| replay.instances.last_moment(instance));
        self.add_by_recipes(value, instance, Context { moment, ..context }, &mut numbers);
        numbers
    }

    /// After a join, an operand of a binding may be known by the name of a parameter that it was passed to.
    fn add_through_parameters(&mut self, word: u64, context: Context, numbers: &mut Numbers) {
        if !context.is_binding || context.depth == 0 {
            return;
        }
        let instances = &self.replay.instances;
        for parameter in instances.parameters_with(word) {
            if self.spend(1).is_none() {
                return;
            }
            let context = Context { moment: Moment::at(instances.now), is_binding: false, ..context };
            numbers.extend(self.value(parameter.value, context));
        }
    }

    fn add_by_recipes(&mut self, value: VReg, instance: Option<&Instance>, context: Context, numbers: &mut Numbers) {
        let Some(depth) = context.depth.checked_sub(1) else { return };
        let (replay, subject) = (self.replay, self.replay.subject);
        // A branch speaks of the instance that is current when it is taken. Those of a constant are all the same.
        let varying = instance.filter(|_| subject.function.values[value].constant.is_none());
        let lifetime = varying.map_or(0..=Time::MAX, |instance| instance.defined..=context.moment.named);
        let passed = replay.equalities.get(&value).into_iter().flatten();
        let equalities = passed.filter(|(_, time)| lifetime.contains(time)).map(|(expression, _)| expression);
        let load = instance.filter(|instance| instance.defined > replay.last_store).and(subject.loads.get(&value));
        for recipe in equalities.chain(&subject.recipes[value]).chain(load) {
            if self.is_exhausted() {
                return;
            }
            let steps = recipe.of(&subject.function.debug.steps);
            numbers.extend(self.results(steps, Context { depth, is_binding: false, ..context }).unwrap_or_default());
        }
    }
}
