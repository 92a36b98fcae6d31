//! Getting a running script's attention, with a hook. The embedder's handler of Ctrl-C only sets a flag that Lua would
//! never look at, so while Lua runs ours goes first.

use super::function::protect;
use super::stack::Stack;
use super::state::State;
use mlua_sys as ffi;
use std::ffi::CStr;
use std::sync::atomic::Ordering::SeqCst;

/// Where in Lua's registry the hook finds the state.
const STATE_KEY: &CStr = c"torch7rs.state";

pub fn prepare(stack: Stack<'_>) {
    stack.push_text(STATE_KEY.to_bytes());
    stack.push_pointer(std::ptr::from_ref(stack.state).cast_mut().cast());
    stack.set(ffi::LUA_REGISTRYINDEX);
}

/// Makes the script call [`State::check_interrupt`] before its next instruction.
///
/// # Safety
/// The state must not be closed meanwhile.
pub unsafe fn request(state: &State) {
    let main = state.main.load(SeqCst);
    if !main.is_null() {
        // SAFETY: LuaJIT allows this call from a signal handler or another thread.
        unsafe { ffi::lua_sethook(main, Some(hook), ffi::LUA_MASKCOUNT, 1) };
    }
}

unsafe extern "C-unwind" fn hook(raw: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua calls this on a running thread of a state that `prepare` has seen.
    let stack = unsafe {
        ffi::lua_sethook(raw, None, 0, 0);
        ffi::lua_getfield(raw, ffi::LUA_REGISTRYINDEX, STATE_KEY.as_ptr());
        Stack::new(raw, &*ffi::lua_touserdata(raw, -1).cast::<State>())
    };
    stack.pop(1);
    protect(stack, |stack| {
        let (outcome, interruption) = (stack.calling_out(|| stack.state.check_interrupt()), &stack.state.interruption);
        if outcome.is_err() && (interruption.stopped.load(SeqCst) || interruption.presses.load(SeqCst) > 1) {
            // SAFETY: the state is running on this thread.
            unsafe { request(stack.state) }
        }
        outcome.map(|()| 0)
    });
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn watch(_: &State) -> impl Sized {}

#[cfg(any(target_os = "linux", target_os = "macos"))]
pub use signals::watch;

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod signals {
    use crate::lua::interrupt::{State, ffi, request};
    use crate::memory::lock;
    use std::ffi::c_int;
    use std::ptr::null_mut;
    use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};

    /// The innermost state that the main thread is running.
    static WATCHED: AtomicPtr<State> = AtomicPtr::new(null_mut());
    static PREVIOUS_HANDLER: AtomicUsize = AtomicUsize::new(0);

    fn count_presses(presses: usize) {
        // SAFETY: a state is open for as long as it is watched.
        unsafe {
            if let Some(state) = WATCHED.load(SeqCst).as_ref() {
                state.interruption.presses.fetch_add(presses, SeqCst);
                request(state);
            }
        }
    }

    extern "C" fn handler(signal: c_int) {
        // SAFETY: `watch` stored a plain handler.
        unsafe { std::mem::transmute::<usize, extern "C" fn(c_int)>(PREVIOUS_HANDLER.load(SeqCst))(signal) };
        count_presses(1);
    }

    pub struct Watch<'a> {
        state: &'a State,
        outer: *mut State,
        previous: libc::sigaction,
    }

    /// Only on the main thread, which is the one that handles signals, and where the program has a handler.
    pub fn watch(state: &State) -> Option<Watch<'_>> {
        // SAFETY: the structure is plain data, and the handler is safe to run at any time.
        unsafe {
            #[cfg(target_os = "linux")]
            let is_main_thread = libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid());
            #[cfg(target_os = "macos")]
            let is_main_thread = libc::pthread_main_np() == 1;
            is_main_thread.then_some(())?;

            let mut previous: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGINT, std::ptr::null(), &mut previous);
            let is_plain = ![libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction)
                && previous.sa_flags & libc::SA_SIGINFO == 0;
            is_plain.then_some(())?;

            let ours = libc::sigaction { sa_sigaction: handler as *const () as usize, ..previous };
            if previous.sa_sigaction != ours.sa_sigaction {
                PREVIOUS_HANDLER.store(previous.sa_sigaction, SeqCst);
            }
            let outer = WATCHED.swap(std::ptr::from_ref(state).cast_mut(), SeqCst);
            libc::sigaction(libc::SIGINT, &ours, null_mut());
            Some(Watch { state, outer, previous })
        }
    }

    impl Drop for Watch<'_> {
        fn drop(&mut self) {
            WATCHED.store(self.outer, SeqCst);
            let presses = self.state.interruption.presses.swap(0, SeqCst);
            // SAFETY: the watched state is still open, and this restores what `watch` replaced.
            unsafe {
                libc::sigaction(libc::SIGINT, &self.previous, null_mut());
                if presses > 0 {
                    ffi::lua_sethook(self.state.main.load(SeqCst), None, 0, 0);
                    count_presses(presses);
                }
            }
            *lock(&self.state.interruption.error) = None;
        }
    }
}
