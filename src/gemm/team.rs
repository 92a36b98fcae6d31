//! A large product across the pool. The threads copy the factors together and then take small blocks of the output, so
//! nothing is copied twice and a faster core does more.

use super::microkernel::ROW_STEP;
use super::panels::{BAND, by_packed, most_depth, pack, packed_len, panel_bytes, parts, starts};
use super::{Job, in_rows, work};
use crate::cpu::{is_amd, is_line_wide};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::vectors::{most_lanes, odd_lines};
use crate::memory::Array;
use crate::parallel;
use faer::MatRef;

/// Columns of `b` that are copied at once.
const SLAB: usize = 1536;
/// With less work, fetching a panel from another core costs more than helping saves. AMD's cores can be far apart.
const LEAST_WORK: usize = 1 << 21;
const LEAST_WORK_ON_AMD: usize = 3 * LEAST_WORK;
const TASK_ROWS: usize = 4 * ROW_STEP;
/// Rows that are a multiple of this apart compete for one set of the first-level cache.
const CACHE_WAY_BYTES: usize = 4 << 10;

pub(super) fn suits<T: Number>(job: &Job<'_, T>) -> bool {
    let ((rows, depth), columns) = (job.a.shape(), job.b.ncols());
    // A copy of `b` pays if it is wide, or if `a` is no larger.
    let pays = rows.min(depth) >= 128 && (columns >= 256 || 2 * rows.max(depth) <= 3 * columns);
    let least_work = if is_amd() { LEAST_WORK_ON_AMD } else { LEAST_WORK };
    pays && work::<T>(rows, depth, columns) >= least_work && !job.prefers_turning()
}

/// The output's columns must be adjacent.
pub(super) fn multiply<T: Number>(mut job: Job<'_, T>) -> Result<()> {
    let ((rows, depth), columns, line) = (job.a.shape(), job.b.ncols(), most_lanes::<T>());
    let ((stretch, deeps), (slab, slabs)) = (parts(depth, most_depth::<T>(), 1), parts(columns, SLAB, 4 * line));
    let panels = (slab * stretch * size_of::<T>()).div_ceil(panel_bytes()).next_multiple_of(parallel::cores_in_use());
    let width = slab.div_ceil(panels).next_multiple_of(2 * line);
    // A copy costs most here, since every core reads what another has written.
    let bytes = |stride: isize| stride as usize * size_of::<T>();
    let packs_a = match (job.a.row_stride(), job.a.col_stride()) {
        (down, 1) => columns >= 512 && bytes(down).is_multiple_of(CACHE_WAY_BYTES),
        // Only the widest blocks do enough with a term to wait for its cache line, and only if that is near.
        (1, across) if is_line_wide() && bytes(across) * stretch <= panel_bytes() => {
            bytes(across).is_multiple_of(CACHE_WAY_BYTES / 2)
        }
        _ => true,
    };
    let ((band, tops), panel_len) = (parts(rows, BAND, ROW_STEP), packed_len::<T>(stretch, width));
    let mut a_room = Array::<T>::unfilled(if packs_a { band * odd_lines::<T>(stretch) } else { 0 })?;
    let mut b_room = Array::<T>::unfilled(slab.div_ceil(width) * panel_len)?;
    // Each step is shared out, however short, since the helpers are awake and will read what they have copied.
    let (starts, work) = (starts(stretch, line), work::<T>(rows, depth, columns));
    for (left, deep) in slabs.flat_map(|left| deeps.clone().map(move |deep| (left.clone(), deep))) {
        let b = job.b.get(deep.clone(), left.clone());
        let panel = |nth: usize| b.get(.., nth * width..b.ncols().min((nth + 1) * width));
        let rooms = b_room.chunks_mut(panel_len).take(b.ncols().div_ceil(width));
        parallel::each(rooms.enumerate(), work, |(nth, room)| {
            pack(room, panel(nth));
            Ok(())
        })?;
        for top in tops.clone() {
            let a = job.a.get(top.clone(), deep.clone());
            let a = if packs_a { copied(&mut a_room, a, work)? } else { a };
            let (out, accumulate) = (job.out.as_mut().get_mut(top, left.clone()), job.accumulate || deep.start > 0);
            let panels =
                Job { out, a, b, alpha: job.alpha, accumulate }.by_columns(width).zip(b_room.chunks(panel_len));
            let blocks: Vec<_> =
                panels.flat_map(|(job, packed)| job.by_rows(TASK_ROWS).map(move |job| (job, packed))).collect();
            parallel::each(blocks.into_iter(), work, |(job, packed)| {
                by_packed(job, packed, &starts[..deep.len()]);
                Ok(())
            })?;
        }
    }
    Ok(())
}

fn copied<'a, T: Number>(room: &'a mut [T], a: MatRef<'_, T>, work: usize) -> Result<MatRef<'a, T>> {
    const ROWS: usize = 64;
    let ((rows, columns), pitch) = (a.shape(), odd_lines::<T>(a.ncols()));
    parallel::each(room[..rows * pitch].chunks_mut(ROWS * pitch).enumerate(), work, |(nth, room)| {
        in_rows(room, pitch, a.subrows(nth * ROWS, room.len() / pitch));
        Ok(())
    })?;
    Ok(MatRef::from_row_major_slice_with_stride(room, rows, columns, pitch))
}
