//! The way a call's results get back: into the tensors that the caller gave, or into new ones.

use super::call::{Call, number};
use super::language::Language;
use super::signature::Kind;
use crate::element::DType;
use crate::error::Result;
use crate::ops::index::mask::holds_only_flags;
use crate::ops::pointwise::arithmetic::Binary;
use crate::ops::{Dest, Term, copy};
use crate::tensor::{Shape, Tensor, View, element_count};
use crate::value::Value;

/// A storage is a mask as a whole. So part of one that has been written with a mask leaves the rest as it was, unless no
/// other tensor shows that.
fn settle_mask(result: &Tensor, holds_mask: bool) -> Result<()> {
    let is_shared = result.shares_storage();
    let Some(storage) = result.storage() else { return Ok(()) };
    let (whole, layout) = (View::of_storage(&storage)?, result.layout());
    let is_covered = layout.gapless_prefix() == whole.count() && !whole.buffer().is_anchored();
    // C may write other values at any time.
    let holds_mask = holds_mask && storage.shared.observer().is_none();
    let is_mask = holds_mask && (whole.is_mask() || is_covered || !is_shared && holds_only_flags(&whole)?);
    whole.buffer().set_mask(is_mask);
    Ok(())
}

impl Call<'_> {
    #[inline]
    pub fn result(&self, nth: usize) -> Option<&Tensor> {
        if let Some(Value::Tensor(tensor)) = self.results.get(nth) { Some(tensor) } else { None }
    }

    #[inline(always)]
    pub fn dest(&self) -> Dest {
        match self.result(0) {
            Some(result) => Dest(result.view().ok()),
            None => Dest(None),
        }
    }

    /// Returns the first argument, as a function that writes its elements does.
    pub fn done(&self, outcome: Result<()>) -> Result<Value> {
        outcome?;
        match self.get(0) {
            Value::Tensor(tensor) => tensor.unmask(),
            Value::Storage(storage) => storage.unmask(),
            _ => {}
        }
        self.receiver()
    }

    /// Returns the first argument, whose elements have not been written.
    pub fn receiver(&self) -> Result<Value> {
        Ok(self.get(0).clone())
    }

    #[inline(always)]
    fn deliver(&self, nth: usize, mut view: View, is_mask: bool) -> Result<Value> {
        if matches!(self.signature.results.get(nth), Some(Kind::Indices | Kind::Pivots)) {
            view = self.rebased(view, Binary::Add)?;
        }
        let Some(result) = self.result(nth) else { return Ok(Tensor::owning(view.masked(is_mask)).into()) };
        if !result.shows(&view) {
            if result.dtype == view.dtype() && view.is_contiguous() && result.storage().is_none() {
                result.set_to(&Tensor::owning(view));
            } else {
                self.resize_result(result, view.sizes())?;
                copy::copy(&result.view()?, &view)?;
            }
        }
        if result.dtype == DType::Byte {
            settle_mask(result, is_mask)?;
        }
        Ok(result.clone().into())
    }

    /// Hands a computed view to the caller's result, or to a new tensor.
    #[inline(always)]
    pub fn give(&self, view: Result<View>) -> Result<Value> {
        self.deliver(0, view?, false)
    }

    /// [`Self::give`] for 0s and 1s.
    #[inline(always)]
    pub fn give_mask(&self, view: Result<View>) -> Result<Value> {
        self.deliver(0, view?, true)
    }

    /// [`Self::give`] for a result that is a mask if the call's tensors all are, as a copy of their elements is.
    #[inline(always)]
    pub fn give_alike(&self, view: Result<View>) -> Result<Value> {
        self.deliver(0, view?, self.dtype == DType::Byte && self.takes_only_masks())
    }

    fn takes_only_masks(&self) -> bool {
        fn is_boolean(value: &Value) -> bool {
            match value {
                Value::Tensor(tensor) => tensor.view().is_ok_and(|view| view.is_mask() || view.count() == 0),
                Value::List(items) => items.iter().all(is_boolean),
                other => Term::Number(number(other)).is_boolean(),
            }
        }
        let arguments = self.signature.parameters.iter().zip(self.slots);
        arguments
            .filter(|(parameter, _)| {
                matches!(parameter.kind, Kind::Tensor | Kind::Tensors | Kind::Term | Kind::Element)
            })
            .all(|(_, slot)| slot.iter().all(is_boolean))
    }

    /// Fails now, before anything changes, if a result could not take these sizes.
    pub fn reserve(&self, nth: usize, sizes: &[usize]) -> Result<()> {
        self.result(nth).map_or(Ok(()), |result| self.reserve_in(result, sizes))
    }

    /// Resizes a tensor that the call is about to fill.
    pub fn resize_result(&self, result: &Tensor, sizes: &[usize]) -> Result<()> {
        self.reserve_in(result, sizes)?;
        result.resize(sizes)
    }

    fn reserve_in(&self, result: &Tensor, sizes: &[usize]) -> Result<()> {
        let (current, count) = (result.layout(), element_count(sizes)?);
        if current.sizes() == sizes {
            return Ok(());
        }
        ensure!(
            self.language == Language::Lua || !result.would_overgrow(count),
            Value,
            "resizing the result from {} to {} would overwrite elements of a storage that it shares: \
             pass a result of the right size, or an empty tensor",
            current.shape(),
            Shape(sizes)
        );
        result.reserve(count)
    }

    pub fn give_all<const N: usize>(&self, views: Result<[View; N]>) -> Result<Value> {
        let views = views?;
        views.iter().enumerate().try_for_each(|(nth, view)| self.reserve(nth, view.sizes()))?;
        views
            .into_iter()
            .enumerate()
            .map(|(nth, view)| self.deliver(nth, view, false))
            .collect::<Result<_>>()
            .map(Value::Tuple)
    }

    /// Hands back a tensor that shares its storage.
    #[inline(always)]
    pub fn give_view(&self, tensor: Result<Tensor>) -> Result<Value> {
        let tensor = tensor?;
        Ok(self.result(0).inspect(|result| result.set_to(&tensor)).cloned().unwrap_or(tensor).into())
    }
}
