//! Global variables, aliases and function headers.

use std::sync::{Arc, LazyLock};

use limpid_ir::{
    FunctionHeader, Global, GlobalId, GlobalKind, Linkage, List, Parameter, Result, Signature, SourceOffset,
    ThreadLocalModel, Type, TypeKind, Visibility,
};
use memchr::memmem::Finder;

use super::TopLevel;
use crate::meaning::{Builtin, module};
use crate::text::body::Extent;
use crate::text::cursor::{Cursor, Name};
use crate::text::{Parser, Scope, claim_number, excerpt, redefined, skim, unsupported};

impl<'a> Parser<'a, '_, TopLevel<'a>> {
    /// Reads the name in a definition or declaration into `global`.
    fn defined_name(&mut self, global: &mut Global) -> Result<(GlobalId, Name<'a>)> {
        global.offset = self.text.offset();
        let name = self.text.expect_name(b'@', "the name of a function")?;
        let id = self.scope.global(name.clone(), global.offset)?;
        let mentioned = &mut self.scope.globals[id];
        if !matches!(mentioned.kind, GlobalKind::Pending) {
            return Err(redefined(global.offset, '@', &name));
        }
        (global.name, global.is_numbered) = (std::mem::take(&mut mentioned.name), mentioned.is_numbered);
        if let Name::Number(number) = name {
            claim_number(&mut self.scope.next_global_number, number, global.offset, '@')?;
        }
        Ok((id, name))
    }

    /// Linkage, preemption, visibility and DLL storage. Says whether a linkage was written.
    fn binding(&mut self, global: &mut Global) -> Result<bool> {
        let linkage = self.text.eat_word(Linkage::from_spelling);
        global.linkage = linkage.unwrap_or_default();
        global.is_dso_local = !self.text.eat_keyword(b"dso_preemptable") && self.text.eat_keyword(b"dso_local");
        let offset = self.text.offset();
        global.visibility = self.text.eat_word(Visibility::from_spelling).unwrap_or_default();
        module::check_visibility(global, offset)?;
        let offset = self.text.offset();
        if self.text.eat_keyword(b"dllimport") || self.text.eat_keyword(b"dllexport") {
            module::check_storage_class(self.scope.is_elf, offset)?;
        }
        Ok(linkage.is_some())
    }

    fn address_properties(&mut self, global: &mut Global) -> Result<()> {
        global.is_mergeable = !self.text.eat_keyword(b"local_unnamed_addr") && self.text.eat_keyword(b"unnamed_addr");
        global.address_space = self.address_space()?;
        Ok(())
    }

    pub(super) fn variable_or_alias(&mut self) -> Result<()> {
        let mut global = Global::default();
        let (id, name) = self.defined_name(&mut global)?;
        self.text.expect(b'=')?;
        let has_linkage = self.binding(&mut global)?;
        if self.text.eat_keyword(b"thread_local") {
            global.thread_local = Some(self.thread_local_model()?);
        }
        self.address_properties(&mut global)?;
        self.text.eat_keyword(b"externally_initialized");
        let before = self.text;
        global.kind = match self.text.word() {
            word @ (b"global" | b"constant") => {
                let ty = self.ty()?;
                let is_declaration = has_linkage && matches!(global.linkage, Linkage::External | Linkage::ExternalWeak);
                let initializer = if is_declaration { None } else { Some(self.constant(ty)?) };
                GlobalKind::Variable { ty, initializer, is_constant: word == b"constant" }
            }
            word @ (b"alias" | b"ifunc") => self.alias(word == b"ifunc", &mut global)?,
            _ => return Err(before.expected("'global', 'constant', 'alias' or 'ifunc'")),
        };
        while self.text.eat(b',') {
            if self.text.peek() == b'!' {
                self.global_attachment(&mut global)?;
            } else if !self.placement(&mut global, &name)? {
                self.variable_property()?;
            }
        }
        let offset = self.text.offset();
        if matches!(self.text.peek(), b'#' | b'"') {
            let list = self.text.function_attributes()?;
            self.scope.variable_attributes.push((offset, list));
        }
        self.scope.globals[id] = global;
        Ok(())
    }

    fn thread_local_model(&mut self) -> Result<ThreadLocalModel> {
        if !self.text.eat(b'(') {
            return Ok(ThreadLocalModel::GeneralDynamic);
        }
        let model = self.text.expect_word("a thread-local model", ThreadLocalModel::from_spelling)?;
        self.text.expect(b')').map(|()| model)
    }

    fn alias(&mut self, is_indirect: bool, global: &mut Global) -> Result<GlobalKind> {
        let (ty, prototype) = self.type_or_function()?;
        self.text.expect(b',')?;
        // LLVM prints an expression here without its type.
        let is_bare = matches!(self.text.peek_word(), b"getelementptr" | b"bitcast" | b"addrspacecast" | b"inttoptr");
        let offset = self.text.offset();
        let target = if is_bare { self.constant(Type::PTR)? } else { self.typed_constant()? };
        let TypeKind::Pointer { address_space } = self.values.ty(target).kind() else {
            return Err(self.wrong_type(offset, self.values.ty(target), Type::PTR));
        };
        global.address_space = address_space;
        Ok(match is_indirect {
            true => GlobalKind::IndirectFunction { resolver: target },
            false => GlobalKind::Alias { ty: prototype.is_none().then_some(ty), target },
        })
    }

