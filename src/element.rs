//! The eight element types: as a value ([`DType`]), as traits, and the macros that go from one to the other.

pub use half::f16;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, because copying a struct around a one-byte field stalls the processor's store forwarding.
#[repr(usize)]
pub enum DType {
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Half,
}

impl DType {
    pub const ALL: [Self; 8] =
        [Self::Byte, Self::Char, Self::Short, Self::Int, Self::Long, Self::Float, Self::Double, Self::Half];

    pub fn name(self) -> &'static str {
        ["Byte", "Char", "Short", "Int", "Long", "Float", "Double", "Half"][self as usize]
    }

    #[inline]
    pub fn width(self) -> usize {
        // An array that is not borrowed would be built on the stack by every call.
        const WIDTHS: &[usize] = &[1, 1, 2, 4, 8, 4, 8, 2];
        WIDTHS[self as usize]
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        (self as usize) < Self::Float as usize
    }

    /// The type in a class name such as `torch.FloatTensor`, where `family` is `Tensor`.
    pub fn of_class(class: &str, family: &str) -> Option<Self> {
        let name = class.strip_prefix("torch.")?.strip_suffix(family)?;
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Runs `$body` with `$t` as the Rust type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $t:ident => $body:expr) => {
        with_type!($dtype, $t => $body; Byte u8, Char i8, Short i16, Int i32, Long i64, Float f32, Double f64, Half half::f16;)
    };
}

/// Like `with_element!` for the seven types that have arithmetic; returns a type error for Half.
macro_rules! with_number {
    ($dtype:expr, $t:ident => $body:expr) => {
        with_type!($dtype, $t => $body; Byte u8, Char i8, Short i16, Int i32, Long i64, Float f32, Double f64;
            "is for storage and conversion only: convert it with .float()")
    };
}

macro_rules! with_real {
    ($dtype:expr, $t:ident => $body:expr) => {
        with_type!($dtype, $t => $body; Float f32, Double f64; "does not have this function: convert it with .float() or .double()")
    };
}

macro_rules! with_integer {
    ($dtype:expr, $t:ident => $body:expr) => {
        with_type!($dtype, $t => $body; Byte u8, Char i8, Short i16, Int i32, Long i64; "has no bitwise operations: convert it with .long()")
    };
}

macro_rules! with_type {
    ($dtype:expr, $t:ident => $body:expr; $($name:ident $rust:ty),*; $($refusal:literal)?) => {
        match $dtype {
            $($crate::element::DType::$name => {
                type $t = $rust;
                $body
            })*
            $(other => fail!(Type, "a torch.{}Tensor {}", other, $refusal),)?
        }
    };
}

/// One number, exact for every element type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Int(i64),
    Float(f64),
}

impl Scalar {
    /// An integer if the number is one that a double holds exactly.
    #[inline(always)]
    pub fn narrowest(number: f64) -> Self {
        let is_int = number.abs() <= (1u64 << 53) as f64 && (number as i64 as f64).to_bits() == number.to_bits();
        if is_int { Self::Int(number as i64) } else { Self::Float(number) }
    }

    #[inline]
    pub fn to<T: Element>(self) -> T {
        match self {
            Self::Int(value) => T::from_i64(value),
            Self::Float(value) => T::from_f64(value),
        }
    }

    /// The same number as an integer, if it is one.
    #[inline]
    pub fn exact_int(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value),
            Self::Float(value) => (value as i64 as f64 == value && value < i64::MAX as f64).then_some(value as i64),
        }
    }

    /// Floating types round; an integer type must hold the number exactly.
    #[inline]
    pub fn fits(self, dtype: DType) -> bool {
        !dtype.is_integer()
            || self.exact_int().is_some_and(|value| with_element!(dtype, T => T::from_i64(value).to_i64() == value))
    }

    pub fn fitting(self, dtype: DType) -> crate::error::Result<Self> {
        ensure!(self.fits(dtype), Value, "an element of type {dtype} cannot hold {self}");
        Ok(self)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// Conversions follow C: floats truncate, and narrowing wraps.
pub trait Element: bytemuck::Pod + PartialOrd + Send + Sync + Default {
    const DTYPE: DType;
    const INTEGER: bool = (Self::DTYPE as usize) < DType::Float as usize;

    fn from_i64(value: i64) -> Self;
    fn from_f64(value: f64) -> Self;
    fn to_i64(self) -> i64;
    fn to_f64(self) -> f64;

    #[inline(always)]
    fn scalar(self) -> Scalar {
        if Self::INTEGER { Scalar::Int(self.to_i64()) } else { Scalar::Float(self.to_f64()) }
    }

    #[inline(always)]
    fn cast<U: Element>(self) -> U {
        if Self::INTEGER { U::from_i64(self.to_i64()) } else { U::from_f64(self.to_f64()) }
    }

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! element {
    ($($name:ident $t:ty),*) => {$(
        impl Element for $t {
            const DTYPE: DType = DType::$name;
            #[inline(always)]
            fn from_i64(value: i64) -> Self { value as Self }
            #[inline(always)]
            fn from_f64(value: f64) -> Self { if Self::INTEGER { value as i64 as Self } else { value as Self } }
            #[inline(always)]
            fn to_i64(self) -> i64 { self as i64 }
            #[inline(always)]
            fn to_f64(self) -> f64 { self as f64 }
        }
    )*};
}
element!(Byte u8, Char i8, Short i16, Int i32, Long i64, Float f32, Double f64);

impl Element for f16 {
    const DTYPE: DType = DType::Half;

    fn from_i64(value: i64) -> Self {
        Self::from_f32(value as f32)
    }

    /// Through Float, as Torch7 converts.
    fn from_f64(value: f64) -> Self {
        Self::from_f32(value as f32)
    }

    fn to_i64(self) -> i64 {
        self.to_f32() as i64
    }

    fn to_f64(self) -> f64 {
        self.to_f32().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_types_hold_only_exact_values() {
        assert!(Scalar::Float(255.0).fits(DType::Byte));
        assert!(!Scalar::Int(256).fits(DType::Byte));
        assert!(!Scalar::Float(0.5).fits(DType::Long));
        assert!(!Scalar::Float(2f64.powi(63)).fits(DType::Long));
        assert!(!Scalar::Float(f64::NAN).fits(DType::Int));
    }

    #[test]
    fn narrowing_truncates_then_wraps() {
        assert_eq!(300.7f64.cast::<u8>(), 44);
        assert_eq!((-1.9f32).cast::<u8>(), 255);
    }
}
