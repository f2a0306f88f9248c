//! Random C programs for the judge.
//!
//! They have one meaning only: arithmetic is unsigned or cannot overflow, no floating-point value becomes an integer,
//! and expressions have no effects. Each declaration has an initialiser and a line to itself.

use fastrand::Rng;

use crate::random::Choose;

const FUNCTIONS: usize = 5;
/// A function makes no more calls once it may reach this many probes.
const PROBE_BUDGET: u32 = 20;
const MOST_ROUNDS: u32 = 3;
const DEEPEST_NESTING: u32 = 2;
const ARRAY_LENGTH: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Signed(u32),
    Unsigned(u32),
    Real(&'static str),
    Structure(usize),
    /// Points into an array of `u32` that outlives it.
    Pointer,
}

use Type::{Pointer, Real, Signed, Structure, Unsigned};

const FLOAT: Type = Real("float");
const DOUBLE: Type = Real("double");
/// They travel in one register, in two of either class, and in memory.
const STRUCTURES: &[&[Type]] = &[
    &[Signed(32), Unsigned(32)],
    &[Signed(16), Unsigned(8), Unsigned(64)],
    &[DOUBLE, FLOAT],
    &[FLOAT, Signed(32), DOUBLE],
    &[Signed(64), Unsigned(32), Unsigned(64)],
];
const LINKAGES: &[(u32, &str)] = &[
    (2, "static inline __attribute__((always_inline))"),
    (1, "static __attribute__((noinline))"),
    (1, "__attribute__((noinline))"),
    (1, "__attribute__((weak))"),
];

impl Type {
    fn spelling(self) -> String {
        match self {
            Signed(bits) => format!("i{bits}"),
            Unsigned(bits) => format!("u{bits}"),
            Real(name) => name.into(),
            Structure(index) => format!("struct record{index}"),
            Pointer => "const u32 *".into(),
        }
    }

    fn is_integer(self) -> bool {
        matches!(self, Signed(_) | Unsigned(_))
    }
}

/// A scalar that is in scope.
#[derive(Clone)]
struct Place {
    text: String,
    of: Type,
    is_writable: bool,
}

#[derive(Clone)]
struct Callee {
    name: String,
    result: Type,
    parameters: Vec<Type>,
    probes: u32,
}

#[derive(Clone, Copy)]
struct Nesting {
    depth: u32,
    /// How often code here may run in one call of its function.
    runs: u32,
}

#[derive(Clone, Copy)]
enum Statement {
    Declare,
    Input,
    Assign,
    Use,
    Probe,
    Fault,
    Call,
    Escape,
    Loop,
    Branch,
    Switch,
    Arrays,
    Pressure,
}

const SIMPLE_STATEMENTS: &[(u32, Statement)] = &[
    (6, Statement::Declare),
    (4, Statement::Input),
    (5, Statement::Assign),
    (2, Statement::Use),
    (3, Statement::Probe),
    (3, Statement::Fault),
    (4, Statement::Call),
    (2, Statement::Escape),
];
const NESTED_STATEMENTS: &[(u32, Statement)] = &[
    (3, Statement::Loop),
    (2, Statement::Branch),
    (1, Statement::Switch),
    (2, Statement::Arrays),
    (2, Statement::Pressure),
];

struct Generator {
    random: Rng,
    text: String,
    indent: usize,
    serial: u32,
    scope: Vec<Place>,
    /// The arrays that pointers may point into.
    arrays: Vec<String>,
    callees: Vec<Callee>,
    /// How many probes one call of the current function may reach.
    probes: u32,
}

pub fn generate(seed: u64) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        text: format!("#include \"probe.h\"\nu32 table[{ARRAY_LENGTH}] = {{11, 22, 33}};\n"),
        indent: 0,
        serial: 0,
        scope: Vec::new(),
        arrays: vec!["table".into()],
        callees: Vec::new(),
        probes: 0,
    };
    for (index, members) in STRUCTURES.iter().enumerate() {
        let members: String = members.iter().enumerate().map(|(at, of)| format!("{} m{at}; ", of.spelling())).collect();
        generator.line(&format!("{} {{ {members}}};", Structure(index).spelling()));
    }
    (0..FUNCTIONS).for_each(|index| generator.function(format!("f{index}")));
    generator.main();
    generator.text
}

