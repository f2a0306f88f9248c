//! The command's memory allocator on Linux.
//!
//! A compilation takes milliseconds, and with the C library's allocator a sixth of them go on `malloc` and on faulting
//! pages in one by one. mimalloc saves nothing at that scale, because it clears several huge pages before it starts.
//! Here blocks are cut from one huge page after another, and each thread keeps a list of free blocks for each size. Those
//! are never returned to the system; large blocks are.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::mm::{Advice, MapFlags, MremapFlags, ProtFlags, madvise, mmap_anonymous, mremap, munmap};

const HUGE_PAGE: usize = 2 << 20;
/// How much is mapped at once for blocks, and how much of that a thread takes at once.
const REGION: usize = 8 * HUGE_PAGE;
const PORTION: usize = 32 << 10;
const ALIGN: usize = 16;
const LARGEST_BLOCK: usize = HUGE_PAGE / 2;
const CLASS_COUNT: usize = Class::of_size(LARGEST_BLOCK).index + 1;

/// A size of block. There are four for each doubling.
#[derive(Clone, Copy, PartialEq)]
struct Class {
    index: usize,
    bytes: usize,
}

impl Class {
    #[inline]
    const fn of_size(size: usize) -> Class {
        let last = size.saturating_sub(1) / ALIGN;
        let shift = (last | 4).ilog2() as usize - 2;
        Class { index: 4 * shift + (last >> shift), bytes: (((last >> shift) + 1) << shift) * ALIGN }
    }
}

/// Where the memory for a layout comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Block(Class),
    /// Of this many bytes.
    Mapping(usize),
    System,
}

impl Source {
    #[inline]
    fn of(layout: Layout) -> Source {
        match layout.size() {
            _ if layout.align() > ALIGN => Source::System,
            size @ ..=LARGEST_BLOCK => Source::Block(Class::of_size(size)),
            size => Source::Mapping(size.next_multiple_of(HUGE_PAGE)),
        }
    }
}

#[cold]
fn map(bytes: usize) -> *mut u8 {
    // SAFETY: a new mapping disturbs nothing, and nor does the advice, which may be refused.
    unsafe {
        let start = mmap_anonymous(null_mut(), bytes, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
        start.inspect(|&start| _ = madvise(start, bytes, Advice::LinuxHugepage)).unwrap_or_default().cast()
    }
}

struct Heap {
    /// A free block starts with the address of the next.
    free: [Cell<*mut u8>; CLASS_COUNT],
    portion: Unused,
    /// The next orphan, while this is one.
    next: Cell<Option<&'static Heap>>,
}

/// The start and size of memory that has not been handed out.
struct Unused(Cell<(*mut u8, usize)>);

impl Unused {
    /// If too little is left, goes on to the `fresh_bytes` that `fresh` gives.
    fn cut(&self, bytes: usize, fresh_bytes: usize, fresh: impl FnOnce() -> *mut u8) -> *mut u8 {
        let (start, size) = Some(self.0.get()).filter(|rest| rest.1 >= bytes).unwrap_or_else(|| (fresh(), fresh_bytes));
        if !start.is_null() {
            self.0.set((start.wrapping_add(bytes), size - bytes));
        }
        start
    }
}

struct Shared {
    region: Unused,
    /// Heaps whose threads have ended. New threads take them over, so compiling many modules does not grow a process.
    orphans: Option<&'static Heap>,
}

// SAFETY: the region is nobody's, and a heap is used only by the thread that has made it or taken it from the list.
unsafe impl Send for Shared {}

fn shared() -> MutexGuard<'static, Shared> {
    static SHARED: Mutex<Shared> = Mutex::new(Shared { region: Unused(Cell::new((null_mut(), 0))), orphans: None });
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
fn cut_from_region(bytes: usize) -> *mut u8 {
    shared().region.cut(bytes, REGION, || map(REGION))
}

/// Gives up the thread's heap when the thread ends.
struct Farewell;

thread_local! {
    static HEAP: Cell<Option<&'static Heap>> = const { Cell::new(None) };
    static FAREWELL: Farewell = const { Farewell };
}

impl Drop for Farewell {
    fn drop(&mut self) {
        if let Some(heap) = HEAP.take() {
            let mut shared = shared();
            heap.next.set(shared.orphans.replace(heap));
        }
    }
}

impl Heap {
    /// `None` while the thread is ending. The caller must not keep it.
    #[inline]
    fn current() -> Option<&'static Heap> {
        HEAP.get().or_else(Heap::adopt)
    }

    #[cold]
    fn adopt() -> Option<&'static Heap> {
        FAREWELL.try_with(|_| ()).ok()?;
        let orphans = &mut shared().orphans;
        // SAFETY: a heap has a size, all zeros make an empty one, and it is never freed.
        let heap = orphans.or_else(|| unsafe { System.alloc_zeroed(Layout::new::<Heap>()).cast::<Heap>().as_ref() })?;
        *orphans = heap.next.take();
        HEAP.set(Some(heap));
        Some(heap)
    }

    #[inline]
    fn take(&self, class: Class) -> *mut u8 {
        let block = self.free[class.index].get();
        if block.is_null() {
            return self.cut(class.bytes);
        }
        // SAFETY: `give` has written the address of the next block there.
        self.free[class.index].set(unsafe { block.cast::<*mut u8>().read() });
        block
    }

    /// # Safety
    ///
    /// The block must be of this class, and nothing else may use it.
    #[inline]
    unsafe fn give(&self, class: Class, block: *mut u8) {
        // SAFETY: every block is large and aligned enough for an address.
        unsafe { block.cast::<*mut u8>().write(self.free[class.index].replace(block)) }
    }

    #[inline(never)]
    fn cut(&self, bytes: usize) -> *mut u8 {
        if bytes > PORTION / 8 {
            cut_from_region(bytes)
        } else {
            self.portion.cut(bytes, PORTION, || cut_from_region(PORTION))
        }
    }
}

