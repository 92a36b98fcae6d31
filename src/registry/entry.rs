//! What a row of the table is made of.

use super::call::Call;
use crate::error::Result;
use crate::value::Value;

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
    /// A function of the `image` package.
    Image,
}

pub(super) type Run = fn(&Call<'_>) -> Result<Value>;

/// One row of the table. [`super::signature`] describes the notation of the overloads.
pub struct Entry {
    pub style: Style,
    /// The name, then any aliases.
    pub(super) names: &'static str,
    pub doc: &'static str,
    pub(super) overloads: &'static [(&'static str, Run)],
}

pub(super) const fn entry(
    style: Style,
    names: &'static str,
    doc: &'static str,
    overloads: &'static [(&'static str, Run)],
) -> Entry {
    Entry { style, names, doc, overloads }
}
