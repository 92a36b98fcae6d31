//! The loop driver for work that only reads, such as a reduction.

use super::plan::Plan;
use super::runs::{MAX_OPERANDS, Operand, check_counts};
use crate::error::Result;
use std::ops::Range;

/// Reads operands side by side, a range at a time. Tasks may share one.
pub struct Scan<'a> {
    /// Each operand's bytes and width, if all are plain.
    plain: Option<[(&'a [u8], usize); MAX_OPERANDS - 1]>,
    inputs: &'a [Operand<'a>],
    pub count: usize,
}

impl<'a> Scan<'a> {
    #[inline(always)]
    pub fn new(inputs: &'a [Operand<'a>]) -> Self {
        let Operand::View(first) = inputs[0] else { unreachable!("a scan starts with a tensor") };
        let count = first.count();
        check_counts(count, inputs);
        let mut plain = [(&[][..], 0); _];
        for (slot, input) in plain.iter_mut().zip(inputs) {
            let Operand::View(view) = *input else { return Self { plain: None, inputs, count } };
            if !view.is_plain() {
                return Self { plain: None, inputs, count };
            }
            let width = view.dtype().width();
            *slot = (view.buffer().bytes(view.offset() * width, count * width), width);
        }
        Self { plain: Some(plain), inputs, count }
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.plain.is_some()
    }

    /// Shows `visit` the elements in `range`, in order, on this thread.
    #[inline]
    pub fn visit(&self, range: Range<usize>, visit: &mut dyn FnMut(&[&[u8]])) -> Result<()> {
        assert!(range.end <= self.count);
        match &self.plain {
            _ if range.is_empty() => {}
            Some(plain) => {
                visit(&plain.map(|(bytes, width)| &bytes[range.start * width..range.end * width])[..self.inputs.len()])
            }
            None => self.through_tiles(range, visit)?,
        }
        Ok(())
    }

    fn through_tiles(&self, range: Range<usize>, visit: &mut dyn FnMut(&[&[u8]])) -> Result<()> {
        Plan::new(None, self.inputs).walk(range, &mut |runs| runs.each_input(self.inputs.len(), visit))
    }
}
