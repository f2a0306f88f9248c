//! Lowers a `switch` to a search tree whose leaves are jump tables, bit tests and comparisons.

use limpid_ir::{BinaryOp, Block, Build, Edge, Kind, List, Predicate, Type, Value};
use smallvec::SmallVec;

use super::Splitter;

const FEWEST_TABLE_CLUSTERS: usize = 4;
/// A table may have this many entries for each comparison that it replaces.
const SPARSEST_TABLE: u128 = 10;
const MOST_COMPARISONS_IN_A_ROW: usize = 3;
/// The weight of a case about which nothing is known.
const CASE_WEIGHT: u64 = 16;

/// Consecutive case values with one target.
#[derive(Clone, Copy)]
struct Cluster {
    low: i64,
    high: i64,
    target: Block,
    weight: u64,
}

/// Part of the search: in `block`, the selector is known to lie between `low` and `high`.
struct Search<'a> {
    block: Block,
    clusters: &'a [Cluster],
    low: i64,
    high: i64,
    default_weight: u64,
}

struct Switch<'a, 'b> {
    splitter: &'a mut Splitter<'b>,
    origin: Block,
    selector: Value,
    ty: Type,
    default: Block,
    is_default_unreachable: bool,
}

pub fn lower_switch(splitter: &mut Splitter, block: Block, selector: Value, cases: List) {
    let function = &*splitter.builder.function;
    let (values, edges) = (&function.values, function.successors(block));
    let weight_of = |edge: &Edge| if edge.weight == 0 { CASE_WEIGHT } else { edge.weight.into() };
    let (default, ty) = (edges[0].target, values.ty(selector));
    let cases = values[cases].iter().zip(&edges[1..]).filter(|case| case.1.target != default);
    let mut clusters: Vec<Cluster> = cases
        .map(|(&case, edge)| {
            let value = values.signed(case).expect("a legal switch has narrow cases");
            Cluster { low: value, high: value, target: edge.target, weight: weight_of(edge) }
        })
        .collect();
    clusters.sort_unstable_by_key(|cluster| cluster.low);
    clusters.dedup_by(|next, cluster| {
        let joins = cluster.target == next.target && cluster.high + 1 == next.low;
        if joins {
            (cluster.high, cluster.weight) = (next.high, cluster.weight + next.weight);
        }
        joins
    });
    let is_default_unreachable =
        matches!(function.instructions(default), &[only] if values.kind(only) == Kind::Unreachable);
    let default_weight = if is_default_unreachable { 1 } else { weight_of(&edges[0]) };
    let highest = i64::MAX >> (64 - ty.bits());
    let mut work = vec![Search {
        block: splitter.divert(block),
        clusters: &clusters,
        low: !highest,
        high: highest,
        default_weight,
    }];
    let mut switch = Switch { splitter, origin: block, selector, ty, default, is_default_unreachable };
    while let Some(search) = work.pop() {
        switch.splitter.builder.begin(search.block);
        switch.lower(search, &mut work);
    }
}

fn total_weight(clusters: &[Cluster]) -> u64 {
    clusters.iter().map(|cluster| cluster.weight).sum()
}

