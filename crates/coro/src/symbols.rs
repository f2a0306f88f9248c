//! The globals that splitting adds or changes.

use std::sync::Arc;

use limpid_ir::{
    Block, Builder, CallingConvention, CastOp, Error, Function, FunctionFlags, FunctionHeader, Global, GlobalId,
    GlobalKind, GlobalNames, Kind, Linkage, Module, ParameterFlags, Result, Signature, Type, Value, Values, limits,
};

use crate::frame::Frame;
use crate::funclet::{Funclet, Role};
use crate::handles::CONVENTION;
use crate::shape::{Coroutine, Form};

pub struct Symbols {
    names: GlobalNames,
    noop: Option<(GlobalId, Function)>,
    /// Async function pointers that take their size from another, once all sizes are known.
    pub size_replacements: Vec<(GlobalId, GlobalId)>,
}

/// The global that a value is the address of.
pub fn global_of(values: &Values, value: Value) -> Option<GlobalId> {
    let source =
        |&value: &Value| if let Kind::Cast(CastOp::Bit, source) = values.kind(value) { Some(source) } else { None };
    let last = std::iter::successors(Some(value), source).take(limits::NESTING as usize).last()?;
    if let Kind::Global(id, 0) = values.kind(last) { Some(id) } else { None }
}

pub fn clear_presplit(module: &mut Module, id: GlobalId) {
    if let GlobalKind::Function(header) = &mut module.globals[id].kind
        && header.attributes.flags.contains(FunctionFlags::PRESPLIT_COROUTINE)
    {
        Arc::make_mut(&mut header.attributes).flags.remove(FunctionFlags::PRESPLIT_COROUTINE);
    }
}

fn internal(name: &[u8], kind: GlobalKind) -> Global {
    Global { name: name.into(), kind, linkage: Linkage::Internal, ..Global::default() }
}

impl Symbols {
    pub fn new(module: &Module) -> Symbols {
        Symbols { names: GlobalNames::of(module), noop: None, size_replacements: Vec::new() }
    }

    /// A function of the C library.
    pub fn library(&mut self, module: &mut Module, name: &str, result: Type, parameter: Type) -> GlobalId {
        self.names.declare(module, name, Signature::plain(CallingConvention::C, result, [parameter]))
    }

    /// The frame of a coroutine that does nothing when it is resumed or destroyed.
    pub fn noop_frame(&mut self, module: &mut Module) -> GlobalId {
        if let Some((frame, _)) = self.noop {
            return frame;
        }
        let signature = Signature::plain(CONVENTION, Type::VOID, [Type::PTR]);
        let header = FunctionHeader { signature, attributes: Arc::default(), personality: None, has_body: true };
        let id = self.names.add(module, internal(b"coro.noop", GlobalKind::Function(Box::new(header))));
        let mut body = Function { id, ..Function::default() };
        body.parameters.push(body.values.add(Kind::Parameter(0), Type::PTR));
        let mut builder = Builder::new(&mut body);
        builder.new_block();
        builder.begin(Block::FIRST);
        builder.terminate(Kind::Return(None), []);

        let ty = module.types.pair(Type::PTR, Type::PTR);
        let address = module.constants.add(Kind::Global(id, 0), Type::PTR);
        let fields = module.constants.list([address; 2]);
        let initializer = Some(module.constants.add(Kind::Elements(fields), ty));
        let kind = GlobalKind::Variable { ty, initializer, is_constant: true };
        self.noop.insert((self.names.add(module, internal(b"coro.noop.frame", kind)), body)).0
    }

    /// Adds the funclets' globals, and fills in the values that depend on them or on the frame.
    pub fn declare_funclets(
        &mut self,
        module: &mut Module,
        coroutine: &mut Coroutine,
        funclets: &[Funclet],
        frame: &Frame,
    ) -> Result<Vec<GlobalId>> {
        let mut ids = vec![coroutine.function.id];
        for funclet in &funclets[1..] {
            let global = funclet_global(module, coroutine, funclet.role);
            let id = self.names.add(module, global);
            if let Role::Continuation(suspend) = funclet.role {
                let address = coroutine.arguments(coroutine.suspends[suspend].call)[1];
                coroutine.function.values[address].kind = Kind::Global(id, 0);
            }
            ids.push(id);
        }
        let values = &mut coroutine.function.values;
        coroutine.sizes.iter().for_each(|&size| values[size].kind = Kind::Bits(frame.size));
        coroutine.alignments.iter().for_each(|&align| values[align].kind = Kind::Bits(frame.align.bytes()));
        if let Form::Async { descriptor, .. } = coroutine.form {
            let size = module.constants.integer(Type::I32, frame.size as i64);
            set_size(module, descriptor, size)?;
        }
        Ok(ids)
    }

