//! `engine.tds`: the methods of hashes, vectors and counters.

use super::arguments::{at_least, let_body, shareable};
use crate::error::Result;
use crate::lua::function::c_function;
use crate::lua::shared::Body;
use crate::lua::stack::Stack;
use crate::value::Value;
use mlua_sys as ffi;
use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;

fn key(stack: Stack<'_>) -> Result<Value> {
    let key = shareable(stack, 2)?;
    ensure!(!matches!(key, Value::Nil), Value, "a tds.Hash cannot have the key nil");
    Ok(key)
}

fn hash_get(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Hash(hash): "tds.Hash" = stack[1]);
    stack.results(hash.get(key(stack)?))
}

fn hash_set(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Hash(hash): "tds.Hash" = stack[1]);
    hash.set(key(stack)?, shareable(stack, 3)?).map(|_| 0)
}

fn hash_size(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Hash(hash): "tds.Hash" = stack[1]);
    stack.results(hash.size().into())
}

fn hash_keys(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Hash(hash): "tds.Hash" = stack[1]);
    stack.results(Body::Vector(hash.keys()?).into())
}

fn index(stack: Stack<'_>) -> Result<usize> {
    Ok(at_least(stack, 2, 1, "an index")? - 1)
}

fn optional_index(stack: Stack<'_>) -> Result<Option<usize>> {
    (stack.kind(2) > ffi::LUA_TNIL).then(|| index(stack)).transpose()
}

fn vector_get(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Vector(vector): "tds.Vec" = stack[1]);
    stack.results(vector.get(index(stack)?))
}

fn vector_set(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Vector(vector): "tds.Vec" = stack[1]);
    vector.set(index(stack)?, shareable(stack, 3)?).map(|_| 0)
}

fn vector_size(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Vector(vector): "tds.Vec" = stack[1]);
    stack.results(vector.size().into())
}

fn vector_insert(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Vector(vector): "tds.Vec" = stack[1]);
    vector.insert(optional_index(stack)?, shareable(stack, 3)?).map(|()| 0)
}

fn vector_remove(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Vector(vector): "tds.Vec" = stack[1]);
    vector.remove(optional_index(stack)?);
    Ok(0)
}

fn vector_resize(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Vector(vector): "tds.Vec" = stack[1]);
    vector.resize(at_least(stack, 2, 0, "a size")?).map(|_| 0)
}

fn counter_get(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Counter(counter): "tds.AtomicCounter" = stack[1]);
    stack.results(counter.load(SeqCst).into())
}

fn counter_set(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Counter(counter): "tds.AtomicCounter" = stack[1]);
    ensure!(stack.kind(2) == ffi::LUA_TNUMBER, Type, "a count must be a number, not {}", stack.kind_name(2));
    counter.store(stack.number(2) as i64, SeqCst);
    Ok(0)
}

/// Returns the count before.
fn counter_increment(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Counter(counter): "tds.AtomicCounter" = stack[1]);
    stack.results(counter.fetch_add(1, SeqCst).into())
}

pub fn install(stack: Stack<'_>) {
    stack.push_table(0, 0);
    stack.set_functions(&[
        ("new_hash", c_function!(|stack| stack.results(Body::Hash(Default::default()).into()))),
        ("hash_get", c_function!(hash_get)),
        ("hash_set", c_function!(hash_set)),
        ("hash_size", c_function!(hash_size)),
        ("hash_keys", c_function!(hash_keys)),
        ("new_vector", c_function!(|stack| stack.results(Body::Vector(Default::default()).into()))),
        ("vector_get", c_function!(vector_get)),
        ("vector_set", c_function!(vector_set)),
        ("vector_size", c_function!(vector_size)),
        ("vector_insert", c_function!(vector_insert)),
        ("vector_remove", c_function!(vector_remove)),
        ("vector_resize", c_function!(vector_resize)),
        ("new_counter", c_function!(|stack| stack.results(Body::Counter(Default::default()).into()))),
        ("counter_get", c_function!(counter_get)),
        ("counter_set", c_function!(counter_set)),
        ("counter_increment", c_function!(counter_increment)),
    ]);
    stack.set_field("tds");
}
