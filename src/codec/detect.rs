//! Telling a file's encoding, and what a file is when it is not Torch7's.

use super::format::tag;
use super::host::{Discard, Host};
use super::limits::checkpoint;
use super::locked::Locked;
use super::reader::read_if;
use crate::error::{Error, Result};
use crate::file::File;
use crate::value::Value;

/// What a file starts with, and what to tell its owner.
const OTHER_FORMATS: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a zip archive, probably from PyTorch: use torch.load (or numpy.load for .npz)"),
    (b"\x80\x02", PICKLE),
    (b"\x80\x03", PICKLE),
    (b"\x80\x04", PICKLE),
    (b"\x80\x05", PICKLE),
    (b"version https://git-lfs", "a Git LFS pointer: run `git lfs pull` to fetch the real file"),
    (b"\x1f\x8b", "gzip data: decompress it, or pass gzip.open(path)"),
    (b"BZh", "bzip2 data: decompress it, or pass bz2.open(path)"),
    (b"\xfd7zXZ", "xz data: decompress it, or pass lzma.open(path)"),
    (b"\x93NUMPY", "a NumPy .npy array: use numpy.load"),
    (b"\x89HDF", "HDF5: use h5py"),
    (b"\xef\xbb\xbf", "text that an editor gave a byte order mark: get the original, or remove its first three bytes"),
    (b"\xff\xfe", "UTF-16 text: get the original file"),
];
const PICKLE: &str = "a Python pickle, probably from PyTorch: use torch.load";

fn other_format(start: &[u8]) -> &'static str {
    let lower = start.to_ascii_lowercase();
    let is_html =
        [&b"<!doctype"[..], b"<html", b"<head"].iter().any(|mark| lower.windows(mark.len()).any(|text| text == *mark));
    match OTHER_FORMATS.iter().find(|(mark, _)| start.starts_with(mark)) {
        _ if start.is_empty() => "empty: the download or the save did not finish",
        _ if is_html => "an HTML page, probably saved in place of a download: fetch the raw file",
        Some((_, what)) => what,
        None if start.get(8) == Some(&b'{') && start[4..8] == [0; 4] => "safetensors: use `torch7rs convert`",
        None if start.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace()) => "text of some other kind",
        None => "of no known format: byte 0 does not start a type tag",
    }
}

/// Sets the file's mode and byte order from its first bytes.
fn detect(file: &File, ascii: Option<bool>) -> Result<bool> {
    let mut state = file.state()?;
    let channel = state.reader()?;
    channel.retain = channel.len()?.is_none();
    let is_text = matches!(channel.fill(2)?, [b'0'..=b'8', b'\n', ..]);
    let start = if is_text { &[] } else { channel.fill(4)? };
    let is_tag = |read: fn([u8; 4]) -> i32| {
        start.first_chunk().is_some_and(|&bytes| (tag::NIL..=tag::FUNCTION).contains(&read(bytes)))
    };
    let (little, big) = (is_tag(i32::from_le_bytes), is_tag(i32::from_be_bytes));
    if !(is_text || little || big) {
        match start {
            [b'0'..=b'8', b'\r', ..] => fail!(
                Format,
                "this ASCII file's line ends were turned into CRLF or CR (at byte 1), which also changes its strings: \
                check it out as binary, or undo it with dos2unix"
            ),
            [b'0'..=b'8', b' ' | b'\t', b' ' | b'\t' | b'\r' | b'\n', ..] => fail!(
                Format,
                "this ASCII file has gained spaces at its line ends (at byte 1), which also changes its strings: get the original"
            ),
            [b'0'..=b'8'] | [0..=8] | [0..=8, 0] | [0..=8, 0, 0] => {
                fail!(Format, "the file is truncated at byte {}", start.len())
            }
            _ => fail!(
                Format,
                "this is not a Torch7 file; it is {}",
                other_format(channel.fill(256)?.chunks(256).next().unwrap_or_default())
            ),
        }
    }
    let names = ["binary", "ascii"];
    ensure!(
        ascii.is_none_or(|ascii| ascii == is_text),
        Format,
        "the file is {} from byte 0, not {}",
        names[usize::from(is_text)],
        names[usize::from(!is_text)]
    );
    (state.encoding.ascii, state.encoding.big_endian) = (is_text, big && !little);
    Ok(is_text)
}

/// A damaged file can happen to parse with 4-byte longs, but hardly ever up to its last byte.
fn check_rest(file: &File) -> Result<()> {
    checkpoint(Locked::new(file)?.read.growth())?;
    let (end, graph) = (file.with(|state| state.position())?, Locked::new(file)?.read.placeholders());
    let graph = std::mem::replace(&mut Locked::new(file)?.read, graph);
    let mut outcome = Ok(Value::Nil);
    while outcome.is_ok() && !file.state()?.reader()?.fill(1)?.is_empty() {
        let is_nil = file.state()?.reader()?.fill(4)?.starts_with(&[0; 4]);
        outcome =
            if is_nil { Err(error!(Format, "zeros follow")) } else { read_if(file, &mut Discard, &mut || Ok(())) };
    }
    Locked::new(file)?.read = graph;
    file.state()?.reader()?.seek(end)?;
    outcome.map(drop)
}

/// The first value of a file in any encoding. `mode`, if given, must agree with the file.
pub fn load(file: &File, host: &mut dyn Host, mode: Option<&str>, referenced: bool, lists: bool) -> Result<Value> {
    let (ascii, long_width) = match mode {
        None => (None, None),
        Some("ascii") => (Some(true), None),
        Some("binary") => (Some(false), None),
        Some("b32") => (Some(false), Some(4)),
        Some("b64") => (Some(false), Some(8)),
        Some(other) => fail!(Value, "the mode must be \"binary\", \"ascii\", \"b32\" or \"b64\", not {other:?}"),
    };
    let is_text = detect(file, ascii)?;
    let mut attempt = |long_width, accept: &mut dyn FnMut() -> Result<()>| {
        let mut locked = Locked::new(file)?;
        locked.read.forget();
        (locked.file.encoding.long_width, locked.file.referenced) = (long_width, referenced);
        locked.read.without_lists = !lists;
        locked.file.reader()?.seek(0)?;
        drop(locked);
        read_if(file, host, accept)
    };
    match attempt(long_width.unwrap_or(8), &mut || Ok(())) {
        Err(first) if matches!(*first, Error::Format(_)) && !is_text && long_width.is_none() => {
            attempt(4, &mut || check_rest(file))
                .map_err(|second| if matches!(*second, Error::Format(_)) { first } else { second })
        }
        outcome => outcome,
    }
}
