//! Where a file's bytes are.

use crate::element::DType;
use crate::error::{Error, Result};
use crate::memory::{Buffer, Counted, Storage};
use crate::parallel::{self, host};
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub const BLOCK: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    Both,
}

/// A device without a length is sequential: it is only ever asked for the next bytes, and may ignore `at`.
pub trait Device: Send {
    /// Reads nothing only at the end.
    fn read_at(&mut self, at: u64, out: &mut [u8]) -> Result<usize>;
    fn write_at(&mut self, at: u64, bytes: &[u8]) -> Result<()>;
    fn size(&mut self) -> Result<Option<u64>>;

    /// How much to ask for when less is needed.
    fn read_ahead(&self) -> usize {
        BLOCK
    }

    /// The whole file, if storages are to be windows on it.
    fn mapping(&self) -> Option<&Counted<Buffer>> {
        None
    }

    /// `unread` bytes were read ahead and not used.
    fn close(&mut self, _unread: usize) -> Result<()> {
        Ok(())
    }
}

/// A signal makes a blocked call return early, which is the moment to notice Ctrl-C.
fn blocking<R: Send>(path: Option<&Path>, mut call: impl FnMut() -> io::Result<R> + Send) -> Result<R> {
    loop {
        match host::detached(&mut call) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => host::check_interrupt()?,
            result => return result.map_err(|source| Error::Io { source, path: path.map(Path::to_owned) }.into()),
        }
    }
}

/// Like `write_all`, which would go on waiting for a full pipe after Ctrl-C.
fn write_blocking(path: Option<&Path>, sink: &mut (impl Write + Send), mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        let written = blocking(path, || {
            sink.write(bytes).and_then(|count| match count {
                0 => Err(io::ErrorKind::WriteZero.into()),
                count => Ok(count),
            })
        })?;
        bytes = &bytes[written..];
        host::check_interrupt()?;
    }
    Ok(())
}

/// Opening a named pipe waits for its other end, and the standard library would go on waiting after Ctrl-C.
#[cfg(unix)]
fn open(path: &Path, access: Access) -> io::Result<fs::File> {
    use rustix::fs::{Mode, OFlags};
    let flags = match access {
        Access::Read => OFlags::RDONLY,
        Access::Write => OFlags::WRONLY | OFlags::CREATE,
        Access::Both => OFlags::RDWR | OFlags::CREATE,
    };
    Ok(rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))?.into())
}

#[cfg(not(unix))]
fn open(path: &Path, access: Access) -> io::Result<fs::File> {
    let writes = access != Access::Read;
    fs::OpenOptions::new().read(access != Access::Write).write(writes).create(writes).truncate(false).open(path)
}

/// A file system finds room for a large write much faster at once than page by page. If it cannot, the write will say so.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn reserve_blocks(file: &fs::File, at: u64, len: usize) {
    #[cfg(target_os = "linux")]
    if len >= 4 << 20 {
        rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, at, len as u64).ok();
    }
}

pub struct Disk {
    file: fs::File,
    path: PathBuf,
    /// False for a named pipe or a terminal.
    regular: bool,
    mapping: Option<Counted<Buffer>>,
}

impl Disk {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let file = blocking(Some(path), || open(path, access))?;
        let found = match file.metadata() {
            // Windows has none for a device.
            Err(_) if cfg!(windows) => None,
            found => Some(found?),
        };
        if found.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(Error::at_path(path)(io::ErrorKind::IsADirectory.into()));
        }
        let regular = found.filter(fs::Metadata::is_file);
        // After any truncation, even of an empty file, ext4 makes `close` start writing to the disk.
        if access == Access::Write && regular.as_ref().is_some_and(|found| found.len() > 0) {
            host::detached(|| file.set_len(0)).map_err(Error::at_path(path))?;
        }
        Ok(Self { file, path: path.into(), regular: regular.is_some(), mapping: None })
    }

    pub fn mapped(mut self) -> Result<Self> {
        if let Some(len) = self.size()? {
            self.mapping = Some(Buffer::map(&self.file, len as usize, false).map_err(Error::at_path(&self.path))?);
        }
        Ok(self)
    }

    fn read_fully(&self, mut at: u64, mut out: &mut [u8]) -> Result<usize> {
        let wanted = out.len();
        while !out.is_empty() {
            #[cfg(unix)]
            let read = std::os::unix::fs::FileExt::read_at(&self.file, out, at);
            #[cfg(windows)]
            let read = std::os::windows::fs::FileExt::seek_read(&self.file, out, at);
            match read.map_err(Error::at_path(&self.path))? {
                0 => break,
                count => (at, out) = (at + count as u64, &mut out[count..]),
            }
        }
        Ok(wanted - out.len())
    }
}

