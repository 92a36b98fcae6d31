//! An open file and its settings.

use super::channel::Channel;
use super::device::{self, Access, Device};
use crate::error::Result;
use crate::memory::{Guard, Shared, Storage};
use std::any::Any;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Disk,
    Memory,
    Pipe,
    Stream,
}

impl Kind {
    pub fn class(self) -> &'static str {
        ["DiskFile", "MemoryFile", "PipeFile", "File"][self as usize]
    }
}

#[derive(Clone)]
pub struct File {
    pub kind: Kind,
    pub shared: Shared<State>,
}

/// How numbers are stored.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub ascii: bool,
    pub auto_spacing: bool,
    pub big_endian: bool,
    pub long_width: usize,
}

pub struct State {
    channel: Option<Channel>,
    pub access: Access,
    /// A memory file's bytes.
    pub storage: Option<Storage>,
    pub encoding: Encoding,
    /// Whether a short read only sets `has_error`.
    pub quiet: bool,
    pub has_error: bool,
    pub referenced: bool,
    /// What the codec remembers of the objects that have passed through.
    pub objects: Option<Box<dyn Any + Send>>,
}

impl File {
    /// With Torch7's defaults. Without a device, the file is closed from the start.
    pub fn new(kind: Kind, device: Option<Box<dyn Device>>, access: Access) -> Self {
        let state = State {
            channel: device.map(Channel::new),
            access,
            storage: None,
            encoding: Encoding {
                ascii: true,
                auto_spacing: true,
                big_endian: cfg!(target_endian = "big"),
                long_width: 8,
            },
            quiet: false,
            has_error: false,
            referenced: true,
            objects: None,
        };
        Self { kind, shared: Shared::new(state) }
    }

    /// Over a string of chars that ends in a zero byte, as Torch7's memory files are.
    pub fn memory(storage: Storage, access: Access) -> Result<Self> {
        let file = Self::new(Kind::Memory, Some(Box::new(device::Memory::new(storage.clone())?)), access);
        file.state()?.storage = Some(storage);
        Ok(file)
    }

    /// Never waits: the holder may be this very thread, further up, or one that needs the host's lock.
    pub fn state(&self) -> Result<Guard<'_, State>> {
        self.shared.try_lock().ok_or_else(|| error!(Value, "the file is in use by another call"))
    }

    /// Runs one of the file's methods.
    pub fn with<R>(&self, method: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        let mut state = self.state()?;
        state.channel()?;
        let result = method(&mut state);
        // Programs hold a memory file's storage, so nothing may linger in the buffer.
        if let (Kind::Memory, Some(channel)) = (self.kind, &mut state.channel) {
            channel.settle()?;
        }
        result
    }

    pub fn close(&self) -> Result<()> {
        let mut state = self.state()?;
        let (channel, _objects) = (state.channel.take(), state.objects.take());
        drop(state);
        let Some(mut channel) = channel else { fail!(Value, "the file is closed") };
        channel.close()
    }
}

impl State {
    pub fn is_open(&self) -> bool {
        self.channel.is_some()
    }

    #[inline]
    pub(crate) fn channel(&mut self) -> Result<&mut Channel> {
        self.channel.as_mut().ok_or_else(|| error!(Value, "the file is closed"))
    }

    #[inline]
    pub(crate) fn reader(&mut self) -> Result<&mut Channel> {
        ensure!(self.access != Access::Write, Value, "the file is not open for reading");
        self.channel()
    }

    #[inline]
    pub(crate) fn writer(&mut self) -> Result<&mut Channel> {
        ensure!(self.access != Access::Read, Value, "the file is not open for writing");
        self.channel()
    }

    /// Reports that the input ran out, unless the file is quiet.
    pub fn short_read(&mut self, got: usize, wanted: usize) -> Result<()> {
        self.has_error |= got < wanted;
        ensure!(got >= wanted || self.quiet, Eof, "read {got} values instead of {wanted} at byte {}", self.position()?);
        Ok(())
    }

    #[inline]
    pub fn position(&mut self) -> Result<u64> {
        Ok(self.channel()?.position())
    }

    /// To a byte, or to the end.
    pub fn seek(&mut self, to: Option<u64>) -> Result<()> {
        let (bounded, quiet) = (self.storage.is_some(), self.quiet);
        let channel = self.channel()?;
        let Some(end) = channel.len()? else { fail!(Value, "a pipe cannot seek") };
        let to = to.unwrap_or(end);
        if bounded && to > end {
            self.has_error = true;
            ensure!(quiet, Value, "cannot seek past the end of a memory file of {end} bytes");
            return Ok(());
        }
        channel.seek(to)
    }

    pub fn synchronize(&mut self) -> Result<()> {
        self.channel()?.flush()
    }

    pub fn stop_buffering(&mut self) -> Result<()> {
        self.channel()?.write_through()
    }

    #[inline(always)]
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer()?.write(bytes)
    }

    /// The rest of the file, or of the line without its end. `None` if nothing is left.
    pub fn read_text(&mut self, line: bool) -> Result<Option<Vec<u8>>> {
        let (channel, mut text) = (self.reader()?, Vec::new());
        loop {
            let bytes = channel.fill(1)?;
            let end = if line { bytes.iter().position(|&byte| byte == b'\n') } else { None };
            if bytes.is_empty() {
                return Ok((!text.is_empty()).then_some(text));
            }
            let taken = end.unwrap_or(bytes.len());
            ensure!(
                text.try_reserve(taken).is_ok(),
                Memory,
                "cannot allocate a string of more than {} bytes",
                text.len()
            );
            text.extend_from_slice(&bytes[..taken]);
            channel.consume(taken + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(Some(text));
            }
        }
    }
}
