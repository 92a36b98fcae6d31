//! The count of other libraries' memory that buffers keep alive.

use super::mutex::lock;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// An array that is lent many times counts once, unless it is too small to be worth a lock.
const SMALLEST_RECOGNISED: usize = 64 << 10;

static BORROWED_BYTES: AtomicUsize = AtomicUsize::new(0);
/// How many loans there are of each address and length.
static LOANS: Mutex<BTreeMap<(usize, usize), usize>> = Mutex::new(BTreeMap::new());

/// For a garbage collector that cannot see them.
pub fn borrowed_bytes() -> usize {
    BORROWED_BYTES.load(Relaxed)
}

/// Counts towards [`borrowed_bytes`] while it lives.
pub(super) struct Loan {
    address: usize,
    len: usize,
}

impl Loan {
    pub fn new(address: usize, len: usize) -> Self {
        let is_first = len < SMALLEST_RECOGNISED || {
            *lock(&LOANS).entry((address, len)).and_modify(|count| *count += 1).or_insert(1) == 1
        };
        if is_first {
            BORROWED_BYTES.fetch_add(len, Relaxed);
        }
        Self { address, len }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.len >= SMALLEST_RECOGNISED {
            let (key, mut loans) = ((self.address, self.len), lock(&LOANS));
            if let Some(count @ 2..) = loans.remove(&key) {
                loans.insert(key, count - 1);
                return;
            }
        }
        BORROWED_BYTES.fetch_sub(self.len, Relaxed);
    }
}
