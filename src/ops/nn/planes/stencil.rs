//! A small sparse matrix that is applied along one dimension, or its transpose. Average pooling and upsampling are such
//! a matrix along each dimension, and their gradients its transpose. Rows that read alike are applied as one run.

use crate::cpu::narrow_arch;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::{SHORT_BLOCK, update_short};
use crate::kernels::reduce::rows::Rows;
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::parallel;
use crate::tensor::{Dims, View, element_count};
use std::ops::Range;

/// Elements of the planes that go through every stencil while they are in the cache.
const GROUP: usize = 8 << 10;
/// Blocks that are transposed to lie side by side in the lanes.
const TRANSPOSED_BLOCKS: usize = 32;

/// The input positions that an output position reads, and the weights of the first and the others.
pub(super) type Row = (Range<usize>, [f64; 2]);

/// Output positions that read alike, each one step further on than the last.
struct Run {
    outputs: Range<usize>,
    first: Row,
}

pub(super) struct Stencil {
    input: usize,
    pub output: usize,
    runs: Vec<Run>,
}

impl Stencil {
    pub fn new(input: usize, output: usize, row: impl Fn(usize) -> Row) -> Result<Self> {
        ensure!(input > 0 && output > 0, Value, "a size is not positive");
        crate::memory::probe(output.saturating_mul(2 * size_of::<Run>()))?;
        let mut runs = Vec::<Run>::new();
        for (nth, (span, weights)) in (0..output).map(row).enumerate() {
            let continues = |Run { outputs, first }: &&mut Run| {
                (first.0.len(), first.1) == (span.len(), weights)
                    && (span.is_empty() || first.0.start + outputs.len() == span.start)
            };
            match runs.last_mut().filter(continues) {
                Some(run) => run.outputs.end += 1,
                None => runs.push(Run { outputs: nth..nth + 1, first: (span, weights) }),
            }
        }
        Ok(Self { input, output, runs })
    }
}

/// A run of `len` elements in each of `count` blocks. Each side has the first run's start and the length of a block.
struct Term {
    to: (usize, usize),
    from: (usize, usize),
    len: usize,
    count: usize,
}

impl Term {
    #[inline(always)]
    fn update<T: Real>(self, out: &mut [T], blocks: &[T], f: impl Fn(T, T) -> T + Copy) {
        let places = (0..self.count).map(|nth| (self.to.0 + nth * self.to.1, self.from.0 + nth * self.from.1));
        if self.len == 1 {
            for (to, from) in places {
                out[to] = f(out[to], blocks[from]);
            }
        } else {
            for (to, from) in places {
                update_short(&mut out[to..][..self.len], &blocks[from..], f);
            }
        }
    }
}

/// A stencil at work on blocks of `from x inner` elements.
struct Pass<'a> {
    runs: &'a [Run],
    transposed: bool,
    from: usize,
    to: usize,
    inner: usize,
}

