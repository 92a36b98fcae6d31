//! Torch7's random numbers: the same Mersenne Twister stream, turned into values by the same formulas.

mod law;
mod twister;

pub use law::Law;
pub use twister::{Generator, STATE_BYTES, Twister};

use crate::error::Result;
use crate::memory::Shared;

pub fn fresh_seed() -> Result<u64> {
    getrandom::u32().map(u64::from).map_err(|error| std::io::Error::other(error.to_string()).into())
}

pub fn new_generator() -> Result<Generator> {
    Ok(Shared::new(Box::new(Twister::new(fresh_seed()?))))
}