impl Device for Disk {
    /// A large read is bound by copying and by faulting pages in, so the pool shares it.
    fn read_at(&mut self, at: u64, out: &mut [u8]) -> Result<usize> {
        const PART: usize = 2 << 20;
        if !self.regular {
            return blocking(Some(&self.path), || self.file.read(out));
        }
        let (work, mut counts) = (out.len() / 2, vec![0; out.len().div_ceil(PART)]);
        parallel::each(out.chunks_mut(PART).zip(&mut counts).enumerate(), work, |(nth, (part, count))| {
            self.read_fully(at + (nth * PART) as u64, part).map(|read| *count = read)
        })?;
        let whole = counts.iter().take_while(|&&count| count == PART).count();
        Ok(whole * PART + counts.get(whole).unwrap_or(&0))
    }

    fn write_at(&mut self, at: u64, bytes: &[u8]) -> Result<()> {
        if !self.regular {
            return write_blocking(Some(&self.path), &mut self.file, bytes);
        }
        let mut write = || {
            io::Seek::seek(&mut self.file, io::SeekFrom::Start(at))?;
            reserve_blocks(&self.file, at, bytes.len());
            self.file.write_all(bytes)
        };
        if bytes.len() > 2 * BLOCK { host::detached(write) } else { write() }.map_err(Error::at_path(&self.path))
    }

    fn size(&mut self) -> Result<Option<u64>> {
        Ok(self.regular.then(|| self.file.metadata()).transpose()?.map(|found| found.len()))
    }

    fn mapping(&self) -> Option<&Counted<Buffer>> {
        self.mapping.as_ref()
    }
}

/// A storage of chars, which always ends in one zero byte beyond the file's own.
pub struct Memory(Storage);

impl Memory {
    pub fn new(storage: Storage) -> Result<Self> {
        ensure!(
            storage.dtype == DType::Char,
            Type,
            "a memory file needs a CharStorage, not a torch.{}Storage",
            storage.dtype
        );
        let (buffer, len) = storage.snapshot();
        ensure!(len > 0 && buffer.get::<u8>(len - 1) == 0, Value, "a memory file's storage must end in a zero byte");
        Ok(Self(storage))
    }
}

fn read_window(buffer: &Buffer, len: usize, at: u64, out: &mut [u8]) -> usize {
    let at = len.min(at as usize);
    let count = out.len().min(len - at);
    out[..count].copy_from_slice(buffer.bytes(at, count));
    count
}

impl Device for Memory {
    fn read_at(&mut self, at: u64, out: &mut [u8]) -> Result<usize> {
        let (buffer, len) = self.0.snapshot();
        Ok(read_window(&buffer, len.saturating_sub(1), at, out))
    }

    fn write_at(&mut self, at: u64, bytes: &[u8]) -> Result<()> {
        let (end, (before, _)) = (at as usize + bytes.len(), self.0.snapshot());
        if end >= before.byte_len() {
            self.0.reserve((end + 1).max(before.byte_len() * 2))?;
        }
        self.0.grow_to(end + 1)?;
        self.0.snapshot().0.write(at as usize, bytes);
        Ok(())
    }

    fn size(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.0.size().saturating_sub(1) as u64))
    }

    fn read_ahead(&self) -> usize {
        512
    }
}

/// Bytes to read.
pub struct Bytes(pub Counted<Buffer>);

impl Device for Bytes {
    fn read_at(&mut self, at: u64, out: &mut [u8]) -> Result<usize> {
        Ok(read_window(&self.0, self.0.byte_len(), at, out))
    }

    fn write_at(&mut self, _: u64, _: &[u8]) -> Result<()> {
        fail!(Value, "the file is not open for writing")
    }

    fn size(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.0.byte_len() as u64))
    }
}

/// The input or output of a shell command.
pub struct Pipe(Child);

impl Pipe {
    pub fn open(command: &Path, access: Access) -> Result<Self> {
        ensure!(access != Access::Both, Value, "a pipe's mode is \"r\" or \"w\"");
        let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "/bin/sh" });
        #[cfg(unix)]
        shell.arg("-c").arg(command);
        // cmd knows no escapes. With /S it removes the outer quotes, and takes the rest as it is.
        #[cfg(windows)]
        std::os::windows::process::CommandExt::raw_arg(&mut shell, format!("/S /C \"{}\"", command.display()));
        Ok(Self(
            if access == Access::Read { shell.stdout(Stdio::piped()) } else { shell.stdin(Stdio::piped()) }.spawn()?,
        ))
    }
}

impl Device for Pipe {
    fn read_at(&mut self, _: u64, out: &mut [u8]) -> Result<usize> {
        self.0.stdout.as_mut().map_or(Ok(0), |output| blocking(None, || output.read(out)))
    }

    fn write_at(&mut self, _: u64, bytes: &[u8]) -> Result<()> {
        self.0.stdin.as_mut().map_or(Ok(()), |input| write_blocking(None, input, bytes))
    }

    fn size(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn close(&mut self, _: usize) -> Result<()> {
        self.0.stdout = None;
        blocking(None, || self.0.wait()).map(drop)
    }
}
