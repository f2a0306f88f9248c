//! Splits AMDGPU's 160-bit buffer fat pointers, `ptr addrspace(7)`, into a resource and a 32-bit offset.
//!
//! | Where | It becomes |
//! |---|---|
//! | An instruction's operand or result | Two values: a `ptr addrspace(8)` and an `i32` |
//! | An argument or a function's result | The structure of those two |
//! | In memory or an aggregate | The `i160` `resource << 32 \| offset` |
//! | A debug record | Two fragments: the resource at bits 0 to 127, the offset at 128 to 159 |
//!
//! An `i160` is smaller than the pointer, but addresses have already been computed for the pointer's size. So memory
//! keeps its layout, and an aggregate that holds a fat pointer is read and written member by member.

mod body;
mod memory;

use limpid_ir::{
    Error, Function, GlobalKind, GlobalNames, Kind, Module, Parameter, ParameterFlags, Result, Shape, Type, Types,
};

const FAT: Type = Type::pointer(7);
const RESOURCE: Type = Type::pointer(8);
const OFFSET: Type = Type::I32;
const RESOURCE_BITS: u32 = 128;
const OFFSET_BITS: u32 = 32;
const PACKED: Type = Type::integer(RESOURCE_BITS + OFFSET_BITS);

pub fn may_have_fat_pointers(module: &Module) -> bool {
    module.triple.is_amdgpu()
}

/// `functions` are the module's verified bodies.
pub fn split_fat_pointers(module: &mut Module, functions: &mut [Function]) -> Result<()> {
    let (mut names, mut types) = (GlobalNames::of(module), TypeMap::default());
    for id in module.globals.ids() {
        let global = &module.globals[id];
        let kind = split_global(module, &mut types, global).map_err(|error| error.or_at(global.offset))?;
        module.globals[id].kind = kind;
        if let GlobalKind::Variable { ty, initializer: Some(value), .. } = &mut module.globals[id].kind
            && module.constants.ty(*value) != *ty
        {
            let is_undefined = module.constants.kind(*value).is_undefined();
            *value = module.constants.add(if is_undefined { Kind::Undefined } else { Kind::Zero }, *ty);
        }
    }
    for function in functions {
        let mut is_affected = false;
        for instruction in function.values.instructions.iter() {
            let element = if let Kind::Alloca { element, .. } = instruction.kind { element } else { Type::VOID };
            is_affected |= types.has_fat(&module.types, instruction.ty) || types.has_fat(&module.types, element);
        }
        let pointees = function.values.argument_attributes.iter().filter_map(|attributes| attributes.pointee);
        if is_affected || pointees.into_iter().any(|pointee| types.has_fat(&module.types, pointee)) {
            *function = body::split(module, &mut names, &mut types, function)?;
        }
    }
    let named = module.types.named().map(|(ty, _)| ty);
    let replaced: Vec<Type> = named.filter(|&ty| types.has_fat(&module.types, ty)).collect();
    replaced.into_iter().for_each(|ty| module.types.forget_name(ty));
    Ok(())
}

/// Keeps the declarations of the replaced intrinsics out of printed IR. The module cannot be verified afterwards.
pub fn forget_fat_intrinsics(module: &mut Module) {
    for global in module.globals.iter_mut() {
        let signature = global.function().map(|header| &header.signature);
        if signature.is_some_and(|own| own.parameters.iter().chain([&own.result]).any(|each| is_fat(each.ty))) {
            global.kind = GlobalKind::Pending;
        }
    }
}

fn split_global(module: &Module, types: &mut TypeMap, global: &limpid_ir::Global) -> Result<GlobalKind> {
    if Type::pointer(global.address_space) == FAT {
        return Err(Error::new("a global cannot be in the address space of buffer fat pointers"));
    }
    let mut kind = global.kind.clone();
    match &mut kind {
        GlobalKind::Variable { ty, initializer, .. } if types.has_fat(&module.types, *ty) => {
            let is_blank = |kind: Kind| matches!(kind, Kind::Zero | Kind::Bits(0)) || kind.is_undefined();
            if !initializer.is_none_or(|value| is_blank(module.constants.kind(value))) {
                return Err(Error::new("a global that holds buffer fat pointers must start as zero or undefined"));
            }
            *ty = types.storage(&module.types, *ty)?;
        }
        // An intrinsic's name fixes its type. Its calls are replaced instead.
        GlobalKind::Function(header) if !global.name.starts_with(b"llvm.") => {
            for parameter in header.signature.parameters.iter_mut().chain([&mut header.signature.result]) {
                *parameter = types.parameter(&module.types, *parameter)?;
            }
        }
        _ => {}
    }
    Ok(kind)
}

fn is_fat(ty: Type) -> bool {
    ty.element() == FAT
}

/// What each type becomes.
#[derive(Default)]
struct TypeMap {
    aggregates: hashbrown::HashMap<Type, Type>,
}

impl TypeMap {
    /// The type with an `i160` for each fat pointer.
    fn packed(&mut self, types: &Types, ty: Type) -> Type {
        let Some(aggregate) = types.aggregate(ty) else { return if is_fat(ty) { ty.with_element(PACKED) } else { ty } };
        if let Some(&known) = self.aggregates.get(&ty) {
            return known;
        }
        let mut shape = aggregate.shape.clone();
        match &mut shape {
            Shape::Array { element, .. } => *element = self.packed(types, *element),
            Shape::Struct { fields, .. } => fields.iter_mut().for_each(|field| *field = self.packed(types, *field)),
            Shape::Opaque => {}
        }
        let packed =
            if shape == aggregate.shape { ty } else { types.intern(shape).expect("it is no larger than before") };
        self.aggregates.insert(ty, packed);
        packed
    }

    fn has_fat(&mut self, types: &Types, ty: Type) -> bool {
        self.packed(types, ty) != ty
    }

    /// The packed type, padded to the size of `ty`.
    fn storage(&mut self, types: &Types, ty: Type) -> Result<Type> {
        let packed = self.packed(types, ty);
        match types.size(ty).saturating_sub(types.size(packed)) {
            0 => Ok(packed),
            length => {
                let padding = types.intern(Shape::Array { element: Type::I8, length })?;
                types.intern(Shape::Struct { fields: [packed, padding].into(), packed: false })
            }
        }
    }

    /// The type in which a value is passed or returned.
    fn passed(&mut self, types: &Types, ty: Type) -> Type {
        if is_fat(ty) { types.pair(ty.with_element(RESOURCE), ty.with_element(OFFSET)) } else { self.packed(types, ty) }
    }

    fn parameter(&mut self, types: &Types, Parameter { ty, mut attributes }: Parameter) -> Result<Parameter> {
        if is_fat(ty) && !(attributes.flags - ParameterFlags::IN_REGISTER).is_empty() {
            return Err(Error::new("a buffer fat pointer cannot have an attribute that says how a pointer is passed"));
        }
        attributes.pointee = attributes.pointee.map(|pointee| self.storage(types, pointee)).transpose()?;
        Ok(Parameter { ty: self.passed(types, ty), attributes })
    }
}
