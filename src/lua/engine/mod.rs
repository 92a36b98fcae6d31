//! The table `engine`, from which the bundled Lua builds the `torch` package.

mod arguments;
mod tds;
mod threads;

use super::function::c_function;
use super::stack::Stack;
use super::state::Anchors;
use super::values::{class_names, class_of};
use super::{codec, device, open_files};
use crate::element::DType;
use crate::error::{Result, position};
use crate::parallel::host::check_interrupt;
use crate::registry::{self, Arguments, Function, Language, Style};
use crate::tensor::print::{self, to_text};
use crate::tensor::{Tensor, View};
use crate::value::Value;
use mlua_sys as ffi;
use std::ffi::c_int;

/// Torch7 wrote these by hand, and like Lua's own functions they never look past their last parameter.
/// Scripts count on that, as in `x:copy(y:sort())`.
const IGNORE_SURPLUS: &str = "byte char chunk clone contiguous copy dim double float getnumthreads half int isContiguous \
    isSameSizeAs isSetTo long nDimension nElement narrow resizeAs select short size split storage storageOffset stride \
    t transpose type typeAs unfold";

#[cold]
fn most_arguments_read(function: &Function) -> usize {
    let ignores_surplus =
        function.entry.style == Style::StorageMethod || IGNORE_SURPLUS.split(' ').any(|name| name == function.name);
    let counts = function.overloads.iter().map(|(signature, _)| signature.results.len() + signature.parameters.len());
    counts.max().filter(|_| ignores_surplus).unwrap_or(usize::MAX)
}

/// Upvalues: the function's number, whether it is a method, and a constructor's element type or -1.
fn call_registry(stack: Stack<'_>) -> Result<c_int> {
    let [nth, is_method, dtype] = [2, 3, 4].map(|upvalue| stack.integer(ffi::lua_upvalueindex(upvalue)) as usize);
    let function = &registry::functions()[nth];
    let last = (1..=stack.top()).rfind(|&at| stack.kind(at) != ffi::LUA_TNIL).unwrap_or(0);
    let first = c_int::from(dtype >= DType::ALL.len());
    let read = |positional: &mut [Value], coerce| {
        positional.iter_mut().zip(first..).try_for_each(|(argument, at)| match at {
            0 => {
                *argument = Value::Type(DType::ALL[dtype]);
                Ok(())
            }
            _ => stack.read_argument(at, coerce, argument),
        })
    };
    let plain =
        Arguments { language: Language::Lua, positional: &[], keywords: &[], out: &[], is_method: is_method == 1 };
    // A layer's kernel is always given its results, so none can be mistaken for an optional argument.
    let results = if function.entry.style == Style::Layer { function.overloads[0].0.results.len() } else { 0 };
    let mut positional = Value::blanks((last + 1 - first) as usize);
    read(&mut positional, false)?;
    let results = results.min(positional.len());
    let (out, rest) = positional.split_at(results);
    let value = function.try_call(&Arguments { positional: rest, out, ..plain }).unwrap_or_else(|| {
        let mut coerced = Value::blanks(positional.len().min(most_arguments_read(function)));
        read(&mut coerced, true)?;
        function.call(&Arguments { positional: &coerced[results..], out, ..plain })
    })?;
    device::inherit(&value, &positional);
    match value {
        Value::Nil if function.overloads[0].0.returns != "Storage" => Ok(0),
        value => stack.results(value),
    }
}

/// Lua's key as an index from 0, negative ones counting from the end.
#[inline]
fn index(stack: Stack<'_>) -> Result<i64> {
    let key = stack.number(2) as i64;
    ensure!(key != 0, Index, "index 0 is out of range: Lua counts from 1");
    Ok(key - i64::from(key > 0))
}

/// `x[i]`, or with `value`, `x[i] = value`.
#[inline]
fn element(target: &Value, index: i64, value: Option<crate::element::Scalar>) -> Result<Value> {
    let x = match target {
        Value::Tensor(tensor) => tensor,
        Value::Storage(storage) => {
            let index = position("index", index, storage.size())?;
            let access = |buffer: &crate::memory::Buffer| {
                with_element!(storage.dtype, T => {
                    if let Some(value) = value {
                        buffer.set(index, value.to::<T>());
                        buffer.set_mask(false);
                    }
                    crate::element::Element::scalar(buffer.get::<T>(index))
                })
            };
            return storage
                .shared
                .lock()
                .at(index, access)
                .map(Value::Number)
                .ok_or_else(|| crate::error::outside("index", index as i64, 0));
        }
        other => fail!(Type, "a value of type {} has no elements", other.type_name()),
    };
    let Some(value) = value else { return registry::view_or_element(x, 0, index) };
    let in_vector = |layout: &crate::tensor::Layout| match (layout.sizes(), layout.strides()) {
        (&[size], &[stride]) if (index as usize) < size => Some(layout.offset() + index as usize * stride),
        _ => None,
    };
    if !x.put(in_vector, value)? {
        let whole = x.view()?;
        let index = crate::error::wrapped_position("index", index, whole.sizes().first().copied().unwrap_or(0))?;
        crate::ops::copy::fill(&whole.with(whole.select(0, index)), value)?;
        x.unmask();
    }
    Ok(Value::Nil)
}

/// `x[i]`, or with `ASSIGNS`, `x[i] = number`.
fn numbered<const ASSIGNS: bool>(stack: Stack<'_>) -> Result<c_int> {
    let value = ASSIGNS.then(|| super::values::number(stack.number(3)));
    let target = stack.passing(1);
    let found = element(&target, index(stack)?, value)?;
    device::inherit(&found, &[target]);
    stack.push(found).map(|()| 1)
}