pub struct Allocator;

// SAFETY: the layout decides the source, whose memory is large and aligned enough, and has one user at a time.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match Source::of(layout) {
            Source::Block(class) => {
                Heap::current().map_or_else(|| cut_from_region(class.bytes), |heap| heap.take(class))
            }
            Source::Mapping(bytes) => map(bytes),
            // SAFETY: the caller's promises are passed on.
            Source::System => unsafe { System.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block was allocated with this layout, and so from this source.
        unsafe {
            match Source::of(layout) {
                Source::Block(class) => Heap::current().into_iter().for_each(|heap| heap.give(class, block)),
                Source::Mapping(bytes) => _ = munmap(block.cast(), bytes),
                Source::System => System.dealloc(block, layout),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and the block is as large as the layout.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() && !matches!(Source::of(layout), Source::Mapping(_)) {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block was allocated with this layout, and the caller promises that the new one is valid.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (Source::of(layout), Source::of(wanted)) {
                (Source::System, _) => System.realloc(block, layout, size),
                (old, new) if old == new => block,
                (Source::Mapping(old), Source::Mapping(new)) => {
                    mremap(block.cast(), old, new, MremapFlags::MAYMOVE).unwrap_or_default().cast()
                }
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

/// These run on the allocator, as all of the command's tests do.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_has_the_smallest_class_that_holds_it() {
        let mut previous = Class::of_size(1);
        for size in 1..=LARGEST_BLOCK {
            let class = Class::of_size(size);
            assert!(class.bytes >= size && class.bytes.is_multiple_of(ALIGN) && class.index < CLASS_COUNT);
            assert!(class == previous || (class.index == previous.index + 1 && size == previous.bytes + 1), "{size}");
            previous = class;
        }
    }

    #[test]
    fn blocks_keep_their_contents_as_they_change_size_and_thread() {
        let mut blocks = vec![Vec::<u8>::new(); 23];
        for round in 0..8usize {
            std::thread::scope(|scope| {
                for (index, block) in blocks.iter_mut().enumerate() {
                    scope.spawn(move || {
                        assert!(block.iter().all(|&byte| byte == index as u8));
                        block.resize((index * 7919 + round * 1_299_709) % (2 << index), index as u8);
                        block.shrink_to_fit();
                    });
                }
            });
        }
    }
}
