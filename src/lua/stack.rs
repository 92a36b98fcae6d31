//! The parts of Lua's C API that cannot raise, on one thread's stack.

use super::state::{Slot, State};
use crate::error::Result;
use crate::memory::lock;
use crate::value::Value;
use mlua_sys as ffi;
use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A live Lua thread that the caller has to itself. Indices given to its methods must be valid, tables where it says
/// so, and there must be room for what is pushed: Lua gives a C function 20 slots, and [`Stack::reserve`] more.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    raw: *mut ffi::lua_State,
    pub state: &'a State,
}

/// What one of our userdata holds. The mark tells it from other libraries'.
struct Handle {
    mark: u64,
    value: Value,
}

/// A C function's number of results. C's type is `int`, but LuaJIT on x86-64 reads the whole register, whose upper half
/// Rust need not clear.
pub type Count = usize;
pub type CFunction = unsafe extern "C-unwind" fn(*mut ffi::lua_State) -> Count;

const MARK: u64 = u64::from_be_bytes(*b"torch7rs");

/// [`Stack::handle`], for C's functions, which know no [`State`].
///
/// # Safety
/// `raw` must be a live Lua thread that the caller has to itself.
#[inline]
pub unsafe fn handle_at<R>(raw: *mut ffi::lua_State, at: c_int, access: impl FnOnce(&mut Value) -> R) -> Option<R> {
    // SAFETY: a userdata of this size has room for the mark, and with it is a `Handle`.
    unsafe {
        (ffi::lua_type(raw, at) == ffi::LUA_TUSERDATA && ffi::lua_objlen(raw, at) == size_of::<Handle>())
            .then_some(())?;
        let handle = ffi::lua_touserdata(raw, at).cast::<Handle>();
        ((*handle).mark == MARK).then(|| access(&mut (*handle).value))
    }
}