    /// Takes a section, comdat or alignment, if one is next.
    fn placement(&mut self, global: &mut Global, name: &Name<'a>) -> Result<bool> {
        let before = self.text;
        match self.text.word() {
            b"section" => global.section = Some(self.text.string()?).filter(|name| !name.is_empty()).map(Into::into),
            b"align" => global.align = Some(self.text.alignment()?),
            b"comdat" if self.text.eat(b'(') => {
                let offset = self.text.offset();
                let name = self.comdat_name()?;
                global.comdat = Some(self.comdat(name, offset));
                self.text.expect(b')')?;
            }
            b"comdat" => {
                let Name::Text(name) = name else { return Err(before.error("a numbered global must name its comdat")) };
                global.comdat = Some(self.comdat(name.clone(), before.offset()));
            }
            word @ (b"partition" | b"gc" | b"prefix" | b"prologue" | b"sanitize_memtag") => {
                return Err(unsupported(before.offset(), excerpt(word)));
            }
            _ => {
                self.text = before;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn variable_property(&mut self) -> Result<()> {
        let before = self.text;
        match self.text.word() {
            b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" => Ok(()),
            b"code_model" => module::check_code_model(self.text.raw_string()?, before.offset()),
            _ => Err(before.expected("a property of a global")),
        }
    }

    fn global_attachment(&mut self, global: &mut Global) -> Result<()> {
        let attachment = self.text.attachment()?;
        self.node().map(|node| attachment.apply_to(global, node))
    }

    pub(super) fn function(&mut self, has_body: bool) -> Result<()> {
        let mut global = Global::default();
        while !has_body && self.text.peek() == b'!' {
            self.global_attachment(&mut global)?;
        }
        self.binding(&mut global)?;
        let convention = self.text.convention()?;
        let written = self.parameter_attributes()?;
        let ty = self.result_type()?;
        let result = Parameter { ty, attributes: written.apply_to(ty)? };
        let (id, name) = self.defined_name(&mut global)?;
        let mut signature = Signature { convention, result, parameters: Vec::new(), is_variadic: false };
        let first_name = self.scope.parameter_names.len();
        self.parameters(&mut signature)?;
        self.address_properties(&mut global)?;
        let list = self.text.function_attributes()?;
        global.align = list.own.align;
        while self.placement(&mut global, &name)? {}
        let personality = if self.text.eat_keyword(b"personality") { Some(self.typed_constant()?) } else { None };
        if has_body {
            module::check_definable(&global)?;
            while self.text.peek() == b'!' {
                self.global_attachment(&mut global)?;
            }
            self.delimit_body(id, List::since(first_name, &self.scope.parameter_names))?;
        } else {
            self.scope.parameter_names.truncate(first_name);
            self.scope.symbols.builtins[id] = Builtin::from_name(&global.name);
        }
        let attributes = match list.own.attributes.flags.is_empty() && list.own.attributes.settings.is_empty() {
            true => Arc::clone(&self.scope.no_attributes),
            false => Arc::new(list.own.attributes),
        };
        self.scope.group_uses.push((id, list.groups));
        global.kind = GlobalKind::Function(Box::new(FunctionHeader { signature, attributes, personality, has_body }));
        self.scope.globals[id] = global;
        Ok(())
    }

    /// Notes for each parameter where its name is, or would be.
    fn parameters(&mut self, signature: &mut Signature) -> Result<()> {
        self.text.expect(b'(')?;
        let mut has_more = !self.text.eat(b')');
        while has_more {
            if self.text.eat_keyword(b"...") {
                signature.is_variadic = true;
                return self.text.expect(b')');
            }
            let ty = self.ty()?;
            let attributes = self.parameter_attributes()?.apply_to(ty)?;
            signature.parameters.push(Parameter { ty, attributes });
            self.scope.parameter_names.push(self.text.offset());
            if self.text.peek() == b'%' {
                self.text.name()?;
            }
            has_more = self.text.has_more(b')')?;
        }
        Ok(())
    }

    /// Gives a label to each block address before `end`, except those in debug records: a label changes code.
    fn find_labels(&mut self, end: usize) -> Result<()> {
        while self.text.position < end {
            let token = self.text.token()?;
            let is_block_name = self.text.peek() == b':';
            self.text.advance(0);
            match token {
                _ if is_block_name => {}
                b"blockaddress" => _ = self.block_address()?,
                b"metadata" => self.text.skip_operand()?,
                _ if token.starts_with(b"#dbg_") => self.text.skip_list(b'(', b')')?,
                _ => {}
            }
        }
        Ok(())
    }

    fn delimit_body(&mut self, function: GlobalId, parameter_names: List) -> Result<()> {
        static BLOCK_ADDRESS: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"blockaddress"));
        let (input, start) = (self.text.input, self.text.position);
        if self.text.peek() != b'{' {
            return Err(self.text.expected("a function attribute or '{'"));
        }
        let end = skim::find_body_end(input, start).ok_or_else(|| self.text.error("this body has no closing '}'"))?;
        // Labels are numbered before any body is read, since one function may take the address of another's block.
        if BLOCK_ADDRESS.find(&input[start..end]).is_some() {
            self.find_labels(end)?;
        }
        self.text = Cursor::new(input, end);
        self.scope.extents.push(Extent { function, start: SourceOffset(start as u32), end, parameter_names });
        Ok(())
    }
}
