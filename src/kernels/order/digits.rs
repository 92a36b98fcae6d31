//! Selection in a long row by counting the digits of its keys. It copies no elements, and is shared between the cores.

use super::radix::part_len;
use super::sort::key;
use crate::error::Result;
use crate::kernels::Number;
use crate::memory::Array;
use crate::parallel;

const DIGIT_BITS: usize = 11;
const DIGITS: usize = 1 << DIGIT_BITS;

/// The position of the `k`th element in sorted order.
pub fn kth<T: Number>(row: &[T], k: usize, descending: bool) -> Result<usize> {
    let (part, mut unknown) = (part_len(row.len()), 8 * size_of::<T>());
    // The bits above the type's own are the same in every key.
    let (mut known, mut rank, mut digit) = (key(row[0], descending).unbounded_shr(unknown as u32), k, 0);
    let mut table = Array::<[usize; DIGITS]>::unfilled(row.len().div_ceil(part))?;
    while unknown > 0 {
        let width = unknown.min(DIGIT_BITS);
        unknown -= width;
        parallel::each(row.chunks(part).zip(table.iter_mut()), 8 * row.len(), |(row, counts)| {
            let (shift, lowest) = (unknown, known << width);
            counts.fill(0);
            for &value in row {
                let digit = (key(value, descending) >> shift).wrapping_sub(lowest);
                if digit < 1 << width {
                    counts[digit as usize % DIGITS] += 1;
                }
            }
            Ok(())
        })?;
        digit = group_of(&mut rank, (0..1 << width).map(|digit| table.iter().map(|counts| counts[digit]).sum()));
        known = known << width | digit as u64;
    }
    let first = part * group_of(&mut rank, table.iter().map(|counts| counts[digit]));
    Ok((first..row.len()).filter(|&place| key(row[place], descending) == known).nth(rank - 1).unwrap_or(first))
}

/// Among groups of these `sizes`, the one that holds the element of this `rank`, which becomes its rank there. Another
/// thread may have changed the row since the rank was counted, so it can run past them all.
fn group_of(rank: &mut usize, sizes: impl Iterator<Item = usize>) -> usize {
    for (nth, size) in sizes.enumerate() {
        if *rank <= size {
            return nth;
        }
        *rank -= size;
    }
    0
}

/// Fills `places` with the positions of the first elements, in the order in which they lie.
pub fn first<T: Number>(places: &mut [u64], row: &[T], descending: bool) -> Result<()> {
    let last = kth(row, places.len(), descending)?;
    let (bar, mut len) = (key(row[last], descending), 0);
    parallel::in_order(row.len(), 8, |stretch| {
        for place in stretch {
            let (Some(slot), key) = (places.get_mut(len), key(row[place], descending)) else { break };
            *slot = place as u64;
            len += usize::from((key < bar) | (key == bar) & (place <= last));
        }
        Ok(())
    })?;
    places[len..].fill(0);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Element;

    fn check<T: Number>() {
        let row: Vec<T> = (0..70_000i64).map(|nth| (nth * nth % 1009 - 500).cast()).collect();
        for descending in [false, true] {
            let mut sorted: Vec<u64> = (0..row.len() as u64).collect();
            sorted.sort_by_key(|&place| key(row[place as usize], descending));
            for k in [1, 35_000, 70_000] {
                assert_eq!(kth(&row, k, descending).unwrap() as u64, sorted[k - 1]);
                let (mut places, mut wanted) = (vec![0; k], sorted[..k].to_vec());
                first(&mut places, &row, descending).unwrap();
                wanted.sort_unstable();
                assert!(places == wanted);
            }
        }
    }

    #[test]
    fn counting_digits_selects_what_a_stable_sort_does() {
        check::<u8>();
        check::<i32>();
        check::<f32>();
        check::<f64>();
    }
}
