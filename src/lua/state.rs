//! What Rust keeps beside one Lua state.

use crate::error::{Error, Result};
use crate::memory::lock;
use crate::value::{Foreign, Value};
use mlua_sys as ffi;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::ThreadId;

pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// The program that a state lives in. `()` is one with no errors or signal handlers of its own.
pub trait Embedder: Send + Sync {
    /// The value that scripts catch for one of the program's own errors. Any other is given back.
    fn error_value(&self, error: HostError) -> std::result::Result<Value, HostError> {
        Err(error)
    }

    /// Runs the program's handlers of the signals that have arrived.
    fn handle_signals(&self) -> Result<()> {
        Ok(())
    }

    /// Whether an error value means that the user wants the program to stop.
    fn is_interruption(&self, _error: &Value) -> bool {
        false
    }
}

impl Embedder for () {}

/// Slots in Lua's registry.
pub struct Anchors {
    pub engine: c_int,
    /// Our userdata by identity, held weakly. A tensor that has never left Lua is not among them.
    pub handles: c_int,
    pub metatables: Vec<c_int>,
}

/// What paces the collector by memory that Lua cannot see.
#[derive(Default)]
pub struct Pace {
    /// The fewest bytes of the engine's own seen since the last collection.
    pub owned: AtomicUsize,
    /// The same for other libraries' memory.
    pub borrowed: AtomicUsize,
    /// The garbage that may pile up beyond a share of those.
    pub slack: AtomicUsize,
}

#[derive(Default)]
pub struct Interruption {
    /// How often Ctrl-C was pressed during the outermost call.
    pub presses: AtomicUsize,
    /// The error that the embedder last made of it.
    pub error: Mutex<Option<Value>>,
    /// Whether another thread has ended this state's work for good.
    pub stopped: AtomicBool,
}

pub struct State {
    /// Null once closed.
    pub(super) main: AtomicPtr<ffi::lua_State>,
    /// The coroutine that has called out to the embedder, on which calls back in must run.
    pub(super) calling: AtomicPtr<ffi::lua_State>,
    /// The thread that is inside, and how many times.
    pub(super) visitor: Mutex<Option<(ThreadId, usize)>>,
    /// C's standard output.
    pub(super) output: AtomicPtr<c_void>,
    pub(super) released: Arc<Mutex<Vec<c_int>>>,
    /// How many slots have been made.
    pub(super) holds: AtomicUsize,
    pub(super) pace: Pace,
    pub(super) interruption: Interruption,
    pub(super) anchors: OnceLock<Anchors>,
    pub(super) embedder: Box<dyn Embedder>,
    pub this: Weak<Self>,
}

impl State {
    pub fn anchors(&self) -> &Anchors {
        self.anchors.get().expect("set before any code runs")
    }

    /// Fails if the script should stop. From the second Ctrl-C on it keeps failing, so that `pcall` cannot go on.
    pub(super) fn check_interrupt(&self) -> Result<()> {
        ensure!(!self.interruption.stopped.load(SeqCst), Value, "the thread was stopped");
        let presses = self.interruption.presses.load(SeqCst);
        if presses > 0 {
            self.embedder.handle_signals()?;
        }
        let repeated = (presses > 1).then(|| lock(&self.interruption.error).clone()).flatten();
        repeated.map_or(Ok(()), |error| Err(Raised(error).into()))
    }
}

/// A Lua value that Rust holds. It can be dropped on any thread: the slot is freed by the next one inside.
pub struct Slot {
    pub(super) index: c_int,
    pub kind: &'static str,
    pub(super) identity: usize,
    pub(super) released: Arc<Mutex<Vec<c_int>>>,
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

/// One of Lua's error values, on its way through Rust.
#[derive(thiserror::Error)]
#[error("Lua raised a {}", self.0.type_name())]
pub struct Raised(pub Value);

impl std::fmt::Debug for Raised {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl From<Raised> for Box<Error> {
    fn from(raised: Raised) -> Self {
        Error::Host(Box::new(raised)).into()
    }
}
