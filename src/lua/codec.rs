//! Lua as the codec's host. Tables are handled here; classes and functions by a table of hooks, the second argument.

use super::stack::Stack;
use crate::codec::{self, Description, Head, Host, pace};
use crate::element::Scalar;
use crate::error::Result;
use crate::file::File;
use crate::value::{Foreign, Value};
use mlua_sys as ffi;
use std::ffi::c_int;
use std::sync::Arc;

const HOOKS: c_int = 2;

struct LuaHost<'a> {
    stack: Stack<'a>,
    file: File,
}

impl<'a> LuaHost<'a> {
    fn new(stack: Stack<'a>) -> Result<Self> {
        let (Value::File(file), ffi::LUA_TTABLE) = (stack.value(1), stack.kind(HOOKS)) else {
            fail!(Type, "expected a file and a table of hooks")
        };
        Ok(Self { stack, file })
    }

    /// Calls a hook, and lets `read` see its four results from the index that it is given.
    fn hook<R, const N: usize>(
        &self,
        name: &str,
        arguments: [Value; N],
        read: impl FnOnce(c_int) -> Result<R>,
    ) -> Result<R> {
        let (stack, top) = (self.stack, self.stack.top());
        stack.push_text(name.as_bytes());
        stack.get(HOOKS);
        arguments.into_iter().try_for_each(|argument| stack.push(argument))?;
        let outcome = if stack.protected_call(N as c_int, 4, 0) == 0 { read(top + 1) } else { Err(stack.raised()) };
        stack.set_top(top);
        outcome
    }

    fn ask<const N: usize>(&self, name: &str, arguments: [Value; N]) -> Result<Value> {
        self.hook(name, arguments, |at| Ok(self.stack.value(at)))
    }

    fn entries(&self, table: c_int) -> Result<Vec<Value>> {
        let mut entries = Vec::new();
        self.stack.push_nil();
        while self.stack.next(table) != 0 {
            pace(entries.len() / 2)?;
            ensure!(entries.try_reserve(2).is_ok(), Memory, "cannot copy a table of this size");
            entries.extend([self.stack.value(-2), self.stack.value(-1)]);
            self.stack.pop(1);
        }
        Ok(entries)
    }

    fn description(&self, at: c_int) -> Result<Description> {
        let stack = self.stack;
        let is_table = |offset| stack.kind(at + offset) == ffi::LUA_TTABLE;
        Ok(match (&stack.text(at, <[u8]>::to_vec)[..], stack.value(at + 1), stack.value(at + 2)) {
            (b"table", ..) if is_table(1) => Description::Composite(Head::Table, Some(self.entries(at + 1)?)),
            (b"value", replacement, _) => Description::Replaced(replacement),
            (b"object", Value::Text(class), Value::Number(version)) => {
                let contents =
                    is_table(3).then(|| stack.items(at + 3, stack.length(at + 3), Stack::value)).transpose()?;
                Description::Composite(Head::Object { class, version }, contents)
            }
            (b"function", Value::Number(tag), Value::Text(code)) => {
                Description::Composite(Head::Function { tag: tag.to(), code }, Some(vec![stack.value(at + 3)]))
            }
            _ => fail!(Type, "a value has a class name, version or bytecode of the wrong type"),
        })
    }
}

impl Host for LuaHost<'_> {
    fn create(&mut self, head: &Head) -> Result<Value> {
        match head {
            Head::Object { class, version } => {
                self.ask("create_object", [Value::Text(class.clone()), (*version).into()])
            }
            Head::Function { tag, code } => {
                self.ask("create_function", [i64::from(*tag).into(), Value::Text(code.clone())])
            }
            Head::List | Head::Table | Head::Mapping => {
                self.stack.push_table(0, 0);
                let table = self.stack.value(-1);
                self.stack.pop(1);
                Ok(table)
            }
        }
    }

    fn fill(&mut self, target: &Value, head: &Head, contents: Vec<Value>) -> Result<()> {
        let (stack, count) = (self.stack, contents.len());
        if let Head::Object { .. } | Head::Function { .. } = head {
            return self.ask("fill", [target.clone(), Value::List(contents), count.into()]).map(drop);
        }
        stack.push(target.clone())?;
        ensure!(stack.kind(-1) == ffi::LUA_TTABLE, Type, "this file has been read from Python, and holds its tables");
        for (nth, value) in (1..).zip(contents) {
            stack.push(value)?;
            match head {
                Head::List => stack.set_item(-2, nth),
                _ if nth % 2 == 1 => ensure!(
                    stack.kind(-1) != ffi::LUA_TNIL && !stack.number(-1).is_nan() || stack.kind(-1) == ffi::LUA_TSTRING,
                    Format,
                    "a table's key is nil or NaN"
                ),
                _ => stack.set(-3),
            }
        }
        stack.pop(1);
        Ok(())
    }

    fn has_cuda(&self) -> bool {
        super::device::is_loaded(self.stack)
    }

    fn has_reader(&mut self, class: &[u8]) -> Result<bool> {
        self.hook("has_reader", [class.into()], |at| Ok(self.stack.boolean(at) != 0))
    }

    fn read_body(&mut self, object: &Value, version: Scalar) -> Result<()> {
        self.ask("read_object", [object.clone(), Value::File(self.file.clone()), version.into()]).map(drop)
    }

    fn describe(&mut self, value: &Arc<dyn Foreign>) -> Result<Description> {
        self.hook("describe", [Value::Foreign(value.clone())], |at| self.description(at))
    }

    fn write_body(&mut self, object: &Value) -> Result<()> {
        self.ask("write_object", [object.clone(), Value::File(self.file.clone())]).map(drop)
    }
}

pub fn read_object(stack: Stack<'_>) -> Result<c_int> {
    let mut host = LuaHost::new(stack)?;
    stack.results(codec::read_object(&host.file.clone(), &mut host)?)
}

/// A true fourth argument makes it a save, which trims storages.
pub fn write_object(stack: Stack<'_>) -> Result<c_int> {
    let mut host = LuaHost::new(stack)?;
    let write = if stack.boolean(4) != 0 { codec::save } else { codec::write_object };
    write(&host.file.clone(), &mut host, &stack.value(3)).map(|()| 0)
}

pub fn load(stack: Stack<'_>) -> Result<c_int> {
    let mut host = LuaHost::new(stack)?;
    let mode =
        (stack.kind(3) == ffi::LUA_TSTRING).then(|| stack.text(3, |mode| String::from_utf8_lossy(mode).into_owned()));
    stack.results(codec::load(&host.file.clone(), &mut host, mode.as_deref(), stack.boolean(4) != 0, true)?)
}
