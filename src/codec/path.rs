//! How an error names the place of a value.

use crate::element::Scalar;
use crate::value::Value;

/// A file's text, cut short and with nothing that a terminal would act on.
pub fn quoted(text: &[u8]) -> String {
    let shown: String = String::from_utf8_lossy(&text[..text.len().min(60)]).escape_debug().collect();
    if text.len() > 60 { shown + "..." } else { shown }
}

/// One step of a path such as `.modules[2].weight`, with Lua's keys.
pub fn path_step(key: Option<&Value>) -> String {
    match key {
        Some(Value::Text(text)) => format!(".{}", quoted(text)),
        Some(Value::Number(Scalar::Int(number))) => format!("[{number}]"),
        Some(Value::Number(Scalar::Float(number))) => format!("[{number}]"),
        Some(Value::Bool(flag)) => format!("[{flag}]"),
        _ => "[?]".into(),
    }
}

pub fn path_text(steps: impl DoubleEndedIterator<Item = String>) -> String {
    const MOST_STEPS: usize = 24;
    let mut last: Vec<_> = steps.rev().take(MOST_STEPS).collect();
    last.push(if last.len() == MOST_STEPS { "$.." } else { "$" }.into());
    last.into_iter().rev().collect()
}
