//! Python as the codec's host. Lists and dicts are handled here; classes and functions by `torch7rs._serial.codec`.

use super::classes::PyFile;
use super::values::{self, as_object, foreign};
use super::wrapper::Answer;
use crate::codec::{self, Description, Head, Host, is_sequence, pace};
use crate::element::Scalar;
use crate::error::Result;
use crate::value::{Foreign, Value};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyList};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::HashMap;
use std::sync::Arc;

struct PythonHost<'py> {
    file: Bound<'py, PyFile>,
    hooks: Bound<'py, PyModule>,
    list_class: Bound<'py, PyAny>,
    table_class: Bound<'py, PyAny>,
    /// By address: the reader gives a key that repeats as one allocation. Holding it keeps the address from being reused.
    keys: FxHashMap<usize, (Arc<[u8]>, Bound<'py, PyAny>)>,
    readers: HashMap<Vec<u8>, bool>,
}

/// A saved value, with containers left for [`Host::describe`].
#[inline(always)]
fn saved(object: &Bound<'_, PyAny>) -> Result<Value> {
    Ok(match values::plain(object)? {
        Some(Value::Number(Scalar::Float(nearest))) if object.is_exact_instance_of::<pyo3::types::PyInt>() => {
            ensure!(
                object.eq(nearest)?,
                Value,
                "Lua's numbers are doubles, which cannot hold an int near {nearest:e} exactly"
            );
            nearest.into()
        }
        Some(value) => value,
        None => foreign(object),
    })
}

fn all_saved<'py>(objects: impl Iterator<Item = Bound<'py, PyAny>>) -> Result<Vec<Value>> {
    crate::memory::probe(objects.size_hint().0 * 192)?;
    let mut values = Vec::with_capacity(objects.size_hint().0);
    for (nth, object) in objects.enumerate() {
        pace(nth)?;
        values.push(saved(&object)?);
    }
    Ok(values)
}

impl<'py> PythonHost<'py> {
    fn new(file: &Bound<'py, PyFile>) -> PyResult<Self> {
        let hooks = file.py().import("torch7rs._serial.codec")?;
        Ok(Self {
            file: file.clone(),
            list_class: hooks.getattr("List")?,
            table_class: hooks.getattr("Table")?,
            hooks,
            keys: Default::default(),
            readers: Default::default(),
        })
    }

