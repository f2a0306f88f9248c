//! Random C signatures, as two files: one calls, the other is called, and each checks every scalar that it receives.

use fastrand::Rng;

use crate::random::Choose;

/// What the program prints if every value arrived.
pub const ALL_ARRIVED: &str = "done\n";

const STRUCTURES: usize = 10;
const FUNCTIONS: usize = 20;

pub struct Program {
    pub caller: String,
    pub callee: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Boolean,
    /// An integer that is narrower than `int`.
    Narrow(&'static str),
    Integer(&'static str),
    Pointer,
    Real(&'static str),
    Structure(usize),
}

const NARROW: &[Type] = &[
    Type::Boolean,
    Type::Narrow("signed char"),
    Type::Narrow("unsigned char"),
    Type::Narrow("short"),
    Type::Narrow("unsigned short"),
];
const INT: Type = Type::Integer("int");
const LONG: Type = Type::Integer("long");
const FLOAT: Type = Type::Real("float");
const DOUBLE: Type = Type::Real("double");
const WIDE: &[Type] = &[INT, Type::Integer("unsigned"), LONG, Type::Integer("__int128"), Type::Pointer];
const REAL: &[Type] = &[FLOAT, DOUBLE, Type::Real("long double")];

impl Type {
    fn spelling(self) -> String {
        match self {
            Self::Boolean => "_Bool".into(),
            Self::Pointer => "void *".into(),
            Self::Narrow(name) | Self::Integer(name) | Self::Real(name) => name.into(),
            Self::Structure(index) => format!("struct record{index}"),
        }
    }

    /// The type in which a variadic argument travels.
    fn promoted(self) -> Self {
        match self {
            Self::Boolean | Self::Narrow(_) => INT,
            FLOAT => DOUBLE,
            other => other,
        }
    }
}

/// The two ends of one value's journey.
struct Transfer {
    /// Declares the variable and gives it its value.
    send: String,
    /// Compares a variable of the same name with that value.
    check: String,
}

struct Generator {
    random: Rng,
    /// For each structure, the path to each scalar in it.
    structures: Vec<Vec<(String, Type)>>,
    declarations: String,
    caller: String,
    callee: String,
}

pub fn generate(seed: u64) -> Program {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        structures: Vec::new(),
        declarations: "#include <stdarg.h>\nint puts(const char *);\nstatic volatile int widened;\n".into(),
        caller: String::new(),
        callee: String::new(),
    };
    (0..STRUCTURES).for_each(|_| generator.structure());
    (0..FUNCTIONS).for_each(|index| generator.function(&format!("function{index}")));
    let Generator { declarations, caller, callee, .. } = generator;
    let calls: String = (0..FUNCTIONS).map(|index| format!("  call_function{index}();\n")).collect();
    let main = format!("int main(void) {{\n{calls}  puts({:?});\n}}\n", ALL_ARRIVED.trim_end());
    Program { caller: format!("{declarations}{caller}{main}"), callee: format!("{declarations}{callee}") }
}

impl Generator {
    fn scalars(&self, name: &str, of: Type) -> Vec<(String, Type)> {
        let Type::Structure(index) = of else { return vec![(name.to_owned(), of)] };
        self.structures[index].iter().map(|(path, scalar)| (format!("{name}{path}"), *scalar)).collect()
    }

    fn structures_of_at_most(&self, scalars: usize) -> Vec<Type> {
        (0..self.structures.len())
            .filter(|&index| self.structures[index].len() <= scalars)
            .map(Type::Structure)
            .collect()
    }

    /// The palettes aim at the conventions' classes: homogeneous aggregates, mixed words, packed words, and memory.
    fn structure(&mut self) {
        let palette = match self.random.u32(..5) {
            0 => vec![self.random.pick(REAL)],
            1 => vec![LONG, DOUBLE, FLOAT],
            2 => [NARROW, &[INT, FLOAT]].concat(),
            _ => [NARROW, WIDE, REAL, &self.structures_of_at_most(4)].concat(),
        };
        let (mut members, mut scalars) = (String::new(), Vec::new());
        for index in 0..self.random.weighted(&[(2, 1), (4, 2), (2, 3), (2, 4), (1, 5)]) {
            let member = self.random.pick(&palette);
            if self.random.percent(25) {
                let length = self.random.u32(1..4);
                members += &format!(" {} m{index}[{length}];", member.spelling());
                scalars.extend((0..length).flat_map(|element| self.scalars(&format!(".m{index}[{element}]"), member)));
            } else {
                members += &format!(" {} m{index};", member.spelling());
                scalars.extend(self.scalars(&format!(".m{index}"), member));
            }
        }
        self.declarations += &format!("{} {{{members} }};\n", Type::Structure(self.structures.len()).spelling());
        self.structures.push(scalars);
    }

    fn constant(&mut self, of: Type) -> String {
        let (high, low) = (self.random.u64(..), self.random.u64(..));
        let value = match of {
            Type::Boolean => (low & 1).to_string(),
            Type::Pointer => format!("{low:#x}ul"),
            Type::Real(_) => format!("{}0x1.{high:016x}{low:016x}p{}L", self.random.pick(&["", "-"]), low % 20),
            _ => format!("((unsigned __int128){high:#x}ul << 64 | {low:#x}ul)"),
        };
        format!("({}){value}", of.spelling())
    }

    fn transfer(&mut self, function: &str, name: &str, of: Type) -> Transfer {
        let mut transfer = Transfer { send: format!("  {} {name};\n", of.spelling()), check: String::new() };
        for (path, scalar) in self.scalars(name, of) {
            let constant = self.constant(scalar);
            // Storing a whole `int` shows whether the sender extended the value where the receiver relies on it.
            let received = if NARROW.contains(&scalar) { format!("(widened = {path}, widened)") } else { path.clone() };
            transfer.send += &format!("  {path} = {constant};\n");
            transfer.check += &format!("  if ({received} != {constant}) puts(\"{function}: {path} is wrong\");\n");
        }
        transfer
    }

    fn function(&mut self, name: &str) {
        let structures = self.structures_of_at_most(usize::MAX);
        let everything = [NARROW, WIDE, REAL, &structures].concat();
        // Narrow palettes run one class of registers dry.
        let palette = match self.random.u32(..4) {
            0 => [NARROW, WIDE].concat(),
            1 => [REAL, REAL, &structures].concat(),
            _ => everything.clone(),
        };
        let count = self.random.pick(&[1, 2, 4, 7, 9, 12, 16, 24]);
        let is_variadic = self.random.percent(30);
        let named = if is_variadic { self.random.usize(1..=count) } else { count };

        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        let (mut sends, mut fetches, mut checks) = (String::new(), String::new(), String::new());
        for index in 0..count {
            let (argument, mut of) = (format!("argument{index}"), self.random.pick(&palette));
            // `va_start` also needs the last named parameter to have a promoted type.
            if is_variadic && index + 1 >= named {
                of = of.promoted();
            }
            let spelling = of.spelling();
            if index < named {
                parameters.push(format!("{spelling} {argument}"));
            } else {
                fetches += &format!("  {spelling} {argument} = va_arg(rest, {spelling});\n");
            }
            let transfer = self.transfer(name, &argument, of);
            sends += &transfer.send;
            checks += &transfer.check;
            arguments.push(argument);
        }
        if is_variadic {
            parameters.push("...".into());
            fetches = format!("  va_list rest;\n  va_start(rest, argument{});\n{fetches}  va_end(rest);\n", named - 1);
        }

        let returned = self.random.pick(&everything);
        let Transfer { send: send_result, check: check_result } = self.transfer(name, "result", returned);
        let prototype = format!("{} {name}({})", returned.spelling(), parameters.join(", "));
        let call = format!("  {} result = {name}({});\n", returned.spelling(), arguments.join(", "));
        self.declarations += &format!("{prototype};\n");
        self.callee += &format!("{prototype} {{\n{fetches}{checks}{send_result}  return result;\n}}\n");
        self.caller += &format!("void call_{name}(void) {{\n{sends}{call}{check_result}}}\n");
    }
}
