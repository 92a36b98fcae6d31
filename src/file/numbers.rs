//! Runs of typed values in a file's encoding: text, or binary in either byte order and with either width of `long`.

use super::channel::Channel;
use super::device::BLOCK;
use super::state::State;
use crate::element::{DType, Element};
use crate::error::Result;
use crate::memory::{Array, Buffer, Storage};
use crate::parallel::host::check_interrupt;
use crate::tensor::print::general;
use bytemuck::{cast_slice, cast_slice_mut};
use std::ops::Range;

const TILE: usize = 1024;
/// The most numbers that are decoded between two looks for Ctrl-C.
const STRETCH: usize = 1 << 20;
/// Longer than any number that C prints.
const LONGEST_NUMBER: usize = 512;

/// A number at the start of `text`, as `scanf` reads it, and its length.
#[inline]
fn parse<T: Element>(text: &[u8]) -> Option<(T, usize)> {
    if !T::INTEGER {
        return match T::DTYPE {
            DType::Double => fast_float2::parse_partial::<f64, _>(text).ok().map(|(value, len)| (value.cast(), len)),
            _ => fast_float2::parse_partial::<f32, _>(text).ok().map(|(value, len)| (value.cast(), len)),
        };
    }
    let sign = usize::from(matches!(text.first()?, b'+' | b'-'));
    let len = sign + text[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let value: i64 = std::str::from_utf8(&text[..len]).ok()?.parse().ok()?;
    Some((T::from_i64(value), len))
}

/// `following` more numbers are known to come, so that many bytes can be asked for without blocking.
#[inline]
fn read_number<T: Element>(channel: &mut Channel, following: usize) -> Result<Option<T>> {
    loop {
        let bytes = channel.buffered();
        let text = bytes.trim_ascii_start();
        let (blank, seen) = (bytes.len() - text.len(), text.len());
        let complete = seen > LONGEST_NUMBER || text.iter().any(u8::is_ascii_whitespace);
        channel.consume(blank);
        if complete || channel.fill(seen + 1 + following.min(BLOCK))?.len() == seen {
            let found = parse(channel.buffered());
            channel.consume(found.map_or(0, |(_, len)| len));
            return Ok(found.map(|(value, _)| value));
        }
    }
}

impl State {
    #[inline]
    fn is_swapped(&self) -> bool {
        self.encoding.big_endian != cfg!(target_endian = "big")
    }

    #[inline]
    fn is_text(&self, dtype: DType) -> bool {
        self.encoding.ascii && dtype.width() > 1
    }

    /// The fewest bytes that one value takes.
    #[inline]
    fn stored_width(&self, dtype: DType) -> usize {
        if dtype == DType::Long && !self.encoding.ascii {
            self.encoding.long_width
        } else if self.encoding.ascii {
            1
        } else {
            dtype.width()
        }
    }

    #[inline]
    fn is_native(&self, dtype: DType) -> bool {
        !self.encoding.ascii && self.stored_width(dtype) == dtype.width() && (dtype.width() == 1 || !self.is_swapped())
    }

    fn read_binary<T: Element>(&mut self, out: &mut [T]) -> Result<usize> {
        let count = self.reader()?.read(cast_slice_mut(out))? / size_of::<T>();
        if self.is_swapped() {
            for part in out[..count].chunks_mut(STRETCH) {
                cast_slice_mut::<T, u8>(part).chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
                if part.len() == STRETCH {
                    check_interrupt()?;
                }
            }
        }
        Ok(count)
    }

    /// Reads one run into `out`, and returns how much of it the file had.
    #[inline(always)]
    pub fn read_run<T: Element>(&mut self, out: &mut [T]) -> Result<usize> {
        if self.is_native(T::DTYPE)
            && let Ok(channel) = self.reader()
            && let Some(bytes) = channel.buffered().get(..size_of_val(out))
        {
            cast_slice_mut(out).copy_from_slice(bytes);
            channel.consume(size_of_val(out));
            return Ok(out.len());
        }
        self.decode_run(out)
    }

    fn decode_run<T: Element>(&mut self, out: &mut [T]) -> Result<usize> {
        let (wanted, mut count) = (out.len(), 0);
        if self.is_text(T::DTYPE) {
            let channel = self.reader()?;
            while count < wanted
                && let Some(value) = read_number(channel, wanted - count - 1)?
            {
                out[count] = value;
                count += 1;
                if count.is_multiple_of(STRETCH) {
                    check_interrupt()?;
                }
            }
        } else if self.stored_width(T::DTYPE) < size_of::<T>() {
            let mut narrow = Array::<i32>::unfilled(wanted)?;
            count = self.read_binary(&mut narrow)?;
            out.iter_mut().zip(&narrow[..count]).for_each(|(out, value)| *out = value.cast());
        } else {
            count = self.read_binary(out)?;
        }
        if self.encoding.ascii
            && self.encoding.auto_spacing
            && wanted > 0
            && self.reader()?.fill(1)?.first() == Some(&b'\n')
        {
            self.reader()?.consume(1);
        }
        Ok(count)
    }

    /// The most values of a type that the rest of the file could hold, up to `wanted`.
    #[inline(always)]
    pub fn room_for(&mut self, dtype: DType, wanted: usize) -> Result<usize> {
        let width = self.stored_width(dtype);
        Ok(self.reader()?.available(wanted.saturating_mul(width))? >> width.trailing_zeros())
    }

    /// Up to `wanted` values. Nothing is allocated for values that the file cannot hold.
    pub fn read_storage(&mut self, dtype: DType, wanted: usize) -> Result<Storage> {
        let count = self.room_for(dtype, wanted)?;
        if self.is_native(dtype)
            && let Some(window) = self.reader()?.window(count * dtype.width())?
        {
            return Ok(Storage::over(dtype, window));
        }
        with_element!(dtype, T => {
            let mut values = Array::<T>::unfilled(count)?;
            match self.read_run(&mut values)? {
                read if read < count => Storage::copy_of(&values[..read]),
                _ => Ok(Storage::over(dtype, values.into_parts().0)),
            }
        })
    }

    /// Writes part of a run; `continued` if some came before.
    fn write_part<T: Element>(&mut self, values: &[T], continued: bool) -> Result<()> {
        if self.is_text(T::DTYPE) {
            return values.iter().enumerate().try_for_each(|(nth, value)| {
                let text = match T::DTYPE {
                    DType::Double => general(value.to_f64(), 17),
                    DType::Float | DType::Half => general(value.to_f64(), 9),
                    _ => value.to_i64().to_string(),
                };
                self.write_bytes(if self.encoding.auto_spacing && (continued || nth > 0) { b" " } else { b"" })?;
                self.write_bytes(text.as_bytes())
            });
        }
        let width = self.stored_width(T::DTYPE);
        let fits = width == size_of::<T>() || values.iter().all(|value| value.scalar().fits(DType::Int));
        ensure!(fits, Value, "a value does not fit this file's longs of 4 bytes");
        let mut bytes = match width < size_of::<T>() {
            true => values.iter().flat_map(|value| value.cast::<i32>().to_ne_bytes()).collect(),
            false => cast_slice(values).to_vec(),
        };
        if self.is_swapped() {
            bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
        }
        self.write_bytes(&bytes)
    }

    pub fn end_run(&mut self, len: usize) -> Result<()> {
        self.write_bytes(if self.encoding.ascii && self.encoding.auto_spacing && len > 0 { b"\n" } else { b"" })
    }

    #[inline(always)]
    pub fn write_run<T: Element>(&mut self, values: &[T]) -> Result<()> {
        if self.is_native(T::DTYPE) {
            return self.write_bytes(cast_slice(values));
        }
        self.write_part(values, false)?;
        self.end_run(values.len())
    }

    /// Elements of a buffer, at any alignment, as part of a run; `continued` if some came before.
    pub fn write_range(&mut self, dtype: DType, buffer: &Buffer, range: Range<usize>, continued: bool) -> Result<()> {
        if self.is_native(dtype) {
            return self.write_bytes(buffer.bytes(range.start * dtype.width(), range.len() * dtype.width()));
        }
        with_element!(dtype, T => for first in range.clone().step_by(TILE) {
            let tile: Vec<T> = (first..range.end.min(first + TILE)).map(|nth| buffer.get(nth)).collect();
            self.write_part(&tile, continued || first > range.start)?;
        });
        Ok(())
    }

    /// The first `len` elements of a buffer, as one run.
    pub fn write_elements(&mut self, dtype: DType, buffer: &Buffer, len: usize) -> Result<()> {
        self.write_range(dtype, buffer, 0..len, false)?;
        self.end_run(len)
    }
}
