//! A state's life: making it, who may run in it, and closing it.

use super::function::c_function;
use super::shared::as_shared;
use super::stack::{CFunction, Stack};
use super::state::{Embedder, Slot, State};
use super::values::{EMBEDDERS_CLASS, class_names};
use super::{engine, interrupt};
use crate::error::{Error, Result};
use crate::memory::lock;
use crate::value::Value;
use mlua_sys as ffi;
use std::cell::RefCell;
use std::ffi::{CString, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// Why a state cannot be entered or closed.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("this Lua runtime is running in another thread")]
    InUse,
    #[error("this Lua runtime is closed")]
    Closed,
    #[error("a Lua runtime cannot be closed while it runs")]
    Running,
}

impl From<Unavailable> for Box<Error> {
    fn from(reason: Unavailable) -> Self {
        Error::Host(Box::new(reason)).into()
    }
}

thread_local!(static RUNNING: RefCell<Weak<State>> = const { RefCell::new(Weak::new()) });

/// For the engine's long loops: fails if the script that this thread runs should stop.
pub fn check_interrupt() -> Result<()> {
    let running = RUNNING.try_with(|running| running.borrow().upgrade()).ok().flatten();
    running.map_or(Ok(()), |state| state.check_interrupt())
}

/// The main Lua thread of the state that the calling thread runs, or null.
pub fn running() -> *mut ffi::lua_State {
    let running = RUNNING.try_with(|running| running.borrow().upgrade()).ok().flatten();
    running.map_or(std::ptr::null_mut(), |state| state.main.load(Relaxed))
}

impl State {
    /// With Lua's standard libraries and the `engine` table. The embedder's objects get the `metamethods`.
    pub fn new(embedder: impl Embedder + 'static, metamethods: &[(&str, CFunction)]) -> Result<Arc<Self>> {
        // SAFETY: a new state is ours alone.
        let main = unsafe { ffi::luaL_newstate() };
        ensure!(!main.is_null(), Memory, "cannot allocate a Lua state");
        // SAFETY: as above. No script has run, so `io.stdout` is a userdata that starts with C's stream.
        let output = unsafe {
            ffi::luaL_openlibs(main);
            ffi::lua_getglobal(main, c"io".as_ptr());
            ffi::lua_getfield(main, -1, c"stdout".as_ptr());
            let output = ffi::lua_touserdata(main, -1).cast::<*mut c_void>().read();
            ffi::lua_settop(main, 0);
            output
        };
        let state = Arc::new_cyclic(|this| Self {
            main: AtomicPtr::new(main),
            calling: AtomicPtr::new(main),
            visitor: Default::default(),
            output: AtomicPtr::new(output),
            released: Default::default(),
            holds: Default::default(),
            pace: Default::default(),
            interruption: Default::default(),
            anchors: Default::default(),
            embedder: Box::new(embedder),
            this: this.clone(),
        });
        state.enter(|stack| {
            stack.reset_pace();
            interrupt::prepare(stack);
            engine::install(stack)?;
            let class = class_names().position(|name| name == EMBEDDERS_CLASS).expect("one of the classes");
            stack.get_item(ffi::LUA_REGISTRYINDEX, state.anchors().metatables[class]);
            stack.set_functions(metamethods);
            Ok(())
        })?;
        Ok(state)
    }

    /// Runs `visit` with the state to itself, and tells it whether this is the outermost visit.
    fn exclusively<R>(&self, visit: impl FnOnce(bool) -> Result<R>) -> Result<R> {
        let me = std::thread::current().id();
        let depth = match &mut *lock(&self.visitor) {
            Some((inside, _)) if *inside != me => return Err(Unavailable::InUse.into()),
            _ if self.main.load(Relaxed).is_null() => return Err(Unavailable::Closed.into()),
            visitor => visitor.insert((me, visitor.map_or(1, |(_, depth)| depth + 1))).1,
        };
        let outcome = visit(depth == 1);
        *lock(&self.visitor) = (depth > 1).then_some((me, depth - 1));
        outcome
    }

