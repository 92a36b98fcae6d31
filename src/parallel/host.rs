//! What the engine asks of the language that embeds it while work is long.

use crate::error::Result;
use std::sync::OnceLock;

pub struct Host {
    /// Runs the work while the host's other threads go on.
    pub detach: fn(&mut (dyn FnMut() + Send)),
    /// Fails if the user has asked to stop.
    pub check_interrupt: fn() -> Result<()>,
    /// The same from inside detached work, for which the host takes its lock back.
    pub check_interrupt_while_detached: fn() -> Result<()>,
}

static HOST: OnceLock<Host> = OnceLock::new();

pub fn install(host: Host) {
    HOST.get_or_init(|| host);
}

/// The caller must hold no lock that another of the host's threads would wait for.
pub fn detached<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let Some(host) = HOST.get() else { return work() };
    let (mut work, mut result) = (Some(work), None);
    (host.detach)(&mut || result = work.take().map(|work| work()));
    result.expect("the host runs the work")
}

pub fn check_interrupt() -> Result<()> {
    HOST.get().map_or(Ok(()), |host| (host.check_interrupt)())
}

pub(super) fn check_interrupt_while_detached() -> Result<()> {
    HOST.get().map_or(Ok(()), |host| (host.check_interrupt_while_detached)())
}
