//! Control-flow graphs and dominators, for IR and machine code alike.

use crate::{GroupFiller, Groups, Id, IndexVec};

/// Data flow that has not settled after so many rounds goes on with every other one in [`Graph::homeward_order`].
pub const PLAIN_ROUNDS: usize = 6;
/// It does so at once if two rounds leave more nodes than this to be visited again.
const MANY_PENDING: usize = 256;

/// A graph whose entry is node zero. Parallel edges are kept.
pub struct Graph<N> {
    pub successors: Groups<N, N>,
    /// Only those that are reachable, in reverse postorder.
    pub predecessors: Groups<N, N>,
    /// The reachable nodes.
    pub reverse_postorder: Vec<N>,
    /// Each node's place in `reverse_postorder`, or `u32::MAX`.
    pub rank: IndexVec<N, u32>,
    /// The reachable nodes in depth-first preorder, each with the preorder number of its parent.
    preorder: Vec<(N, u32)>,
}

impl<N: Id + PartialEq> Graph<N> {
    pub fn new(node_count: usize, edges: impl Iterator<Item = (N, N)> + Clone) -> Graph<N> {
        Graph::of_successors(Groups::new(node_count, edges))
    }

    pub fn of_successors(successors: Groups<N, N>) -> Graph<N> {
        let (node_count, targets) = (successors.key_count(), successors.items());
        let mut rank = IndexVec::filled(node_count, u32::MAX);
        let mut order = Vec::with_capacity(node_count);
        let mut preorder = Vec::with_capacity(node_count);
        let mut stack = Vec::with_capacity(node_count);
        let mut edge_counts = vec![0; node_count + 2];
        let (mut node, mut number, mut remaining) = (N::new(0), 0, successors.range(N::new(0)));
        preorder.push((node, 0));
        rank[node] = 0;
        loop {
            // The first successor is visited last, so that it comes first in the result.
            let Some(next) = remaining.next_back().map(|edge| targets[edge]) else {
                order.push(node);
                let Some(above) = stack.pop() else { break };
                (node, number, remaining) = above;
                continue;
            };
            edge_counts[next.index() + 2] += 1;
            if std::mem::replace(&mut rank[next], 0) == u32::MAX {
                stack.push((node, number, remaining));
                preorder.push((next, number));
                (node, number, remaining) = (next, preorder.len() as u32 - 1, successors.range(next));
            }
        }
        order.reverse();
        let mut predecessors = GroupFiller::new(edge_counts, node);
        for (position, &from) in (0..).zip(&order) {
            rank[from] = position;
            successors[from].iter().for_each(|&to| predecessors.add(to, from));
        }
        Graph { successors, predecessors: predecessors.finish(), reverse_postorder: order, rank, preorder }
    }

    pub fn node_count(&self) -> usize {
        self.rank.len()
    }

    #[inline]
    pub fn is_reachable(&self, node: N) -> bool {
        self.rank[node] != u32::MAX
    }

    /// Solves a forward data-flow problem: visits nodes, at first in reverse postorder, again and again, until none
    /// has a predecessor for which `visit` has since returned true.
    pub fn iterate_forwards(&self, visit: impl FnMut(N) -> bool) {
        self.iterate_pending(vec![true; self.reverse_postorder.len()], visit);
    }

    /// The same, where only `nodes` are known to need a visit.
    pub fn iterate_forwards_from(&self, nodes: &[N], visit: impl FnMut(N) -> bool) {
        let mut is_pending = vec![false; self.reverse_postorder.len()];
        nodes.iter().for_each(|&node| is_pending[self.rank[node] as usize] = true);
        self.iterate_pending(is_pending, visit);
    }