    fn object(&self, value: &Value) -> Answer<'py> {
        values::object(self.file.py(), value.clone())
    }

    fn key(&mut self, key: &Value) -> Answer<'py> {
        let Value::Text(text) = key else { return self.object(key) };
        let address = Arc::as_ptr(text).addr();
        if let Some((_, known)) = self.keys.get(&address) {
            return Ok(known.clone());
        }
        let made = self.object(key)?;
        if self.keys.len() < 4096 {
            self.keys.insert(address, (text.clone(), made.clone()));
        }
        Ok(made)
    }

    fn fill_table(&mut self, table: &Bound<'py, PyDict>, mut contents: Vec<Value>) -> PyResult<()> {
        let has_number = |contents: &[Value], number: i64| {
            contents.iter().step_by(2).any(|key| matches!(key, Value::Number(key) if key.exact_int() == Some(number)))
        };
        let mut collides = [None; 2];
        for at in (0..contents.len()).step_by(2) {
            pace(at / 2)?;
            let key = match contents[at] {
                // Python's True equals 1, and Lua's does not.
                Value::Bool(flag)
                    if *collides[usize::from(flag)].get_or_insert_with(|| has_number(&contents, flag.into())) =>
                {
                    self.hooks.getattr(if flag { "TRUE" } else { "FALSE" })?
                }
                _ => self.key(&contents[at])?,
            };
            table.set_item(key, values::object(table.py(), std::mem::take(&mut contents[at + 1]))?)?;
        }
        Ok(())
    }

    fn described_table(&self, table: &Bound<'py, PyDict>) -> Result<Description> {
        crate::memory::probe(table.len() * 64)?;
        // A copy, since saving an item can run code that changes the dict.
        let mut entries = smallvec::SmallVec::<[_; 16]>::with_capacity(2 * table.len());
        table.iter().for_each(|(key, item)| entries.extend([key, item]));
        let mut contents = all_saved(entries.iter().cloned())?;
        // NumPy's integers and enums count among the keys 1 to n.
        for (key, object) in contents.iter_mut().zip(&entries).step_by(2) {
            if matches!(key, Value::Foreign(_))
                && values::sequence(object).is_none()
                && !object.is_instance_of::<PyDict>()
                && let Description::Replaced(number @ Value::Number(_)) = self.described(object)?
            {
                *key = number;
            }
        }
        // Python tells `"a"` from `b"a"`, and Lua does not.
        if entries.iter().step_by(2).any(|key| key.is_instance_of::<PyBytes>()) {
            let mut seen = FxHashSet::default();
            for key in contents.iter().step_by(2) {
                if let Value::Text(text) = key {
                    ensure!(
                        seen.insert(&text[..]),
                        Value,
                        "the key \"{}\" is there as str and as bytes",
                        text.escape_ascii()
                    );
                }
            }
        }
        let was_list = is_sequence(contents.iter().step_by(2))
            && self.hooks.call_method1(intern!(table.py(), "was_list"), (table,))?.is_truthy()?;
        Ok(Description::Composite(if was_list { Head::Table } else { Head::Mapping }, Some(contents)))
    }

    fn described(&self, object: &Bound<'py, PyAny>) -> Result<Description> {
        let py = object.py();
        let answer = self.hooks.call_method1(intern!(py, "describe"), (object,)).map_err(|error| {
            match error.value(py).to_string() {
                problem if error.get_type(py).is(py.get_type::<PyTypeError>()) => error!(Type, "{problem}"),
                problem if error.get_type(py).is(py.get_type::<PyValueError>()) => error!(Value, "{problem}"),
                _ => error.into(),
            }
        })?;
        let parts = all_saved(values::sequence(&answer).into_iter().flatten())?;
        let listed =
            || answer.get_item(3).map(|items| values::sequence(&items).map(|items| all_saved(items.into_iter())));
        Ok(match &parts[..] {
            [_, replacement] => Description::Replaced(replacement.clone()),
            [_, Value::Text(class), Value::Number(version), _] => {
                Description::Composite(Head::Object { class: class.clone(), version: *version }, listed()?.transpose()?)
            }
            [_, Value::Number(tag), Value::Text(code), upvalues] => Description::Composite(
                Head::Function { tag: tag.to(), code: code.clone() },
                Some(vec![upvalues.clone()]),
            ),
            _ => fail!(
                Type,
                "this {} has a class name, version or bytecode of the wrong type",
                values::type_name(object)
            ),
        })
    }
}

