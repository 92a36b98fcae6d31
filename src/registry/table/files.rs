//! The File classes. Objects are read and written by each binding, which brings its own tables.

use crate::codec;
use crate::element::{DType, Element, Scalar};
use crate::error::Result;
use crate::file::device::{Device, Disk, Pipe};
use crate::file::{Access, File, Kind, State};
use crate::memory::Storage;
use crate::registry::call::Call;
use crate::registry::entry::Style::{Constructor, FileMethod};
use crate::registry::entry::{Entry, entry};
use crate::value::Value;

fn access(c: &Call<'_>, nth: usize) -> Result<Access> {
    Ok([Access::Read, Access::Write, Access::Both][c.choice(nth)?])
}

/// The arguments `name, mode, quiet`. A quiet file that cannot be opened is closed from the start.
fn open<D: Device + 'static>(
    c: &Call<'_>,
    kind: Kind,
    open: fn(&std::path::Path, Access) -> Result<D>,
) -> Result<Value> {
    let (access, quiet) = (access(c, 1)?, c.flag(2));
    let device = match open(&c.path(0), access) {
        Err(error) if quiet && matches!(*error, crate::error::Error::Io { .. }) => None,
        device => Some(Box::new(device?) as Box<dyn Device>),
    };
    let file = File::new(kind, device, access);
    file.state()?.quiet = quiet;
    Ok(Value::File(file))
}

fn read(c: &Call<'_>, dtype: DType, wanted: usize) -> Result<Storage> {
    c.file(0).with(|state| {
        let storage = state.read_storage(dtype, wanted)?;
        state.short_read(storage.size(), wanted).map(|()| storage)
    })
}

fn read_one(c: &Call<'_>, dtype: DType) -> Result<Scalar> {
    with_element!(dtype, T => c.file(0).with(|state| {
        let mut value = [T::default()];
        let count = state.read_run(&mut value)?;
        state.short_read(count, 1).map(|()| value[0].scalar())
    }))
}

fn typed_storage<'a>(c: &'a Call<'_>, dtype: DType) -> Result<&'a Storage> {
    ensure!(
        c.storage(1).dtype == dtype,
        Type,
        "it needs a torch.{dtype}Storage, not a torch.{}Storage",
        c.storage(1).dtype
    );
    Ok(c.storage(1))
}

fn read_into(c: &Call<'_>, dtype: DType) -> Result<Value> {
    let (target, wanted) = typed_storage(c, dtype)?.snapshot();
    let (values, count) = read(c, dtype, wanted)?.snapshot();
    target.set_mask(false);
    target.write(0, values.bytes(0, count * dtype.width()));
    Ok(count.into())
}

fn write_one(c: &Call<'_>, dtype: DType) -> Result<Value> {
    let value = c.as_element(c.get(1), dtype)?;
    with_element!(dtype, T => c.file(0).with(|state| state.write_run(&[value.to::<T>()]))).map(|()| Value::Nil)
}

fn write_storage(c: &Call<'_>, dtype: DType) -> Result<Value> {
    let (buffer, len) = typed_storage(c, dtype)?.snapshot();
    c.file(0).with(|state| state.write_elements(dtype, &buffer, len)).map(|()| len.into())
}

fn read_string(c: &Call<'_>) -> Result<Value> {
    let line = c.is_first_choice(1)?;
    c.file(0).with(|state| {
        let text = state.read_text(line)?;
        state.short_read(usize::from(text.is_some()), 1).map(|()| text.unwrap_or_default()[..].into())
    })
}

fn change(c: &Call<'_>, change: impl FnOnce(&mut State) -> Result<()>) -> Result<Value> {
    c.done(c.file(0).with(change))
}

fn seek(c: &Call<'_>, to: Option<u64>) -> Result<Value> {
    codec::settle(c.file(0))?;
    change(c, |state| state.seek(to))
}

fn position(c: &Call<'_>) -> Result<Value> {
    codec::settle(c.file(0))?;
    Ok((c.file(0).with(State::position)? as i64).saturating_add(c.base()).into())
}