impl Pass<'_> {
    /// Applies the stencil to blocks that each have `interleaved` of the tensor's side by side.
    fn blocks<T: Real>(&self, out: &mut [T], blocks: &[T], interleaved: usize) {
        let (inner, transposed) = (self.inner * interleaved, self.transposed);
        let (out_len, block_len) = (self.to * inner, self.from * inner);
        // Setting up a term costs as much as a short run, so each is added to several blocks.
        let count = (GROUP / 4 / out_len.max(block_len)).max(1);
        vectorised!(on narrow_arch(), for (out, blocks) in out.chunks_mut(count * out_len).zip(blocks.chunks(count * block_len)) {
            let count = out.len() / out_len;
            if transposed {
                out.fill(T::ZERO);
            }
            for Run { outputs, first: (span, weights) } in self.runs {
                let (row, len) = (outputs.start * inner, outputs.len() * inner);
                let weights: [T; 2] = [weights[0].cast(), weights[1].cast()];
                if len == 1 && !transposed {
                    for nth in 0..count {
                        out[row + nth * out_len] = weighted_sum(&blocks[nth * block_len..], span, weights);
                    }
                    continue;
                }
                if span.is_empty() && !transposed {
                    (0..count).for_each(|nth| out[row + nth * out_len..][..len].fill(T::ZERO));
                }
                for column in span.clone() {
                    let weight = weights[usize::from(column > span.start)];
                    let (to, from) = if transposed { (column * inner, row) } else { (row, column * inner) };
                    let term = Term { to: (to, out_len), from: (from, block_len), len, count };
                    match transposed || column > span.start {
                        true => term.update(out, blocks, |total, x| total + weight * x),
                        false => term.update(out, blocks, |_, x| weight * x),
                    }
                }
            }
        });
    }

    fn run<T: Real>(&self, out: &mut [T], blocks: &[T]) -> Result<()> {
        let (from, to) = (self.from * self.inner, self.to * self.inner);
        let outputs = if self.transposed { from } else { to };
        let count = TRANSPOSED_BLOCKS.min(blocks.len() / from);
        if outputs >= SHORT_BLOCK * self.runs.len() || count < SHORT_BLOCK {
            self.blocks(out, blocks, 1);
            return Ok(());
        }
        let (mut columns, mut results) = (Array::<T>::unfilled(count * from)?, Array::<T>::unfilled(count * to)?);
        for (out, blocks) in out.chunks_mut(count * to).zip(blocks.chunks(count * from)) {
            let (columns, results) = (&mut columns[..blocks.len()], &mut results[..out.len()]);
            Rows::packed(blocks, from).transpose_into(columns);
            self.blocks(results, columns, blocks.len() / from);
            Rows::packed(results, blocks.len() / from).transpose_into(out);
        }
        Ok(())
    }
}

#[inline(always)]
fn weighted_sum<T: Real>(block: &[T], span: &Range<usize>, [first, later]: [T; 2]) -> T {
    if span.is_empty() {
        return T::ZERO;
    }
    block[span.start + 1..span.end].iter().fold(first * block[span.start], |total, &x| total + later * x)
}

/// Applies each stencil, in turn, along its dimension.
pub(super) fn apply(x: &View, stencils: &[(usize, &Stencil)], transposed: bool) -> Result<View> {
    let outermost = stencils.iter().map(|&(dim, _)| dim).min().expect("there is a stencil");
    let (planes, mut sizes) = (x.around(outermost).0, Dims::from_slice(x.sizes()));
    let (mut passes, mut lens) = (Vec::new(), vec![x.count() / planes]);
    for &(dim, stencil) in stencils {
        let (from, to) = (sizes[dim], if transposed { stencil.input } else { stencil.output });
        sizes[dim] = to;
        lens.push(element_count(&sizes)? / planes);
        passes.push(Pass { runs: &stencil.runs, transposed, from, to, inner: sizes[dim + 1..].iter().product() });
    }
    let (from, to) = (lens[0], lens[passes.len()]);
    let each_work = lens.iter().fold(0usize, |work, &len| work.saturating_add(len));
    let (group, per_task) = ((GROUP / from.max(to)).max(1), parallel::items_per_task(planes, each_work));
    with_real!(x.dtype(), T => {
        let elements = dense::<T>(x)?;
        fresh(&sizes, |out: &mut [T]| {
            let tasks = out.chunks_mut(per_task * to).zip(elements.chunks(per_task * from));
            parallel::each(tasks, planes.saturating_mul(each_work), |(out, elements)| {
                let buffer = |&len: &usize| Array::<T>::unfilled(group.min(per_task) * len);
                let mut buffers = lens[1..passes.len()].iter().map(buffer).collect::<Result<Vec<_>>>()?;
                for (out, mut source) in out.chunks_mut(group * to).zip(elements.chunks(group * from)) {
                    let count = out.len() / to;
                    let results = buffers.iter_mut().zip(&lens[1..]).map(|(buffer, len)| &mut buffer[..count * len]);
                    for (pass, result) in passes.iter().zip(results.chain([out])) {
                        pass.run(result, source)?;
                        source = result;
                    }
                }
                Ok(())
            })
        })
    })
}
