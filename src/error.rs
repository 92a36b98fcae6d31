//! Every way a call can fail. A binding maps each variant to one exception class.

use std::path::PathBuf;

/// Boxed, so that most results travel in registers.
pub type Result<T> = std::result::Result<T, Box<Error>>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Type(String),
    #[error("{0}")]
    Value(String),
    #[error("{0}")]
    Index(String),
    /// Kept as numbers so that each language can show them counted its own way.
    #[error("{}", out_of_range(what, *index, *size, 0))]
    OutOfRange { what: &'static str, index: i64, size: usize },
    #[error("integer division by zero")]
    ZeroDivision,
    #[error("{0}")]
    LinAlg(String),
    #[error("{0}")]
    Format(String),
    #[error("{0}")]
    Eof(String),
    #[error("{0}")]
    Memory(String),
    #[error("{0}")]
    Buffer(String),
    #[error("{}{}", path.as_ref().map(|path| format!("{}: ", path.display())).unwrap_or_default(), reason(source))]
    Io { source: std::io::Error, path: Option<PathBuf> },
    /// Raised by the host language inside a callback, and handed back to it as it was.
    #[error("{0}")]
    Host(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// The text for a language that counts from `base`.
    pub fn message(&self, base: i64) -> String {
        match self {
            Self::OutOfRange { what, index, size } => out_of_range(what, *index, *size, base),
            other => other.to_string(),
        }
    }

    pub fn at_path(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Box<Self> {
        |source| Self::Io { source, path: Some(path.into()) }.into()
    }
}

impl From<std::io::Error> for Box<Error> {
    fn from(source: std::io::Error) -> Self {
        Error::Io { source, path: None }.into()
    }
}

/// The system's words for an error, without the number that Rust adds.
pub fn reason(error: &std::io::Error) -> String {
    error.to_string().replace(&format!(" (os error {})", error.raw_os_error().unwrap_or(0)), "")
}

fn out_of_range(what: &str, index: i64, size: usize, base: i64) -> String {
    let index = index.saturating_add(base);
    match size {
        0 => format!("{what} {index} is out of range: there are none"),
        _ => format!("{what} {index} is out of range {base} to {}", size as i64 - 1 + base),
    }
}

/// `index` as a position among `size` things.
#[inline]
pub fn position(what: &'static str, index: i64, size: usize) -> Result<usize> {
    if (index as u64) < size as u64 { Ok(index as usize) } else { Err(outside(what, index, size)) }
}

/// Like [`position`], with negative numbers counting from the end.
#[inline]
pub fn wrapped_position(what: &'static str, index: i64, size: usize) -> Result<usize> {
    let from_start = if index < 0 { index + size as i64 } else { index };
    if (from_start as u64) < size as u64 { Ok(from_start as usize) } else { Err(outside(what, index, size)) }
}

#[cold]
pub fn outside(what: &'static str, index: i64, size: usize) -> Box<Error> {
    Error::OutOfRange { what, index, size }.into()
}

/// An error of one of the kinds that hold a message.
macro_rules! error {
    ($kind:ident, $($text:tt)*) => {
        $crate::error::described($crate::error::Error::$kind, format_args!($($text)*))
    };
}

/// Out of line, so that a check adds little to the function that makes it.
#[cold]
#[inline(never)]
pub fn described(kind: fn(String) -> Error, text: std::fmt::Arguments<'_>) -> Box<Error> {
    kind(text.to_string()).into()
}

macro_rules! fail {
    ($kind:ident, $($text:tt)*) => {
        return Err(error!($kind, $($text)*).into())
    };
}

macro_rules! ensure {
    ($holds:expr, $kind:ident, $($text:tt)*) => {{
        let holds: bool = $holds;
        if !holds {
            fail!($kind, $($text)*);
        }
    }};
}