macro_rules! setting {
    ($name:literal, $($field:ident).+ = $value:expr, $doc:literal) => {
        entry(
            FileMethod,
            $name,
            $doc,
            &[("file:file => self", |c| {
                c.file(0).state()?.$($field).+ = $value;
                c.done(Ok(()))
            })],
        )
    };
}

macro_rules! query {
    ($name:literal, |$state:ident| $answer:expr, $doc:literal) => {
        entry(FileMethod, $name, $doc, &[("file:file => bool", |c| c.file(0).state().map(|$state| $answer.into()))])
    };
}

macro_rules! typed {
    ($($dtype:ident),*) => {
        &[$(
            entry(FileMethod, concat!("read", stringify!($dtype)), "Reads one value; count values as a storage; or into a storage, giving the count.", &[
                ("file:file => number", |c| read_one(c, DType::$dtype).map(Value::Number)),
                ("file:file, count:count => Storage", |c| read(c, DType::$dtype, c.count(1)?).map(Value::Storage)),
                ("file:file, storage:anystorage => int", |c| read_into(c, DType::$dtype)),
            ]),
            entry(FileMethod, concat!("write", stringify!($dtype)), "Writes one value; or a storage, giving the count.", &[
                ("file:file, value:element => none", |c| write_one(c, DType::$dtype)),
                ("file:file, storage:anystorage => int", |c| write_storage(c, DType::$dtype)),
            ]),
        )*]
    };
}

pub static TYPED: &[Entry] = typed!(Byte, Char, Short, Int, Long, Float, Double, Half);

