//! A matched call: its arguments by position in the signature.

use super::language::Language;
use super::signature::{Kind, Signature};
use crate::context::{default_generator, default_type};
use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::file::File;
use crate::memory::Storage;
use crate::ops::pointwise::arithmetic::{Binary, binary};
use crate::ops::pointwise::operators::mixed_types;
use crate::ops::{Dest, Term};
use crate::random::Generator;
use crate::tensor::{Dims, MAX_DIMS, Tensor, View};
use crate::value::Value;
use smallvec::SmallVec;

pub struct Call<'a> {
    pub(super) signature: &'a Signature,
    /// One for each parameter.
    pub(super) slots: &'a [&'a [Value]],
    pub(super) results: &'a [Value],
    pub language: Language,
    pub is_method: bool,
    /// The call's one element type.
    pub dtype: DType,
}

fn named_type(value: &Value) -> Result<DType> {
    match value {
        Value::Type(dtype) => Ok(*dtype),
        Value::Text(name) => tensor_type_named(&String::from_utf8_lossy(name)),
        _ => unreachable!("the matcher has checked the kind"),
    }
}

pub fn tensor_type_named(name: &str) -> Result<DType> {
    DType::of_class(name, "Tensor")
        .ok_or_else(|| error!(Value, "{name:?} is not a tensor type such as \"torch.FloatTensor\""))
}

#[inline]
pub(super) fn number(value: &Value) -> Scalar {
    match value {
        Value::Number(number) => *number,
        Value::Bool(flag) => Scalar::Int((*flag).into()),
        _ => unreachable!("the matcher has checked the kind"),
    }
}

#[inline]
pub fn unsigned(sizes: &[i64]) -> Result<Dims> {
    ensure!(sizes.iter().all(|&size| size >= 0), Value, "sizes cannot be negative, but are {sizes:?}");
    Ok(sizes.iter().map(|&size| size as usize).collect())
}

macro_rules! accessors {
    ($($name:ident: $variant:ident -> $t:ty;)*) => {$(
        #[inline]
        pub fn $name(&self, nth: usize) -> &$t {
            let Value::$variant(value) = self.get(nth) else { unreachable!("the matcher has checked the kind") };
            value
        }
    )*};
}