impl Switch<'_, '_> {
    fn lower<'c>(&mut self, search: Search<'c>, work: &mut Vec<Search<'c>>) {
        let clusters = search.clusters;
        let (Some(first), Some(last)) = (clusters.first(), clusters.last()) else {
            return self.splitter.builder.jump(self.default);
        };
        let span = u128::from(last.high.abs_diff(first.low)) + 1;
        let mut targets = SmallVec::<[Block; 4]>::new();
        for cluster in clusters.iter().take_while(|_| span <= 64) {
            if !targets.contains(&cluster.target) {
                targets.push(cluster.target);
            }
        }
        if span <= 64 && targets.len() <= 3 && clusters.len() > 2 * targets.len() {
            self.test_bits(&search, &targets);
        } else if self.splitter.has_tables
            && clusters.len() >= FEWEST_TABLE_CLUSTERS
            && span <= SPARSEST_TABLE * clusters.len() as u128
        {
            self.jump_through_table(&search);
        } else if clusters.len() <= MOST_COMPARISONS_IN_A_ROW {
            self.compare_in_turn(&search);
        } else {
            // The widest gap near the middle keeps the tree balanced and dense runs whole.
            let candidates = (clusters.len() / 8).max(1)..clusters.len() - clusters.len() / 8;
            let gap = |&index: &usize| {
                (clusters[index].low.abs_diff(clusters[index - 1].high).ilog2(), index.min(clusters.len() - index))
            };
            let (below, above) = clusters.split_at(candidates.max_by_key(gap).expect("there are several clusters"));
            let [left, right] = [(); 2].map(|()| self.splitter.split_off(self.origin));
            let (pivot, default_weight) = (above[0].low, search.default_weight.div_ceil(2));
            let is_below = self.splitter.builder.compare_constant(Predicate::SLT, self.selector, pivot);
            self.branch(
                is_below,
                (left, total_weight(below) + default_weight),
                (right, total_weight(above) + default_weight),
            );
            work.push(Search { block: right, clusters: above, low: pivot, default_weight, ..search });
            work.push(Search { block: left, clusters: below, high: pivot - 1, default_weight, ..search });
        }
    }

    fn branch(&mut self, condition: Value, if_true: (Block, u64), if_false: (Block, u64)) {
        let shift = (if_true.1 | if_false.1).max(1).ilog2().saturating_sub(30);
        let edges =
            [if_true, if_false].map(|(target, weight)| Edge { target, weight: (weight >> shift).max(1) as u32 });
        self.splitter.builder.terminate(Kind::Branch(condition), edges);
    }

    /// Branches to `target` if `condition` holds, and goes on in a new block.
    fn leave_if(&mut self, condition: Value, target: (Block, u64), remaining_weight: u64) {
        let next = self.splitter.split_off(self.origin);
        self.branch(condition, target, (next, remaining_weight));
        self.splitter.builder.begin(next);
    }

    fn compare_in_turn(&mut self, search: &Search) {
        let mut clusters = SmallVec::<[Cluster; MOST_COMPARISONS_IN_A_ROW]>::from_slice(search.clusters);
        clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.weight));
        let mut remaining = total_weight(&clusters) + search.default_weight;
        for (index, cluster) in clusters.iter().enumerate() {
            let is_last = index + 1 == clusters.len();
            let builder = &mut self.splitter.builder;
            if (is_last && self.is_default_unreachable) || (cluster.low, cluster.high) == (search.low, search.high) {
                return builder.jump(cluster.target);
            }
            let is_inside = if cluster.low == cluster.high {
                builder.compare_constant(Predicate::EQ, self.selector, cluster.low)
            } else {
                let distance = builder.with_constant(BinaryOp::Add, self.selector, cluster.low.wrapping_neg());
                builder.compare_constant(Predicate::ULE, distance, cluster.high.wrapping_sub(cluster.low))
            };
            remaining -= cluster.weight;
            if is_last {
                self.branch(is_inside, (cluster.target, cluster.weight), (self.default, remaining));
            } else {
                self.leave_if(is_inside, (cluster.target, cluster.weight), remaining);
            }
        }
    }

    /// Leaves for the default unless the selector is among the clusters, and returns its distance from `low`.
    fn checked_index(&mut self, search: &Search, low: i64) -> Value {
        let high = search.clusters[search.clusters.len() - 1].high;
        let builder = &mut self.splitter.builder;
        // Arithmetic at 32 bits leaves a register that needs no further extension.
        let selector =
            if self.ty.bits() < 32 { builder.resize(self.selector, Type::I32, low < 0) } else { self.selector };
        let index = builder.with_constant(BinaryOp::Add, selector, low.wrapping_neg());
        if !self.is_default_unreachable && (search.low < low || high < search.high) {
            let is_outside = builder.compare_constant(Predicate::UGT, index, high.wrapping_sub(low));
            self.leave_if(is_outside, (self.default, search.default_weight.div_ceil(2)), total_weight(search.clusters));
        }
        self.splitter.builder.resize(index, Type::I64, false)
    }

    fn jump_through_table(&mut self, search: &Search) {
        // A few wasted entries are cheaper than a subtraction.
        let low = if (0..4).contains(&search.clusters[0].low) { 0 } else { search.clusters[0].low };
        let index = self.checked_index(search, low);
        let weight = |weight: u64| weight.clamp(1, u32::MAX.into()) as u32;
        let hole = Edge { target: self.default, weight: weight(search.default_weight / 2) };
        let mut edges = Vec::new();
        for cluster in search.clusters {
            edges.resize(cluster.low.abs_diff(low) as usize, hole);
            edges.resize(
                cluster.high.abs_diff(low) as usize + 1,
                Edge { target: cluster.target, weight: weight(cluster.weight) },
            );
        }
        self.splitter.builder.terminate(Kind::JumpTable(index), edges);
    }

    fn test_bits(&mut self, search: &Search, targets: &[Block]) {
        let (first, last) = (search.clusters[0], search.clusters[search.clusters.len() - 1]);
        let low = if first.low >= 0 && last.high < 64 { 0 } else { first.low };
        let index = self.checked_index(search, low);
        let mut remaining = total_weight(search.clusters) + search.default_weight;
        for (position, &target) in targets.iter().enumerate() {
            let clusters = search.clusters.iter().filter(|cluster| cluster.target == target);
            let weight: u64 = clusters.clone().map(|cluster| cluster.weight).sum();
            let mask = clusters
                .flat_map(|cluster| cluster.low..=cluster.high)
                .fold(0, |mask, value| mask | 1 << value.abs_diff(low));
            let builder = &mut self.splitter.builder;
            let mask = builder.integer(Type::I64, mask);
            let shifted = builder.binary(BinaryOp::ShiftRight, mask, index);
            let bit = builder.with_constant(BinaryOp::And, shifted, 1);
            let is_set = builder.compare_constant(Predicate::NE, bit, 0);
            remaining -= weight;
            if position + 1 == targets.len() {
                self.branch(is_set, (target, weight), (self.default, remaining));
            } else {
                self.leave_if(is_set, (target, weight), remaining);
            }
        }
    }
}
