//! Ctrl-C. Python's handler only sets a flag that Lua would never look at, so while Lua runs ours goes first and sets a hook.

use super::stack::Stack;

#[cfg(not(unix))]
pub fn watch(_: Stack<'_>) -> impl Sized {}

#[cfg(unix)]
pub use unix::watch;

#[cfg(unix)]
mod unix {
    use super::Stack;
    use crate::lua::stack::protect;
    use crate::lua::state::State;
    use mlua_sys as ffi;
    use std::ffi::c_int;
    use std::ptr::null_mut;
    use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};

    static THREAD: AtomicPtr<ffi::lua_State> = AtomicPtr::new(null_mut());
    static STATE: AtomicPtr<State> = AtomicPtr::new(null_mut());
    static SIGNALLED: AtomicBool = AtomicBool::new(false);
    static PREVIOUS_HANDLER: AtomicUsize = AtomicUsize::new(0);

    unsafe extern "C-unwind" fn hook(raw: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
        // SAFETY: Lua calls this on a running thread of the watched state, whose hook is removed when the watch ends.
        let stack = unsafe {
            ffi::lua_sethook(raw, None, 0, 0);
            Stack::new(raw, &*STATE.load(SeqCst))
        };
        protect(stack, |stack| {
            stack.calling_python(|| crate::python::attached(|py| py.check_signals())).map(|()| 0).map_err(Into::into)
        });
    }

    extern "C" fn handler(signal: c_int) {
        // SAFETY: `watch` stored a plain handler, and `lua_sethook` may be called from a signal handler.
        unsafe {
            std::mem::transmute::<usize, extern "C" fn(c_int)>(PREVIOUS_HANDLER.load(SeqCst))(signal);
            if let Some(thread) = THREAD.load(SeqCst).as_mut() {
                SIGNALLED.store(true, SeqCst);
                ffi::lua_sethook(thread, Some(hook), ffi::LUA_MASKCOUNT, 1);
            }
        }
    }

    pub struct Watch(libc::sigaction);

    /// One state is watched at a time, and only where the program has a handler of its own.
    pub fn watch(stack: Stack<'_>) -> Option<Watch> {
        // SAFETY: the structure is plain data, and the handler is safe to run at any time.
        unsafe {
            let mut previous: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGINT, std::ptr::null(), &mut previous);
            let is_plain = ![libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction)
                && previous.sa_flags & libc::SA_SIGINFO == 0;
            (is_plain && THREAD.compare_exchange(null_mut(), stack.raw(), SeqCst, SeqCst).is_ok()).then_some(())?;
            STATE.store(std::ptr::from_ref(stack.state).cast_mut(), SeqCst);
            if previous.sa_sigaction != handler as *const () as usize {
                PREVIOUS_HANDLER.store(previous.sa_sigaction, SeqCst);
            }
            libc::sigaction(
                libc::SIGINT,
                &libc::sigaction { sa_sigaction: handler as *const () as usize, ..previous },
                null_mut(),
            );
            Some(Watch(previous))
        }
    }

    impl Drop for Watch {
        fn drop(&mut self) {
            // SAFETY: the watched state is still open, and this restores what `watch` replaced.
            unsafe {
                libc::sigaction(libc::SIGINT, &self.0, null_mut());
                let thread = THREAD.load(SeqCst);
                if SIGNALLED.swap(false, SeqCst) {
                    ffi::lua_sethook(thread, None, 0, 0);
                }
                THREAD.store(null_mut(), SeqCst);
            }
        }
    }
}