/// Types and expressions.
impl Generator {
    fn integer_type(&mut self) -> Type {
        let bits = self.random.weighted(&[(1, 8), (1, 16), (2, 32), (2, 64), (1, 128)]);
        self.random.pick(&[Signed(bits), Unsigned(bits)])
    }

    fn number_type(&mut self) -> Type {
        if self.random.percent(22) { self.random.pick(&[FLOAT, DOUBLE]) } else { self.integer_type() }
    }

    fn any_type(&mut self) -> Type {
        let choices = [(15, self.number_type()), (3, Structure(self.random.usize(..STRUCTURES.len()))), (2, Pointer)];
        self.random.weighted(&choices)
    }

    fn place(&mut self, is_suitable: impl Fn(&Place) -> bool) -> Option<Place> {
        let suitable: Vec<_> = self.scope.iter().filter(|place| is_suitable(place)).collect();
        self.random.choice(suitable).cloned()
    }

    fn leaf(&mut self, of: Type) -> String {
        let place = self.place(|place| !of.is_integer() || !matches!(place.of, Real(_)));
        let Some(place) = place.filter(|_| self.random.percent(90)) else {
            let large = self.random.i32(0..1 << 20);
            return self.random.pick(&[0, 0, 1, -1, large]).to_string();
        };
        let text = if place.of == Pointer { format!("(*{})", place.text) } else { place.text };
        if of.is_integer() || matches!(place.of, Real(_)) { text } else { format!("(i16){text}") }
    }

    fn expression(&mut self, of: Type, depth: u32) -> String {
        match of {
            Structure(index) => {
                let members: Vec<_> = STRUCTURES[index].iter().map(|&member| self.leaf(member)).collect();
                format!("({}){{{}}}", of.spelling(), members.join(", "))
            }
            Pointer => match self.place(|place| place.of == Pointer).filter(|_| self.random.percent(30)) {
                Some(place) => place.text,
                None => {
                    let array = self.random.pick(&self.arrays);
                    format!("{array} + (u32){} % {ARRAY_LENGTH}", self.leaf(Unsigned(32)))
                }
            },
            _ if depth == 0 => self.leaf(of),
            Real(_) => {
                let (left, right) = (self.operand(of, depth), self.operand(of, depth));
                match self.random.u32(..4) {
                    0 => format!("({left} * 0.25f + {right})"),
                    1 => format!("({left} + 2.5f)"),
                    2 => format!("({left} / 4.0 - {right})"),
                    _ => format!("({left} > {right} ? {right} : 1.0f)"),
                }
            }
            Signed(bits) | Unsigned(bits) => {
                let word = bits.max(32);
                let [left, right] = [(); 2].map(|()| format!("(u{word}){}", self.operand(of, depth)));
                let small = self.random.u32(1..31);
                match self.random.u32(..18) {
                    0..=7 => {
                        format!("({left} {} {right})", self.random.pick(&["+", "+", "-", "*", "&", "|", "^", "<"]))
                    }
                    8..=12 => format!("({left} {} {small})", self.random.pick(&["+", "-", "*", "<<", ">>"])),
                    13 => format!("((i{bits}){left} {} {small})", self.random.pick(&[">>", ">>", "/", "%"])),
                    14 => format!("({left} {} ({right} | 1))", self.random.pick(&["/", "%"])),
                    15 => format!("({left} & 2 ? {small} : {right})"),
                    16 => format!("((i16){left} * {small} - 1000)"),
                    _ => left,
                }
            }
        }
    }

    fn operand(&mut self, of: Type, depth: u32) -> String {
        let depth = self.random.u32(..depth);
        self.expression(of, depth)
    }
}

/// Statements and functions.
impl Generator {
    fn line(&mut self, text: &str) {
        self.text += &format!("{}{text}\n", "  ".repeat(self.indent));
    }

    fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn bind(&mut self, name: &str, of: Type) {
        let place = |text, of| Place { text, of, is_writable: true };
        match of {
            Structure(index) => {
                let members = STRUCTURES[index].iter().enumerate();
                self.scope.extend(members.map(|(at, &member)| place(format!("{name}.m{at}"), member)));
            }
            _ => self.scope.push(place(name.to_owned(), of)),
        }
    }

    fn declare(&mut self, of: Type, value: &str) -> String {
        let name = format!("v{}", self.next_serial());
        self.line(&format!("{} {name} = {value};", of.spelling()));
        self.bind(&name, of);
        name
    }

