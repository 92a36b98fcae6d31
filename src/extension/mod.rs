//! The module `torch7rs._engine`: Python's binding, and what joins it and C's to Lua's.

#[cfg(feature = "lua")]
mod lua;
#[cfg(feature = "lua")]
mod luat;

use crate::error::Result;
use crate::parallel::host::{self, Host};
use crate::{cpu, python};
use pyo3::prelude::*;

/// Long work ends when either language asks.
const HOST: Host = Host {
    check_interrupt: || check_lua().and_then(|()| (python::HOST.check_interrupt)()),
    check_interrupt_while_detached: || check_lua().and_then(|()| (python::HOST.check_interrupt_while_detached)()),
    ..python::HOST
};

fn check_lua() -> Result<()> {
    #[cfg(feature = "lua")]
    crate::lua::check_interrupt()?;
    Ok(())
}

// The GIL is what keeps a tensor's wrapper unique.
#[pymodule(gil_used = true)]
fn _engine(module: &Bound<'_, PyModule>) -> PyResult<()> {
    cpu::check_level()?;
    host::install(HOST);
    python::add_to(module)?;
    // Set directly, so that the names stay out of `__all__`.
    #[cfg(feature = "lua")]
    lua::add_to(&module.dict())?;
    Ok(())
}
