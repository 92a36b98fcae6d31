//! Saving only the elements that the saved tensors show.
//!
//! A storage is stored at its first view, but what it must hold is known only after its last, and classes' `write` methods
//! cannot be run ahead to find out. So from the first view that shows part of a storage, the file's bytes are held back,
//! with holes for what is not known yet and for large storages. At the end the holes are filled on the way out.

use super::footprint::{Footprint, copy, in_pieces, packed};
use super::limits::pace;
use crate::error::Result;
use crate::file::{Encoding, State};
use crate::memory::Storage;
use crate::tensor::{Layout, View};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Sizes, strides and offset, as a tensor's body has them.
pub fn write_layout(file: &mut State, sizes: &[usize], strides: &[usize], offset: usize) -> Result<()> {
    [sizes, strides, &[offset + 1]].into_iter().try_for_each(|run| file.write_run::<i64>(bytemuck::cast_slice(run)))
}

/// What of a storage goes into the file.
enum Cut {
    /// The elements of its only view, one after another.
    Packed(Footprint),
    /// A range, with zeros for what no view shows.
    Span(Range<usize>),
}

/// A storage that has been met and not yet written.
struct Pending {
    /// All of the storage, or of a copy of it.
    whole: View,
    is_copy: bool,
    shown: Vec<Footprint>,
    /// The elements of the first so many of `shown`, as they were before a class's code could change them.
    copies: Vec<View>,
    copied: usize,
}

impl Pending {
    fn view(&self, footprint: &Footprint) -> View {
        self.whole.with(footprint.0.clone())
    }

    /// Copies what is shown so far: view by view while that is a small part of the storage, and then all of it, once.
    fn preserve(&mut self) -> Result<()> {
        while let Some(next) = self.shown.get(self.copies.len()).filter(|_| !self.is_copy) {
            self.copied += next.0.count();
            if self.copied <= self.whole.count() / 4 && !next.is_tangled() {
                self.copies.push(packed(&self.view(next))?);
            } else {
                (self.whole, self.is_copy) = (packed(&self.whole)?, true);
                self.restore(&self.whole, 0)?;
                self.copies.clear();
            }
        }
        Ok(())
    }

    /// Puts the copies into an image of the storage from its element `start`. Where they overlap, the oldest wins.
    fn restore(&self, image: &View, start: usize) -> Result<()> {
        let mut copies = self.shown.iter().zip(&self.copies).rev();
        copies.try_for_each(|(footprint, elements)| copy(&image.with(footprint.counted_from(start)?), elements))
    }

    fn cut(&self) -> Cut {
        let first = &self.shown[0];
        if self.shown.iter().all(|other| other.key() == first.key()) && !first.is_tangled() {
            return Cut::Packed(first.clone());
        }
        let join = |all: Range<usize>, one: Range<usize>| all.start.min(one.start)..all.end.max(one.end);
        Cut::Span(self.shown.iter().map(Footprint::span).fold(first.span(), join))
    }

    /// What is shown, without repeats, and with dense ranges joined where they touch.
    fn distinct(&self) -> Result<Vec<Footprint>> {
        let mut sorted: Vec<_> = self.shown.iter().collect();
        sorted.sort_unstable_by_key(|footprint| footprint.key());
        sorted.dedup_by(|a, b| a.key() == b.key());
        let (mut ranges, mut others) = (Vec::<Range<usize>>::new(), Vec::new());
        for footprint in sorted {
            let span = footprint.span();
            match ranges.last_mut() {
                Some(last) if span.end <= last.end => {}
                _ if !footprint.is_dense() => others.push(footprint.clone()),
                Some(last) if span.start <= last.end => last.end = span.end,
                _ => ranges.push(span),
            }
        }
        ranges.into_iter().map(Footprint::dense).chain(others.into_iter().map(Ok)).collect()
    }

    fn image(&self, span: &Range<usize>) -> Result<View> {
        let (dtype, distinct) = (self.whole.dtype(), self.distinct()?);
        if self.copies.is_empty() && distinct[0].is_dense() && distinct[0].span() == *span {
            return Ok(self.view(&distinct[0]));
        }
        let image = View::zeroed(dtype, &[span.len()])?;
        for (nth, footprint) in distinct.iter().enumerate() {
            pace(nth)?;
            if footprint.is_tangled() {
                for (at, _) in footprint.span().zip(footprint.mask()?.iter()).filter(|&(_, &shown)| shown == 1) {
                    let element = self.whole.buffer().bytes(at * dtype.width(), dtype.width());
                    image.buffer().write((at - span.start) * dtype.width(), element);
                }
            } else {
                copy(&image.with(footprint.counted_from(span.start)?), &self.view(footprint))?;
            }
        }
        self.restore(&image, span.start).map(|()| image)
    }

