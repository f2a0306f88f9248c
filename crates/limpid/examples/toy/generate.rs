//! Turns a Toy program into a Limpid module. Debugging costs only the calls whose names start with `debug_`.

use std::collections::HashMap;

use limpid::builder::{
    Body, Comparison, Conversion, DebugType, Encoding, File, Function, Global, Language, Linkage, Local, Module,
    Operation, Scope, Signature, Storage, Type, Value,
};

use super::syntax::{self, Block, Expression, Program, Result, Statement, Token};

/// What a name stands for.
#[derive(Clone, Copy)]
enum Meaning {
    Local(Local),
    Global(Global),
    Function(Function, usize),
}

/// What all functions share.
struct Unit<'a> {
    names: HashMap<&'a str, Meaning>,
    file: File,
    int: DebugType,
    printf: Function,
    format: Global,
}

pub fn module(program: &Program, directory: &str, path: &str) -> Result<Module> {
    let mut module = Module::new();
    let file = module.debug_file(directory, path);
    module.debug_unit(file, Language::C, "toy");
    let int = module.debug_scalar("int", Type::I64, Encoding::Signed);
    let printf = module.function("printf", &Signature::new(&[Type::POINTER], Type::I32).variadic(), Linkage::External);
    let mut unit = Unit { names: HashMap::new(), file, int, printf, format: module.string("%ld\n") };

    for &(name, value) in &program.globals {
        let global = module.global(name.text, Type::I64, Storage::Mutable, Linkage::Internal);
        module.initialize(global, value);
        module.debug_global(global, name.text, int, file, name.line);
        unit.declare(name, Meaning::Global(global))?;
    }
    // All functions are declared first, so that each can call any.
    let mut functions = Vec::new();
    for syntax::Function { name, parameters, .. } in &program.functions {
        let signature = Signature::new(&vec![Type::I64; parameters.len()], Type::I64);
        let linkage = if name.text == "main" { Linkage::External } else { Linkage::Internal };
        let function = module.function(name.text, &signature, linkage);
        unit.declare(*name, Meaning::Function(function, parameters.len()))?;
        functions.push(function);
    }
    for (source, function) in program.functions.iter().zip(functions) {
        unit.define(source, module.define(function))?;
    }
    Ok(module)
}

impl<'a> Unit<'a> {
    fn declare(&mut self, name: Token<'a>, meaning: Meaning) -> Result<()> {
        let is_taken = name.text == "printf" || self.names.insert(name.text, meaning).is_some();
        if is_taken { Err(name.error("this name is taken")) } else { Ok(()) }
    }

    fn define(&self, source: &syntax::Function, mut body: Body) -> Result<()> {
        let scope = body.debug_function(source.name.text, self.file, source.name.line, Some(self.int));
        let mut locals = Vec::new();
        for (index, name) in source.parameters.iter().enumerate() {
            let variable = body.debug_parameter(name.text, self.int, name.line);
            let local = body.local(Type::I64, Some(variable));
            body.set(local, body.parameter(index));
            locals.push((name.text, local));
        }
        let mut generator = Generator { unit: self, body, scope, locals };
        generator.block(&source.body)?;
        generator.body.return_value(0_i64);
        Ok(())
    }
}

struct Generator<'a> {
    unit: &'a Unit<'a>,
    body: Body<'a>,
    scope: Scope,
    /// Those that are in scope, innermost last.
    locals: Vec<(&'a str, Local)>,
}

impl<'a> Generator<'a> {
    fn meaning(&self, name: Token) -> Result<Meaning> {
        let local = self.locals.iter().rfind(|local| local.0 == name.text).map(|local| Meaning::Local(local.1));
        local.or(self.unit.names.get(name.text).copied()).ok_or_else(|| name.error("this name is not defined"))
    }

    fn block(&mut self, block: &Block<'a>) -> Result<()> {
        let (scope, local_count) = (self.scope, self.locals.len());
        for (start, statement) in &block.statements {
            self.body.debug_position(self.scope, start.line, start.column);
            self.statement(statement)?;
        }
        self.body.debug_position(self.scope, block.end.line, block.end.column);
        self.scope = scope;
        self.locals.truncate(local_count);
        Ok(())
    }

