//! Natural loops, and an order of blocks in which every loop is contiguous.

use std::ops::Range;

use crate::graph::{Dominators, Graph};
use crate::{Id, IndexVec, define_index};

define_index! {
    /// A loop's index is lower than its parent's.
    pub struct Loop;
}

#[derive(Clone, Debug)]
pub struct LoopData<N> {
    pub header: N,
    pub parent: Option<Loop>,
    /// Its blocks, as positions in the order.
    pub span: Range<u32>,
}

/// A cycle with several entries is no loop; its blocks belong to whatever loop is around it.
pub struct Loops<N> {
    pub loops: IndexVec<Loop, LoopData<N>>,
    pub innermost: IndexVec<N, Option<Loop>>,
    /// The reachable blocks. Each follows its predecessors, retreating edges aside.
    pub order: Vec<N>,
    /// Each block's place in `order`, or `u32::MAX`.
    pub position: IndexVec<N, u32>,
}

impl<N: Id + PartialEq> Loops<N> {
    pub fn new(graph: &Graph<N>) -> Loops<N> {
        let mut result = Loops {
            loops: IndexVec::default(),
            innermost: IndexVec::filled(graph.node_count(), None),
            order: graph.reverse_postorder.clone(),
            position: graph.rank.clone(),
        };
        let has_cycle =
            |&node: &N| graph.predecessors[node].last().is_some_and(|&from| graph.is_retreating(from, node));
        if graph.reverse_postorder.iter().any(has_cycle) {
            result.find_loops(graph, &Dominators::new(graph));
            result.sort_blocks(graph);
        }
        result
    }

    /// Walks backwards from the back edges of each header, inner headers first, stepping over finished loops.
    fn find_loops(&mut self, graph: &Graph<N>, dominators: &Dominators<N>) {
        let mut outermost = IndexVec::<Loop, Loop>::default();
        let mut work = Vec::new();
        for &header in graph.reverse_postorder.iter().rev() {
            work.extend(graph.predecessors[header].iter().filter(|&&from| dominators.dominates(header, from)));
            if work.is_empty() {
                continue;
            }
            let current = self.loops.push(LoopData { header, parent: None, span: 0..1 });
            outermost.push(current);
            self.innermost[header] = Some(current);
            while let Some(node) = work.pop() {
                let Some(mut inner) = self.innermost[node] else {
                    self.innermost[node] = Some(current);
                    self.loops[current].span.end += 1;
                    work.extend(&graph.predecessors[node]);
                    continue;
                };
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner != current {
                    outermost[inner] = current;
                    self.loops[inner].parent = Some(current);
                    self.loops[current].span.end += self.loops[inner].span.end;
                    work.extend(&graph.predecessors[self.loops[inner].header]);
                }
            }
        }
    }

    /// Gives each loop, whose span so far holds only its size, a stretch of its parent's.
    fn sort_blocks(&mut self, graph: &Graph<N>) {
        let mut next_at_top = 0;
        let mut next_in_loop = IndexVec::<Loop, u32>::filled(self.loops.len(), 0);
        let mut reserve = |owner: Option<Loop>, size: u32, next_in_loop: &mut IndexVec<Loop, u32>| {
            let next = owner.map_or(&mut next_at_top, |owner| &mut next_in_loop[owner]);
            *next += size;
            *next - size
        };
        for &node in &graph.reverse_postorder {
            if let Some(headed) = self.headed_by(node) {
                let data = &mut self.loops[headed];
                let start = reserve(data.parent, data.span.end, &mut next_in_loop);
                data.span = start..start + data.span.end;
                next_in_loop[headed] = start;
            }
            self.position[node] = reserve(self.innermost[node], 1, &mut next_in_loop);
            self.order[self.position[node] as usize] = node;
        }
    }

    #[inline]
    pub fn headed_by(&self, node: N) -> Option<Loop> {
        self.innermost[node].filter(|&inner| self.loops[inner].header == node)
    }

    #[inline]
    pub fn contains(&self, outer: Loop, node: N) -> bool {
        self.loops[outer].span.contains(&self.position[node])
    }

    pub fn blocks(&self, of: Loop) -> &[N] {
        let span = &self.loops[of].span;
        &self.order[span.start as usize..span.end as usize]
    }

    /// Whether the edge leaves the innermost loop of `from`.
    #[inline]
    pub fn is_exit(&self, from: N, to: N) -> bool {
        self.innermost[from].is_some_and(|inner| !self.contains(inner, to))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::tests::random_edges;

    #[test]
    fn loops_are_contiguous_and_entered_only_at_their_header() {
        for seed in 0..500 {
            let (count, edges) = random_edges(seed);
            let graph = Graph::new(count, edges.iter().copied());
            let (loops, dominators) = (Loops::new(&graph), Dominators::new(&graph));
            for &(from, to) in edges.iter().filter(|edge| graph.is_reachable(edge.0)) {
                assert!(graph.is_retreating(from, to) || loops.position[from] < loops.position[to], "{seed}");
                if dominators.dominates(to, from) {
                    assert!(loops.contains(loops.headed_by(to).unwrap(), from), "{seed}");
                }
                for (id, data) in loops.loops.entries() {
                    assert!(!loops.contains(id, to) || loops.contains(id, from) || data.header == to, "{seed}");
                }
            }
        }
    }
}
