//! Building and changing storages.

use crate::element::DType;
use crate::error::Result;
use crate::memory::Storage;
use crate::ops::copy;
use crate::registry::call::Call;
use crate::registry::entry::Style::{Constructor, StorageMethod};
use crate::registry::entry::{Entry, entry};
use crate::tensor::View;
use crate::value::Value;

fn whole(c: &Call<'_>, nth: usize) -> Result<View> {
    View::of_storage(c.storage(nth))
}

fn of_numbers(c: &Call<'_>) -> Result<Value> {
    let storage = Storage::zeroed(c.dtype, c.list(1).len())?;
    let elements = View::of_storage(&storage)?;
    c.list(1)
        .iter()
        .enumerate()
        .try_for_each(|(nth, value)| c.as_element(value, c.dtype).map(|value| elements.set(nth, value)))?;
    Ok(storage.into())
}

fn check_bytes(c: &Call<'_>) -> Result<()> {
    ensure!(matches!(c.dtype, DType::Byte | DType::Char), Type, "only a ByteStorage or CharStorage holds a string");
    Ok(())
}

fn mapped(c: &Call<'_>) -> Result<Value> {
    let (path, len) = (c.path(1), Some(c.count(3)?).filter(|&len| len > 0));
    let storage =
        if c.flag(4) { Storage::named(c.dtype, &path, len) } else { Storage::mapped(c.dtype, &path, c.flag(2), len) };
    Ok(storage?.into())
}

pub static TABLE: &[Entry] = &[
    entry(
        Constructor,
        "Storage",
        "Zeros, a copy of numbers, a view of part of a storage, or a file mapped into memory.",
        &[
            ("class:dtype, size:count=0 => self", |c| Ok(Storage::zeroed(c.dtype, c.count(1)?)?.into())),
            ("class:dtype, values:numbers => self", of_numbers),
            ("class:dtype, storage:storage, offset:position=0, size:int? => self", |c| {
                Ok(c.storage(1).window(c.position(2)?, c.has(3).then(|| c.int(3)))?.into())
            }),
            ("class:dtype, filename:text, shared:flag=false, size:count=0, sharedMem:flag=false => self", mapped),
        ],
    ),
    entry(
        StorageMethod,
        "size",
        "The number of elements.",
        &[("x:storage => int", |c| Ok(c.storage(0).size().into()))],
    ),
    entry(
        StorageMethod,
        "elementSize",
        "The bytes in one element.",
        &[("x:storage => int", |c| Ok(c.dtype.width().into()))],
    ),
    entry(
        StorageMethod,
        "type",
        "The name of the type.",
        &[("x:storage => str", |c| Ok(format!("torch.{}Storage", c.dtype).into()))],
    ),
    entry(
        StorageMethod,
        "resize",
        "Changes the size, keeping the elements that still fit.",
        &[("x:storage, size:count => self", |c| c.storage(0).resize(c.count(1)?).and(c.receiver()))],
    ),
    entry(
        StorageMethod,
        "fill",
        "Sets every element.",
        &[("x:storage, value:element => self", |c| c.done(copy::fill(&whole(c, 0)?, c.element(1)?)))],
    ),
    entry(
        StorageMethod,
        "copy",
        "Copies from a storage of the same size and any type.",
        &[("x:storage, source:anystorage => self", |c| c.done(copy::copy(&whole(c, 0)?, &whole(c, 1)?)))],
    ),
    entry(
        StorageMethod,
        "string",
        "The bytes as a string; or given one, becomes its bytes.",
        &[
            ("x:storage => str", |c| {
                let (buffer, len) = c.storage(0).snapshot();
                check_bytes(c).and(crate::memory::probe(2 * len + 1)).map(|()| buffer.bytes(0, len).into())
            }),
            ("x:storage, text:text => self", |c| {
                check_bytes(c)?;
                c.storage(0).resize(c.bytes(1).len())?;
                c.storage(0).snapshot().0.write(0, c.bytes(1));
                c.done(Ok(()))
            }),
        ],
    ),
];
