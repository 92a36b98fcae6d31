//! `libTH`: TH on the engine, for programs that have neither Lua nor Python. `matrices.c` is one.
#![allow(non_snake_case, reason = "the library must be called libTH")]

use torch7rs as _;

#[allow(unsafe_code, reason = "the block only names a library")]
#[cfg(unix)]
#[link(name = "th", kind = "static", modifiers = "+whole-archive,+export-symbols")]
unsafe extern "C" {}