    fn write(&self, file: &mut State, cut: &Cut) -> Result<()> {
        let elements = match cut {
            Cut::Packed(footprint) => self.copies.first().cloned().unwrap_or_else(|| self.view(footprint)),
            Cut::Span(span) => self.image(span)?,
        };
        file.write_run(&[elements.count() as i64])?;
        let mut continued = false;
        in_pieces([&elements], &mut |[piece]| {
            let piece = elements.with(piece.clone());
            let piece = if piece.is_contiguous() { piece } else { packed(&piece)? };
            let range = piece.offset()..piece.extent();
            file.write_range(piece.dtype(), piece.buffer(), range, std::mem::replace(&mut continued, true))
        })?;
        file.end_run(elements.count())
    }
}

/// A place in the held bytes for a view's layout or, without one, for the size and elements of its storage.
struct Hole {
    at: usize,
    encoding: Encoding,
    storage: usize,
    view: Option<Layout>,
}

/// Storages go by their number, in the order in which they were met.
#[derive(Default)]
pub struct Trimmer {
    pending: Vec<Pending>,
    holes: Vec<Hole>,
    /// The storages that later views may share, by identity.
    shared: FxHashMap<usize, usize>,
    /// Those that have shown more since [`Self::preserve`].
    exposed: Vec<usize>,
    /// How many storages have been written already. They are no longer in `pending`.
    settled: usize,
}

impl Trimmer {
    pub fn is_holding(&self) -> bool {
        !self.holes.is_empty()
    }

    /// About what its tables could grow by at once, in bytes.
    pub fn growth(&self) -> usize {
        self.holes.len() * 2 * size_of::<Hole>() + self.pending.len() * size_of::<Pending>()
    }

    /// Takes on a storage that is met for the first time.
    pub fn add(&mut self, storage: &Storage, is_shared: bool) -> Result<usize> {
        let (number, whole) = (self.settled + self.pending.len(), View::of_storage(storage)?);
        self.pending.push(Pending { whole, is_copy: false, shown: Vec::new(), copies: Vec::new(), copied: 0 });
        self.shared.extend(is_shared.then(|| (storage.shared.identity(), number)));
        Ok(number)
    }

    pub fn find(&self, storage: &Storage) -> Option<usize> {
        self.shared.get(&storage.shared.identity()).copied()
    }

    /// Notes that a view of a storage is saved or, without one, the storage itself.
    pub fn show(&mut self, storage: usize, view: Option<&Layout>) -> Result<()> {
        let Some(nth) = storage.checked_sub(self.settled) else {
            fail!(
                Value,
                "a class's write used the file's position between two views of one storage, which therefore cannot \
                be trimmed: save with whole storages, or with writeObject on a file of your own"
            )
        };
        let pending = &mut self.pending[nth];
        let view = view.unwrap_or(&pending.whole);
        ensure!(view.extent() <= pending.whole.count(), Value, "a storage was resized while it was being saved");
        pending.shown.push(Footprint::of(view)?);
        self.exposed.push(nth);
        Ok(())
    }

    /// Leaves room for a view's layout or, without one, for the storage's size and elements.
    pub fn leave_hole(&mut self, file: &mut State, storage: usize, view: Option<&Layout>) -> Result<()> {
        let (at, storage) = (file.writer()?.hold()?, storage - self.settled);
        self.holes.push(Hole { at, encoding: file.encoding, storage, view: view.cloned() });
        Ok(())
    }

    /// To be called before a class's own code runs, which may change what it has already given to the file.
    pub fn preserve(&mut self) -> Result<()> {
        self.exposed.drain(..).try_for_each(|nth| self.pending[nth].preserve())
    }

    /// Writes what was held back.
    pub fn settle(&mut self, file: &mut State) -> Result<()> {
        let (held, encoding) = (file.writer()?.release(), file.encoding);
        let (pending, holes) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.holes));
        self.settled += pending.len();
        self.exposed.clear();
        let cuts: Vec<_> = pending.iter().map(Pending::cut).collect();
        let mut done = 0;
        for (nth, hole) in holes.iter().enumerate() {
            pace(nth)?;
            file.write_bytes(&held[std::mem::replace(&mut done, hole.at)..hole.at])?;
            file.encoding = hole.encoding;
            match (&hole.view, &cuts[hole.storage]) {
                (None, cut) => pending[hole.storage].write(file, cut),
                (Some(view), Cut::Packed(_)) => {
                    write_layout(file, view.sizes(), &Footprint::with_closed_strides(view)?.1, 0)
                }
                (Some(view), Cut::Span(span)) => {
                    write_layout(file, view.sizes(), view.strides(), view.offset() - span.start)
                }
            }?;
        }
        file.encoding = encoding;
        file.write_bytes(&held[done..])
    }
}
