//! Tables whose handles know which table they are from, so that one from another module or function is caught.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering};

/// The error says what the caller did wrong.
pub type Checked<T> = Result<T, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle {
    table: u32,
    index: u32,
}

impl Handle {
    /// What a call returns that was a mistake. No table has it.
    pub const NONE: Handle = Handle { table: 0, index: u32::MAX };

    pub fn index(self) -> usize {
        self.index as usize
    }
}

#[derive(Debug)]
pub struct Table<T> {
    /// It has no effect on the output.
    identity: u32,
    items: Vec<T>,
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        static NEXT_IDENTITY: AtomicU32 = AtomicU32::new(1);
        Table { identity: NEXT_IDENTITY.fetch_add(1, Ordering::Relaxed), items: Vec::new() }
    }
}

impl<T> Table<T> {
    pub fn handle(&self, index: usize) -> Handle {
        Handle { table: self.identity, index: index as u32 }
    }

    pub fn add(&mut self, item: T) -> Handle {
        self.items.push(item);
        self.handle(self.items.len() - 1)
    }

    /// `problem` is the error for a handle from elsewhere.
    pub fn find(&self, handle: Handle, problem: &str) -> Checked<&T> {
        self.items.get(handle.index()).filter(|_| handle.table == self.identity).ok_or_else(|| problem.to_owned())
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Table<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

/// Returns a formatted error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
pub(super) use require;
