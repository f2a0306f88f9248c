//! The shape of a function's control flow, and how often each block is expected to run.

use limpid_ir::graph::{Dominators, Graph};
use limpid_ir::loops::{Loop, Loops};
use limpid_ir::{Id, IndexVec};

use crate::passes::LONGEST_DISPATCH;
use crate::{MachineBlock, MachineFunction};

/// How much likelier a guessed branch is to stay in its loop than to leave.
const STAY_IN_LOOP: f32 = 20.0;
const MOST_ITERATIONS: f32 = 512.0;
/// An edge that leaves more loops than this at once counts as an exit of only the innermost so many.
const MOST_LOOPS_LEFT: u32 = 32;

pub struct Flow {
    /// Beside the real edges, it has those of [`Flow::restore_joins`].
    pub graph: Graph<MachineBlock>,
    pub loops: Loops<MachineBlock>,
    /// Relative to the entry.
    pub frequency: IndexVec<MachineBlock, f32>,
}

impl Flow {
    pub fn new(function: &MachineFunction) -> Flow {
        let graph = function.graph();
        let loops = Loops::new(&graph);
        let mut flow = Flow { graph, loops, frequency: IndexVec::filled(function.blocks.len(), 0.0) };
        flow.estimate_frequencies(function);
        flow.restore_joins(function);
        flow
    }

    /// An interpreter's dispatch starts a loop, where the path from the entry ends all that data flow knows about the
    /// values of the previous round. A copy of it defines the same values again, so it gets an edge from there too.
    /// Otherwise a variable that has a value's old instance would be found where the new one is.
    fn restore_joins(&mut self, function: &MachineFunction) {
        let is_hub = |&block: &MachineBlock| function.blocks[block].forwards_to == Some(block);
        if function.labels.is_empty() || !function.blocks.ids().any(|block| is_hub(&block)) {
            return;
        }
        let (graph, dominators) = (&self.graph, Dominators::new(&self.graph));
        let mut edges = Vec::new();
        for (block, data) in function.blocks.entries().filter(|&(block, _)| graph.is_reachable(block)) {
            let onward = std::iter::successors(Some(block), |&block| graph.successors[block].first().copied());
            if let Some(original) = data.copy_of
                && let Some(hub) = onward.take(LONGEST_DISPATCH + 1).find(is_hub)
                && let Some(&from) = graph.predecessors[original].first()
                && !dominators.dominates(hub, from)
            {
                edges.push((from, block));
            }
        }
        // With the new edges first, the order of the blocks stays as it is.
        edges.extend(function.blocks.ids().flat_map(|from| graph.successors[from].iter().map(move |&to| (from, to))));
        self.graph = Graph::new(function.blocks.len(), edges.iter().copied());
    }

    /// The same loops, in an order that follows each branch's longest way on before its shorter ones.
    pub fn with_side_paths_last(&self) -> Loops<MachineBlock> {
        let graph = &self.graph;
        let mut heights = IndexVec::filled(graph.node_count(), 0u32);
        let mut edges = Vec::new();
        for &block in graph.reverse_postorder.iter().rev() {
            let first = edges.len();
            edges.extend(graph.successors[block].iter().map(|&to| (block, to)));
            edges[first..].sort_by_key(|edge| std::cmp::Reverse(heights[edge.1]));
            heights[block] = edges.get(first).map_or(0, |edge| heights[edge.1] + 1);
        }
        Loops::new(&Graph::new(graph.node_count(), edges.iter().copied()))
    }

    /// Each successor of `block`, with the probability of going there.
    pub fn probabilities(
        &self,
        function: &MachineFunction,
        block: MachineBlock,
    ) -> impl Iterator<Item = (MachineBlock, f32)> {
        let is_guess = !function.blocks[block].has_known_weights;
        let weights = function.successors(block).iter().map(move |edge| {
            let stays = is_guess && !self.loops.is_exit(block, edge.block);
            (edge.block, edge.weight.max(1) as f32 * if stays { STAY_IN_LOOP } else { 1.0 })
        });
        let total: f32 = weights.clone().map(|edge| edge.1).sum();
        weights.map(move |(target, weight)| (target, weight / total))
    }

    /// Pours a unit of mass through the blocks once. Within a loop, mass is per iteration: the share that leaves
    /// gives the number of iterations, by which the exits are scaled once the loop's last block is done.
    fn estimate_frequencies(&mut self, function: &MachineFunction) {
        let loop_count = self.loops.loops.len();
        let mut mass = std::mem::take(&mut self.frequency);
        let mut iterations = IndexVec::<Loop, f32>::filled(loop_count, 1.0);
        let mut exits = IndexVec::<Loop, Vec<(MachineBlock, f32, u32)>>::filled(loop_count, Vec::new());
        mass[MachineBlock::FIRST] = 1.0;
        for (position, &block) in self.loops.order.iter().enumerate() {
            let pour = |from: Option<Loop>,
                        (to, share, left): (MachineBlock, f32, u32),
                        mass: &mut IndexVec<_, f32>,
                        exits: &mut IndexVec<_, Vec<_>>| match from {
                Some(inner) if !self.loops.contains(inner, to) && left < MOST_LOOPS_LEFT => {
                    exits[inner].push((to, share, left + 1))
                }
                _ if self.loops.position[to] as usize > position => mass[to] += share,
                _ => {}
            };
            let mut current = self.loops.innermost[block];
            for (target, probability) in self.probabilities(function, block) {
                pour(current, (target, mass[block] * probability, 0), &mut mass, &mut exits);
            }
            while let Some(finished) =
                current.filter(|&inner| self.loops.loops[inner].span.end as usize == position + 1)
            {
                let (data, leaving) = (&self.loops.loops[finished], std::mem::take(&mut exits[finished]));
                let scale = mass[data.header] / leaving.iter().map(|exit| exit.1).sum::<f32>().max(f32::MIN_POSITIVE);
                iterations[finished] = scale.clamp(1.0, MOST_ITERATIONS);
                current = data.parent;
                for (target, share, left) in leaving {
                    pour(current, (target, share * scale, left), &mut mass, &mut exits);
                }
            }
        }
        for inner in (0..loop_count).rev().map(Loop::new) {
            let outer = self.loops.loops[inner].parent.map_or(1.0, |parent| iterations[parent]);
            iterations[inner] = (iterations[inner] * outer).min(1e18);
        }
        for &block in &self.loops.order {
            // The floor keeps a long chain of guesses from making every later block count for nothing.
            mass[block] = mass[block].max(1e-7) * self.loops.innermost[block].map_or(1.0, |inner| iterations[inner]);
        }
        self.frequency = mass;
    }
}
