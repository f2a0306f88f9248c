//! Calls, and the instructions that end a block.

use super::body::{Item, items};
use super::table::{Checked, require};
use super::{Block, Body, Convention, Function, Passing, Signature, Type, Value};

/// What a call goes to. A [`Function`] converts to one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Callee<'a> {
    /// A function of the module.
    Direct(Function),
    /// The function at this address, which must have this signature.
    Indirect(Value, &'a Signature),
}

impl From<Function> for Callee<'_> {
    fn from(function: Function) -> Self {
        Callee::Direct(function)
    }
}

impl Signature {
    /// What stands before the function's name in a call or a definition, but for the result's type.
    pub(super) fn write_prefix(&self, line: &mut Vec<Item>) {
        line.extend(items![match self.convention {
            Convention::C => "",
            Convention::Tail => "tailcc ",
            Convention::SwiftTail => "swifttailcc ",
        }]);
        write_passing(self.result.1, line);
    }

    /// The parameter list, with the values that there are.
    pub(super) fn write_parameters(&self, values: &[Value], line: &mut Vec<Item>) {
        for index in 0..self.parameters.len().max(values.len()) {
            let (ty, passing) = self.parameters.get(index).copied().unwrap_or_else(|| (values[index].ty, None));
            line.extend(items![if index == 0 { "" } else { ", " }, ty]);
            if passing.is_some() || index < values.len() {
                line.extend(items![" "]);
            }
            write_passing(passing, line);
            line.extend(values.get(index).copied().map(Item::Bare));
        }
    }

    /// What ends the parameter list, except in a call's arguments.
    pub(super) fn closing(&self) -> &'static str {
        match (self.is_variadic, self.parameters.is_empty()) {
            (false, _) => ")",
            (true, false) => ", ...)",
            (true, true) => "...)",
        }
    }
}

fn write_passing(passing: Option<Passing>, line: &mut Vec<Item>) {
    match passing {
        None => {}
        Some(Passing::SignExtended) => line.extend(items!["signext "]),
        Some(Passing::ZeroExtended) => line.extend(items!["zeroext "]),
        Some(Passing::Copy(ty)) => line.extend(items!["byval(", ty, ") "]),
        Some(Passing::ResultAddress(ty)) => line.extend(items!["sret(", ty, ") "]),
        Some(Passing::AsyncContext) => line.extend(items!["swiftasync "]),
    }
}

