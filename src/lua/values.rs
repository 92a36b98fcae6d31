//! Lua's values as the engine's, and back.

use super::device;
use super::open_files;
use super::shared::{self, as_shared};
use super::stack::Stack;
use super::state::{Raised, Slot};
use crate::element::{DType, Scalar};
use crate::error::{Error, Result};
use crate::memory::lock;
use crate::value::{Foreign, Value};
use mlua_sys as ffi;
use std::any::Any;
use std::ffi::c_int;
use std::sync::Arc;

/// The class of every object of the embedder's.
pub const EMBEDDERS_CLASS: &str = "embedder";
const OTHER_CLASSES: [&str; 5] =
    ["torch.DiskFile", "torch.MemoryFile", "torch.PipeFile", "torch.Generator", EMBEDDERS_CLASS];

/// LuaJIT's limits, past which it raises an error that could not pass through Rust.
const LONGEST_STRING: usize = 0x7fff_feff;
const LONGEST_ARRAY: usize = 1 << 27;

/// The classes of our userdata, in the order of [`class_of`].
pub fn class_names() -> impl Iterator<Item = String> {
    let typed =
        ["Tensor", "Storage"].into_iter().flat_map(|family| DType::ALL.map(|dtype| format!("torch.{dtype}{family}")));
    typed.chain(OTHER_CLASSES.into_iter().chain(shared::CLASSES).map(String::from))
}

#[inline]
pub fn class_of(value: &Value) -> usize {
    let others = 2 * DType::ALL.len();
    match value {
        Value::Tensor(tensor) => tensor.dtype as usize,
        Value::Storage(storage) => DType::ALL.len() + storage.dtype as usize,
        Value::File(file) => others + file.kind as usize % 3,
        Value::Generator(_) => others + 3,
        other => others + as_shared(other).map_or(4, |shared| OTHER_CLASSES.len() + shared.class()),
    }
}

pub fn as_slot(foreign: &Arc<dyn Foreign>) -> Option<&Slot> {
    (&**foreign as &dyn Any).downcast_ref()
}

#[inline]
pub fn number(number: f64) -> Scalar {
    let is_int = number.abs() <= (1u64 << 53) as f64 && (number as i64 as f64).to_bits() == number.to_bits();
    if is_int { Scalar::Int(number as i64) } else { Scalar::Float(number) }
}

