//! Metadata nodes.
//!
//! Reading a node needs no name to be known, so it can happen on any thread. An IR constant other than an integer
//! is only delimited here; the caller checks it once the names that it may use are known.

mod schema;
mod shards;

use std::borrow::Cow;
use std::ops::Range;

use limpid_ir::metadata::{Header, Key, Location, NodeKind, Shard, StoredField};
use limpid_ir::{Error, Id, List, Metadata, NodeId, Result, dwarf_names, limits};

use self::schema::{Keys, Syntax};
use super::cursor::{Cursor, is_name_byte, unescaped};
use super::{Parser, Scope, excerpt, too_deep, unsupported};
use crate::meaning::Attachment;

pub(super) use self::shards::Definitions;

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn sees_node_number(&self) -> bool {
        self.peek() == b'!' && self.peek_at(1).is_ascii_digit()
    }

    /// The `!12` that the cursor rests on.
    #[inline(always)]
    pub fn node_number(&mut self) -> Result<NodeId> {
        self.position += 1;
        // The numbers from 2^31 on belong to nodes that are written in line.
        self.number::<i32>().map(|number| NodeId::new(number as usize))
    }

    /// The name in `!name`, which unlike other names may have escapes without quotes.
    pub fn metadata_name(&mut self) -> Result<Cow<'a, [u8]>> {
        let [b'!', rest @ ..] = self.rest() else { return Err(self.expected("a metadata name")) };
        let length = rest.iter().take_while(|&&byte| is_name_byte(byte) || byte == b'\\').count();
        if length == 0 || rest[0].is_ascii_digit() {
            return Err(self.expected("a metadata name"));
        }
        self.advance(1 + length);
        Ok(unescaped(&rest[..length]))
    }

    pub fn attachment(&mut self) -> Result<Attachment> {
        let offset = self.offset();
        Attachment::from_name(&self.metadata_name()?, offset)
    }

    /// The parenthesised words of a `DIExpression`.
    #[inline]
    pub fn expression_words(&mut self, mut add: impl FnMut(u64)) -> Result<()> {
        self.expect(b'(')?;
        let mut has_more = !self.eat(b')');
        while has_more {
            add(self.symbol(|name| name.starts_with(b"DW_OP_") || name.starts_with(b"DW_ATE_"), "a DWARF operation")?);
            has_more = self.has_more(b')')?;
        }
        Ok(())
    }

    /// A number, or a name for one that `accepts` allows.
    #[inline]
    fn symbol(&mut self, accepts: impl Fn(&[u8]) -> bool, what: &str) -> Result<u64> {
        if self.peek().is_ascii_digit() {
            return self.unsigned();
        }
        self.expect_word(what, |name| dwarf_names::number_of(name).filter(|_| accepts(name)))
    }
}

impl<'a, S: Scope<'a>> Parser<'a, '_, S> {
    /// Checks the IR constants that a [`NodeReader`] has delimited, and leaves no trace of them.
    pub(super) fn check_node_constants(&mut self, constants: &[Range<usize>]) -> Result<()> {
        let (text, values) = (self.text, std::mem::take(&mut self.values));
        let result = constants.iter().try_for_each(|range| {
            self.values.clear();
            self.text.position = range.start;
            self.typed_constant()?;
            if self.text.position == range.end { Ok(()) } else { Err(self.text.expected("the end of the constant")) }
        });
        (self.text, self.values) = (text, values);
        result
    }
}

pub(super) struct NodeReader<'a, 'm> {
    pub text: Cursor<'a>,
    metadata: &'m Metadata,
    /// Where the IR constants are that still have to be checked.
    pub constants: Vec<Range<usize>>,
    depth: u32,
}

impl<'a, 'm> NodeReader<'a, 'm> {
    pub fn new(text: Cursor<'a>, metadata: &'m Metadata) -> Self {
        NodeReader { text, metadata, constants: Vec::new(), depth: 0 }
    }

    /// A node's number, or a node that is written in line.
    #[inline(always)]
    pub fn reference(&mut self) -> Result<NodeId> {
        if self.text.sees_node_number() { self.text.node_number() } else { self.inline_node() }
    }

    /// Any operand, as a node. A string or a constant becomes a tuple that holds it.
    pub fn operand_as_node(&mut self) -> Result<NodeId> {
        let (offset, mut shard) = (self.text.offset(), Shard::default());
        let item = self.operand(&mut shard)?;
        if let StoredField::Node(id) = item {
            return Ok(id);
        }
        shard.fields.push((Key::Item, item));
        Ok(self.metadata.add_inline(Header::of_fields(NodeKind::Tuple, &shard, 0).written(offset, false), shard))
    }