macro_rules! raw_calls {
    ($($name:ident = $function:ident($($argument:ident: $t:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        #[allow(clippy::not_unsafe_ptr_arg_deref, reason = "Lua stores a light userdata without reading it")]
        pub fn $name(self, $($argument: $t),*) $(-> $result)? {
            // SAFETY: see the type's contract. None of these runs a metamethod.
            unsafe { ffi::$function(self.raw, $($argument),*) }
        }
    )*};
}

impl<'a> Stack<'a> {
    /// # Safety
    /// `raw` must be a thread of `state` that the caller has entered.
    pub unsafe fn new(raw: *mut ffi::lua_State, state: &'a State) -> Self {
        Self { raw, state }
    }

    pub fn raw(self) -> *mut ffi::lua_State {
        self.raw
    }

    raw_calls! {
        top = lua_gettop() -> c_int;
        set_top = lua_settop(top: c_int);
        pop = lua_pop(count: c_int);
        kind = lua_type(at: c_int) -> c_int;
        number = lua_tonumber(at: c_int) -> f64;
        integer = lua_tointeger_(at: c_int) -> ffi::lua_Integer;
        is_numeric = lua_isnumber(at: c_int) -> c_int;
        boolean = lua_toboolean(at: c_int) -> c_int;
        pointer = lua_topointer(at: c_int) -> *const c_void;
        length = lua_objlen(at: c_int) -> usize;
        push_nil = lua_pushnil();
        push_boolean = lua_pushboolean(flag: c_int);
        push_number = lua_pushnumber(number: f64);
        push_pointer = lua_pushlightuserdata(pointer: *mut c_void);
        push_copy = lua_pushvalue(at: c_int);
        push_table = lua_createtable(items: c_int, fields: c_int);
        push_metatable = lua_getmetatable(at: c_int) -> c_int;
        set_metatable = lua_setmetatable(at: c_int) -> c_int;
        insert = lua_insert(at: c_int);
        remove = lua_remove(at: c_int);
        get = lua_rawget_(table: c_int);
        set = lua_rawset(table: c_int);
        get_item = lua_rawgeti_(table: c_int, nth: c_int);
        set_item = lua_rawseti_(table: c_int, nth: c_int);
        next = lua_next(table: c_int) -> c_int;
        anchor = luaL_ref(table: c_int) -> c_int;
        release = luaL_unref(table: c_int, slot: c_int);
        protected_call = lua_pcall(arguments: c_int, results: c_int, handler: c_int) -> c_int;
        collect = lua_gc(what: c_int, data: c_int) -> c_int;
        push_position = luaL_where(level: c_int);
    }

    pub fn reserve(self, slots: usize) -> Result<()> {
        // SAFETY: this reports failure instead of raising.
        let grown =
            slots < 1 << 20 && unsafe { ffi::lua_checkstack(self.raw, slots as c_int + ffi::LUA_MINSTACK) } != 0;
        ensure!(grown, Value, "Lua's stack has no room for {slots} more values");
        Ok(())
    }

    pub fn kind_name(self, at: c_int) -> &'static str {
        // SAFETY: type names are static C strings.
        unsafe { CStr::from_ptr(ffi::lua_typename(self.raw, self.kind(at))) }.to_str().unwrap_or("value")
    }

    /// For text of a known, modest length. [`Self::push`] takes any.
    pub fn push_text(self, text: &[u8]) {
        // SAFETY: Lua copies the slice.
        unsafe { ffi::lua_pushlstring_(self.raw, text.as_ptr().cast(), text.len()) }
    }

    /// Reads a string, which must not be a table's key if it is a number.
    pub fn text<R>(self, at: c_int, read: impl FnOnce(&[u8]) -> R) -> R {
        let mut len = 0;
        // SAFETY: the string stays on the stack while it is read.
        unsafe {
            let start = ffi::lua_tolstring(self.raw, at, &mut len);
            read(if start.is_null() { &[] } else { std::slice::from_raw_parts(start.cast(), len) })
        }
    }

    /// Pops `extra` values as upvalues 2 and up. The first is the state.
    pub fn push_function(self, function: CFunction, extra: c_int) {
        self.push_pointer(std::ptr::from_ref(self.state).cast_mut().cast());
        self.insert(-extra - 1);
        // SAFETY: the upvalues are on the stack, and the function differs only in filling the whole result register.
        unsafe {
            ffi::lua_pushcclosure(self.raw, std::mem::transmute::<CFunction, ffi::lua_CFunction>(function), extra + 1)
        }
    }

    /// Sets fields of the table on top.
    pub fn set_functions(self, functions: &[(&str, CFunction)]) {
        for &(name, function) in functions {
            self.push_function(function, 0);
            self.set_field(name);
        }
    }

    /// Pops a value into the table below it.
    pub fn set_field(self, name: &str) {
        self.push_text(name.as_bytes());
        self.insert(-2);
        self.set(-3);
    }

    pub fn push_handle(self, value: Value) {
        // SAFETY: Lua gives memory of this size, aligned to 8 bytes.
        unsafe {
            ffi::lua_newuserdata(self.raw, size_of::<Handle>()).cast::<Handle>().write(Handle { mark: MARK, value })
        }
    }

    /// Runs `access`, which must not call Lua, on the value in one of our userdata.
    #[inline]
    pub fn handle<R>(self, at: c_int, access: impl FnOnce(&mut Value) -> R) -> Option<R> {
        // SAFETY: the caller has this thread to itself.
        unsafe { handle_at(self.raw, at, access) }
    }

    pub fn hold(self, at: c_int) -> Slot {
        self.free_released();
        self.state.holds.fetch_add(1, Relaxed);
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

    /// Runs the embedder's code, which may call back into Lua on this coroutine.
    pub fn calling_out<R>(self, run: impl FnOnce() -> R) -> R {
        let outer = self.state.calling.swap(self.raw, Relaxed);
        let outcome = run();
        self.state.calling.store(outer, Relaxed);
        outcome
    }
}
