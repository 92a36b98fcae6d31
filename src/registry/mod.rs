//! Every function's overloads, as data. The table drives calls from Python and Lua, the message for a call that fits
//! none, docstrings, stubs and the API reference. The shift between counting from 0 and from 1 happens here.

mod call;
mod entry;
mod form;
mod language;
mod matcher;
pub mod signature;
mod table;

pub use call::{Call, tensor_type_named};
pub use entry::{Entry, Style};
pub use language::Language;
pub use matcher::{Arguments, Function};
pub use table::tensors::{new_view, view_or_element};

use signature::Signature;
use std::sync::LazyLock;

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