/// Checks that the element types of a call's arguments and results agree.
#[inline(always)]
pub(super) fn common_type(signature: &Signature, slots: &[&[Value]], results: &[Value]) -> Result<DType> {
    let mut common = None;
    let mut meet = |dtype| match *common.get_or_insert(dtype) {
        first if first == dtype => Ok(()),
        first => Err(mixed_types(first, dtype)),
    };
    let creates = signature.results.first() == Some(&Kind::New);
    for (parameter, slot) in signature.parameters.iter().zip(slots) {
        match (parameter.kind, *slot) {
            (Kind::Tensor | Kind::Term, [Value::Tensor(tensor)]) => meet(tensor.dtype)?,
            (Kind::Storage, [Value::Storage(storage)]) => meet(storage.dtype)?,
            (Kind::Tensors, [Value::List(items)]) => {
                items
                    .iter()
                    .try_for_each(|item| if let Value::Tensor(tensor) = item { meet(tensor.dtype) } else { Ok(()) })?;
            }
            (Kind::Dtype, [dtype]) if creates || matches!(dtype, Value::Type(_)) && parameter.name == "class" => {
                meet(named_type(dtype)?)?
            }
            _ => {}
        }
    }
    for (kind, result) in signature.results.iter().zip(results) {
        let Value::Tensor(Tensor { dtype, .. }) = *result else {
            fail!(Type, "a result must be a tensor, not {}", result.type_name())
        };
        match (kind, dtype) {
            (Kind::Mask, DType::Byte) | (Kind::Indices | Kind::Longs, DType::Long) | (Kind::Pivots, DType::Int) => {}
            (Kind::Indices | Kind::Longs, _) => fail!(Type, "indices go in a LongTensor, not a torch.{dtype}Tensor"),
            (Kind::Pivots, _) => fail!(Type, "pivots go in an IntTensor, not a torch.{dtype}Tensor"),
            _ => meet(dtype)?,
        }
    }
    Ok(common.unwrap_or_else(default_type))
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub(super) fn new(
        dtype: DType,
        signature: &'a Signature,
        slots: &'a [&'a [Value]],
        results: &'a [Value],
        (language, is_method): (Language, bool),
    ) -> Self {
        Self { signature, slots, results, language, is_method, dtype }
    }

    /// What the first position is called.
    #[inline]
    pub fn base(&self) -> i64 {
        (self.language == Language::Lua).into()
    }

    #[inline]
    pub fn has(&self, nth: usize) -> bool {
        self.slots.get(nth).is_some_and(|slot| !slot.is_empty())
    }

    #[inline]
    pub fn get(&self, nth: usize) -> &Value {
        self.slots[nth]
            .first()
            .or(self.signature.parameters[nth].default.as_ref())
            .expect("a required argument is bound")
    }

    /// `read` of an optional argument.
    #[inline]
    pub fn optional<T>(&self, nth: usize, read: impl FnOnce(&Self, usize) -> Result<T>) -> Result<Option<T>> {
        self.has(nth).then(|| read(self, nth)).transpose()
    }

    accessors! { tensor: Tensor -> Tensor; storage: Storage -> Storage; file: File -> File; bytes: Text -> [u8]; list: List -> [Value]; }

    #[inline(always)]
    pub fn view(&self, nth: usize) -> Result<View> {
        self.tensor(nth).view()
    }

    pub fn views(&self, nth: usize) -> Result<Vec<View>> {
        self.list(nth)
            .iter()
            .filter_map(|item| if let Value::Tensor(tensor) = item { Some(tensor.view()) } else { None })
            .collect()
    }

    /// An index tensor, counted from 0.
    #[inline(always)]
    pub fn indices(&self, nth: usize) -> Result<View> {
        self.rebased(self.view(nth)?, Binary::Subtract)
    }

    #[inline(always)]
    pub(super) fn rebased(&self, positions: View, op: Binary) -> Result<View> {
        #[inline(never)]
        fn by_one(positions: View, op: Binary) -> Result<View> {
            binary(Dest(None), op, &Term::Tensor(positions), &Term::Number(Scalar::Int(1)))
        }
        if self.base() == 0 { Ok(positions) } else { by_one(positions, op) }
    }

    #[inline]
    pub fn scalar(&self, nth: usize) -> Scalar {
        number(self.get(nth))
    }

    #[inline]
    pub fn real(&self, nth: usize) -> f64 {
        self.scalar(nth).to()
    }

    #[inline]
    pub fn int(&self, nth: usize) -> i64 {
        self.scalar(nth).to()
    }

    #[inline]
    pub fn flag(&self, nth: usize) -> bool {
        matches!(self.get(nth), Value::Bool(true))
    }

    pub fn count(&self, nth: usize) -> Result<usize> {
        let count = self.int(nth);
        ensure!(count >= 0, Value, "{} cannot be negative, but is {count}", self.signature.parameters[nth].name);
        Ok(count as usize)
    }

    #[inline(always)]
    pub fn as_element(&self, value: &Value, dtype: DType) -> Result<Scalar> {
        match self.language {
            Language::Python => number(value).fitting(dtype),
            Language::Lua if dtype.is_integer() => {
                Ok(with_integer!(dtype, T => Scalar::Int(crate::element::Element::to_i64(number(value).to::<T>()))))
            }
            Language::Lua => Ok(number(value)),
        }
    }

    #[inline]
    pub fn element(&self, nth: usize) -> Result<Scalar> {
        self.as_element(self.get(nth), self.dtype)
    }

    #[inline(always)]
    pub fn term(&self, nth: usize) -> Result<Term> {
        match self.get(nth) {
            Value::Tensor(tensor) => tensor.view().map(Term::Tensor),
            _ => self.element(nth).map(Term::Number),
        }
    }

    /// Counted from 0; negative numbers are left to count from the end.
    #[inline(always)]
    fn shifted(&self, position: i64) -> Result<i64> {
        ensure!(position != 0 || self.base() == 0, Index, "0 is out of range: Lua counts from 1");
        Ok(if position > 0 { position - self.base() } else { position })
    }

    #[inline(always)]
    pub fn position(&self, nth: usize) -> Result<i64> {
        if self.has(nth) { self.shifted(self.int(nth)) } else { Ok(self.int(nth)) }
    }

    #[inline(always)]
    pub fn dim(&self, nth: usize, of: &crate::tensor::Layout) -> Result<usize> {
        of.dim(self.position(nth)?)
    }

    /// `convert` of each int in a list, in a storage or among separate arguments.
    #[inline(always)]
    fn each_int<T>(&self, nth: usize, convert: impl Fn(i64) -> Result<T>) -> Result<SmallVec<[T; 4]>> {
        let mut converted = SmallVec::new();
        let values = match self.slots[nth] {
            [Value::List(items)] => items,
            [Value::Storage(storage)] => {
                let (buffer, len) = storage.snapshot();
                ensure!(len <= 2 * MAX_DIMS, Value, "a tensor has at most {MAX_DIMS} dimensions, not {len}");
                return (0..len).map(|nth| convert(buffer.get(nth))).collect();
            }
            separate => separate,
        };
        for value in values {
            converted.push(convert(number(value).to())?);
        }
        Ok(converted)
    }

    #[inline]
    pub fn ints(&self, nth: usize) -> Result<SmallVec<[i64; 4]>> {
        self.each_int(nth, Ok)
    }

    #[inline]
    pub fn sizes(&self, nth: usize) -> Result<Dims> {
        unsigned(&self.ints(nth)?)
    }

    /// The sizes of a new layout. In Lua they end before the first that is not positive, as in Torch7.
    #[inline]
    pub fn shape_of(&self, sizes: &[i64]) -> Result<Dims> {
        let end = sizes.iter().position(|&size| size <= 0).filter(|_| self.language == Language::Lua);
        unsigned(&sizes[..end.unwrap_or(sizes.len())])
    }

    #[inline]
    pub fn shape(&self, nth: usize) -> Result<Dims> {
        self.shape_of(&self.ints(nth)?)
    }

    #[inline]
    pub fn positions(&self, nth: usize) -> Result<SmallVec<[i64; 4]>> {
        self.each_int(nth, |position| self.shifted(position))
    }

    /// Which of the parameter's words was given.
    pub fn choice(&self, nth: usize) -> Result<usize> {
        let (parameter, given) = (&self.signature.parameters[nth], self.bytes(nth));
        let Kind::Choice(words) = parameter.kind else { unreachable!("not a choice") };
        let refused =
            || error!(Value, "{} must be one of {words}, not {:?}", parameter.name, String::from_utf8_lossy(given));
        words.split('|').position(|word| word.as_bytes().eq_ignore_ascii_case(given)).ok_or_else(refused)
    }

    pub fn is_first_choice(&self, nth: usize) -> Result<bool> {
        Ok(self.choice(nth)? == 0)
    }

    pub fn path(&self, nth: usize) -> std::path::PathBuf {
        #[cfg(unix)]
        return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.bytes(nth)).into();
        #[cfg(not(unix))]
        return String::from_utf8_lossy(self.bytes(nth)).into_owned().into();
    }

    pub fn type_given(&self, nth: usize) -> Result<DType> {
        named_type(self.get(nth))
    }

    pub fn generator(&self, nth: usize) -> Generator {
        if let Value::Generator(generator) = self.get(nth) { generator.clone() } else { default_generator() }
    }
}
