//! Lua sees only a few bytes for each tensor, so it is made to collect whenever tensor memory has grown by a share.

use super::stack::Stack;
use crate::cpu::tuning::{LUA_GARBAGE_BYTES, LUA_GARBAGE_PER_HEAP_BYTE, LUA_KEPT_PER_GARBAGE_BYTE};
use crate::memory::{borrowed_bytes, live_bytes};
use mlua_sys as ffi;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

impl Stack<'_> {
    /// After a call that may have allocated.
    #[inline]
    pub fn relieve_pressure(self) {
        self.weigh(live_bytes(), &self.state.pace.owned);
    }

    /// When the embedder may have lent arrays. They are weighed apart, since one may be a mapping of any size.
    pub fn relieve_borrowed(self) {
        self.weigh(borrowed_bytes(), &self.state.pace.borrowed);
    }

    #[inline(always)]
    fn weigh(self, bytes: usize, fewest: &AtomicUsize) {
        let before = fewest.load(Relaxed);
        let excess = bytes.saturating_sub(before + before / LUA_KEPT_PER_GARBAGE_BYTE);
        if bytes < before {
            fewest.store(bytes, Relaxed);
        } else if excess > self.state.pace.slack.load(Relaxed) {
            self.collect_for(excess);
        }
    }

    /// Lua's heap may have grown since the slack was set, so that is done first.
    #[cold]
    fn collect_for(self, excess: usize) {
        if excess > self.set_slack() {
            self.free_released();
            self.collect(ffi::LUA_GCCOLLECT, 0);
            self.reset_pace();
        }
    }

    pub(super) fn reset_pace(self) {
        self.state.pace.owned.store(live_bytes(), Relaxed);
        self.state.pace.borrowed.store(borrowed_bytes(), Relaxed);
        self.set_slack();
    }

    /// A collection costs in proportion to Lua's heap, so the garbage that pays for one does too.
    fn set_slack(self) -> usize {
        let heap = (self.collect(ffi::LUA_GCCOUNT, 0) as usize) << 10;
        let slack = LUA_GARBAGE_BYTES + LUA_GARBAGE_PER_HEAP_BYTE * heap;
        self.state.pace.slack.store(slack, Relaxed);
        slack
    }
}