    fn statement(&mut self, statement: &Statement<'a>) -> Result<()> {
        match statement {
            Statement::Let(name, value) => {
                let value = self.expression(value)?;
                // A scope of its own keeps the variable from hiding another of its name before this point.
                self.scope = self.body.debug_scope(self.scope, name.line, name.column);
                let variable = self.body.debug_variable(self.scope, name.text, self.unit.int, name.line);
                let local = self.body.local(Type::I64, Some(variable));
                self.body.set(local, value);
                self.locals.push((name.text, local));
            }
            Statement::Assign(name, value) => match (self.meaning(*name)?, self.expression(value)?) {
                (Meaning::Local(local), value) => self.body.set(local, value),
                (Meaning::Global(global), value) => self.body.store(value, global),
                (Meaning::Function(..), _) => return Err(name.error("a function cannot be assigned")),
            },
            Statement::Print(value) => {
                let value = self.expression(value)?;
                self.body.call(self.unit.printf, &[self.unit.format.into(), value]);
            }
            Statement::Return(value) => {
                let value = self.expression(value)?;
                self.body.return_value(value);
                // Whatever follows goes in a block that nothing leads to, which the builder drops.
                let rest = self.body.block();
                self.body.switch_to(rest);
            }
            Statement::If(condition, then, otherwise) => {
                let [first, second, end] = [(); 3].map(|()| self.body.block());
                let condition = self.condition(condition)?;
                self.body.branch(condition, first, second);
                for (start, block) in [(first, Some(then)), (second, otherwise.as_ref())] {
                    self.body.switch_to(start);
                    block.map(|block| self.block(block)).transpose()?;
                    self.body.jump(end);
                }
                self.body.switch_to(end);
            }
            Statement::While(condition, block) => {
                let [test, start, end] = [(); 3].map(|()| self.body.block());
                self.body.jump(test);
                self.body.switch_to(test);
                let condition = self.condition(condition)?;
                self.body.branch(condition, start, end);
                self.body.switch_to(start);
                self.block(block)?;
                self.body.jump(test);
                self.body.switch_to(end);
            }
        }
        Ok(())
    }

    fn condition(&mut self, expression: &Expression) -> Result<Value> {
        let value = self.value(expression)?;
        Ok(if value.ty() == Type::BOOL { value } else { self.body.compare(Comparison::NotEqual, value, 0_i64) })
    }

    fn expression(&mut self, expression: &Expression) -> Result<Value> {
        let value = self.value(expression)?;
        Ok(self.body.convert(Conversion::Unsigned, value, Type::I64))
    }

    /// A comparison gives a Boolean, and all else an integer.
    fn value(&mut self, expression: &Expression) -> Result<Value> {
        Ok(match expression {
            &Expression::Number(number) => number.into(),
            &Expression::Variable(name) => match self.meaning(name)? {
                Meaning::Local(local) => self.body.get(local),
                Meaning::Global(global) => self.body.load(Type::I64, global),
                Meaning::Function(..) => return Err(name.error("a function can only be called")),
            },
            Expression::Call(name, arguments) => match self.meaning(*name)? {
                Meaning::Function(function, count) if count == arguments.len() => {
                    let arguments: Vec<_> =
                        arguments.iter().map(|each| self.expression(each)).collect::<Result<_>>()?;
                    self.body.call(function, &arguments)
                }
                _ => return Err(name.error("this is not a function of so many arguments")),
            },
            Expression::Negate(operand) => {
                let operand = self.expression(operand)?;
                self.body.negate(operand)
            }
            Expression::Binary(operator, operands) => {
                let (left, right) = (self.expression(&operands[0])?, self.expression(&operands[1])?);
                match *operator {
                    "+" => self.body.binary(Operation::Add, left, right),
                    "-" => self.body.binary(Operation::Subtract, left, right),
                    "*" => self.body.binary(Operation::Multiply, left, right),
                    "/" => self.body.binary(Operation::Divide, left, right),
                    "%" => self.body.binary(Operation::Remainder, left, right),
                    "==" => self.body.compare(Comparison::Equal, left, right),
                    "!=" => self.body.compare(Comparison::NotEqual, left, right),
                    "<" => self.body.compare(Comparison::Less, left, right),
                    "<=" => self.body.compare(Comparison::LessOrEqual, left, right),
                    ">" => self.body.compare(Comparison::Greater, left, right),
                    _ => self.body.compare(Comparison::GreaterOrEqual, left, right),
                }
            }
        })
    }
}
