//! Hands out spill slots so that values whose lives do not interleave share one.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use limpid_ir::Align;

use crate::{Frame, FrameIndex, FrameObjectKind};

pub struct SpillSlots {
    /// So many free slots are left alone, because a debugger can still read the dead values in them.
    resting: usize,
    /// Each with the end of its value's life.
    busy: BinaryHeap<Reverse<(u32, FrameIndex)>>,
    /// By size. The slot that has been free the longest is reused first, which keeps recent values visible.
    free: [VecDeque<FrameIndex>; 3],
}

impl SpillSlots {
    pub fn new(resting: usize) -> SpillSlots {
        SpillSlots { resting, busy: BinaryHeap::new(), free: Default::default() }
    }

    /// Lives must be given in the order of their starts.
    pub fn take(&mut self, frame: &mut Frame, life: Range<u32>, bytes: u64) -> FrameIndex {
        let size_class = |bytes: u64| bytes.ilog2() as usize - 2;
        while let Some(&Reverse((end, slot))) = self.busy.peek()
            && end <= life.start
            && !frame.returns_twice
        {
            self.busy.pop();
            self.free[size_class(frame.objects[slot].size)].push_back(slot);
        }
        let may_reuse = self.free.iter().map(VecDeque::len).sum::<usize>() > self.resting;
        let reused = self.free[size_class(bytes)..].iter_mut().filter(|_| may_reuse).find_map(VecDeque::pop_front);
        let slot = reused.unwrap_or_else(|| frame.add(FrameObjectKind::Spill, bytes, Align::of(bytes)));
        self.busy.push(Reverse((life.end, slot)));
        slot
    }
}
