//! The GIL, and what the engine asks of Python during long work.

use crate::parallel::host;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;

/// The engine's workers, and work nested in detached work, do not hold the GIL.
fn holds_gil() -> bool {
    // SAFETY: this may be called from any thread at any time.
    unsafe { pyo3::ffi::PyGILState_Check() == 1 }
}

/// Like `Python::attach`, and also works in a `__del__` while the interpreter shuts down.
pub(crate) fn attached<R>(run: impl for<'py> FnOnce(Python<'py>) -> R) -> R {
    // SAFETY: the engine only runs inside calls from Python, so the interpreter exists.
    unsafe { Python::attach_unchecked(run) }
}

/// A free-threaded Python turns the GIL on for this module, unless it was told never to.
pub fn check_enabled(py: Python<'_>) -> PyResult<()> {
    let setting = py.import("sys")?.getattr("flags")?.getattr_opt("gil")?;
    match setting.is_some_and(|setting| setting.eq(0).unwrap_or(false)) {
        true => Err(PyImportError::new_err("torch7rs needs the GIL: run Python without -X gil=0 and PYTHON_GIL=0")),
        false => Ok(()),
    }
}

pub const HOST: host::Host = host::Host {
    detach: |work| if holds_gil() { attached(|py| py.detach(work)) } else { work() },
    check_interrupt_while_detached: || Ok(Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))?),
    check_interrupt: || if holds_gil() { Ok(attached(|py| py.check_signals())?) } else { Ok(()) },
};