/// The elements of the first argument, and whether it is a `Tensor` or a `Storage`.
fn elements(stack: Stack<'_>) -> Result<(View, &'static str)> {
    match stack.passing(1) {
        Value::Tensor(tensor) => Ok((tensor.view()?, "Tensor")),
        Value::Storage(storage) => Ok((View::of_storage(&storage)?, "Storage")),
        other => fail!(Type, "expected a tensor or a storage, not {}", other.type_name()),
    }
}

/// A private tensor over the same buffer, which no script can resize.
fn pin(stack: Stack<'_>) -> Result<c_int> {
    let (view, _) = elements(stack)?;
    let start = view.start();
    // Writes through the pointer would go unnoticed.
    view.buffer().set_mask(false);
    stack.push(Tensor::owning(view).into())?;
    stack.push_pointer(start.cast());
    Ok(2)
}

fn text(stack: Stack<'_>) -> Result<c_int> {
    let (view, family) = elements(stack)?;
    stack.results(to_text(&view, family, print::Style { base: 1, brief: false, check_interrupt })?.into())
}

fn class(stack: Stack<'_>) -> Result<c_int> {
    let class =
        stack.handle(1, |value| (!matches!(value, Value::Nil | Value::Foreign(_))).then(|| class_of(value))).flatten();
    let Some(class) = class else { return Ok(0) };
    stack.get_item(ffi::lua_upvalueindex(2), class as c_int + 1);
    Ok(1)
}

fn identity(stack: Stack<'_>) -> Result<c_int> {
    stack.results(stack.handle(1, |value| value.identity()).flatten().unwrap_or(stack.pointer(1).addr()).into())
}

fn finalize(stack: Stack<'_>) -> Result<c_int> {
    let value = stack.handle(1, std::mem::take);
    let noted = matches!(value, Some(Value::File(_))).then(|| open_files::forget(stack.pointer(1).addr()));
    let was_file = noted.is_some();
    stack.calling_out(|| drop((value, noted)));
    if was_file {
        // It held the objects that were read or written.
        stack.free_released();
    }
    Ok(0)
}

/// Returns a table of the failures.
fn flush_files(stack: Stack<'_>) -> Result<c_int> {
    let failures = stack.calling_out(|| open_files::flush_open_files(false));
    stack.results(Value::List(failures.iter().map(|error| error.to_string().into()).collect()))
}

fn add_functions(stack: Stack<'_>) {
    let add = |name: &str, nth: usize, is_method: bool, dtype: Option<DType>| {
        [nth as f64, f64::from(is_method), dtype.map_or(-1.0, |dtype| f64::from(dtype as u8))]
            .into_iter()
            .for_each(|number| stack.push_number(number));
        stack.push_function(c_function!(call_registry), 3);
        stack.set_field(name);
    };
    let groups: [(&str, &[Style]); 8] = [
        ("functions", &[Style::Shared, Style::InPlace, Style::Function]),
        ("tensor_methods", &[Style::Shared, Style::InPlace, Style::Method]),
        ("storage_methods", &[Style::StorageMethod]),
        ("file_methods", &[Style::FileMethod]),
        ("generator_methods", &[Style::GeneratorMethod]),
        ("kernels", &[Style::Layer]),
        ("image", &[Style::Image]),
        ("constructors", &[Style::Constructor]),
    ];
    for (group, styles) in groups {
        stack.push_table(0, 0);
        for (nth, function) in
            registry::functions().iter().enumerate().filter(|(_, function)| styles.contains(&function.entry.style))
        {
            match (function.entry.style, function.name) {
                (Style::Constructor, family @ ("Tensor" | "Storage")) => {
                    DType::ALL
                        .into_iter()
                        .for_each(|dtype| add(&format!("torch.{dtype}{family}"), nth, false, Some(dtype)));
                }
                (Style::Constructor, class) => add(&format!("torch.{class}"), nth, false, None),
                (_, name) => add(name, nth, group.ends_with("methods"), None),
            }
        }
        stack.set_field(group);
    }
}

pub fn install(stack: Stack<'_>) -> Result<()> {
    let add = |name, function, upvalues| {
        stack.push_function(function, upvalues);
        stack.set_field(name);
    };
    stack.push_table(0, 0);
    add_functions(stack);
    tds::install(stack);
    threads::install(stack);
    add("get", c_function!(numbered::<false>), 0);
    add("set", c_function!(numbered::<true>), 0);
    add("flush_files", c_function!(flush_files), 0);
    add("text", c_function!(text), 0);
    add("identity", c_function!(identity), 0);
    add("tag", c_function!(device::tag), 0);
    add("pin", c_function!(pin), 0);
    add("read_object", c_function!(codec::read_object), 0);
    add("write_object", c_function!(codec::write_object), 0);
    add("load", c_function!(codec::load), 0);
    stack.push(Value::List(class_names().map(Value::from).collect()))?;
    add("class_of", c_function!(class), 1);

    stack.push_table(0, 0);
    let metatable = |class: String| {
        stack.push_table(0, 0);
        add("__gc", c_function!(finalize), 0);
        stack.push_copy(-1);
        let slot = stack.anchor(ffi::LUA_REGISTRYINDEX);
        stack.set_field(&class);
        slot
    };
    let metatables = class_names().map(metatable).collect();
    stack.set_field("metatables");
    let engine = stack.anchor(ffi::LUA_REGISTRYINDEX);

    stack.push_table(0, 0);
    stack.push_table(0, 1);
    stack.push_text(b"v");
    stack.set_field("__mode");
    stack.set_metatable(-2);
    stack.state.anchors.get_or_init(|| Anchors { engine, handles: stack.anchor(ffi::LUA_REGISTRYINDEX), metatables });
    Ok(())
}
