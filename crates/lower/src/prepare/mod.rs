//! Rewrites legal IR into the shapes that selection expects.
//!
//! Blocks are split here without touching phis: a phi goes on naming the block that an edge originally left, and
//! the `origins` of the [`Selection`] say which that is. The result is therefore for selection only.

mod branches;
mod protector;
mod switch;
mod values;

use limpid_ir::{Block, Build, Builder, Function, IndexVec, Intrinsic, Kind, Module, Rewrite, Type, Value};
pub use protector::has_array;

use crate::{Selection, Settings};

pub fn prepare(module: &Module, function: &mut Function, settings: Settings, selection: &mut Selection) {
    let attributes = &module.header(function.id).attributes;
    if let Some(counter) = attributes.setting("instrument-function-entry-inlined") {
        call_on_entry(function, counter.trim_start_matches('\u{1}'));
    }
    selection.guard = protector::protect_stack(module, function, settings);
    values::expand_values(module, function);
    values::fold_constants(function);
    let origins = &mut selection.origins;
    origins.clear();
    origins.extend(function.blocks.ids());
    let use_counts = if settings.optimize { branches::count_condition_uses(function) } else { IndexVec::default() };
    let has_tables = attributes.setting("no-jump-tables") != Some("true");
    let mut splitter = Splitter {
        builder: Builder::new(function),
        origins,
        label_owners: IndexVec::default(),
        labels: Default::default(),
        has_tables,
    };
    let mut next = 0;
    // New blocks are visited too, since a split condition may split again.
    while next < splitter.builder.function.blocks.len() {
        let block = limpid_ir::Id::new(next);
        next += 1;
        let Some(terminator) = splitter.builder.function.terminator(block) else { continue };
        splitter.builder.stand_for(terminator);
        match splitter.builder.function.values.kind(terminator) {
            Kind::Switch(selector, cases) => switch::lower_switch(&mut splitter, block, selector, cases),
            Kind::IndirectBranch(address) => branches::claim_labels(&mut splitter, block, address),
            Kind::Branch(condition) if let Kind::Bits(bit) = splitter.builder.function.values.kind(condition) => {
                branches::take_only(splitter.builder.function, block, usize::from(bit == 0))
            }
            Kind::Branch(_) if settings.optimize => {
                while branches::split_condition(&mut splitter, block, &use_counts) {}
            }
            Kind::Jump if settings.optimize => branches::copy_return(splitter.builder.function, block),
            _ => {}
        }
    }
}

/// Calls `-pg`'s counter, which on AArch64 must be told the function's caller.
fn call_on_entry(function: &mut Function, counter: &str) {
    let blocks: Vec<Block> = function.blocks.ids().filter(|&block| function.terminator(block).is_some()).collect();
    let mut rewrite = Rewrite::default();
    rewrite.start(function);
    let mut builder = Builder::new(function);
    for block in blocks {
        rewrite.enter(&mut builder, block);
        if block == Block::FIRST {
            let depth = builder.integer(Type::I32, 0);
            let operands = builder.values().list([depth]);
            let caller = builder.emit(Kind::Intrinsic(Intrinsic::ReturnAddress, operands), Type::PTR);
            builder.call_runtime(counter, &[caller], Type::VOID);
        }
        while let Some(value) = rewrite.next(&mut builder) {
            builder.place(value);
        }
    }
    rewrite.finish(function);
}

struct Splitter<'a> {
    builder: Builder<'a>,
    origins: &'a mut IndexVec<Block, Block>,
    /// The block whose indirect branch leads straight to each block.
    label_owners: IndexVec<Block, Option<Block>>,
    /// The label of each block that has one. Filled when first needed.
    labels: hashbrown::HashMap<Block, limpid_ir::Label>,
    has_tables: bool,
}

impl Splitter<'_> {
    /// A new block on the way out of `from`.
    fn split_off(&mut self, from: Block) -> Block {
        self.origins.push(self.origins[from]);
        self.builder.new_block()
    }

    fn terminator(&self, block: Block) -> Value {
        self.builder.function.terminator(block).expect("the block has a terminator")
    }

    /// Replaces the terminator of `block` with a jump to a new block, and returns that.
    fn divert(&mut self, block: Block) -> Block {
        let (next, terminator) = (self.split_off(block), self.terminator(block));
        self.builder.function.values[terminator].kind = Kind::Jump;
        self.builder.function.set_successors(block, [next.into()]);
        next
    }
}
