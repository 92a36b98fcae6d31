//! One Lua state: who may run in it, and what Rust holds in it.

use super::stack::Stack;
use crate::error::{Error, Result};
use crate::memory::{live_bytes, lock};
use crate::value::Foreign;
use mlua_sys as ffi;
use pyo3::PyErr;
use pyo3::exceptions::PyRuntimeError;
use std::ffi::c_int;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::ThreadId;

/// Tensor memory that may pile up before the collector is told.
const SLACK: usize = 32 << 20;

/// Slots in Lua's registry.
pub struct Anchors {
    pub engine: c_int,
    /// Our userdata by identity, held weakly. A tensor that has never left Lua is not among them.
    pub handles: c_int,
    pub metatables: Vec<c_int>,
}

pub struct State {
    /// Null once closed.
    main: AtomicPtr<ffi::lua_State>,
    /// The coroutine that has called out to Python, on which calls back in must run.
    pub calling: AtomicPtr<ffi::lua_State>,
    /// The thread that is inside, and how many times.
    visitor: Mutex<Option<(ThreadId, usize)>>,
    released: Arc<Mutex<Vec<c_int>>>,
    collect_at: AtomicUsize,
    pub anchors: OnceLock<Anchors>,
    pub this: Weak<Self>,
}

/// A Lua value that Rust holds. It can be dropped on any thread: the slot is freed by the next one inside.
pub struct Slot {
    index: c_int,
    pub kind: &'static str,
    identity: usize,
    released: Arc<Mutex<Vec<c_int>>>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.released).push(self.index);
    }
}

impl Foreign for Slot {
    fn identity(&self) -> usize {
        self.identity
    }

    fn type_name(&self) -> String {
        self.kind.into()
    }
}

impl Stack<'_> {
    pub fn hold(self, at: c_int) -> Slot {
        self.free_released();
        self.push_copy(at);
        let (kind, identity) = (self.kind_name(-1), self.pointer(-1).addr());
        Slot { index: self.anchor(ffi::LUA_REGISTRYINDEX), kind, identity, released: self.state.released.clone() }
    }

    pub fn push_held(self, slot: &Slot) -> Result<()> {
        ensure!(
            Arc::ptr_eq(&slot.released, &self.state.released),
            Value,
            "this Lua {} belongs to another runtime",
            slot.kind
        );
        self.get_item(ffi::LUA_REGISTRYINDEX, slot.index);
        Ok(())
    }

    pub fn free_released(self) {
        let released = std::mem::take(&mut *lock(&self.state.released));
        released.into_iter().for_each(|index| self.release(ffi::LUA_REGISTRYINDEX, index));
    }

    /// Lua sees only a few bytes for each tensor, so it is made to collect whenever tensor memory has doubled.
    #[inline]
    pub fn relieve_pressure(self) {
        let (live, limit) = (live_bytes(), self.state.collect_at.load(Relaxed));
        if live > limit {
            self.free_released();
            self.collect(ffi::LUA_GCCOLLECT, 0);
        }
        if live > limit || 2 * live + SLACK < limit {
            self.state.collect_at.store(2 * live_bytes() + SLACK, Relaxed);
        }
    }
}

fn refused(reason: &'static str) -> Box<Error> {
    PyErr::new::<PyRuntimeError, _>(reason).into()
}

impl State {
    pub fn new() -> Result<Arc<Self>> {
        // SAFETY: a new state is ours alone.
        let main = unsafe { ffi::luaL_newstate() };
        ensure!(!main.is_null(), Memory, "cannot allocate a Lua state");
        // SAFETY: as above.
        unsafe { ffi::luaL_openlibs(main) };
        Ok(Arc::new_cyclic(|this| Self {
            main: AtomicPtr::new(main),
            calling: AtomicPtr::new(main),
            visitor: Mutex::new(None),
            released: Arc::default(),
            collect_at: AtomicUsize::new(2 * live_bytes() + SLACK),
            anchors: OnceLock::new(),
            this: this.clone(),
        }))
    }

    pub fn anchors(&self) -> &Anchors {
        self.anchors.get().expect("set before any code runs")
    }

    /// Runs `visit` with the state to itself, and tells it whether this is the outermost visit.
    fn exclusively<R>(&self, visit: impl FnOnce(bool) -> Result<R>) -> Result<R> {
        let me = std::thread::current().id();
        let depth = match &mut *lock(&self.visitor) {
            Some((inside, _)) if *inside != me => return Err(refused("this Lua runtime is running in another thread")),
            _ if self.main.load(Relaxed).is_null() => return Err(refused("this Lua runtime is closed")),
            visitor => visitor.insert((me, visitor.map_or(1, |(_, depth)| depth + 1))).1,
        };
        let outcome = visit(depth == 1);
        *lock(&self.visitor) = (depth > 1).then_some((me, depth - 1));
        outcome
    }

    /// Leaves the stack as it found it.
    pub fn enter<R>(&self, visit: impl FnOnce(Stack<'_>) -> Result<R>) -> Result<R> {
        self.exclusively(|outermost| {
            // SAFETY: the state is open and ours, and `calling` is its main thread or one that is waiting for this call.
            let stack = unsafe { Stack::new(self.calling.load(Relaxed), self) };
            let (top, _watch) = (stack.top(), outermost.then(|| super::interrupt::watch(stack)));
            stack.reserve(0)?;
            stack.free_released();
            let outcome = visit(stack);
            stack.set_top(top);
            if outermost {
                flush_c_streams();
            }
            outcome
        })
    }

    pub fn close(&self) -> Result<()> {
        if self.main.load(Relaxed).is_null() {
            return Ok(());
        }
        self.exclusively(|outermost| {
            if !outermost {
                return Err(refused("a Lua runtime cannot be closed while it runs"));
            }
            // SAFETY: nothing is running in it, and finalizers that call back in find it closed.
            unsafe { ffi::lua_close(self.main.swap(std::ptr::null_mut(), Relaxed)) };
            flush_c_streams();
            Ok(())
        })
    }
}

/// Lua prints through C's buffers, which Python knows nothing of.
fn flush_c_streams() {
    unsafe extern "C" {
        fn fflush(stream: *mut std::ffi::c_void) -> c_int;
    }
    // SAFETY: a null stream means all of them.
    unsafe { fflush(std::ptr::null_mut()) };
}

impl Drop for State {
    fn drop(&mut self) {
        self.close().ok();
    }
}
