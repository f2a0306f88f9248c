//! Named types, which may be used before they are defined.
//!
//! A type is laid out when it is made, so its members must be made first. A definition that needs types that are not
//! made yet is put aside, and read again after theirs. A type that is only pointed to is not needed, which lets
//! typed pointers form cycles.

use hashbrown::HashMap;
use limpid_ir::{Error, Result, Shape, SourceOffset, Type};

use super::TopLevel;
use crate::text::cursor::{Cursor, Name};
use crate::text::{Parser, redefined, undefined};

type Mention<'a> = (Name<'a>, SourceOffset);

#[derive(Default)]
pub(super) struct NamedTypes<'a> {
    definitions: HashMap<Name<'a>, Definition>,
    /// While a definition is read, the types that it needs and that are not made yet.
    needed: Option<Vec<Mention<'a>>>,
    /// Types that must be made by the end of the module.
    postponed: Vec<Mention<'a>>,
    has_looked_ahead: bool,
}

struct Definition {
    /// Of what follows the keyword `type`.
    start: SourceOffset,
    is_waiting: bool,
}

impl<'a> NamedTypes<'a> {
    pub fn note_pointee(&mut self, start: SourceOffset) {
        if let Some(needed) = &mut self.needed {
            self.postponed.extend(needed.drain(needed.partition_point(|mention| mention.1 < start)..));
        }
    }

    fn register(&mut self, name: Name<'a>, start: SourceOffset) -> &Definition {
        self.definitions.entry(name).or_insert(Definition { start, is_waiting: false })
    }

    /// Finds the definitions in the rest of the input. Errors are left for when that text is read.
    fn look_ahead(&mut self, mut text: Cursor<'a>) {
        self.has_looked_ahead = true;
        loop {
            let mut ahead = text;
            if text.peek() == b'%'
                && let Ok(name) = ahead.name()
                && ahead.eat(b'=')
                && ahead.eat_keyword(b"type")
            {
                self.register(name, ahead.offset());
            }
            if text.skip_token().is_err() {
                return;
            }
        }
    }
}

impl<'a> Parser<'a, '_, TopLevel<'a>> {
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let offset = self.text.offset();
        let name = self.text.name()?;
        self.text.expect(b'=')?;
        self.text.expect_keyword(b"type")?;
        if self.scope.named_types.register(name.clone(), self.text.offset()).start != self.text.offset() {
            return Err(redefined(offset, '%', &name));
        }
        if !self.try_to_make(&name)?.is_empty() {
            self.scope.named_types.postponed.push((name, offset));
        }
        Ok(())
    }

    pub(super) fn named_type(&mut self, name: Name<'a>, offset: SourceOffset) -> Result<Type> {
        if let Some(&ty) = self.scope.symbols.types.get(&name) {
            return Ok(ty);
        }
        if let Some(needed) = &mut self.scope.named_types.needed {
            needed.push((name, offset));
            // A stand-in: the result of this reading is dropped.
            return Ok(Type::I8);
        }
        self.make((name.clone(), offset))?;
        Ok(self.scope.symbols.types[&name])
    }

    pub(super) fn resolve_remaining_types(&mut self) -> Result<()> {
        while !self.scope.named_types.postponed.is_empty() {
            std::mem::take(&mut self.scope.named_types.postponed)
                .into_iter()
                .try_for_each(|mention| self.make(mention))?;
        }
        Ok(())
    }

    /// Makes a type, after all that it needs.
    fn make(&mut self, mention: Mention<'a>) -> Result<()> {
        let resume = self.text;
        let mut stack = vec![mention];
        while let Some((name, offset)) = stack.pop() {
            if self.scope.symbols.types.contains_key(&name) {
                continue;
            }
            let table = &mut self.scope.named_types;
            if !table.has_looked_ahead && !table.definitions.contains_key(&name) {
                table.look_ahead(resume);
            }
            let definition = table.definitions.get_mut(&name).ok_or_else(|| undefined(offset, '%', &name))?;
            let was_waiting = std::mem::replace(&mut definition.is_waiting, true);
            self.text = resume.at(definition.start);
            let needed = self.try_to_make(&name)?;
            if was_waiting && !needed.is_empty() {
                return Err(Error::at(offset, format!("the type '%{name}' contains itself")));
            }
            stack.push((name, offset));
            stack.extend(needed.into_iter().rev());
        }
        self.text = resume;
        Ok(())
    }

    /// Reads the definition at the cursor, and makes the type unless others are needed first. Returns those.
    fn try_to_make(&mut self, name: &Name<'a>) -> Result<Vec<Mention<'a>>> {
        enum Meaning {
            Own(Shape),
            Alias(Type),
        }
        let start = self.text.offset();
        self.scope.named_types.needed = Some(Vec::new());
        let meaning = if self.text.eat_keyword(b"opaque") {
            Meaning::Own(Shape::Opaque)
        } else if self.sees_structure() {
            Meaning::Own(self.structure()?)
        } else {
            Meaning::Alias(self.ty()?)
        };
        let needed = self.scope.named_types.needed.take().unwrap_or_default();
        if needed.is_empty() && !self.scope.symbols.types.contains_key(name) {
            let ty = match meaning {
                Meaning::Own(shape) => {
                    self.types.add(shape, Some(name.to_bytes())).map_err(|error| error.or_at(start))?
                }
                Meaning::Alias(ty) => ty,
            };
            self.scope.symbols.types.insert(name.clone(), ty);
        }
        Ok(needed)
    }
}