    /// Does what had to wait for all coroutines, and gives the bodies that are still to be added.
    pub fn finish(self, module: &mut Module) -> Result<Option<Function>> {
        for (target, source) in self.size_replacements {
            set_size(module, target, descriptor_fields(module, source)?[1])?;
        }
        Ok(self.noop.map(|(_, body)| body))
    }
}

fn funclet_global(module: &Module, coroutine: &Coroutine, role: Role) -> Global {
    let (ramp, values) = (&module.globals[coroutine.function.id], &coroutine.function.values);
    let mut header = module.header(coroutine.function.id).clone();
    let on_frame = || Signature::plain(CONVENTION, Type::VOID, [Type::PTR]);
    let (suffix, signature) = match role {
        Role::Ramp => unreachable!("the ramp is the coroutine's own global"),
        Role::Resume => (".resume".to_owned(), on_frame()),
        Role::Destroy => (".destroy".to_owned(), on_frame()),
        Role::Cleanup => (".cleanup".to_owned(), on_frame()),
        Role::Continuation(suspend) => {
            let call = coroutine.suspends[suspend].call;
            let parameters = module.types.members(values.ty(call)).map(|member| member.0);
            let mut signature = Signature::plain(header.signature.convention, Type::VOID, parameters);
            let (context, receiver) = coroutine.special_parameters(call);
            if coroutine.has_context_register(module) {
                signature.parameters[context].attributes.flags = ParameterFlags::SWIFT_ASYNC;
            }
            receiver.into_iter().for_each(|at| signature.parameters[at].attributes.flags = ParameterFlags::SWIFT_SELF);
            // Swift's tools tell the two kinds of continuation by these manglings.
            let number = limpid_ir::Id::index(suspend);
            let suffix = match global_of(values, coroutine.arguments(call)[2]).map(|id| &*module.globals[id].name) {
                Some(b"__swift_async_resume_project_context") => format!("TQ{number}_"),
                Some(b"__swift_async_resume_get_context") => format!("TY{number}_"),
                _ => format!(".resume.{number}"),
            };
            (suffix, signature)
        }
    };
    header.signature = signature;
    if header.attributes.flags.contains(FunctionFlags::NO_RETURN) {
        Arc::make_mut(&mut header.attributes).flags.remove(FunctionFlags::NO_RETURN);
    }
    // Only the ramp refers to it, so the linker may drop them together.
    Global {
        section: ramp.section.clone(),
        comdat: ramp.comdat,
        align: ramp.align,
        offset: ramp.offset,
        ..internal(&[&ramp.name, suffix.as_bytes()].concat(), GlobalKind::Function(Box::new(header)))
    }
}

/// The members of an async function pointer: the function's relative address, and the size of its context.
fn descriptor_fields(module: &Module, descriptor: GlobalId) -> Result<Vec<Value>> {
    let (global, constants) = (&module.globals[descriptor], &module.constants);
    if let GlobalKind::Variable { initializer: Some(initializer), .. } = global.kind
        && let Kind::Elements(fields) = constants.kind(initializer)
        && constants[fields].get(1).is_some_and(|&size| constants.ty(size) == Type::I32)
    {
        return Ok(constants[fields].to_vec());
    }
    let name = global.display_name();
    Err(Error::at(
        global.offset,
        format!("'@{name}' must be defined as an async function pointer: an address and an i32 size"),
    ))
}

fn set_size(module: &mut Module, descriptor: GlobalId, size: Value) -> Result<()> {
    let mut fields = descriptor_fields(module, descriptor)?;
    fields[1] = size;
    let fields = module.constants.list(fields);
    if let GlobalKind::Variable { ty, initializer, .. } = &mut module.globals[descriptor].kind {
        *initializer = Some(module.constants.add(Kind::Elements(fields), *ty));
    }
    Ok(())
}
