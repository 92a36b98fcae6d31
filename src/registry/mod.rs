//! Every function's overloads, as data. The table drives calls from Python and Lua, the message for a call that fits
//! none, docstrings, stubs and the API reference. The shift between counting from 0 and from 1 happens here.

mod call;
mod form;
mod matcher;
pub mod signature;
mod table;

pub use call::{Call, default_type, override_default_type};
pub use matcher::Arguments;
pub use table::tensors::{new_view, view_or_element};

use crate::error::Result;
use crate::value::Value;
use signature::Signature;
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    /// Counts from 1, and truncates numbers that Python refuses.
    Lua,
}

/// Where a name appears.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// A function, and a tensor method whose receiver is the first argument.
    Shared,
    /// A function, and a tensor method whose receiver is the result and, if no other is given, the first tensor.
    InPlace,
    Function,
    Method,
    StorageMethod,
    FileMethod,
    GeneratorMethod,
    /// Builds the class of this name. Tensors and storages get their type as the first argument.
    Constructor,
    /// A kernel for `nn`'s layers.
    Layer,
}

type Run = fn(&Call<'_>) -> Result<Value>;

/// One row of the table. [`signature`] describes the notation of the overloads.
pub struct Entry {
    pub style: Style,
    /// The name, then any aliases.
    names: &'static str,
    pub doc: &'static str,
    overloads: &'static [(&'static str, Run)],
}

pub struct Function {
    pub name: &'static str,
    pub entry: &'static Entry,
    pub overloads: Vec<(Signature, Run)>,
}

pub fn functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
        let parsed = |entry: &'static Entry, name| Function {
            name,
            entry,
            overloads: entry.overloads.iter().map(|&(text, run)| (Signature::parse(text), run)).collect(),
        };
        table::ALL
            .iter()
            .copied()
            .flatten()
            .flat_map(|entry| entry.names.split(' ').map(move |name| parsed(entry, name)))
            .collect()
    });
    &FUNCTIONS
}

pub fn find(style: Style, name: &str) -> &'static Function {
    functions()
        .iter()
        .find(|function| function.entry.style == style && function.name == name)
        .expect("a name in the table")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signature_parses_and_no_name_repeats() {
        let names: std::collections::HashSet<_> =
            functions().iter().map(|function| (function.entry.style as u8, function.name)).collect();
        assert_eq!(names.len(), functions().len());
    }
}
