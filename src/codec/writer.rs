//! From the host's values to bytes.

use super::footprint::Footprint;
use super::format::{Body, GENERATOR_CLASS, is_sequence, tag};
use super::host::{Description, Head, Host};
use super::limits::{DEEPEST_CUSTOM_BODY, checkpoint, is_due, with_stack};
use super::locked::{Locked, Objects};
use super::path::{path_step, path_text};
use super::trim::{Trimmer, write_layout};
use super::written::Entry;
use crate::element::{DType, Element, Scalar};
use crate::error::{Error, Result};
use crate::file::{File, State};
use crate::memory::Storage;
use crate::tensor::{Layout, Tensor};
use crate::value::Value;

/// While bytes are held back, a storage of up to this many is held with them. A larger one is left where it is.
const LARGEST_HELD: usize = 512;

struct Frame {
    head: Head,
    identity: usize,
    contents: Vec<Value>,
    next: usize,
}

struct Writer<'a> {
    file: &'a File,
    /// Released while a class writes its own body.
    guard: Option<Locked<'a>>,
    host: &'a mut dyn Host,
    frames: Vec<Frame>,
}

/// Drops the entries whose value is nil, as Lua would, and refuses keys that Lua cannot have.
fn entries(mut contents: Vec<Value>) -> Result<Vec<Value>> {
    let is_nil = |value: &Value| matches!(value, Value::Nil);
    let is_nan = |value: &Value| matches!(value, Value::Number(Scalar::Float(number)) if number.is_nan());
    ensure!(contents.len().is_multiple_of(2), Value, "a table's last key has no value");
    ensure!(
        !contents.iter().step_by(2).any(|key| is_nil(key) || is_nan(key)),
        Value,
        "a table's key cannot be nil or NaN"
    );
    if contents.iter().any(is_nil) {
        contents = contents.chunks(2).filter(|pair| !is_nil(&pair[1])).flatten().cloned().collect();
    }
    Ok(contents)
}

fn shows_all(view: &Layout, len: usize) -> Result<bool> {
    Ok(view.count() >= len && (view.is_contiguous() || Footprint::of(view)?.key() == (0, &[len][..], &[1][..])))
}