impl Body<'_> {
    /// Calls a function. If that returns [`Type::VOID`], the value has that type and nothing can use it.
    ///
    /// ```
    /// # use limpid::builder::*;
    /// let mut module = Module::new();
    /// let puts = module.function("puts", &Signature::new(&[Type::POINTER], Type::I32), Linkage::External);
    /// let main = module.function("main", &Signature::new(&[], Type::I32), Linkage::External);
    /// let greeting = module.string("Hello, world");
    /// let mut body = module.define(main);
    /// body.call(puts, &[greeting.into()]);
    /// body.return_value(0);
    /// # module.to_ir()?;
    /// # Ok::<(), limpid::Error>(())
    /// ```
    #[track_caller]
    pub fn call<'a>(&mut self, callee: impl Into<Callee<'a>>, arguments: &[Value]) -> Value {
        self.attempt(Value::VOID, |body| body.write_call("call ", callee.into(), arguments))
    }

    /// Ends the block by leaving this function for another, so that the stack does not grow, at any level of
    /// optimisation. No argument may point into this function's [slots](Body::slot).
    ///
    /// The two must have one convention and one result. With [`Convention::C`], they must have one signature.
    #[track_caller]
    pub fn tail_call<'a>(&mut self, callee: impl Into<Callee<'a>>, arguments: &[Value]) {
        self.attempt((), |body| {
            let callee = callee.into();
            let (own, (_, other)) = (&body.data().signature, body.resolve(callee)?);
            require!(
                (own.convention, own.result) == (other.convention, other.result),
                "a tail call needs a callee with the caller's convention and result"
            );
            require!(
                own.convention != Convention::C || (own == other && !own.is_variadic),
                "with C's convention, a tail call needs a callee with the caller's signature, which is not variadic"
            );
            match body.write_call("musttail call ", callee, arguments)? {
                Value::VOID => body.end(items!["ret void"], &[]),
                result => body.end(items!["ret ", result], &[]),
            }
        })
    }

    /// Ends the block by going to another.
    #[track_caller]
    pub fn jump(&mut self, target: Block) {
        self.attempt((), |body| body.end(items!["br ", target], &[target]))
    }

    /// Ends the block by going to one of two others, by a [`Type::BOOL`].
    #[track_caller]
    pub fn branch(&mut self, condition: impl Into<Value>, then: Block, otherwise: Block) {
        self.attempt((), |body| {
            let condition = body.typed_operand(condition, Type::BOOL, "the condition")?;
            body.end(items!["br ", condition, ", ", then, ", ", otherwise], &[then, otherwise])
        })
    }

    /// Ends the block by going to that of the case that equals an integer, or to `otherwise`. No two may be equal.
    #[track_caller]
    pub fn switch(&mut self, value: impl Into<Value>, cases: &[(i128, Block)], otherwise: Block) {
        self.attempt((), |body| {
            let value = body.operand(value)?;
            require!(value.ty.is_integer(), "the value has type {}, and must be an integer", value.ty.text());
            let mut line = items!["switch ", value, ", ", otherwise, " ["].to_vec();
            for &(number, block) in cases {
                line.extend(items![" ", body.operand(Value::integer(value.ty, number))?, ", ", block]);
            }
            let targets: Vec<Block> = cases.iter().map(|&(_, block)| block).chain([otherwise]).collect();
            body.end(line.into_iter().chain(items![" ]"]), &targets)
        })
    }

    /// Ends the block by returning a value of the function's result type.
    #[track_caller]
    pub fn return_value(&mut self, value: impl Into<Value>) {
        self.attempt((), |body| {
            let value = body.typed_operand(value, body.data().signature.result.0, "the returned value")?;
            body.end(items!["ret ", value], &[])
        })
    }

    /// Ends the block by returning from a function that has no result.
    #[track_caller]
    pub fn return_void(&mut self) {
        self.attempt((), |body| {
            let result = body.data().signature.result.0;
            require!(result == Type::VOID, "the function must return a value of type {}", result.text());
            body.end(items!["ret void"], &[])
        })
    }

    /// Ends the block with the promise that control never gets here, as after a call of `exit`.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.attempt((), |body| body.end(items!["unreachable"], &[]))
    }

    fn end(&mut self, line: impl IntoIterator<Item = Item>, targets: &[Block]) -> Checked<()> {
        let successors = targets.iter().map(|&target| self.check_block(target)).collect::<Checked<_>>()?;
        self.instruction(Type::VOID, line)?;
        let block = self.block;
        self.data_mut().blocks[block].successors = Some(successors);
        Ok(())
    }

    /// The callee's address and signature.
    fn resolve<'a>(&'a self, callee: Callee<'a>) -> Checked<(Value, &'a Signature)> {
        match callee {
            Callee::Direct(function) => Ok((function.into(), self.module.signature(function)?)),
            Callee::Indirect(address, signature) => {
                self.module.check_signature(signature)?;
                Ok((self.typed_operand(address, Type::POINTER, "the callee")?, signature))
            }
        }
    }

    fn write_call(&mut self, keyword: &'static str, callee: Callee, arguments: &[Value]) -> Checked<Value> {
        let (address, signature) = self.resolve(callee)?;
        let (given, wanted, result) = (arguments.len(), signature.parameters.len(), signature.result.0);
        require!(
            given == wanted || (given > wanted && signature.is_variadic),
            "the callee takes {wanted} arguments, but {given} are given"
        );
        for (index, &argument) in arguments.iter().enumerate() {
            let ty = signature.parameters.get(index).map_or(argument.ty, |parameter| parameter.0);
            self.operand(argument)?.ty.expect(ty, format_args!("argument {index}"))?;
        }
        let mut line = items![keyword].to_vec();
        signature.write_prefix(&mut line);
        line.extend(items![result, " "]);
        if signature.is_variadic {
            line.extend(items!["("]);
            for (index, &(ty, _)) in signature.parameters.iter().enumerate() {
                line.extend(items![if index == 0 { "" } else { ", " }, ty]);
            }
            line.extend(items![signature.closing(), " "]);
        }
        line.extend(items![Item::Bare(address), "("]);
        signature.write_parameters(arguments, &mut line);
        line.extend(items![")"]);
        // LLVM wants a position on each call of a function that has debug information.
        let position = self.position;
        self.position = position.or(self.data().debug.start());
        let result = self.instruction(result, line);
        self.position = position;
        result
    }
}