impl Stack<'_> {
    /// A value that Rust may keep and hand back later.
    pub fn value(self, at: c_int) -> Value {
        let value = self.passing(at);
        if let Value::Tensor(tensor) = &value {
            self.push_copy(at);
            self.register(tensor.shared.identity());
            self.pop(1);
        }
        value
    }

    /// A value that is dropped before the call ends. Tables and functions are held as they are.
    #[inline(always)]
    pub fn passing(self, at: c_int) -> Value {
        match self.kind(at) {
            ffi::LUA_TNUMBER => Value::Number(number(self.number(at))),
            ffi::LUA_TNIL | ffi::LUA_TNONE => Value::Nil,
            ffi::LUA_TBOOLEAN => Value::Bool(self.boolean(at) != 0),
            ffi::LUA_TSTRING => self.text(at, |text| text.into()),
            _ => self.handle(at, |value| value.clone()).unwrap_or_else(|| Value::Foreign(Arc::new(self.hold(at)))),
        }
    }

    /// The first `len` items of the table at the absolute index `at`.
    pub fn items(self, at: c_int, len: usize, read: impl Fn(Self, c_int) -> Value) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        ensure!(items.try_reserve_exact(len).is_ok(), Memory, "cannot copy a table of {len} items");
        for nth in 1..=len {
            self.get_item(at, nth as c_int);
            items.push(read(self, -1));
            self.pop(1);
        }
        Ok(items)
    }

    /// For the registry: a table is a list, and with `coerce`, a numeric string is a number.
    #[inline(always)]
    pub fn read_argument(self, at: c_int, coerce: bool, argument: &mut Value) -> Result<()> {
        let numeric = |at| (coerce && self.is_numeric(at) != 0).then(|| number(self.number(at)).into());
        match self.kind(at) {
            ffi::LUA_TNUMBER => *argument = number(self.number(at)).into(),
            ffi::LUA_TUSERDATA if self.handle(at, |value| argument.clone_from(value)).is_some() => {}
            ffi::LUA_TTABLE => {
                *argument =
                    Value::List(self.items(at, self.length(at), |_, at| numeric(at).unwrap_or_else(|| self.value(at)))?)
            }
            _ => *argument = numeric(at).unwrap_or_else(|| self.value(at)),
        }
        Ok(())
    }

    /// Notes the userdata on top as the one for its object.
    fn register(self, identity: usize) {
        self.get_item(ffi::LUA_REGISTRYINDEX, self.state.anchors().handles);
        self.push_number(identity as f64);
        self.push_copy(-3);
        self.set(-3);
        self.pop(1);
    }

    fn push_userdata(self, value: Value) {
        let metatable = self.state.anchors().metatables[class_of(&value)];
        let is_tagged = device::is_tagged(&value);
        self.push_handle(value);
        self.get_item(ffi::LUA_REGISTRYINDEX, metatable);
        if is_tagged {
            device::use_twin(self);
        }
        self.set_metatable(-2);
    }

    /// A script can empty a userdata by calling its `__gc`, so the object is always checked.
    #[inline]
    fn holds(self, at: c_int, identity: usize) -> bool {
        self.handle(at, |known| known.identity()) == Some(Some(identity))
    }

    /// The one userdata for an object, made if it has none.
    ///
    /// Most tensors never leave Lua, so a new one is registered only when [`Self::value`] lets it go. Until then it can
    /// come back only from a call that has it on the stack.
    fn push_object(self, value: Value, identity: usize) {
        if let Value::Tensor(tensor) = &value {
            if tensor.shared.is_unique() {
                return self.push_userdata(value);
            }
            if let Some(at) = (1..=self.top().min(ffi::LUA_MINSTACK)).find(|&at| self.holds(at, identity)) {
                return self.push_copy(at);
            }
        }
        self.get_item(ffi::LUA_REGISTRYINDEX, self.state.anchors().handles);
        self.push_number(identity as f64);
        self.get(-2);
        self.remove(-2);
        if !self.holds(-1, identity) {
            self.pop(1);
            let file = if let Value::File(file) = &value { Some(file.clone()) } else { None };
            self.push_userdata(value);
            self.register(identity);
            if let Some(file) = file {
                open_files::note(self.pointer(-1).addr(), file);
            }
        }
    }

    #[inline]
    pub fn push(self, value: Value) -> Result<()> {
        match value {
            Value::Nil => self.push_nil(),
            Value::Bool(flag) => self.push_boolean(flag.into()),
            Value::Number(number) => self.push_number(number.to()),
            Value::Text(text) => {
                let len = text.len();
                ensure!(
                    len <= LONGEST_STRING,
                    Value,
                    "{len} bytes are too many for a Lua string, which is under 2 GiB"
                );
                self.push_text(&text)
            }
            Value::Type(dtype) => self.push_text(format!("torch.{dtype}Tensor").as_bytes()),
            Value::List(items) | Value::Tuple(items) => self.push_list(items)?,
            Value::Foreign(ref foreign) if as_slot(foreign).is_some() => {
                self.push_held(as_slot(foreign).expect("checked"))?
            }
            object => {
                let identity = object.identity().expect("every other kind is an object");
                self.push_object(object, identity);
            }
        }
        Ok(())
    }

    fn push_list(self, items: Vec<Value>) -> Result<()> {
        ensure!(items.len() <= LONGEST_ARRAY, Value, "{} items are too many for a Lua table", items.len());
        self.push_table(items.len().min(1 << 20) as c_int, 0);
        items.into_iter().zip(1..).try_for_each(|(item, nth)| self.push(item).map(|()| self.set_item(-2, nth)))
    }

    /// Pushes a call's results, and returns how many they are.
    #[inline]
    pub fn results(self, value: Value) -> Result<c_int> {
        let count = match value {
            Value::Tuple(values) => {
                let count = values.len();
                self.reserve(count)?;
                values.into_iter().try_for_each(|value| self.push(value)).map(|()| count as c_int)
            }
            value => self.push(value).map(|()| 1),
        };
        self.relieve_pressure();
        count
    }

    /// Pops the error of a failed call.
    pub fn raised(self) -> Box<Error> {
        let value = self.value(-1);
        self.pop(1);
        Raised(value).into()
    }

    /// The caller's file and line, or if that is a bundled module, those of the script that called it.
    fn push_script_position(self) {
        const DEEPEST: c_int = 64;
        for level in 1..DEEPEST {
            self.push_position(level);
            if !self.text(-1, |position| position.starts_with(b"[torch7rs]") || position.is_empty() && level > 1) {
                return;
            }
            self.pop(1);
        }
        self.push_text(b"");
    }

    /// Our own errors are messages that start with the script's position.
    fn error_value(self, error: Error) -> Value {
        let error = match error {
            Error::Host(inner) if inner.is::<Raised>() => return inner.downcast::<Raised>().expect("checked").0,
            Error::Host(inner) => match self.state.embedder.error_value(inner) {
                Ok(value) => return value,
                Err(inner) => Error::Host(inner),
            },
            error => error,
        };
        self.push_script_position();
        self.text(-1, |position| [position, error.message(1).as_bytes()].concat())[..].into()
    }

    #[cold]
    pub fn push_error(self, error: Error) {
        let value = self.error_value(error);
        if self.state.embedder.is_interruption(&value) {
            *lock(&self.state.interruption.error) = Some(value.clone());
        }
        if let Err(refusal) = self.push(value) {
            self.push_text(format!("an error that Lua cannot hold: {refusal}").as_bytes());
        }
    }
}
