//! CUDA tensors are host tensors with a tag, which results inherit. Once `cutorch` is loaded, it picks their class.

use super::stack::Stack;
use crate::error::Result;
use crate::value::Value;
use mlua_sys as ffi;
use std::ffi::c_int;

#[inline]
pub fn is_tagged(value: &Value) -> bool {
    match value {
        Value::Tensor(tensor) => tensor.shared.is_tagged(),
        Value::Storage(storage) => storage.shared.is_tagged(),
        Value::List(items) => items.iter().any(is_tagged),
        _ => false,
    }
}

/// Tags the new tensors in `result` if any of the `arguments` is tagged.
#[inline]
pub fn inherit(result: &Value, arguments: &[Value]) {
    match result {
        Value::Tensor(tensor) if tensor.shared.is_unique() && arguments.iter().any(is_tagged) => tensor.shared.tag(),
        Value::List(items) | Value::Tuple(items) => items.iter().for_each(|item| inherit(item, arguments)),
        _ => {}
    }
}

/// Replaces the metatable on top of the stack by its CUDA twin, if it has one.
#[cold]
pub fn use_twin(stack: Stack<'_>) {
    stack.push_text(b"__cuda");
    stack.get(-2);
    stack.remove(if stack.kind(-1) == ffi::LUA_TTABLE { -2 } else { -1 });
}

pub fn is_loaded(stack: Stack<'_>) -> bool {
    stack.push_text(b"torch.CudaTensor");
    stack.get(ffi::LUA_REGISTRYINDEX);
    let is_there = stack.kind(-1) == ffi::LUA_TTABLE;
    stack.pop(1);
    is_there
}

/// Makes a CUDA tensor or storage of the first argument, where it lies.
pub fn tag(stack: Stack<'_>) -> Result<c_int> {
    match stack.passing(1) {
        Value::Tensor(tensor) => tensor.shared.tag(),
        Value::Storage(storage) => storage.shared.tag(),
        other => fail!(Type, "expected a tensor or a storage, not {}", other.type_name()),
    }
    stack.set_top(1);
    if stack.push_metatable(1) != 0 {
        use_twin(stack);
        stack.set_metatable(1);
    }
    Ok(1)
}