    fn declare_input(&mut self, of: Type) {
        self.declare(of, if of.is_integer() { "input()" } else { "(i16)input()" });
    }

    /// Keeps the variable that was declared last from being assigned to.
    fn freeze_last(&mut self) {
        if let Some(place) = self.scope.last_mut() {
            place.is_writable = false;
        }
    }

    fn use_place(&mut self, Place { text, of, .. }: &Place) {
        self.line(&match of {
            Real(_) => format!("sinkf({text});"),
            Pointer => format!("sink(*{text});"),
            Signed(128) | Unsigned(128) => format!("sink((u64){text} + (u64)({text} >> 64));"),
            _ => format!("sink({text});"),
        });
    }

    fn use_some(&mut self, percent: u32) {
        let mut places = self.scope.clone();
        places.retain(|_| self.random.percent(percent));
        self.random.shuffle(&mut places);
        places.iter().for_each(|place| self.use_place(place));
    }

    fn probe(&mut self, nesting: Nesting) {
        self.probes += nesting.runs;
        let id = self.next_serial();
        self.line(&format!("probe({id});"));
    }

    fn fault(&mut self) {
        let id = self.next_serial();
        self.line(&format!("fault({id});"));
    }

    fn call(&mut self, callee: &Callee) {
        let arguments: Vec<_> = callee.parameters.iter().map(|&of| self.operand(of, 2)).collect();
        let text = self.declare(callee.result, &format!("{}({})", callee.name, arguments.join(", ")));
        self.use_place(&Place { text, of: callee.result, is_writable: true });
    }

    /// Writes `opening {`, whatever `inside` writes, and `}`.
    fn braces(&mut self, opening: &str, inside: impl FnOnce(&mut Self)) {
        let (places, arrays) = (self.scope.clone(), self.arrays.len());
        self.line(format!("{opening} {{").trim_start());
        self.indent += 1;
        inside(self);
        self.indent -= 1;
        self.line("}");
        self.scope = places;
        self.arrays.truncate(arrays);
    }

    fn statements(&mut self, count: u32, nesting: Nesting) {
        let nested = if nesting.depth < DEEPEST_NESTING { NESTED_STATEMENTS } else { &[] };
        for _ in 0..count {
            let statement = self.random.weighted(&[SIMPLE_STATEMENTS, nested].concat());
            self.statement(statement, nesting);
        }
        self.probe(nesting);
        self.use_some(if nesting.depth == 0 { 50 } else { 10 });
    }

    fn statement(&mut self, statement: Statement, nesting: Nesting) {
        let inner = Nesting { depth: nesting.depth + 1, ..nesting };
        match statement {
            Statement::Declare => {
                let of = self.any_type();
                let value = self.expression(of, 2);
                self.declare(of, &value);
            }
            Statement::Input => {
                let of = self.integer_type();
                self.declare_input(of);
            }
            Statement::Assign => {
                // A pointer could otherwise outlive a local array.
                let is_safe = self.arrays.len() == 1;
                if let Some(place) = self.place(|place| place.is_writable && (is_safe || place.of != Pointer)) {
                    let value = self.expression(place.of, 2);
                    self.line(&format!("{} = {value};", place.text));
                }
            }
            Statement::Use => self.use_some(15),
            Statement::Probe => self.probe(nesting),
            Statement::Fault => self.fault(),
            Statement::Call => {
                let affordable =
                    self.callees.iter().filter(|callee| self.probes + callee.probes * nesting.runs < PROBE_BUDGET);
                if let Some(callee) = self.random.choice(affordable.cloned().collect::<Vec<_>>()) {
                    self.probes += callee.probes * nesting.runs;
                    self.call(&callee);
                }
            }
            Statement::Escape => {
                let of = self.integer_type();
                let value = self.expression(of, 1);
                let name = self.declare(of, &value);
                self.line(&format!("touch(&{name}, sizeof {name});"));
            }
            Statement::Loop => self.repeat(Nesting { runs: nesting.runs * MOST_ROUNDS, ..inner }),
            Statement::Branch => {
                for opening in ["if (input() & 8)", "else"] {
                    self.braces(opening, |this| this.statements(2, inner));
                }
            }
            Statement::Switch => self.braces("switch (input() % 4)", |this| {
                for (label, ending) in
                    [("case 0:", "break;"), ("case 1:", "/* falls through */"), ("default:", "break;")]
                {
                    this.braces(label, |this| {
                        this.statement(Statement::Assign, inner);
                        if this.random.bool() {
                            this.statements(1, inner);
                        }
                    });
                    this.line(ending);
                }
            }),
            // Two arrays whose lives do not overlap can share a slot.
            Statement::Arrays => (0..2).for_each(|_| self.braces("", |this| this.array(inner))),
            Statement::Pressure if nesting.depth == 0 => self.braces("", |this| this.pressure(nesting)),
            Statement::Pressure => {}
        }
    }

