//! The limits on how far ranges and calls may expand. `docs/limits.md` lists them.

use clotilla_input::{InputError, InputErrorKind, Key, within};

/// The most values that the ranges of families and sums may run through.
const MAX_TERMS: u64 = 5_000_000;
/// The most numbers, names and operators in expressions, once their ranges are written out.
const MAX_SYMBOLS: u64 = 100_000_000;
/// The most bytes of text that calls of users' functions may stand for, before ranges are written out.
const MAX_INLINED: usize = 20_000_000;

/// How much some expressions have expanded to so far. They share one, so that the limits bound their sum.
#[derive(Debug, Default)]
pub struct Budget {
    terms: u64,
    symbols: u64,
    inlined: usize,
}

impl Budget {
    /// Counts the elements of an array that is named whole. A single value is free.
    pub fn charge_elements(&mut self, count: usize, key: &Key) -> Result<(), InputError> {
        let charged = self.charge(count.saturating_sub(1) as u64, 0);
        charged.map_err(|limit| key.error(InputErrorKind::Limit, format!("its elements pass {limit}")))
    }

    /// Counts a call of a function that has this `length` when its own calls are written out.
    pub(super) fn charge_call(&mut self, length: usize, key: &Key) -> Result<(), InputError> {
        self.inlined += length;
        within(key, self.inlined, MAX_INLINED, "characters in the functions that calls stand for")
    }

    /// Counts more terms and symbols. The error names the limit that is passed.
    pub(super) fn charge(&mut self, terms: u64, symbols: u64) -> Result<(), String> {
        self.terms = self.terms.saturating_add(terms);
        self.symbols = self.symbols.saturating_add(symbols);
        if self.terms > MAX_TERMS {
            Err(format!("the limit of {MAX_TERMS} elements and terms in all ranges together"))
        } else if self.symbols > MAX_SYMBOLS {
            Err(format!("the limit of {MAX_SYMBOLS} numbers, names and operators with ranges written out"))
        } else {
            Ok(())
        }
    }
}
