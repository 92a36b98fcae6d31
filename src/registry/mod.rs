//! Every function's overloads, as data. The table drives calls from Python and Lua, the message for a call that fits
//! none, docstrings, stubs and the API reference. The shift between counting from 0 and from 1 happens here.

mod call;
mod entry;
mod form;
mod language;
mod matcher;
mod results;
pub mod signature;
mod table;

pub use call::{Call, tensor_type_named};
pub use entry::{Entry, Style};
pub use language::Language;
pub use matcher::{Arguments, Function};
pub use table::tensors::{new_view, view_or_element};

use signature::Signature;
use std::sync::LazyLock;

fn parsed(tables: &[&'static [Entry]]) -> impl Iterator<Item = Function> {
    let function = |entry: &'static Entry, name| Function {
        name,
        entry,
        doc: entry.doc.into(),
        overloads: entry.overloads.iter().map(|&(text, run)| (Signature::parse(text), run)).collect(),
    };
    tables
        .iter()
        .copied()
        .flatten()
        .flat_map(move |entry| entry.names.split(' ').map(move |name| function(entry, name)))
}

/// What Lua sees.
pub fn functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| parsed(table::ALL).collect());
    &FUNCTIONS
}

/// The same with Python's own rows. One that has the name of another adds its overloads to that.
pub fn python_functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
        let mut functions: Vec<_> = parsed(table::ALL).collect();
        for own in parsed(table::PYTHON) {
            match functions.iter_mut().find(|shared| (shared.name, shared.entry.style) == (own.name, own.entry.style)) {
                Some(shared) => {
                    shared.doc = format!("{} {}", shared.doc, own.doc).into();
                    shared.overloads.extend(own.overloads);
                }
                None => functions.push(own),
            }
        }
        functions
    });
    &FUNCTIONS
}

pub fn find(style: Style, name: &str) -> &'static Function {
    python_functions()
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
            python_functions().iter().map(|function| (function.entry.style as u8, function.name)).collect();
        assert_eq!(names.len(), python_functions().len());
        let mut overloads = python_functions().iter().flat_map(|function| &function.overloads);
        assert!(overloads.all(|(signature, _)| signature.parameters.len() <= matcher::MAX_PARAMETERS));
    }
}