    fn repeat(&mut self, nesting: Nesting) {
        let rounds = self.declare(Signed(32), &format!("{MOST_ROUNDS} - input() % 2"));
        self.freeze_last();
        let total = self.declare(Unsigned(64), "0");
        let counter = format!("k{}", self.next_serial());
        let (of, start, term) = match self.random.u32(..4) {
            0 => (Pointer, self.random.pick(&self.arrays), format!("*{counter}")),
            _ => (Signed(32), "0".into(), counter.clone()),
        };
        let opening =
            format!("for ({} {counter} = {start}; {counter} < {start} + {rounds}; {counter}++)", of.spelling());
        self.braces(&opening, |this| {
            let addend = this.expression(Unsigned(64), 1);
            this.line(&format!("{total} = {total} * 5 + (u64){addend} + {term};"));
            this.bind(&counter, of);
            this.freeze_last();
            this.statements(3, nesting);
        });
        self.line(&format!("sink({total});"));
    }

    fn array(&mut self, nesting: Nesting) {
        let of = if self.random.bool() { Unsigned(32) } else { self.integer_type() };
        let name = format!("a{}", self.next_serial());
        let (first, third) = (self.expression(of, 1), self.expression(of, 1));
        self.line(&format!("{} {name}[{ARRAY_LENGTH}] = {{{first}, 0, {third}}};", of.spelling()));
        self.line(&format!("touch({name}, sizeof {name});"));
        self.bind(&format!("{name}[1]"), of);
        if of == Unsigned(32) {
            self.line(&format!("expose({name}, sizeof {name});"));
            let offset = self.random.u32(..ARRAY_LENGTH);
            self.declare(Pointer, &format!("{name} + {offset}"));
            self.arrays.push(name);
        }
        self.statements(2, nesting);
    }

    /// More live values than there are registers to keep across a call.
    fn pressure(&mut self, nesting: Nesting) {
        let outer = self.scope.len();
        for _ in 0..self.random.u32(8..18) {
            let of = self.number_type();
            self.declare_input(of);
        }
        let mut live = self.scope[outer..].to_vec();
        self.random.shuffle(&mut live);
        for half in live.chunks(live.len().div_ceil(2)) {
            self.probe(nesting);
            half.iter().for_each(|place| self.use_place(place));
            self.fault();
        }
    }

    fn function(&mut self, name: String) {
        let result = self.number_type();
        let parameters: Vec<_> = (0..self.random.pick(&[1, 2, 3, 4, 6, 10])).map(|_| self.any_type()).collect();
        let list: Vec<_> =
            parameters.iter().enumerate().map(|(index, of)| format!("{} p{index}", of.spelling())).collect();
        let opening = format!("{} {} {name}({})", self.random.weighted(LINKAGES), result.spelling(), list.join(", "));
        self.probes = 0;
        self.braces(&opening, |this| {
            for (index, &of) in parameters.iter().enumerate() {
                // The rest are never used, and only the caller knows them.
                if this.random.percent(75) {
                    this.bind(&format!("p{index}"), of);
                }
            }
            let count = this.random.u32(5..11);
            this.statements(count, Nesting { depth: 0, runs: 1 });
            let value = this.expression(result, 2);
            this.line(&format!("return {value};"));
        });
        self.callees.push(Callee { name, result, parameters, probes: self.probes });
    }

    fn main(&mut self) {
        self.braces("int main(void)", |this| {
            for of in [Unsigned(64), Signed(32), DOUBLE] {
                this.declare_input(of);
            }
            let inputs = this.scope.len();
            for callee in this.callees.clone() {
                this.call(&callee);
                this.scope.truncate(inputs);
            }
            this.line("probe(0);");
            this.line("return 0;");
        });
    }
}
