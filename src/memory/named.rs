//! Shared memory that other processes find by name. It would outlast them all, so its creator removes the name.

use super::buffer::Buffer;
use super::mutex::lock;
use super::storage::Storage;
use crate::element::DType;
use crate::error::{Error, Result};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

/// With the creator's process id, since a forked child inherits the list.
static CREATED: Mutex<Vec<(u32, PathBuf)>> = Mutex::new(Vec::new());

fn remove_created(is_chosen: impl Fn(&Path) -> bool) {
    let me = std::process::id();
    for (_, path) in lock(&CREATED).extract_if(.., |(creator, path)| *creator == me && is_chosen(path)) {
        fs::remove_file(path).ok();
    }
}

/// Removes the name when it is dropped, or else when the process exits.
struct Created(PathBuf);

impl Created {
    fn new(path: PathBuf) -> Self {
        extern "C" fn at_exit() {
            remove_created(|_| true);
        }
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
        }
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| _ = atexit(at_exit));
        lock(&CREATED).push((std::process::id(), path.clone()));
        Self(path)
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        remove_created(|path| path == self.0);
    }
}

impl Storage {
    /// Maps `len` elements of the shared memory of this name, or all of it. Given a length, it creates the memory if need be.
    pub fn named(dtype: DType, name: &Path, len: Option<usize>) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), Value, "sharedMem needs Linux; elsewhere, share a file");
        // What `shm_open` does.
        let bare = name.strip_prefix("/").unwrap_or(name);
        ensure!(bare.file_name() == Some(bare.as_os_str()), Value, "{name:?} is a path, not the name of shared memory");
        let path = Path::new("/dev/shm").join(bare);
        let created = match len.map(|_| File::create_new(&path)) {
            Some(Ok(_)) => Some(Created::new(path.clone())),
            Some(Err(error)) if error.kind() != ErrorKind::AlreadyExists => return Err(Error::at_path(path)(error)),
            _ => None,
        };
        let (buffer, _) = Self::mapped(dtype, &path, true, len)?.snapshot();
        Ok(Self::over(dtype, Buffer::keeping(buffer, created)))
    }
}
