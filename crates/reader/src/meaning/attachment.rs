//! Metadata that is attached to instructions and globals.

use limpid_ir::metadata::{Field, NodeKind};
use limpid_ir::{Block, DebugRecord, Error, Global, InstructionFlags, List, NodeId, RecordKind, Result, SourceOffset};

use super::BodyBuilder;
use crate::errors::{excerpt, unsupported};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attachment {
    Debug,
    Profile,
    AssignId,
    OutsideFrame,
    Associated,
    TypeCheck,
    /// One that only informs the optimiser.
    Hint,
}

impl Attachment {
    pub fn from_name(name: &[u8], offset: SourceOffset) -> Result<Attachment> {
        Ok(match name {
            b"dbg" => Attachment::Debug,
            b"prof" => Attachment::Profile,
            b"DIAssignID" => Attachment::AssignId,
            b"coro.outside.frame" => Attachment::OutsideFrame,
            b"associated" => Attachment::Associated,
            b"func_sanitize" => Attachment::TypeCheck,
            // These ask for code or sections, and so cannot be dropped.
            b"kcfi_type" | b"pcsections" | b"exclude" | b"absolute_symbol" => {
                return Err(unsupported(offset, format_args!("the attachment {}", excerpt(name))));
            }
            _ => Attachment::Hint,
        })
    }

    pub fn apply_to(self, global: &mut Global, node: NodeId) {
        match self {
            Attachment::Debug => global.debug.push(node),
            Attachment::Associated => global.associated = Some(node),
            Attachment::TypeCheck => global.type_check = Some(node),
            _ => {}
        }
    }
}

impl BodyBuilder<'_> {
    /// Applies an attachment of the instruction at `position`, and returns the flags that this gives it. A terminator
    /// names its block and its edges.
    pub fn attach(
        &mut self,
        attachment: Attachment,
        node: NodeId,
        position: u32,
        terminated: Option<(Block, List)>,
        offset: SourceOffset,
    ) -> Result<InstructionFlags> {
        match (attachment, terminated) {
            (Attachment::Profile, Some((block, edges))) => self.set_weights(node, block, edges, offset)?,
            (Attachment::AssignId, Some(_)) => return Err(Error::at(offset, "a terminator cannot have a DIAssignID")),
            (Attachment::AssignId, None) => {
                let record = DebugRecord { subject: node, offset, ..self.blank_record(position + 1) };
                self.function.records.push(DebugRecord { kind: RecordKind::Stored, ..record });
            }
            (Attachment::OutsideFrame, _) => return Ok(InstructionFlags::OUTSIDE_FRAME),
            _ => {}
        }
        Ok(InstructionFlags::empty())
    }

    fn set_weights(&mut self, node: NodeId, block: Block, edges: List, offset: SourceOffset) -> Result<()> {
        let node = self.module.metadata.node(node);
        match node.items().next().filter(|_| node.kind() == NodeKind::Tuple) {
            Some(Field::Text(b"branch_weights")) => {}
            Some(Field::Text(b"VP" | b"unknown")) => return Ok(()),
            _ => return Err(Error::at(offset, "expected a profile, such as branch_weights")),
        }
        let weights =
            node.items().filter_map(|item| if let Field::Integer(weight) = item { Some(weight) } else { None });
        let is_dropped = self.state.dropped_edges.contains_key(&block);
        let edges = &mut self.function.edges[edges.range()];
        match weights.clone().count() {
            count if count == edges.len() => {
                edges.iter_mut().zip(weights).for_each(|(edge, weight)| edge.weight = (weight as u32).max(1));
            }
            // An invoke may instead say how often it runs.
            count if count == 1 || is_dropped => {}
            _ => return Err(Error::at(offset, "branch_weights needs one weight for each successor")),
        }
        Ok(())
    }
}
