//! The instruction set, chosen once. A kernel is plain branch-free Rust, which the compiler vectorises once for each
//! level. `TORCH7RS_SIMD` caps the level.
#![allow(unsafe_code)]

use pulp::Arch;
use std::sync::LazyLock;

pub const LEVEL_VARIABLE: &str = "TORCH7RS_SIMD";
const LEVELS: [&str; 3] = ["baseline", "avx2", "avx512"];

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

/// Asks for the line at any address to be brought near.
#[inline(always)]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(unused_variables, unused_unsafe))]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: every processor of each kind has the instruction, and a prefetch reads nothing.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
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

/// Compiles `$body` for each level, with `$simd` as that level's `pulp::Simd`, and runs the chosen one.
macro_rules! with_simd {
    (|$simd:ident| $body:expr) => {
        match $crate::cpu::arch() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($simd) => with_simd!(@ $simd, $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => with_simd!(@ $simd, $body),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => with_simd!(@ $simd, $body),
            _ => {
                let $simd = pulp::Scalar::new();
                $body
            }
        }
    };
    (@ $simd:ident, $body:expr) => {
        $simd.vectorize($crate::cpu::once(
            #[inline(always)]
            || $body,
        ))
    };
}

/// Makes a closure an `FnOnce`, for the same reason as [`dispatch`].
#[inline(always)]
pub fn once<R>(body: impl FnOnce() -> R) -> impl FnOnce() -> R {
    body
}
