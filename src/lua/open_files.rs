//! The files that scripts hold, in all states. C flushes its own streams at exit, but knows nothing of these.

use crate::error::Error;
use crate::file::{Access, File, Kind};
use crate::memory::lock;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// By the address of the userdata.
static HELD: Mutex<BTreeMap<usize, File>> = Mutex::new(BTreeMap::new());

pub fn note(userdata: usize, file: File) {
    if matches!(file.kind, Kind::Disk | Kind::Pipe) {
        lock(&HELD).insert(userdata, file);
    }
}

pub fn forget(userdata: usize) -> Option<File> {
    lock(&HELD).remove(&userdata)
}

/// Returns what went wrong. After the `last` flush nothing is buffered again, so that later writes are not lost either.
pub fn flush_open_files(last: bool) -> Vec<Error> {
    let files: Vec<File> = lock(&HELD).values().cloned().collect();
    let flush = |file: &File| {
        let mut state = file.state().ok().filter(|state| state.is_open() && state.access != Access::Read)?;
        if last { state.stop_buffering() } else { state.synchronize() }.err().map(|error| *error)
    };
    files.iter().filter_map(flush).collect()
}
