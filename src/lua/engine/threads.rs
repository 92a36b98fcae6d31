//! `engine.threads`: mutexes, conditions and queues, and waits that Ctrl-C can end.

use super::arguments::{at_least, let_body, shareable};
use crate::cpu::tuning::LUA_WAKING_TIME;
use crate::error::Result;
use crate::lua::function::c_function;
use crate::lua::shared::{self, Body, Queue};
use crate::lua::stack::Stack;
use crate::value::Value;
use mlua_sys as ffi;
use std::ffi::c_int;
use std::time::{Duration, Instant};

fn interruptible(stack: Stack<'_>) -> impl Fn() -> Result<()> {
    move || stack.calling_out(|| stack.state.check_interrupt())
}

/// So many seconds from now, or never.
fn deadline(stack: Stack<'_>, at: c_int) -> Option<Instant> {
    (stack.kind(at) == ffi::LUA_TNUMBER).then_some(())?;
    Instant::now().checked_add(Duration::try_from_secs_f64(stack.number(at).max(0.0)).ok()?)
}

fn sleep(stack: Stack<'_>) -> Result<c_int> {
    let (end, check) = (deadline(stack, 1), interruptible(stack));
    while let Some(left) = end.map_or(Some(Duration::MAX), |end| end.checked_duration_since(Instant::now())) {
        std::thread::sleep(left.min(LUA_WAKING_TIME));
        check()?;
    }
    Ok(0)
}

fn id(stack: Stack<'_>) -> Result<c_int> {
    let Some(id) = shared::id_of(&stack.passing(1)) else { fail!(Type, "a {} has no id", stack.kind_name(1)) };
    stack.results(id.into())
}

fn find(stack: Stack<'_>) -> Result<c_int> {
    stack.results(shared::find(stack.number(1) as usize).unwrap_or_default())
}

fn lock(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Lock(mutex): "threads.Mutex" = stack[1]);
    mutex.acquire(&interruptible(stack)).map(|()| 0)
}

fn unlock(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Lock(mutex): "threads.Mutex" = stack[1]);
    mutex.release().map(|()| 0)
}

fn wait(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Condition(condition): "threads.Condition" = stack[1]);
    let_body!(Lock(mutex): "threads.Mutex" = stack[2]);
    condition.wait(mutex, &interruptible(stack)).map(|()| 0)
}

fn signal(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Condition(condition): "threads.Condition" = stack[1]);
    condition.signal();
    Ok(0)
}

/// Takes the capacity and the name of the serialization.
fn new_queue(stack: Stack<'_>) -> Result<c_int> {
    stack.results(Body::Queue(Queue::new(at_least(stack, 1, 1, "a queue's size")?, shareable(stack, 2)?)).into())
}

fn address(stack: Stack<'_>) -> Result<usize> {
    at_least(stack, 2, 0, "an address")
}

/// The number of messages for an address, the capacity, and the name of the serialization.
fn queue_status(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Queue(queue): "threads.Queue" = stack[1]);
    let count = queue.count(address(stack)?);
    stack.results(Value::Tuple(vec![count.into(), queue.capacity.into(), queue.serialization.clone()]))
}

/// Takes a queue, an address, and the message's values.
fn push(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Queue(queue): "threads.Queue" = stack[1]);
    let message = (3..=stack.top()).map(|at| shareable(stack, at)).collect::<Result<_>>()?;
    queue.push(address(stack)?, message, &interruptible(stack)).map(|()| 0)
}

/// Takes a queue, an address, and optionally the most seconds to wait.
fn pop(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Queue(queue): "threads.Queue" = stack[1]);
    let message = queue.pop(address(stack)?, deadline(stack, 3), &interruptible(stack))?;
    stack.results(Value::Tuple(message.unwrap_or_default()))
}

fn close(stack: Stack<'_>) -> Result<c_int> {
    let_body!(Queue(queue): "threads.Queue" = stack[1]);
    queue.close();
    Ok(0)
}

pub fn install(stack: Stack<'_>) {
    stack.push_table(0, 0);
    stack.set_functions(&[
        ("sleep", c_function!(sleep)),
        ("id", c_function!(id)),
        ("find", c_function!(find)),
        ("new_mutex", c_function!(|stack| stack.results(Body::Lock(Default::default()).into()))),
        ("lock", c_function!(lock)),
        ("unlock", c_function!(unlock)),
        ("new_condition", c_function!(|stack| stack.results(Body::Condition(Default::default()).into()))),
        ("wait", c_function!(wait)),
        ("signal", c_function!(signal)),
        ("new_queue", c_function!(new_queue)),
        ("queue_status", c_function!(queue_status)),
        ("push", c_function!(push)),
        ("pop", c_function!(pop)),
        ("close", c_function!(close)),
    ]);
    stack.set_field("threads");
}