pub static TABLE: &[Entry] = &[
    entry(
        Constructor,
        "DiskFile",
        "A file on disk. Mode w empties it; rw keeps it.",
        &[("name:text, mode:r|w|rw=r, quiet:flag=false => self", |c| open(c, Kind::Disk, Disk::open))],
    ),
    entry(
        Constructor,
        "PipeFile",
        "The output or input of a shell command.",
        &[("command:text, mode:r|w|rw=r, quiet:flag=false => self", |c| open(c, Kind::Pipe, Pipe::open))],
    ),
    entry(
        Constructor,
        "MemoryFile",
        "A file in memory: empty, or over a CharStorage that ends in a zero byte.",
        &[
            ("mode:r|w|rw=rw => self", |c| {
                File::memory(Storage::zeroed(DType::Char, 1)?, access(c, 0)?).map(Value::File)
            }),
            ("storage:anystorage, mode:r|w|rw=rw => self", |c| {
                File::memory(c.storage(0).clone(), access(c, 1)?).map(Value::File)
            }),
        ],
    ),
    entry(
        FileMethod,
        "readBool",
        "Reads an int as a boolean.",
        &[("file:file => bool", |c| Ok((read_one(c, DType::Int)? == Scalar::Int(1)).into()))],
    ),
    entry(
        FileMethod,
        "writeBool",
        "Writes a boolean as an int.",
        &[("file:file, value:flag => none", |c| {
            c.file(0).with(|state| state.write_run(&[i32::from(c.flag(1))])).map(|()| Value::Nil)
        })],
    ),
    entry(
        FileMethod,
        "readString",
        "Reads a line, or all that is left.",
        &[("file:file, format:*l|*a => str", read_string)],
    ),
    entry(
        FileMethod,
        "writeString",
        "Writes a string's bytes, and gives their number.",
        &[("file:file, text:text => int", |c| {
            c.file(0).with(|state| state.write_bytes(c.bytes(1))).map(|()| c.bytes(1).len().into())
        })],
    ),
    setting!("ascii", encoding.ascii = true, "Reads and writes numbers as text, which is the default."),
    setting!("binary", encoding.ascii = false, "Reads and writes numbers as bytes."),
    setting!(
        "autoSpacing",
        encoding.auto_spacing = true,
        "In text, separates numbers with spaces and ends each write with a line end."
    ),
    setting!("noAutoSpacing", encoding.auto_spacing = false, "In text, adds no spaces or line ends."),
    setting!("quiet", quiet = true, "Makes a short read set hasError instead of raising."),
    setting!("pedantic", quiet = false, "Makes a short read raise, which is the default."),
    setting!("clearError", has_error = false, "Resets hasError."),
    setting!(
        "nativeEndianEncoding",
        encoding.big_endian = cfg!(target_endian = "big"),
        "Uses this machine's byte order."
    ),
    setting!("littleEndianEncoding", encoding.big_endian = false, "Uses little-endian byte order."),
    setting!("bigEndianEncoding", encoding.big_endian = true, "Uses big-endian byte order."),
    query!("isAscii", |state| state.encoding.ascii, "Whether numbers are text."),
    query!("isBinary", |state| (!state.encoding.ascii), "Whether numbers are bytes."),
    query!("isAutoSpacing", |state| state.encoding.auto_spacing, "Whether text is spaced automatically."),
    query!("isQuiet", |state| state.quiet, "Whether a short read only sets hasError."),
    query!("isReferenced", |state| state.referenced, "Whether an object met twice is stored once."),
    query!("isReadable", |state| (state.access != Access::Write), "Whether the mode allows reading."),
    query!("isWritable", |state| (state.access != Access::Read), "Whether the mode allows writing."),
    query!("isOpened", |state| state.is_open(), "Whether the file is open."),
    query!("hasError", |state| state.has_error, "Whether a read has fallen short since clearError."),
    entry(
        FileMethod,
        "isLittleEndianCPU",
        "Whether this machine is little-endian.",
        &[("file:file? => bool", |_| Ok(cfg!(target_endian = "little").into()))],
    ),
    entry(
        FileMethod,
        "isBigEndianCPU",
        "Whether this machine is big-endian.",
        &[("file:file? => bool", |_| Ok(cfg!(target_endian = "big").into()))],
    ),
    entry(
        FileMethod,
        "referenced",
        "Sets whether an object met twice is stored once.",
        &[("file:file, referenced:flag => self", |c| {
            c.file(0).state()?.referenced = c.flag(1);
            c.done(Ok(()))
        })],
    ),
    entry(
        FileMethod,
        "longSize",
        "Sets the bytes in a long: 4, 8, or 0 for the default of 8.",
        &[("file:file, size:int => self", |c| {
            ensure!(matches!(c.int(1), 0 | 4 | 8), Value, "the size must be 0, 4 or 8, not {}", c.int(1));
            c.file(0).state()?.encoding.long_width = if c.int(1) == 4 { 4 } else { 8 };
            c.done(Ok(()))
        })],
    ),
    entry(
        FileMethod,
        "seek",
        "Moves to a byte.",
        &[("file:file, position:position => self", |c| {
            let Ok(position) = u64::try_from(c.position(1)?) else { fail!(Value, "a position cannot be negative") };
            seek(c, Some(position))
        })],
    ),
    entry(FileMethod, "seekEnd", "Moves to the end.", &[("file:file => self", |c| seek(c, None))]),
    entry(FileMethod, "position", "The current byte.", &[("file:file => int", position)]),
    entry(
        FileMethod,
        "synchronize",
        "Writes out what is buffered.",
        &[("file:file => self", |c| change(c, State::synchronize))],
    ),
    entry(
        FileMethod,
        "noBuffer",
        "Makes every write go out at once.",
        &[("file:file => self", |c| change(c, State::stop_buffering))],
    ),
    entry(
        FileMethod,
        "close",
        "Writes out what is buffered and closes the file.",
        &[("file:file => self", |c| c.done(c.file(0).close()))],
    ),
    entry(
        FileMethod,
        "storage",
        "A memory file's bytes, followed by one zero byte.",
        &[("file:file => Storage", |c| {
            let Some(storage) = c.file(0).with(|state| Ok(state.storage.clone()))? else {
                fail!(Type, "only a MemoryFile has a storage")
            };
            Ok(storage.into())
        })],
    ),
];
