//! The `.t7` format. Nothing here recurses, and no size in a file is trusted beyond the bytes that exist.
//!
//! Reading has two steps: bytes become a [`Graph`] of plain nodes, and then the host's values. So a table's kind is known
//! before it is made, even inside a cycle, and a wrong guess at the encoding makes no objects.

mod detect;
mod graph;
mod reader;
mod writer;
mod written;

pub use detect::load;
pub(super) use graph::Graph;
pub use reader::read_object;
pub use writer::write_object;
pub(super) use written::Written;

use crate::element::Scalar;
use crate::error::Result;
use crate::value::{Foreign, Value};
use std::sync::Arc;

mod tag {
    pub const NIL: i32 = 0;
    pub const NUMBER: i32 = 1;
    pub const TEXT: i32 = 2;
    pub const TABLE: i32 = 3;
    pub const OBJECT: i32 = 4;
    pub const BOOLEAN: i32 = 5;
    /// Has no index, so is never shared.
    pub const OLDEST_FUNCTION: i32 = 6;
    pub const FUNCTION: i32 = 8;
}

const GENERATOR_CLASS: &str = "torch.Generator";

/// What a value with contents is, apart from them.
#[derive(Clone)]
pub enum Head {
    /// A table with exactly the keys 1 to n. Its contents are the values alone.
    List,
    /// Its contents are keys and values in turn.
    Table,
    Object {
        class: Arc<[u8]>,
        version: i64,
    },
    Function {
        tag: i32,
        code: Arc<[u8]>,
    },
}

pub enum Description {
    /// Save this instead.
    Replaced(Value),
    /// Without contents, an object writes its own.
    Composite(Head, Option<Vec<Value>>),
}

/// How the codec makes and takes apart one language's tables, objects and functions.
pub trait Host {
    fn create(&mut self, head: &Head) -> Result<Value>;
    /// Objects and functions are filled after all tables.
    fn fill(&mut self, target: &Value, head: &Head, contents: Vec<Value>) -> Result<()>;
    fn describe(&mut self, value: &Arc<dyn Foreign>) -> Result<Description>;

    fn has_reader(&mut self, _class: &[u8]) -> Result<bool> {
        Ok(false)
    }

    /// For a class that has a reader. Called with the file unlocked, as is `write_body`.
    fn read_body(&mut self, _object: &Value, _version: i64) -> Result<()> {
        fail!(Type, "no class reads its own body")
    }

    /// For an object that was described without contents.
    fn write_body(&mut self, _object: &Value) -> Result<()> {
        fail!(Type, "no class writes its own body")
    }
}

/// The layout of an object's body.
#[derive(Clone, Copy)]
enum Body {
    /// This many tables, the last of them the fields.
    Tables(usize),
    /// A long count, then this many values for each.
    Counted(usize),
}

impl Body {
    fn of(class: &[u8], version: i64) -> Self {
        match class {
            b"tds.Vec" => Self::Counted(1),
            b"tds.Hash" => Self::Counted(2),
            b"nn.GPU" => Self::Tables(2),
            b"nn.DataParallelTable" if version >= 2 => Self::Tables(2),
            _ => Self::Tables(1),
        }
    }
}

/// A file's text, cut short and with nothing that a terminal would act on.
fn quoted(text: &[u8]) -> String {
    let shown: String = String::from_utf8_lossy(&text[..text.len().min(60)]).escape_debug().collect();
    if text.len() > 60 { shown + "..." } else { shown }
}

/// One step of a path such as `.modules[2].weight`, with Lua's keys.
fn path_step(key: Option<&Value>) -> String {
    match key {
        Some(Value::Text(text)) => format!(".{}", quoted(text)),
        Some(Value::Number(Scalar::Int(number))) => format!("[{number}]"),
        Some(Value::Number(Scalar::Float(number))) => format!("[{number}]"),
        Some(Value::Bool(flag)) => format!("[{flag}]"),
        _ => "[?]".into(),
    }
}

fn path_text(steps: impl DoubleEndedIterator<Item = String>) -> String {
    const MOST_STEPS: usize = 24;
    let mut last: Vec<_> = steps.rev().take(MOST_STEPS).collect();
    last.push(if last.len() == MOST_STEPS { "$.." } else { "$" }.into());
    last.into_iter().rev().collect()
}

/// Makes nothing, for reading a file only to check it.
struct Discard;

impl Host for Discard {
    fn create(&mut self, _: &Head) -> Result<Value> {
        Ok(Value::Nil)
    }

    fn fill(&mut self, _: &Value, _: &Head, _: Vec<Value>) -> Result<()> {
        Ok(())
    }

    fn describe(&mut self, _: &Arc<dyn Foreign>) -> Result<Description> {
        Ok(Description::Replaced(Value::Nil))
    }
}