    /// Leaves the stack as it found it.
    pub fn enter<R>(&self, visit: impl FnOnce(Stack<'_>) -> Result<R>) -> Result<R> {
        let switch = |state| RUNNING.try_with(|running| running.replace(state)).unwrap_or_default();
        self.exclusively(|outermost| {
            // SAFETY: the state is open and ours, and `calling` is its main thread or one that is waiting for this call.
            let stack = unsafe { Stack::new(self.calling.load(Relaxed), self) };
            let (top, _watch) = (stack.top(), outermost.then(|| interrupt::watch(self)));
            stack.reserve(0)?;
            stack.free_released();
            let outer = switch(self.this.clone());
            let outcome = visit(stack);
            switch(outer);
            stack.set_top(top);
            if outermost {
                self.flush_output();
            }
            outcome
        })
    }

    /// Whether it is open, with nothing running in it.
    pub fn is_idle(&self) -> bool {
        lock(&self.visitor).is_none() && !self.main.load(Relaxed).is_null()
    }

    /// From any thread, makes whatever runs in the state fail, now and from now on.
    pub fn stop(&self) {
        // `close` waits for this lock before it frees the state.
        let _visitor = lock(&self.visitor);
        self.interruption.stopped.store(true, std::sync::atomic::Ordering::SeqCst);
        // SAFETY: the state is not being freed.
        unsafe { interrupt::request(self) }
    }

    pub fn close(&self) -> Result<()> {
        if self.main.load(Relaxed).is_null() {
            return Ok(());
        }
        self.exclusively(|outermost| {
            if !outermost {
                return Err(Unavailable::Running.into());
            }
            let main = {
                let _visitor = lock(&self.visitor);
                self.main.swap(std::ptr::null_mut(), Relaxed)
            };
            // SAFETY: nothing is running in it, and finalizers that call back in find it closed.
            unsafe { ffi::lua_close(main) };
            self.flush_output();
            Ok(())
        })
    }

    /// Lua prints through C's buffer, which the embedder knows nothing of. Flushing every stream would wait for any
    /// thread that is reading from one.
    fn flush_output(&self) {
        unsafe extern "C" {
            fn fflush(stream: *mut c_void) -> c_int;
        }
        // SAFETY: Lua refuses to close a standard stream.
        unsafe { fflush(self.output.load(Relaxed)) };
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.close().ok();
    }
}

/// The message handler. Anything but an error of the embedder's becomes text, for Lua's `engine.add_traceback`.
fn with_traceback(stack: Stack<'_>) -> Result<c_int> {
    if stack.handle(1, |value| matches!(value, Value::Foreign(_)) && as_shared(value).is_none()) == Some(true) {
        return Ok(1);
    }
    if stack.push_metatable(1) != 0 && stack.kind(1) != ffi::LUA_TSTRING {
        stack.push_text(b"__tostring");
        stack.get(-2);
        stack.push_copy(1);
        stack.protected_call(1, 1, 0);
    } else {
        stack.push_copy(1);
    }
    let message = match stack.kind(-1) {
        ffi::LUA_TSTRING | ffi::LUA_TNUMBER => stack.text(-1, |text| String::from_utf8_lossy(text).into_owned()),
        _ => format!("(error object is a {} value)", stack.kind_name(1)),
    };
    stack.get_item(ffi::LUA_REGISTRYINDEX, stack.state.anchors().engine);
    stack.push_text(b"add_traceback");
    stack.get(-2);
    stack.push_text(message.as_bytes());
    let traced = stack.protected_call(1, 1, 0) == 0;
    let message = if traced { stack.text(-1, |text| String::from_utf8_lossy(text).into_owned()) } else { message };
    stack.results(message.into())
}

impl Stack<'_> {
    /// Compiles a chunk. Pushes it and returns true, or pushes the error.
    pub fn load(self, code: &[u8], name: &[u8]) -> Result<bool> {
        let Ok(name) = CString::new(name) else { fail!(Value, "a chunk's name cannot hold a zero byte") };
        // SAFETY: the slice and the name outlive the call, which reports errors instead of raising.
        Ok(unsafe { ffi::luaL_loadbuffer(self.raw(), code.as_ptr().cast(), code.len(), name.as_ptr()) } == 0)
    }

    /// Pushes the results and returns true, or pushes the error.
    pub fn call_held(self, function: &Slot, arguments: Vec<Value>) -> Result<bool> {
        let (handler, count) = (self.top() + 1, arguments.len());
        self.reserve(count)?;
        self.push_function(c_function!(with_traceback), 0);
        self.push_held(function)?;
        arguments.into_iter().try_for_each(|argument| self.push(argument))?;
        self.relieve_borrowed();
        let status = self.protected_call(count as c_int, ffi::LUA_MULTRET, handler);
        self.remove(handler);
        self.reserve(0).map(|()| status == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Scalar;

    /// Runs a chunk that gets the `engine` table, and gives its last result or its error.
    fn run(state: &State, code: &str) -> (bool, Value) {
        let run = |stack: Stack<'_>| {
            assert!(stack.load(code.as_bytes(), b"=test")?);
            let chunk = stack.hold(-1);
            stack.get_item(ffi::LUA_REGISTRYINDEX, state.anchors().engine);
            Ok((stack.call_held(&chunk, vec![stack.value(-1)])?, stack.value(-1)))
        };
        state.enter(run).unwrap()
    }

    #[test]
    fn states_are_made_and_run_on_threads_of_their_own() {
        let sum = |count: i64| {
            let code = format!("local f = (...).functions; return f.sum(f.ones({count}))");
            std::thread::spawn(move || run(&State::new((), &[]).unwrap(), &code))
        };
        for (count, thread) in [3, 5].map(|count| (count, sum(count))) {
            assert!(matches!(thread.join().unwrap(), (true, Value::Number(Scalar::Int(total))) if total == count));
        }
    }

    #[test]
    fn another_thread_stops_a_loop_around_pcall() {
        let state = State::new((), &[]).unwrap();
        std::thread::scope(|scope| {
            let looping = scope.spawn(|| run(&state, "while true do pcall(function() while true do end end) end"));
            while !looping.is_finished() {
                std::thread::sleep(std::time::Duration::from_millis(20));
                state.stop();
            }
            assert!(!looping.join().unwrap().0);
        });
    }
}