impl<'a> Writer<'a> {
    #[inline(always)]
    fn locked(&mut self) -> &mut Locked<'a> {
        self.guard.as_mut().expect("locked except in a custom write")
    }

    #[inline(always)]
    fn state(&mut self) -> &mut State {
        &mut self.locked().file
    }

    #[inline(always)]
    fn number<T: Element>(&mut self, value: T) -> Result<()> {
        self.state().write_run(&[value])
    }

    #[inline(always)]
    fn count(&mut self, count: usize, what: &str) -> Result<()> {
        ensure!(count <= i32::MAX as usize, Value, "the format limits {what} to {}, but this has {count}", i32::MAX);
        self.number(count as i32)
    }

    #[inline(always)]
    fn text(&mut self, text: &[u8]) -> Result<()> {
        self.count(text.len(), "the bytes of a string")?;
        self.state().write_run(text)
    }

    #[inline(always)]
    fn version(&mut self, version: Scalar) -> Result<()> {
        if version == Scalar::Int(1) { self.text(b"V 1") } else { self.text(format!("V {version}").as_bytes()) }
    }

    fn class(&mut self, class: &[u8], version: Scalar) -> Result<()> {
        self.version(version)?;
        self.text(class)
    }

    #[inline(always)]
    fn array_class(&mut self, dtype: DType, family: &str, is_tagged: bool) -> Result<()> {
        let (package, name) = match dtype {
            _ if !(is_tagged && self.host.has_cuda()) => ("torch.", dtype.name()),
            DType::Float => ("torch.Cuda", ""),
            _ => ("torch.Cuda", dtype.name()),
        };
        let [package, name, family] = [package, name, family].map(str::as_bytes);
        self.version(Scalar::Int(1))?;
        self.number((package.len() + name.len() + family.len()) as i32)?;
        self.state().write_bytes(package)?;
        self.state().write_bytes(name)?;
        self.state().write_run(family)
    }

    /// Writes the tag and a new index.
    fn introduce(&mut self, tag: i32, value: &Value) -> Result<()> {
        self.number(tag)?;
        if tag == tag::OLDEST_FUNCTION {
            return Ok(());
        }
        let locked = self.locked();
        let index = locked.written.next_index()?;
        if locked.file.referenced {
            locked.written.note(value, Entry { tag, index });
        }
        self.number(index)
    }

    /// How an object was first written, if it is now to be referred to.
    #[inline(always)]
    fn entry(&mut self, identity: usize) -> Option<Entry> {
        let locked = self.locked();
        locked.written.entry(identity).filter(|_| locked.file.referenced)
    }

    fn reference(&mut self, Entry { tag, index }: Entry) -> Result<()> {
        self.number(tag).and_then(|()| self.number(index))
    }

    /// A storage that is met for the first time. `trimmed` is its number with the trimmer, if a view shows only part of it.
    fn storage(&mut self, storage: &Storage, mut trimmed: Option<usize>) -> Result<()> {
        let (buffer, len) = storage.snapshot();
        self.introduce(tag::OBJECT, &storage.clone().into())?;
        self.array_class(storage.dtype, "Storage", storage.shared.is_tagged())?;
        let (file, Objects { written, trimmer, .. }) = self.locked().parts();
        if file.referenced {
            written.note_size(len);
        }
        if let Some(trimmer) = trimmer {
            if trimmed.is_none() && trimmer.is_holding() && len * storage.dtype.width() > LARGEST_HELD {
                let number = trimmed.insert(trimmer.add(storage, false)?);
                trimmer.show(*number, None)?;
            }
            if let Some(number) = trimmed {
                return trimmer.leave_hole(file, number, None);
            }
        }
        file.write_run(&[len as i64])?;
        file.write_elements(storage.dtype, &buffer, len)
    }

    /// Writes a view's layout, or leaves that to the trimmer and returns its number for the storage.
    fn layout(&mut self, view: &Layout, storage: &Storage, is_new: bool) -> Result<Option<usize>> {
        let (file, objects) = self.locked().parts();
        if let Some(trimmer) = &mut objects.trimmer {
            let trimmed = match is_new {
                true if shows_all(view, storage.size())? => None,
                true => Some(trimmer.add(storage, file.referenced)?),
                false => trimmer.find(storage),
            };
            if let Some(number) = trimmed {
                trimmer.show(number, Some(view))?;
                return trimmer.leave_hole(file, number, Some(view)).map(|()| trimmed);
            }
        }
        write_layout(file, view.sizes(), view.strides(), view.offset()).map(|()| None)
    }

    fn tensor(&mut self, tensor: &Tensor) -> Result<()> {
        let (view, trims) = (tensor.view()?, self.locked().trimmer.is_some());
        self.array_class(tensor.dtype, "Tensor", tensor.shared.is_tagged())?;
        self.number(view.ndim() as i32)?;
        // An empty tensor may still hold a storage, of which it shows nothing.
        let Some(storage) = tensor.storage().filter(|_| view.ndim() > 0 || !trims) else {
            return write_layout(self.state(), &[], &[], view.offset()).and_then(|()| self.number(tag::NIL));
        };
        if tensor.shared.is_tagged() {
            storage.shared.tag();
        }
        let Some(entry) = self.entry(storage.shared.identity()) else {
            return self.layout(&view, &storage, true).and_then(|trimmed| self.storage(&storage, trimmed));
        };
        let fits = self.locked().written.size_of(entry).is_none_or(|size| view.extent() <= size);
        ensure!(fits, Value, "a tensor's storage has been resized since it was written to this file");
        self.layout(&view, &storage, false).and_then(|_| self.reference(entry))
    }

    fn custom_body(&mut self, object: &Value) -> Result<()> {
        ensure!(
            self.locked().written.depth <= DEEPEST_CUSTOM_BODY,
            Value,
            "classes with their own write are nested more than {DEEPEST_CUSTOM_BODY} deep"
        );
        self.locked().trimmer.as_mut().map_or(Ok(()), Trimmer::preserve)?;
        self.guard = None;
        let outcome = with_stack(|| self.host.write_body(object));
        self.guard = Some(Locked::new(self.file)?);
        outcome
    }

    fn composite(&mut self, value: &Value, head: Head, contents: Option<Vec<Value>>) -> Result<()> {
        let (identity, locked) = (value.identity().unwrap_or_default(), self.locked());
        // An object's fields are never taken for a list.
        let is_body = |frame: &Frame| matches!(&frame.head, Head::Object { class, version } if matches!(Body::of(class, *version), Body::Tables(_)));
        ensure!(
            locked.file.referenced || locked.written.open.insert(identity),
            Value,
            "a value contains itself, which cannot be saved with referenced off"
        );
        let custom = contents.is_none();
        let head = match head {
            Head::Mapping if self.frames.last().is_some_and(is_body) => Head::Table,
            head => head,
        };
        self.frames.push(Frame { head: head.clone(), identity, contents: Vec::new(), next: 0 });
        let mut contents = contents.unwrap_or_default();
        match &head {
            Head::List => {
                self.introduce(tag::TABLE, value)?;
                let values = contents.iter().filter(|value| !matches!(value, Value::Nil)).count();
                self.count(values, "the entries of a table")?;
            }
            Head::Table | Head::Mapping => {
                contents = entries(contents)?;
                if matches!(head, Head::Mapping) && is_sequence(contents.iter().step_by(2)) {
                    ensure!(contents.try_reserve_exact(2).is_ok(), Memory, "cannot copy a table of this size");
                    contents.extend([0i64.into(), Value::Nil]);
                }
                self.introduce(tag::TABLE, value)?;
                self.count(contents.len() / 2, "the entries of a table")?;
            }
            Head::Function { tag, code } => {
                ensure!(
                    (tag::OLDEST_FUNCTION..=tag::FUNCTION).contains(tag) && contents.len() == 1,
                    Value,
                    "a function is malformed"
                );
                self.introduce(*tag, value)?;
                self.text(code)?;
            }
            Head::Object { class, version } => {
                self.introduce(tag::OBJECT, value)?;
                self.class(class, *version)?;
                match Body::of(class, *version) {
                    _ if custom => self.custom_body(value)?,
                    Body::Tables(count) => ensure!(
                        contents.len() == count,
                        Value,
                        "this class is saved as {count} tables, not {}",
                        contents.len()
                    ),
                    Body::Counted(each) => {
                        contents = if each == 2 { entries(contents)? } else { contents };
                        self.number((contents.len() / each) as i64)?;
                    }
                }
            }
        }
        self.frames.last_mut().expect("just pushed").contents = contents;
        Ok(())
    }

    /// Writes a value, or begins to if it has contents.
    fn value(&mut self, value: &Value) -> Result<()> {
        if let Some(identity) = value.identity() {
            if let Some(entry) = self.entry(identity) {
                if let (Value::Storage(storage), Some(trimmer)) = (value, &mut self.locked().trimmer) {
                    trimmer.find(storage).map_or(Ok(()), |number| trimmer.show(number, None))?;
                }
                return self.reference(entry);
            }
            if let Some((_, replacement)) = self.locked().written.replacements.get(&identity).cloned() {
                return self.value(&replacement);
            }
        }
        match value {
            Value::Nil => self.number(tag::NIL),
            Value::Bool(flag) => self.number(tag::BOOLEAN).and_then(|()| self.number(i32::from(*flag))),
            Value::Text(text) => self.number(tag::TEXT).and_then(|()| self.text(text)),
            Value::Number(number) => {
                let exact = !matches!(*number, Scalar::Int(int) if int as f64 as i128 != i128::from(int));
                ensure!(
                    exact,
                    Value,
                    "Lua's numbers are doubles, which cannot hold {number} exactly: put it in a LongTensor"
                );
                self.number(tag::NUMBER).and_then(|()| self.number(number.to::<f64>()))
            }
            Value::Tensor(tensor) => self.introduce(tag::OBJECT, value).and_then(|()| self.tensor(tensor)),
            Value::Storage(storage) => self.storage(storage, None),
            Value::Generator(generator) => {
                let bytes = generator.lock().to_bytes();
                self.introduce(tag::OBJECT, value)?;
                self.class(GENERATOR_CLASS.as_bytes(), Scalar::Int(1))?;
                self.state().write_run(&bytes)
            }
            Value::Foreign(foreign) => match self.host.describe(foreign)? {
                Description::Composite(head, contents) => self.composite(value, head, contents),
                Description::Replaced(replacement) => {
                    if replacement.identity().is_some() && self.state().referenced {
                        self.locked()
                            .written
                            .replacements
                            .insert(foreign.identity(), (value.clone(), replacement.clone()));
                    }
                    self.value(&replacement)
                }
            },
            other => fail!(Type, "a value of type {} cannot be saved", other.type_name()),
        }
    }

    #[inline(always)]
    fn pace(&mut self) -> Result<()> {
        let growth = self.frames.len() * size_of::<Frame>();
        let objects = &mut **self.locked();
        objects.written.steps += 1;
        if !is_due(objects.written.steps) {
            return Ok(());
        }
        checkpoint(growth + objects.written.growth() + objects.trimmer.as_ref().map_or(0, Trimmer::growth))
    }

    fn all(&mut self, root: &Value) -> Result<()> {
        self.value(root)?;
        while let Some(depth) = self.frames.len().checked_sub(1) {
            self.pace()?;
            let frame = &mut self.frames[depth];
            let Some(next) = frame.contents.get_mut(frame.next).map(std::mem::take) else {
                let identity = frame.identity;
                self.frames.pop();
                if !self.state().referenced {
                    self.locked().written.open.remove(&identity);
                }
                continue;
            };
            frame.next += 1;
            match (&frame.head, frame.next, &next) {
                (Head::List, _, Value::Nil) => continue,
                (Head::List, key, _) => self.value(&key.into())?,
                _ => {}
            }
            self.value(&next)?;
            // A key is put back, for the path of an error in its value.
            let frame = &mut self.frames[depth];
            if frame.next % 2 == 1 {
                frame.contents[frame.next - 1] = next;
            }
        }
        Ok(())
    }

    fn path(&self) -> String {
        path_text(self.frames.iter().filter_map(|frame| match frame.head {
            Head::List if frame.next > 0 => Some(path_step(Some(&frame.next.into()))),
            Head::Table | Head::Mapping if frame.next > 0 && frame.next.is_multiple_of(2) => {
                Some(path_step(frame.contents.get(frame.next - 2)))
            }
            _ => None,
        }))
    }
}

