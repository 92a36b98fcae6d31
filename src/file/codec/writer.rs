//! From the host's values to bytes.

use super::written::Entry;
use super::{Body, Description, GENERATOR_CLASS, Head, Host, path_step, path_text, tag};
use crate::element::{DType, Element, Scalar};
use crate::error::{Error, Result};
use crate::file::{File, State};
use crate::memory::{Guard, Storage};
use crate::tensor::Tensor;
use crate::value::Value;

const DEEPEST_CUSTOM_WRITE: usize = 200;

struct Frame {
    head: Head,
    identity: usize,
    contents: Vec<Value>,
    next: usize,
}

struct Writer<'a> {
    file: &'a File,
    /// Released while a class writes its own body.
    guard: Option<Guard<'a, State>>,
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

impl Writer<'_> {
    #[inline(always)]
    fn state(&mut self) -> &mut State {
        self.guard.as_mut().expect("locked except in a custom write")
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
    fn version(&mut self, version: i64) -> Result<()> {
        if version == 1 { self.text(b"V 1") } else { self.text(format!("V {version}").as_bytes()) }
    }

    fn class(&mut self, class: &[u8], version: i64) -> Result<()> {
        self.version(version)?;
        self.text(class)
    }

    #[inline(always)]
    fn array_class(&mut self, dtype: DType, family: &str) -> Result<()> {
        let [package, name, family] = ["torch.", dtype.name(), family].map(str::as_bytes);
        self.version(1)?;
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
        let state = self.state();
        let index = state.written.next_index()?;
        if state.referenced {
            state.written.note(value, Entry { tag, index });
        }
        self.number(index)
    }

    fn storage(&mut self, storage: &Storage) -> Result<()> {
        let (buffer, len) = storage.snapshot();
        if self.state().referenced {
            self.state().written.note_size(len);
        }
        self.array_class(storage.dtype, "Storage")?;
        self.number(len as i64)?;
        self.state().write_elements(storage.dtype, &buffer, len)
    }

    fn tensor(&mut self, tensor: &Tensor) -> Result<()> {
        let (view, storage, state) = (tensor.view()?, tensor.storage(), self.state());
        let saved_size = storage.as_ref().and_then(|storage| state.written.size_of(storage));
        let fits = !state.referenced || saved_size.is_none_or(|size| view.extent() <= size);
        ensure!(fits, Value, "a tensor's storage has been resized since it was written to this file");
        self.array_class(tensor.dtype, "Tensor")?;
        self.number(view.ndim() as i32)?;
        for numbers in [view.sizes(), view.strides(), &[view.offset() + 1]] {
            self.state().write_run::<i64>(bytemuck::cast_slice(numbers))?;
        }
        self.value(&storage.map_or(Value::Nil, Value::Storage))
    }

    fn custom_body(&mut self, object: &Value) -> Result<()> {
        ensure!(
            self.state().written.depth < DEEPEST_CUSTOM_WRITE,
            Value,
            "classes with their own write are nested more than {DEEPEST_CUSTOM_WRITE} deep"
        );
        self.guard = None;
        let outcome = self.host.write_body(object);
        self.guard = Some(self.file.state()?);
        outcome
    }

    fn composite(&mut self, value: &Value, head: Head, contents: Option<Vec<Value>>) -> Result<()> {
        let (identity, state) = (value.identity().unwrap_or_default(), self.state());
        ensure!(
            state.referenced || state.written.open.insert(identity),
            Value,
            "a value contains itself, which cannot be saved with referenced off"
        );
        let custom = contents.is_none();
        self.frames.push(Frame { head: head.clone(), identity, contents: Vec::new(), next: 0 });
        let mut contents = contents.unwrap_or_default();
        match &head {
            Head::List | Head::Table => {
                contents = if matches!(head, Head::Table) { entries(contents)? } else { contents };
                let values = contents.iter().filter(|value| !matches!(value, Value::Nil)).count();
                self.introduce(tag::TABLE, value)?;
                self.count(if matches!(head, Head::Table) { values / 2 } else { values }, "the entries of a table")?;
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
        let state = self.state();
        if let Some(identity) = value.identity() {
            if let Some(Entry { tag, index }) = state.written.entry(identity).filter(|_| state.referenced) {
                return self.number(tag).and_then(|()| self.number(index));
            }
            if let Some((_, replacement)) = state.written.replacements.get(&identity).cloned() {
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
            Value::Storage(storage) => self.introduce(tag::OBJECT, value).and_then(|()| self.storage(storage)),
            Value::Generator(generator) => {
                let bytes = generator.lock().to_bytes();
                self.introduce(tag::OBJECT, value)?;
                self.class(GENERATOR_CLASS.as_bytes(), 1)?;
                self.state().write_run(&bytes)
            }
            Value::Foreign(foreign) => match self.host.describe(foreign)? {
                Description::Composite(head, contents) => self.composite(value, head, contents),
                Description::Replaced(replacement) => {
                    if replacement.identity().is_some() && self.state().referenced {
                        self.state()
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

    fn all(&mut self, root: &Value) -> Result<()> {
        self.value(root)?;
        while let Some(depth) = self.frames.len().checked_sub(1) {
            let frame = &mut self.frames[depth];
            let Some(next) = frame.contents.get_mut(frame.next).map(std::mem::take) else {
                let identity = frame.identity;
                self.frames.pop();
                if !self.state().referenced {
                    self.state().written.open.remove(&identity);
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
            Head::Table if frame.next > 0 && frame.next.is_multiple_of(2) => {
                Some(path_step(frame.contents.get(frame.next - 2)))
            }
            _ => None,
        }))
    }
}

pub fn write_object(file: &File, host: &mut dyn Host, value: &Value) -> Result<()> {
    let mut guard = file.state()?;
    guard.writer()?;
    let spacing = std::mem::replace(&mut guard.auto_spacing, true);
    guard.written.depth += 1;
    let mut writer = Writer { file, guard: Some(guard), host, frames: Vec::new() };
    let outcome = writer.all(value).map_err(|error| match &*error {
        Error::Type(problem) => error!(Type, "{problem} (at path {})", writer.path()),
        Error::Value(problem) => error!(Value, "{problem} (at path {})", writer.path()),
        _ => error,
    });
    drop(writer);
    file.with(|state| {
        (state.auto_spacing, state.written.depth) = (spacing, state.written.depth.saturating_sub(1));
        if state.written.depth == 0 {
            state.written.open.clear();
        }
        outcome
    })
}
