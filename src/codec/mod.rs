//! The `.t7` format. Only a class's own `read` or `write` recurses, and no size in a file is trusted beyond the bytes that exist.
//!
//! Reading has two steps: bytes become a [`Graph`] of plain nodes, and then the host's values. So a table's kind is known
//! before it is made, even inside a cycle, and a wrong guess at the encoding makes no objects.

mod detect;
mod footprint;
mod format;
mod graph;
mod host;
mod limits;
mod locked;
mod path;
mod reader;
mod trim;
mod writer;
mod written;

pub use detect::load;
pub use format::is_sequence;
pub use host::{Description, Head, Host};
pub use limits::pace;
pub use reader::read_object;
pub use writer::{save, settle, write_object};