/// Writes a value with its storages whole, as Torch7 does, unless a class's `write` calls this during a [`save`].
pub fn write_object(file: &File, host: &mut dyn Host, value: &Value) -> Result<()> {
    let mut guard = Locked::new(file)?;
    guard.file.writer()?;
    let spacing = std::mem::replace(&mut guard.file.encoding.auto_spacing, true);
    guard.written.depth += 1;
    let mut writer = Writer { file, guard: Some(guard), host, frames: Vec::new() };
    let outcome = writer.all(value).map_err(|error| match &*error {
        Error::Type(problem) => error!(Type, "{problem} (at path {})", writer.path()),
        Error::Value(problem) => error!(Value, "{problem} (at path {})", writer.path()),
        _ => error,
    });
    let mut guard = writer.guard.map_or_else(|| Locked::new(file), Ok)?;
    (guard.file.encoding.auto_spacing, guard.written.depth) = (spacing, guard.written.depth.saturating_sub(1));
    let outcome = if guard.written.depth == 0 {
        guard.written.open.clear();
        outcome
    } else {
        outcome.and_then(|()| guard.trimmer.as_mut().map_or(Ok(()), Trimmer::preserve))
    };
    drop(guard);
    file.with(|_| outcome)
}

/// Writes the only value of a file that is not in memory, with no element that its tensors do not show.
pub fn save(file: &File, host: &mut dyn Host, value: &Value) -> Result<()> {
    Locked::new(file)?.trimmer = Some(Trimmer::default());
    let outcome = write_object(file, host, value).and_then(|()| settle(file));
    Locked::new(file)?.trimmer = None;
    outcome
}

/// Writes out what a [`save`] has held back, so that the file's position is true.
pub fn settle(file: &File) -> Result<()> {
    match Locked::new(file)?.parts() {
        (file, Objects { trimmer: Some(trimmer), .. }) => trimmer.settle(file),
        _ => Ok(()),
    }
}
