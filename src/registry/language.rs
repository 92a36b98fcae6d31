//! The languages that call the table.

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    /// Counts from 1, and truncates numbers that Python refuses.
    Lua,
}