    fn inline_node(&mut self) -> Result<NodeId> {
        let (offset, mut shard) = (self.text.offset(), Shard::default());
        if self.depth >= limits::NESTING {
            return Err(too_deep(offset));
        }
        self.depth += 1;
        let header = self.node(&mut shard)?;
        self.depth -= 1;
        Ok(self.metadata.add_inline(header.written(offset, false), shard))
    }

    /// Reads a node, and puts its fields in `shard`.
    #[inline(always)]
    fn node(&mut self, shard: &mut Shard) -> Result<Header> {
        self.usual_location().map_or_else(|| self.any_node(shard), |location| Ok(Header::of_location(location)))
    }

    /// Reads a location that is written exactly as LLVM prints it, as most nodes of a module are.
    #[inline(always)]
    fn usual_location(&mut self) -> Option<Location> {
        let mut text = self.text;
        let node = |number: u32| NodeId::new(number as usize);
        let location = Location {
            line: text.eat_numbered(b"!DILocation(line: ")?,
            column: text.eat_numbered(b", column: ").unwrap_or(0).try_into().ok()?,
            scope: node(text.eat_numbered(b", scope: !")?),
            inlined_at: text.eat_numbered(b", inlinedAt: !").map(node),
            atom_group: text.eat_numbered(b", atomGroup: ").unwrap_or(0),
            atom_rank: text.eat_numbered(b", atomRank: ").unwrap_or(0).try_into().ok()?,
        };
        text.eat_bytes(b")").then(|| {
            self.text.position = text.position;
            self.text.end_line();
            location
        })
    }

    #[inline(never)]
    fn any_node(&mut self, shard: &mut Shard) -> Result<Header> {
        let (before, start) = (self.text, shard.fields.len());
        if !self.text.eat_bytes(b"!") {
            return Err(before.expected("a metadata node"));
        }
        let kind = match self.text.word() {
            b"" if self.text.peek() != b'{' => return Err(before.expected("a metadata node")),
            name if let Some(kind) = NodeKind::from_spelling(name) => kind,
            name @ (b"DIObjCProperty" | b"DISubrangeType" | b"DIFixedPointType" | b"GenericDINode") => {
                return Err(unsupported(before.offset(), format_args!("the node {}", excerpt(name))));
            }
            _ => return Err(before.expected("a metadata node")),
        };
        match kind {
            NodeKind::Tuple => self.items(shard)?,
            NodeKind::Expression => {
                self.text.expression_words(|word| shard.fields.push((Key::Item, StoredField::unsigned(word))))?
            }
            _ => self.fields(kind, shard)?,
        }
        if kind == NodeKind::Location {
            let location = location_from(&shard.fields[start..]).map_err(|error| error.or_at(before.offset()))?;
            shard.fields.truncate(start);
            return Ok(Header::of_location(location));
        }
        Ok(Header::of_fields(kind, shard, start))
    }

    fn items(&mut self, shard: &mut Shard) -> Result<()> {
        self.text.expect(b'{')?;
        let mut has_more = !self.text.eat(b'}');
        while has_more {
            let item = self.operand(shard)?;
            shard.fields.push((Key::Item, item));
            has_more = self.text.has_more(b'}')?;
        }
        Ok(())
    }

    fn fields(&mut self, kind: NodeKind, shard: &mut Shard) -> Result<()> {
        let offset = self.text.offset();
        let (required, allowed) = schema::fields_of(kind);
        let mut seen = Keys::default();
        self.text.expect(b'(')?;
        let mut has_more = !self.text.eat(b')');
        while has_more {
            let word = self.text.peek_word();
            let key = Key::from_spelling(word).filter(|&key| allowed.contains(key));
            let key = key.ok_or_else(|| self.text.expected(&format!("a field of {kind}")))?;
            if seen.contains(key) {
                return Err(self.text.error(format!("the field '{key}' is given twice")));
            }
            seen.insert(key);
            self.text.position += word.len();
            self.text.expect_spaced(b':')?;
            let field = self.field(schema::syntax_of(kind, key), shard)?;
            shard.fields.push((key, field));
            has_more = self.text.has_more(b')')?;
        }
        match required.iter().find(|&&key| !seen.contains(key)) {
            Some(key) => Err(Error::at(offset, format!("a {kind} needs the field '{key}'"))),
            None => Ok(()),
        }
    }

