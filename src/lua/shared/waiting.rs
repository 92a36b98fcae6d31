//! What the `threads` package waits on. Every wait asks `check` now and then, and ends with its error.

use crate::cpu::tuning::LUA_WAKING_TIME;
use crate::error::Result;
use crate::memory::lock;
use crate::value::Value;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Instant;

type Check<'a> = &'a dyn Fn() -> Result<()>;

#[derive(Default)]
struct Monitor<T> {
    state: Mutex<T>,
    changed: Condvar,
}

impl<T> Monitor<T> {
    fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let outcome = change(&mut lock(&self.state));
        self.changed.notify_all();
        outcome
    }

    /// Tries `attempt` after every change, until it gives something. That counts as a change too.
    fn change_when<R>(&self, check: Check<'_>, mut attempt: impl FnMut(&mut T) -> Option<R>) -> Result<R> {
        loop {
            let mut state = lock(&self.state);
            if let Some(outcome) = attempt(&mut state) {
                self.changed.notify_all();
                return Ok(outcome);
            }
            drop(self.changed.wait_timeout(state, LUA_WAKING_TIME).unwrap_or_else(PoisonError::into_inner));
            check()?;
        }
    }
}

/// A mutex that any thread may unlock.
#[derive(Default)]
pub struct Lock(Monitor<bool>);

impl Lock {
    pub fn acquire(&self, check: Check<'_>) -> Result<()> {
        self.0.change_when(check, |held| (!std::mem::replace(held, true)).then_some(()))
    }

    pub fn release(&self) -> Result<()> {
        ensure!(self.0.change(std::mem::take), Value, "the mutex is not locked");
        Ok(())
    }
}

#[derive(Default)]
struct Waiters {
    /// Longest waiting first.
    tickets: VecDeque<u64>,
    issued: u64,
}

/// A condition variable that never wakes without a signal.
#[derive(Default)]
pub struct Condition(Monitor<Waiters>);

impl Condition {
    pub fn wait(&self, mutex: &Lock, check: Check<'_>) -> Result<()> {
        let ticket = self.0.change(|waiters| {
            waiters.issued += 1;
            waiters.tickets.push_back(waiters.issued);
            waiters.issued
        });
        let is_signalled = |waiters: &mut Waiters| (!waiters.tickets.contains(&ticket)).then_some(());
        let waited = mutex.release().and_then(|()| self.0.change_when(check, is_signalled));
        waited.inspect_err(|_| self.0.change(|waiters| waiters.tickets.retain(|&other| other != ticket)))?;
        mutex.acquire(check)
    }

    pub fn signal(&self) {
        self.0.change(|waiters| waiters.tickets.pop_front());
    }
}

#[derive(Default)]
struct Messages {
    waiting: VecDeque<(usize, Vec<Value>)>,
    closed: bool,
}

impl Messages {
    fn count(&self, address: usize) -> usize {
        self.waiting.iter().filter(|(to, _)| *to == address).count()
    }
}

/// Messages in order, each for the reader with one address, or with address 0 for any.
pub struct Queue {
    messages: Monitor<Messages>,
    /// For each address.
    pub capacity: usize,
    /// The name of the package that serializes its jobs.
    pub serialization: Value,
}

impl Queue {
    pub fn new(capacity: usize, serialization: Value) -> Self {
        Self { messages: Monitor::default(), capacity, serialization }
    }

    pub fn count(&self, address: usize) -> usize {
        lock(&self.messages.state).count(address)
    }

    /// Waits for room. A closed queue drops the message.
    pub fn push(&self, address: usize, mut message: Vec<Value>, check: Check<'_>) -> Result<()> {
        self.messages.change_when(check, |messages| match messages.closed {
            true => Some(()),
            false => (messages.count(address) < self.capacity)
                .then(|| messages.waiting.push_back((address, std::mem::take(&mut message)))),
        })
    }

    /// Waits for a message. There is none once the queue is closed or the deadline has passed.
    pub fn pop(&self, address: usize, deadline: Option<Instant>, check: Check<'_>) -> Result<Option<Vec<Value>>> {
        self.messages.change_when(check, |messages| {
            let first = messages.waiting.iter().position(|(to, _)| [0, address].contains(to));
            let message = first.and_then(|first| messages.waiting.remove(first)).map(|(_, message)| message);
            let is_over = messages.closed || deadline.is_some_and(|deadline| Instant::now() >= deadline);
            (message.is_some() || is_over).then_some(message)
        })
    }

    /// Drops the messages, and wakes whoever waits.
    pub fn close(&self) {
        self.messages.change(|messages| std::mem::replace(messages, Messages { closed: true, ..Messages::default() }));
    }
}
