//! Random calls, most of them right: the result is an object that passes every check, or an error that names a call.

use fastrand::Rng;
use limpid::ErrorKind;
use limpid::builder::*;

use crate::support::configurations;

const SCALARS: [Type; 9] =
    [Type::BOOL, Type::I8, Type::I16, Type::I32, Type::I64, Type::I128, Type::F32, Type::F64, Type::POINTER];

struct Monkey<'a> {
    random: Rng,
    body: Body<'a>,
    types: Vec<Type>,
    /// Those of the entry, and then those of the current block.
    values: Vec<Value>,
    locals: Vec<(Local, Type)>,
    callee: (Function, Vec<Type>),
    scope: Scope,
}

impl Monkey<'_> {
    fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
        choices[random.usize(..choices.len())]
    }

    fn ty(&mut self) -> Type {
        Self::pick(&mut self.random, &self.types)
    }

    fn integer_type(&mut self) -> Type {
        Self::pick(&mut self.random, &SCALARS[..6])
    }

    /// Now and then it has another type.
    fn value(&mut self, ty: Type) -> Value {
        let is_careless = self.random.u32(..200) == 0;
        let known: Vec<Value> = self.values.iter().copied().filter(|value| is_careless || value.ty() == ty).collect();
        match self.random.choice(known).filter(|_| self.random.u32(..4) != 0) {
            Some(value) => value,
            None if SCALARS[..6].contains(&ty) => Value::integer(ty, self.random.i128(-1..=1)),
            None => Value::zero(ty),
        }
    }

    fn variable(&mut self, ty: Type) -> Variable {
        let module = self.body.module();
        let byte = module.debug_scalar("byte", Type::I8, Encoding::Unsigned);
        let bytes = module.debug_array(byte, module.size_of(ty));
        self.body.debug_variable(self.scope, "x", bytes, 1)
    }

    fn step(&mut self) -> Option<Value> {
        use Operation::*;
        let (ty, integer) = (self.ty(), self.integer_type());
        let (any, address) = (self.value(ty), self.value(Type::POINTER));
        let (left, right, condition) = (self.value(integer), self.value(integer), self.value(Type::BOOL));
        let (local, local_type) = Self::pick(&mut self.random, &self.locals);
        let number = Self::pick(&mut self.random, &SCALARS[..8]);
        Some(match self.random.u32(..18) {
            0 | 1 => {
                let all = [Add, Multiply, Divide, RemainderUnsigned, Xor, ShiftLeft, ShiftRight, ShiftRightUnsigned];
                self.body.binary(Self::pick(&mut self.random, &all), left, right)
            }
            2 => self.body.compare(Self::pick(&mut self.random, &[Comparison::Less, Comparison::Above]), left, right),
            3 => self.body.convert(Conversion::Signed, left, number),
            4 => {
                let value = self.value(number);
                self.body.convert(Conversion::Unsigned, value, integer)
            }
            5 => self.body.select(condition, any, Value::zero(ty)),
            6 => self.body.load(ty, address),
            7 => self.body.slot(ty),
            8 => self.body.element_address(ty, address, left),
            9 => self.body.get(local),
            10 => {
                let arguments: Vec<Value> = self.callee.1.clone().into_iter().map(|ty| self.value(ty)).collect();
                self.body.call(self.callee.0, &arguments)
            }
            11 if !SCALARS.contains(&ty) => {
                let member = self.body.extract(any, 0);
                self.body.insert(Value::zero(ty), 0, member)
            }
            choice => {
                match choice {
                    12 => self.body.store(any, address),
                    13 => {
                        let value = self.value(local_type);
                        self.body.set(local, value);
                    }
                    14 => {
                        let variable = self.variable(ty);
                        self.body.debug_value(variable, any);
                    }
                    15 => {
                        let variable = self.variable(ty);
                        self.body.debug_declare(variable, Expression::from(address).plus(self.random.i64(-8..8)));
                    }
                    16 => {
                        let variable = self.variable(Type::POINTER);
                        let parameter = self.body.parameter(self.random.usize(..self.callee.1.len()));
                        if [Type::I64, Type::POINTER].contains(&parameter.ty()) {
                            self.body.debug_value(variable, Expression::entry_value(parameter).plus(1));
                        }
                    }
                    _ => self.body.debug_position(self.scope, self.random.u32(..9), self.random.u32(..)),
                }
                return None;
            }
        })
    }

    fn fill(mut self, result: Type) {
        self.scope = self.body.debug_scope(self.scope, 1, 1);
        self.values.extend((0..self.callee.1.len()).map(|index| self.body.parameter(index)));
        for _ in 0..3 {
            let ty = self.ty();
            let (variable, value) = (self.variable(ty), self.value(ty));
            let local = self.body.local(ty, Some(variable));
            self.body.set(local, value);
            self.locals.push((local, ty));
        }
        let mut blocks = vec![self.body.current_block()];
        blocks.extend((0..4).map(|_| self.body.block()));
        let shared = self.values.len();
        for &block in &blocks {
            self.body.switch_to(block);
            for _ in 0..self.random.u32(..8) {
                let value = self.step();
                self.values.extend(value);
            }
            let [first, second] = [(); 2].map(|()| Self::pick(&mut self.random, &blocks));
            let integer = self.integer_type();
            let (condition, number, returned) = (self.value(Type::BOOL), self.value(integer), self.value(result));
            match self.random.u32(..6) {
                0 => self.body.return_value(returned),
                1 => self.body.jump(first),
                2 => self.body.switch(number, &[(0, first), (1, first)], second),
                _ => self.body.branch(condition, first, second),
            }
            if self.random.u32(..20) != 0 {
                self.values.truncate(shared);
            }
        }
    }
}

fn module(seed: u64) -> Module {
    let (mut random, mut module, mut types) = (Rng::with_seed(seed), Module::new(), SCALARS.to_vec());
    for _ in 0..2 {
        let fields: Vec<Type> = (0..random.u32(1..4)).map(|_| Monkey::pick(&mut random, &types)).collect();
        types.extend([module.structure(&fields), module.array(fields[0], random.u64(1..4))]);
    }
    let parameters: Vec<Type> = (0..random.u32(1..10)).map(|_| Monkey::pick(&mut random, &types)).collect();
    let (result, file) = (Monkey::pick(&mut random, &types), module.debug_file("/", "monkey"));
    let function = module.function("f", &Signature::new(&parameters, result), Linkage::External);
    let mut body = module.define(function);
    let scope = body.debug_function("f", file, 1, None);
    let (values, locals, callee) = (vec![function.into()], Vec::new(), (function, parameters));
    Monkey { random, body, types, values, locals, callee, scope }.fill(result);
    module
}

#[test]
fn random_calls_give_a_checked_object_or_name_a_call() {
    let seeds = std::env::var("LIMPID_SEEDS").map_or(120, |count| count.parse().unwrap());
    let mut compiled = 0;
    for (seed, (target, level)) in (0..seeds).zip(std::iter::repeat_with(configurations).flatten()) {
        let module = module(seed);
        match module.compile(&target.options(level)) {
            Ok(_) => compiled += 1,
            Err(error) => assert!(
                error.kind() == ErrorKind::Input && error.call_site().is_some() && !error.message().contains("support"),
                "seed {seed}, {target:?}, {level:?}: {error}\n{}",
                module.to_ir().unwrap_or_default()
            ),
        }
    }
    assert!((seeds / 2..seeds).contains(&compiled), "{compiled} of {seeds} compiled");
}