    fn iterate_pending(&self, mut is_pending: Vec<bool>, mut visit: impl FnMut(N) -> bool) {
        let mut homeward = Vec::new();
        for round in 0.. {
            let Some(first) = is_pending.iter().position(|&is_pending| is_pending) else { break };
            let is_far_from_settled = || is_pending.iter().filter(|&&is_pending| is_pending).count() > MANY_PENDING;
            if homeward.is_empty() && (round == PLAIN_ROUNDS || round == 2 && is_far_from_settled()) {
                homeward = self.homeward_order();
            }
            let order =
                if round % 2 == 0 && !homeward.is_empty() { &homeward } else { &self.reverse_postorder[first..] };
            for &node in order {
                if std::mem::take(&mut is_pending[self.rank[node] as usize]) && visit(node) {
                    self.successors[node].iter().for_each(|&next| is_pending[self.rank[next] as usize] = true);
                }
            }
        }
    }

    /// The reachable nodes, such that each comes before the next on its shortest way back to the start of the
    /// outermost cycle that it is in.
    ///
    /// A round in reverse postorder takes a fact across only one retreating edge, so a deep nest of cycles needs as
    /// many rounds as it has levels. A round in this order takes it across them all.
    pub fn homeward_order(&self) -> Vec<N> {
        let mut order = Vec::with_capacity(self.reverse_postorder.len());
        let mut is_seen = IndexVec::filled(self.node_count(), false);
        let mut is_new = |node: &N| !std::mem::replace(&mut is_seen[*node], true);
        // As in Kosaraju's algorithm, each search finds one strongly connected component.
        for start in &self.reverse_postorder {
            let (first, mut next) = (order.len(), order.len());
            order.extend(Some(*start).filter(&mut is_new));
            while let Some(&node) = order.get(next) {
                order.extend(self.predecessors[node].iter().copied().filter(&mut is_new));
                next += 1;
            }
            order[first..].reverse();
        }
        order
    }

    /// Whether the edge goes backwards in reverse postorder, which every cycle has an edge that does.
    #[inline]
    pub fn is_retreating(&self, from: N, to: N) -> bool {
        self.rank[from] >= self.rank[to]
    }
}

pub struct Dominators<N> {
    /// `None` for the entry and for unreachable nodes.
    pub parent: IndexVec<N, Option<N>>,
    /// Each node's preorder number in the tree, and the size of its subtree.
    spans: IndexVec<N, (u32, u32)>,
}

impl<N: Id + PartialEq> Dominators<N> {
    /// Lengauer and Tarjan's algorithm with path compression. All arrays are indexed by preorder number.
    pub fn new(graph: &Graph<N>) -> Dominators<N> {
        const NONE: u32 = u32::MAX;
        let count = graph.preorder.len();
        let mut number = IndexVec::<N, u32>::filled(graph.node_count(), 0);
        for (position, &(node, _)) in graph.preorder.iter().enumerate() {
            number[node] = position as u32;
        }
        let mut forest = Forest {
            nodes: (0..count as u32).map(|node| ForestNode { semi: node, best: node, ancestor: None }).collect(),
            path: Vec::new(),
        };
        let mut dominator = vec![0u32; count];
        // Buckets of the nodes that share a semidominator, as linked lists.
        let (mut bucket, mut next_in_bucket) = (vec![NONE; count], vec![NONE; count]);
        for current in (1..count).rev() {
            let (node, parent) = graph.preorder[current];
            for &predecessor in &graph.predecessors[node] {
                let best = forest.evaluate(number[predecessor]);
                forest.nodes[current].semi = forest.nodes[current].semi.min(forest.nodes[best as usize].semi);
            }
            let semi = forest.nodes[current].semi as usize;
            next_in_bucket[current] = std::mem::replace(&mut bucket[semi], current as u32);
            forest.nodes[current].ancestor = Some(parent);
            let mut waiting = std::mem::replace(&mut bucket[parent as usize], NONE);
            while waiting != NONE {
                let best = forest.evaluate(waiting);
                dominator[waiting as usize] = if forest.nodes[best as usize].semi < parent { best } else { parent };
                waiting = next_in_bucket[waiting as usize];
            }
        }
        let mut parent = IndexVec::filled(graph.node_count(), None);
        for current in 1..count {
            if dominator[current] != forest.nodes[current].semi {
                dominator[current] = dominator[dominator[current] as usize];
            }
            parent[graph.preorder[current].0] = Some(graph.preorder[dominator[current] as usize].0);
        }
        Dominators { spans: Self::number_tree(graph, &parent), parent }
    }

