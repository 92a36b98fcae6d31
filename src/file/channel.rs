//! One buffer for reading and writing a [`Device`], with a position.

use super::device::{BLOCK, Device};
use crate::error::Result;
use crate::memory::{Buffer, Counted};
use crate::parallel::host::check_interrupt;

/// The most that moves between two looks for Ctrl-C.
const STRETCH: usize = 16 << 20;

pub struct Channel {
    device: Box<dyn Device>,
    /// The file's bytes from `start`: read ahead, or if `writing`, not yet written.
    buffer: Vec<u8>,
    start: u64,
    cursor: usize,
    writing: bool,
    write_limit: usize,
    /// Keeps all that is read, so that a sequential device can be read twice.
    pub retain: bool,
    /// Whether what is written stays in the buffer until [`Self::release`].
    holding: bool,
    closed: bool,
}

impl Channel {
    pub fn new(device: Box<dyn Device>) -> Self {
        Self {
            device,
            buffer: Vec::new(),
            start: 0,
            cursor: 0,
            writing: false,
            write_limit: BLOCK,
            retain: false,
            holding: false,
            closed: false,
        }
    }

    #[inline]
    pub fn position(&self) -> u64 {
        self.start + self.cursor as u64
    }

    pub fn len(&mut self) -> Result<Option<u64>> {
        self.flush()?;
        self.device.size()
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.writing && !self.holding { self.settle() } else { Ok(()) }
    }

    /// Empties the buffer.
    pub fn settle(&mut self) -> Result<()> {
        let written =
            if std::mem::take(&mut self.writing) { self.device.write_at(self.start, &self.buffer) } else { Ok(()) };
        (self.start, self.cursor) = (self.position(), 0);
        self.buffer.clear();
        written
    }

    /// Keeps what is written from here on away from the device. Returns how much has been kept so far.
    pub fn hold(&mut self) -> Result<usize> {
        if !self.holding {
            self.settle()?;
            (self.holding, self.writing) = (true, true);
        }
        Ok(self.buffer.len())
    }

    /// Hands over what was kept, and goes back to where [`Self::hold`] began.
    pub fn release(&mut self) -> Vec<u8> {
        if !std::mem::take(&mut self.holding) {
            return Vec::new();
        }
        (self.writing, self.cursor) = (false, 0);
        std::mem::take(&mut self.buffer)
    }

    pub fn write_through(&mut self) -> Result<()> {
        self.write_limit = 0;
        self.flush()
    }

    pub fn seek(&mut self, to: u64) -> Result<()> {
        self.flush()?;
        match to.checked_sub(self.start).filter(|&inside| inside <= self.buffer.len() as u64) {
            Some(inside) => self.cursor = inside as usize,
            None => self.settle().map(|()| self.start = to)?,
        }
        Ok(())
    }

    /// What has been read ahead.
    #[inline]
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.cursor..]
    }

    /// At least `wanted` bytes, unless the file ends first.
    #[inline]
    pub fn fill(&mut self, wanted: usize) -> Result<&[u8]> {
        if self.buffered().len() < wanted {
            self.read_more(wanted)?;
        }
        Ok(self.buffered())
    }

    /// Grows only as bytes arrive, since `wanted` may come from a damaged file.
    fn read_more(&mut self, wanted: usize) -> Result<()> {
        self.flush()?;
        if !self.retain {
            self.buffer.drain(..self.cursor);
            (self.start, self.cursor) = (self.position(), 0);
        }
        while let missing @ 1.. = wanted.saturating_sub(self.buffered().len()) {
            check_interrupt()?;
            let (end, asked) = (self.buffer.len(), missing.min(4 * BLOCK).max(self.device.read_ahead()));
            ensure!(
                self.buffer.try_reserve(asked).is_ok(),
                Memory,
                "cannot buffer more than {end} bytes of the stream"
            );
            self.buffer.resize(end + asked, 0);
            let read = self.device.read_at(self.start + end as u64, &mut self.buffer[end..]);
            self.buffer.truncate(end + read.as_ref().unwrap_or(&0));
            if read? == 0 {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.cursor += count;
    }

    /// How many of `wanted` bytes exist.
    #[inline]
    pub fn available(&mut self, wanted: usize) -> Result<usize> {
        if wanted <= self.buffered().len() {
            return Ok(wanted);
        }
        Ok(wanted.min(match self.len()? {
            Some(len) => len.saturating_sub(self.position()) as usize,
            None => self.fill(wanted)?.len(),
        }))
    }

    /// Fills `out`, or as much of it as the file has bytes for.
    #[inline]
    pub fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        let direct = out.len() > BLOCK && !self.retain;
        let buffered = self.fill(if direct { 1 } else { out.len() })?;
        let mut done = buffered.len().min(out.len());
        out[..done].copy_from_slice(&buffered[..done]);
        self.consume(done);
        while direct && done < out.len() {
            self.settle()?;
            check_interrupt()?;
            let end = out.len().min(done + STRETCH);
            match self.device.read_at(self.start, &mut out[done..end])? {
                0 => break,
                read => (self.start, done) = (self.start + read as u64, done + read),
            }
        }
        Ok(done)
    }

    /// The next `len` bytes where they lie, if the file is mapped and has them.
    pub fn window(&mut self, len: usize) -> Result<Option<Counted<Buffer>>> {
        let at = self.position() as usize;
        let mapping = self.device.mapping().filter(|mapping| len > 0 && mapping.byte_len().saturating_sub(at) >= len);
        let Some(window) = mapping.map(|mapping| Buffer::window(mapping, at, len, None)) else { return Ok(None) };
        self.seek((at + len) as u64)?;
        Ok(Some(window))
    }

    #[inline(always)]
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if !self.writing || self.buffer.len() + bytes.len() > self.write_limit {
            return self.write_afresh(bytes);
        }
        self.buffer.extend_from_slice(bytes);
        self.cursor = self.buffer.len();
        Ok(())
    }

    fn write_afresh(&mut self, bytes: &[u8]) -> Result<()> {
        if self.holding {
            let held = self.buffer.len();
            ensure!(self.buffer.try_reserve(bytes.len()).is_ok(), Memory, "cannot buffer more than {held} bytes");
            self.buffer.extend_from_slice(bytes);
            self.cursor = self.buffer.len();
            return Ok(());
        }
        self.settle()?;
        check_interrupt()?;
        if bytes.len() <= self.write_limit {
            self.writing = true;
            return self.write(bytes);
        }
        bytes.chunks(STRETCH).try_for_each(|part| {
            self.device.write_at(self.start, part)?;
            self.start += part.len() as u64;
            check_interrupt()
        })
    }

    pub fn close(&mut self) -> Result<()> {
        self.closed = true;
        self.release();
        let flushed = self.flush();
        flushed.and(self.device.close(self.buffered().len()))
    }
}

impl Drop for Channel {
    /// Only an explicit close can report an error.
    fn drop(&mut self) {
        if !self.closed {
            self.close().ok();
        }
    }
}
