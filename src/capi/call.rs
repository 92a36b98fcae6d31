//! C's one way into the overload table. It calls as Lua does, whose functions were thin covers of TH's.

use super::mirror::Object;
use super::objects::mirror_of;
use crate::element::DType;
use crate::error::Result;
use crate::registry::{self, Arguments, Function, Language, Style};
use crate::value::Value;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

/// `Argument` in `c/engine.h`.
#[repr(C)]
#[expect(dead_code, reason = "C makes them")]
enum Argument<'a> {
    Nil,
    Flag(i64),
    Int(i64),
    Real(f64),
    Type(DType),
    Text(*const c_char),
    Object(*const Object),
    Ints(*const i64, usize),
    Objects(*const &'a Object, usize),
}

impl Argument<'_> {
    /// # Safety
    /// Its pointers must be valid, though an object and an empty list may be null.
    unsafe fn value(&self) -> Value {
        use std::slice::from_raw_parts;
        // SAFETY: the caller's duty.
        unsafe {
            match *self {
                Self::Nil => Value::Nil,
                Self::Flag(flag) => (flag != 0).into(),
                Self::Int(number) => number.into(),
                Self::Real(number) => number.into(),
                Self::Type(dtype) => Value::Type(dtype),
                Self::Text(text) => CStr::from_ptr(text).to_bytes().into(),
                Self::Object(object) => object.as_ref().map_or(Value::Nil, Object::value),
                Self::Ints(_, 0) | Self::Objects(_, 0) => Value::List(Vec::new()),
                Self::Ints(first, len) => {
                    Value::List(from_raw_parts(first, len).iter().map(|&int| int.into()).collect())
                }
                Self::Objects(first, len) => {
                    Value::List(from_raw_parts(first, len).iter().map(|x| x.value()).collect())
                }
            }
        }
    }

    /// Takes a call's value in the form that C has asked for. `target` is the tensor to set to it, if C named one.
    fn receive(&mut self, target: Value, value: Value) -> Result<()> {
        match (self, target, &value) {
            (Self::Nil, ..) => {}
            (Self::Int(int), _, Value::Bool(flag)) => *int = (*flag).into(),
            (Self::Int(int), _, Value::Number(number)) => *int = number.to(),
            (Self::Real(real), _, Value::Number(number)) => *real = number.to(),
            (Self::Object(_), Value::Tensor(target), Value::Tensor(view)) if target.dtype == view.dtype => {
                target.set_to(view)
            }
            (Self::Object(object), Value::Nil, value) if let Some(mirror) = mirror_of(value) => {
                mirror.retain();
                *object = mirror;
            }
            (_, _, value) => fail!(Type, "a {} is not the result that this function of TH gives", value.type_name()),
        }
        Ok(())
    }
}

fn find(name: &[u8], is_of_storage: bool) -> Result<&'static Function> {
    static BY_NAME: LazyLock<[FxHashMap<&[u8], &Function>; 2]> = LazyLock::new(|| {
        let is_for_c = |function: &&Function| {
            !matches!(function.entry.style, Style::FileMethod | Style::GeneratorMethod | Style::Layer)
        };
        let mut tables = [FxHashMap::default(), FxHashMap::default()];
        for function in registry::functions().iter().filter(is_for_c) {
            tables[usize::from(function.entry.style == Style::StorageMethod)]
                .insert(function.name.as_bytes(), function);
        }
        tables
    });
    let found = BY_NAME[usize::from(is_of_storage)].get(name).copied();
    found.ok_or_else(|| error!(Value, "the engine has no function {}", name.escape_ascii()))
}

/// Runs the function `name`, whose first `results` arguments are the tensors to fill. Returns null, or the text of an
/// error, which lasts until this thread's next.
#[unsafe(export_name = "torch7rs_call")]
unsafe extern "C" fn call(
    name: *const c_char,
    arguments: *const Argument<'_>,
    count: usize,
    results: usize,
    answer: &mut Argument<'_>,
) -> *const c_char {
    thread_local!(static MESSAGE: RefCell<String> = const { RefCell::new(String::new()) });
    let run = || {
        let mut values = Value::blanks(count);
        // SAFETY: C passes a string and `count` arguments, whose objects it holds.
        let (name, target) = unsafe {
            values.iter_mut().enumerate().for_each(|(nth, value)| *value = (*arguments.add(nth)).value());
            (CStr::from_ptr(name).to_bytes(), answer.value())
        };
        let given = values.iter().rposition(|value| !matches!(value, Value::Nil)).map_or(0, |last| last + 1);
        let (out, positional) = values[..given.max(results)].split_at(results);
        let function = find(name, matches!(values[..], [Value::Storage(_), ..]))?;
        let arguments = Arguments { language: Language::Lua, positional, keywords: &[], out, is_method: false };
        answer.receive(target, function.call(&arguments)?)
    };
    let message = match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(())) => return std::ptr::null(),
        Ok(Err(error)) => error.message(0),
        Err(_) => "a bug in torch7rs: the engine panicked".into(),
    };
    MESSAGE.with_borrow_mut(|kept| {
        *kept = message + "\0";
        kept.as_ptr().cast()
    })
}