    #[inline]
    fn field(&mut self, syntax: Syntax, shard: &mut Shard) -> Result<StoredField> {
        const SYMBOL: &str = "a number or a name that fits this field";
        Ok(match syntax {
            Syntax::Text => self.text_field(shard)?,
            Syntax::Boolean => StoredField::Boolean(self.text.expect_word("'true' or 'false'", boolean)?),
            Syntax::Unsigned => StoredField::unsigned(self.text.unsigned()?),
            Syntax::Signed => self.integer(0, shard)?,
            Syntax::SignedOrMetadata if self.text.sees_decimal() => self.integer(0, shard)?,
            Syntax::Metadata | Syntax::SignedOrMetadata => self.operand(shard)?,
            Syntax::Symbol(prefix) => {
                StoredField::unsigned(self.text.symbol(|name| name.starts_with(prefix.as_bytes()), SYMBOL)?)
            }
            Syntax::Choice(names) => StoredField::unsigned(
                self.text.symbol(|name| names.iter().any(|known| known.as_bytes() == name), SYMBOL)?,
            ),
            Syntax::Flags(prefix) => {
                let mut flags = 0;
                loop {
                    flags |= self.text.symbol(|name| name.starts_with(prefix.as_bytes()), SYMBOL)?;
                    if !self.text.eat(b'|') {
                        break StoredField::unsigned(flags);
                    }
                }
            }
        })
    }

    fn text_field(&mut self, shard: &mut Shard) -> Result<StoredField> {
        let start = shard.bytes.len();
        self.text.append_string(&mut shard.bytes)?;
        Ok(StoredField::Text(List::since(start, &shard.bytes)))
    }

    fn integer(&mut self, bits: u8, shard: &mut Shard) -> Result<StoredField> {
        if let Some((number, length)) = self.text.peek_short_number() {
            self.text.advance(length);
            return Ok(StoredField::Integer { halves: [number, 0], is_negative: false, bits });
        }
        self.text.integer_128().map(|value| shard.integer(value, bits))
    }

    #[inline(always)]
    fn operand(&mut self, shard: &mut Shard) -> Result<StoredField> {
        if self.text.sees_node_number() {
            return self.text.node_number().map(StoredField::Node);
        }
        self.other_operand(shard)
    }

    fn other_operand(&mut self, shard: &mut Shard) -> Result<StoredField> {
        let before = self.text;
        if self.text.eat(b'!') {
            if self.text.peek() == b'"' {
                return self.text_field(shard);
            }
            self.text = before;
            return self.inline_node().map(StoredField::Node);
        }
        if self.text.eat_keyword(b"null") {
            return Ok(StoredField::Null);
        }
        if self.text.eat_bytes(b"i")
            && let Ok(bits @ 1..=128) = self.text.number::<u8>()
        {
            if self.text.sees_decimal() {
                return self.integer(bits, shard);
            }
            if let (1, Some(truth)) = (bits, self.text.eat_word(boolean)) {
                return Ok(shard.integer(truth.into(), bits));
            }
        }
        self.text = before;
        if !matches!(self.text.peek(), b'a'..=b'z' | b'%' | b'[' | b'{' | b'<') {
            return Err(self.text.expected("metadata"));
        }
        self.text.skip_operand()?;
        self.constants.push(before.position..self.text.position);
        // Its tokens, with one space where blanks or comments were, so that formatting leaves no trace.
        let (start, mut token) = (shard.bytes.len(), before);
        while token.position < self.text.position {
            let (bytes, end) = (token.token()?, token.position);
            shard.bytes.extend_from_slice(bytes);
            token.advance(0);
            if end < token.position && token.position < self.text.position {
                shard.bytes.push(b' ');
            }
        }
        Ok(StoredField::Constant(List::since(start, &shard.bytes)))
    }
}

fn boolean(word: &[u8]) -> Option<bool> {
    matches!(word, b"true" | b"false").then_some(word == b"true")
}

fn location_from(fields: &[(Key, StoredField)]) -> Result<Location> {
    fn number<T: TryFrom<u32> + Default>(field: Option<StoredField>) -> Option<T> {
        match field {
            Some(StoredField::Integer { halves: [low, 0], .. }) => low.try_into().ok(),
            Some(_) => None,
            None => Some(T::default()),
        }
    }
    let get = |key| fields.iter().find(|field| field.0 == key).map(|field| field.1);
    let invalid = |key: Key| Error::new(format!("the field '{key}' has a value that it cannot have"));
    let node = |key| match get(key) {
        Some(StoredField::Node(id)) => Ok(Some(id)),
        Some(StoredField::Null) | None => Ok(None),
        Some(_) => Err(invalid(key)),
    };
    Ok(Location {
        line: number(get(Key::Line)).ok_or_else(|| invalid(Key::Line))?,
        column: number(get(Key::Column)).ok_or_else(|| invalid(Key::Column))?,
        atom_rank: number(get(Key::AtomRank)).ok_or_else(|| invalid(Key::AtomRank))?,
        atom_group: number(get(Key::AtomGroup)).ok_or_else(|| invalid(Key::AtomGroup))?,
        scope: node(Key::Scope)?.ok_or_else(|| invalid(Key::Scope))?,
        inlined_at: node(Key::InlinedAt)?,
    })
}