    fn number_tree(graph: &Graph<N>, parent: &IndexVec<N, Option<N>>) -> IndexVec<N, (u32, u32)> {
        let mut spans = IndexVec::filled(graph.node_count(), (u32::MAX, 0));
        for &(node, _) in graph.preorder.iter().rev() {
            spans[node].1 += 1;
            if let Some(above) = parent[node] {
                spans[above].1 += spans[node].1;
            }
        }
        let mut next_free = IndexVec::<N, u32>::filled(graph.node_count(), 0);
        for &(node, _) in &graph.preorder {
            spans[node].0 = parent[node].map_or(0, |above| next_free[above]);
            next_free[node] = spans[node].0 + 1;
            if let Some(above) = parent[node] {
                next_free[above] += spans[node].1;
            }
        }
        spans
    }

    /// Whether every path to `node` passes `ancestor`. False if either is unreachable.
    #[inline]
    pub fn dominates(&self, ancestor: N, node: N) -> bool {
        let ((start, size), number) = (self.spans[ancestor], self.spans[node].0);
        number >= start && number - start < size
    }
}

struct ForestNode {
    semi: u32,
    /// The node with the lowest semidominator on the path that `ancestor` skips.
    best: u32,
    ancestor: Option<u32>,
}

struct Forest {
    nodes: Vec<ForestNode>,
    path: Vec<u32>,
}

impl Forest {
    fn evaluate(&mut self, start: u32) -> u32 {
        let mut top = start;
        while let Some(above) = self.nodes[top as usize].ancestor
            && self.nodes[above as usize].ancestor.is_some()
        {
            self.path.push(top);
            top = above;
        }
        while let Some(node) = self.path.pop() {
            let ForestNode { best, ancestor, .. } = self.nodes[top as usize];
            if self.nodes[best as usize].semi < self.nodes[self.nodes[node as usize].best as usize].semi {
                self.nodes[node as usize].best = best;
            }
            self.nodes[node as usize].ancestor = ancestor;
            top = node;
        }
        self.nodes[start as usize].best
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::Block;

    pub(crate) fn random_edges(seed: u64) -> (usize, Vec<(Block, Block)>) {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(2..14);
        let edges =
            (0..random.usize(1..26)).map(|_| (Block::new(random.usize(..count)), Block::new(random.usize(1..count))));
        (count, edges.collect())
    }

    #[test]
    fn facts_climb_a_ladder_of_cycles_in_few_rounds() {
        const STEPS: usize = 1000;
        let edges = (1..STEPS).flat_map(|step| [(step - 1, step), (step, step - 1)]);
        let graph = Graph::new(STEPS, edges.map(|(from, to)| (Block::new(from), Block::new(to))));
        let (mut highest, mut visits) = (IndexVec::filled(STEPS, None), 0);
        graph.iterate_forwards(|node| {
            visits += 1;
            let known = graph.predecessors[node].iter().map(|&from| highest[from]).fold(Some(node), Option::max);
            std::mem::replace(&mut highest[node], known) != known
        });
        assert!(highest.iter().all(|&known| known == Some(Block::new(STEPS - 1))));
        assert!(visits < PLAIN_ROUNDS * STEPS, "{visits}");
    }

    #[test]
    fn a_dominator_is_a_node_whose_removal_cuts_the_path() {
        for seed in 0..500 {
            let (count, edges) = random_edges(seed);
            let graph = Graph::new(count, edges.iter().copied());
            let dominators = Dominators::new(&graph);
            for &removed in &graph.reverse_postorder {
                let cut = Graph::new(count, edges.iter().copied().filter(|edge| edge.0 != removed));
                for &node in &graph.reverse_postorder {
                    assert_eq!(
                        dominators.dominates(removed, node),
                        node == removed || !cut.is_reachable(node),
                        "{seed}"
                    );
                }
            }
        }
    }
}
