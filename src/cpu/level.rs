//! The instruction set, chosen once. A kernel is plain branch-free Rust, compiled once for each level.
#![allow(unsafe_code)]

use pulp::Arch;
use std::sync::LazyLock;

pub const LEVEL_VARIABLE: &str = "TORCH7RS_SIMD";
const LEVELS: [&str; 3] = ["baseline", "avx2", "avx512"];
/// So many elements repay the slower clock of the widest registers.
const LONG_LOOP: usize = 512;

static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var(LEVEL_VARIABLE).as_deref() {
    Ok("baseline") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

#[inline]
pub fn arch() -> Arch {
    *ARCH
}

/// The level, but with registers of at most 256 bits, for a loop that mostly moves memory. Wider ones move it no faster,
/// and on some cores they slow the clock, for the code that follows too.
#[inline]
pub fn narrow_arch() -> Arch {
    match arch() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(level) => Arch::V3(*level),
        level => level,
    }
}

/// The widest registers only for a long loop.
#[inline]
pub fn arch_for(len: usize) -> Arch {
    if len < LONG_LOOP { narrow_arch() } else { arch() }
}

/// Whether the level's registers are as wide as a cache line.
#[inline]
pub fn is_line_wide() -> bool {
    level() == "avx512"
}

#[inline]
pub fn level() -> &'static str {
    match arch() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) => "avx2",
        #[cfg(target_arch = "aarch64")]
        Arch::Neon(_) => "neon",
        _ => "baseline",
    }
}

/// Refuses a misspelt cap, which would otherwise be ignored.
pub fn check_level() -> crate::error::Result<()> {
    let cap = std::env::var(LEVEL_VARIABLE).unwrap_or_default();
    ensure!(
        cap.is_empty() || LEVELS.contains(&&*cap),
        Value,
        "{LEVEL_VARIABLE} is {cap:?}, but must be one of {LEVELS:?}"
    );
    Ok(())
}

/// Whether `mul_add` is one instruction inside `vectorised!`, rather than a slow library call.
#[inline]
pub fn has_fma() -> bool {
    !matches!(arch(), Arch::Scalar)
}

/// Asking for `FnOnce` matters: any other closure is called through a shim that need not be inlined.
#[inline(always)]
pub fn dispatch<R>(arch: Arch, body: impl FnOnce() -> R) -> R {
    arch.dispatch(body)
}

/// Runs `body` with 256-bit registers and fused multiply-add, if the level has them.
/// Not inlined, since it would then take its caller's wider registers.
#[inline(never)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn at_256_bits<R>(body: impl FnOnce() -> R) -> Option<R> {
    match arch() {
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) | Arch::V4(_) => pulp::x86::V3::try_new().map(|level| level.vectorize(body)),
        _ => None,
    }
}

/// Runs `body` with 512-bit registers, if the level has them.
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn at_512_bits<R>(body: impl FnOnce() -> R) -> Option<R> {
    match arch() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(level) => Some(level.vectorize(body)),
        _ => None,
    }
}

/// Only AMD's cores have SSE4a.
#[inline]
pub fn is_amd() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4a");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Skylake's server cores and their two successors, which alone have AVX-512 without its byte permutes. Like the other
/// cores, they count as the level that they are capped at.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn is_skylake_server() -> bool {
    is_line_wide() && !is_x86_feature_detected!("avx512vbmi")
}

/// Intel's cores read and widen faster at 512 bits, and AMD's fastest at 256.
#[inline]
pub fn reads_wide() -> bool {
    is_line_wide() && !is_amd()
}

/// The level for a loop that is bound by reading.
#[inline]
pub fn reading_arch() -> Arch {
    if reads_wide() { arch() } else { narrow_arch() }
}

/// Runs a `body` that is bound by reading or widening `len` floats, if the level has fused multiply-add.
#[inline]
pub fn for_reading<R>(len: usize, body: impl FnOnce() -> R) -> Option<R> {
    if len >= LONG_LOOP && reads_wide() { at_512_bits(body) } else { at_256_bits(body) }
}

/// Asks for the line at any address to be brought near.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch reads nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

/// Compiles `$body` for each level and runs the chosen one. Only what is inlined into it gains.
/// `FUSED => body` also declares a constant of that name, which says whether the level has fused multiply-add.
/// `on arch, body` runs at that level instead of the widest.
macro_rules! vectorised {
    (on $arch:expr, $body:expr) => {
        $crate::cpu::dispatch(
            $arch,
            #[inline(always)]
            || $body,
        )
    };
    ($fused:ident => $body:expr) => {
        if $crate::cpu::has_fma() {
            const $fused: bool = true;
            vectorised!($body)
        } else {
            const $fused: bool = false;
            $body
        }
    };
    ($body:expr) => {
        vectorised!(on $crate::cpu::arch(), $body)
    };
}