impl Host for PythonHost<'_> {
    fn create(&mut self, head: &Head) -> Result<Value> {
        let py = self.file.py();
        Ok(foreign(&match head {
            Head::List => self.list_class.call0(),
            Head::Table | Head::Mapping => self.table_class.call0(),
            Head::Object { class, version } => self.hooks.call_method1(
                intern!(py, "create_object"),
                (values::text(py, class)?, self.object(&(*version).into())?),
            ),
            Head::Function { tag, code } => self.hooks.call_method1("create_function", (tag, values::bytes(py, code)?)),
        }?))
    }

    fn fill(&mut self, target: &Value, head: &Head, contents: Vec<Value>) -> Result<()> {
        let (py, target) = (self.file.py(), self.object(target)?);
        match head {
            Head::Table | Head::Mapping => {
                if matches!(head, Head::Table) && is_sequence(contents.iter().step_by(2)) {
                    self.hooks.call_method1(intern!(py, "note_list"), (&target,))?;
                }
                Ok(self.fill_table(target.cast().map_err(PyErr::from)?, contents)?)
            }
            Head::List => {
                let list = target.cast::<PyList>().map_err(PyErr::from)?;
                let mut items = contents.into_iter().enumerate();
                items.try_for_each(|(nth, item)| pace(nth).and_then(|()| Ok(list.append(values::object(py, item)?)?)))
            }
            _ => {
                match self.hooks.call_method1(intern!(py, "fill"), (target, values::object(py, Value::List(contents))?))
                {
                    Err(error) if error.is_instance_of::<PyValueError>(py) => {
                        Err(error!(Format, "{}", error.value(py)))
                    }
                    outcome => Ok(outcome.map(drop)?),
                }
            }
        }
    }

    fn has_reader(&mut self, class: &[u8]) -> Result<bool> {
        if !self.readers.contains_key(class) {
            let answer = self.hooks.call_method1("has_reader", (values::text(self.file.py(), class)?,))?.is_truthy()?;
            self.readers.insert(class.into(), answer);
        }
        Ok(self.readers[class])
    }

    fn read_body(&mut self, object: &Value, version: Scalar) -> Result<()> {
        let (py, arguments) = (self.file.py(), (&self.file, self.object(&version.into())?));
        // Running out of input is the file's fault, and may only mean that its longs have another width.
        self.object(object)?.call_method1(intern!(py, "read"), arguments).map(drop).map_err(|error| {
            let is_damage = error.is_instance_of::<pyo3::exceptions::PyEOFError>(py)
                || error.is_instance_of::<super::errors::FormatError>(py);
            if is_damage { error!(Format, "{}", error.value(py)) } else { error.into() }
        })
    }

    fn describe(&mut self, value: &Arc<dyn Foreign>) -> Result<Description> {
        let Some(object) = as_object(value).map(|object| object.bind(self.file.py())) else {
            fail!(Type, "a value of type {} cannot be saved", value.type_name())
        };
        if let Ok(table) = object.cast::<PyDict>() {
            return self.described_table(table);
        }
        match values::sequence(object) {
            Some(items) => Ok(Description::Composite(Head::List, Some(all_saved(items.into_iter())?))),
            None => self.described(object),
        }
    }

    fn write_body(&mut self, object: &Value) -> Result<()> {
        Ok(self.object(object)?.call_method1(intern!(self.file.py(), "write"), (&self.file,)).map(drop)?)
    }
}

/// The collector would walk the growing graph again and again while it is built.
fn read<'py>(file: &Bound<'py, PyFile>, read: impl FnOnce(&mut PythonHost<'py>) -> Result<Value>) -> Answer<'py> {
    static COLLECTOR: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let (py, mut host) = (file.py(), PythonHost::new(file)?);
    let collector = COLLECTOR.get_or_try_init(py, || py.import("gc").map(Bound::unbind))?.bind(py);
    let was_enabled = collector.call_method0(intern!(py, "isenabled"))?.is_truthy()?;
    collector.call_method0(intern!(py, "disable"))?;
    let value = read(&mut host).map_err(PyErr::from).and_then(|value| values::object(py, value));
    if was_enabled {
        collector.call_method0(intern!(py, "enable"))?;
    }
    value
}

pub fn read_object<'py>(file: &Bound<'py, PyFile>) -> Answer<'py> {
    read(file, |host| codec::read_object(&file.get().0, host))
}

pub fn write_object(file: &Bound<'_, PyFile>, value: &Bound<'_, PyAny>) -> PyResult<()> {
    Ok(codec::write_object(&file.get().0, &mut PythonHost::new(file)?, &saved(value)?)?)
}

/// Writes the only value of a file, with its storages trimmed.
#[pyfunction]
pub fn save(file: &Bound<'_, PyFile>, value: &Bound<'_, PyAny>) -> PyResult<()> {
    Ok(codec::save(&file.get().0, &mut PythonHost::new(file)?, &saved(value)?)?)
}

/// The first value of a file in any encoding.
#[pyfunction]
pub fn load<'py>(file: &Bound<'py, PyFile>, mode: Option<&str>, referenced: bool, lists: bool) -> Answer<'py> {
    read(file, |host| codec::load(&file.get().0, host, mode, referenced, lists))
}
