//! Seeds on the command line, and the choices that the program generators make.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use fastrand::Rng;

pub type Seeds = RangeInclusive<u64>;

/// Parses `N` or `FIRST-LAST`.
pub fn parse_seeds(text: &str) -> Result<Seeds> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let seeds = first.parse()?..=last.parse()?;
    ensure!(!seeds.is_empty(), "the first seed is after the last");
    Ok(seeds)
}

pub trait Choose {
    /// One of `items`, of which there must be some.
    fn pick<T: Clone>(&mut self, items: &[T]) -> T;
    /// One of `items`, with a likelihood in proportion to its weight.
    fn weighted<T: Clone>(&mut self, items: &[(u32, T)]) -> T;
    fn percent(&mut self, likelihood: u32) -> bool;
}

impl Choose for Rng {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())].clone()
    }

    fn weighted<T: Clone>(&mut self, items: &[(u32, T)]) -> T {
        let tickets: Vec<_> = items.iter().flat_map(|(weight, item)| (0..*weight).map(move |_| item)).collect();
        self.pick(&tickets).clone()
    }

    fn percent(&mut self, likelihood: u32) -> bool {
        self.u32(..100) < likelihood
    }
}

#[cfg(test)]
mod tests {
    use super::parse_seeds;

    #[test]
    fn seeds_are_one_number_or_a_rising_range() {
        assert_eq!(parse_seeds("7").unwrap(), 7..=7);
        assert_eq!(parse_seeds("1-20").unwrap(), 1..=20);
        assert!(parse_seeds("5-2").is_err());
        assert!(parse_seeds("x").is_err());
    }
}
