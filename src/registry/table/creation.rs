//! New tensors, and the library's settings.

use crate::context::{default_type, set_default_type};
use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::ops::copy;
use crate::ops::shape::{create, join};
use crate::registry::call::Call;
use crate::registry::entry::Style::{Function, Shared};
use crate::registry::entry::{Entry, entry};
use crate::value::Value;
use crate::{cpu, memory, parallel};

fn constant(c: &Call<'_>, value: Scalar) -> Result<Value> {
    c.give(create::full(c.dest(), c.dtype, &c.shape(0)?, value))
}

fn like(c: &Call<'_>, value: i64) -> Result<Value> {
    let x = c.tensor(0);
    let keeps_type = !c.has(1) && c.result(0).is_none();
    let out =
        create::full(c.dest(), if keeps_type { x.dtype } else { c.dtype }, x.layout().sizes(), Scalar::Int(value));
    if keeps_type && x.dtype == DType::Byte && x.view()?.is_mask() { c.give_mask(out) } else { c.give(out) }
}

fn range(c: &Call<'_>, bounds: [Scalar; 3], closed: bool) -> Result<Value> {
    c.give(create::range(c.dest(), c.dtype, bounds, closed))
}

fn spaced(c: &Call<'_>, base: Option<f64>) -> Result<Value> {
    c.give(create::spaced(c.dest(), c.dtype, (c.real(0), c.real(1)), c.count(2)?, base))
}

pub static TABLE: &[Entry] = &[
    entry(
        Shared,
        "zeros",
        "A tensor of zeros.",
        &[("size:sizes, dtype:dtype? -> new", |c| constant(c, Scalar::Int(0)))],
    ),
    entry(Shared, "ones", "A tensor of ones.", &[("size:sizes, dtype:dtype? -> new", |c| constant(c, Scalar::Int(1)))]),
    entry(
        Function,
        "empty",
        "A tensor of this size. It is filled with zeros.",
        &[("size:sizes, dtype:dtype? -> new", |c| constant(c, Scalar::Int(0)))],
    ),
    entry(
        Function,
        "full",
        "A tensor of one value.",
        &[
            ("size:ints, fill_value:element, dtype:dtype? -> new", |c| constant(c, c.element(1)?)),
            ("size:int, fill_value:element, dtype:dtype? -> new", |c| constant(c, c.element(1)?)),
        ],
    ),
    entry(
        Function,
        "zeros_like",
        "Zeros of the size and type of x.",
        &[("x:any, dtype:dtype? -> new", |c| like(c, 0))],
    ),
    entry(Function, "ones_like", "Ones of the size and type of x.", &[("x:any, dtype:dtype? -> new", |c| like(c, 1))]),
    entry(
        Shared,
        "eye",
        "An n by m matrix with ones on its diagonal.",
        &[("n:count, m:count?, dtype:dtype? -> new", |c| {
            let rows = c.count(0)?;
            c.give(create::eye(
                c.dest(),
                c.dtype,
                rows,
                c.optional(1, Call::count)?.filter(|&columns| columns > 0).unwrap_or(rows),
            ))
        })],
    ),
    entry(
        Shared,
        "range",
        "From start to end, which is included.",
        &[("start:number, end:number, step:number=1, dtype:dtype? -> new", |c| {
            range(c, [0, 1, 2].map(|nth| c.scalar(nth)), true)
        })],
    ),
    entry(
        Function,
        "arange",
        "From start up to end, which is left out.",
        &[
            ("start:number, end:number, step:number=1, dtype:dtype? -> new", |c| {
                range(c, [0, 1, 2].map(|nth| c.scalar(nth)), false)
            }),
            ("end:number, step:number=1, dtype:dtype? -> new", |c| {
                range(c, [Scalar::Int(0), c.scalar(0), c.scalar(1)], false)
            }),
        ],
    ),
    entry(
        Shared,
        "linspace",
        "Evenly spaced values from start to end.",
        &[("start:number, end:number, steps:count=100, dtype:dtype? -> new", |c| spaced(c, None))],
    ),
    entry(
        Shared,
        "logspace",
        "base to the power of evenly spaced values from start to end.",
        &[("start:number, end:number, steps:count=100, base:number=10, dtype:dtype? -> new", |c| {
            spaced(c, Some(c.real(3)))
        })],
    ),
    entry(
        Shared,
        "diag",
        "A matrix with a vector on its diagonal, or a matrix's diagonal.",
        &[("x, diagonal:int=0 -> tensor", |c| c.give_alike(create::diag(&c.view(0)?, c.int(1))))],
    ),
    entry(
        Shared,
        "tril",
        "A matrix with zeros above a diagonal.",
        &[("x, diagonal:int=0 -> tensor", |c| c.give_alike(create::triangle(c.dest(), &c.view(0)?, c.int(1), false)))],
    ),
    entry(
        Shared,
        "triu",
        "A matrix with zeros below a diagonal.",
        &[("x, diagonal:int=0 -> tensor", |c| c.give_alike(create::triangle(c.dest(), &c.view(0)?, c.int(1), true)))],
    ),
    entry(
        Shared,
        "cat",
        "Joins tensors along dim, by default the last.",
        &[
            ("x, other, dim:position? -> tensor", |c| {
                c.give_alike(join::cat(c.dest(), c.dtype, &[c.view(0)?, c.view(1)?], c.optional(2, Call::position)?))
            }),
            ("tensors:tensors, dim:position? -> tensor", |c| {
                ensure!(!c.list(0).is_empty(), Value, "it needs at least one tensor");
                c.give_alike(join::cat(c.dest(), c.dtype, &c.views(0)?, c.optional(1, Call::position)?))
            }),
        ],
    ),
    entry(
        Function,
        "stack",
        "Joins tensors of one size along a new dimension.",
        &[("tensors:tensors, dim:position=0 -> tensor", |c| {
            c.give_alike(join::stack(c.dest(), &c.views(0)?, c.position(1)?))
        })],
    ),
    entry(
        Shared,
        "reshape",
        "A copy with other sizes.",
        &[("x, size:sizes -> tensor", |c| {
            let x = c.view(0)?;
            c.give_alike(copy::reshaped(c.dest(), &x, &x.infer_sizes(&c.ints(1)?)?))
        })],
    ),
    entry(
        Shared,
        "repeatTensor",
        "A copy of x, repeated along each dimension.",
        &[("x, repeats:sizes -> tensor", |c| c.give_alike(create::repeat(c.dest(), &c.view(0)?, &c.sizes(1)?)))],
    ),
    entry(
        Function,
        "setdefaulttensortype",
        "Sets the type of Tensor, Storage and new tensors.",
        &[("dtype:dtype => none", |c| c.type_given(0).map(set_default_type).map(|()| Value::Nil))],
    ),
    entry(
        Function,
        "getdefaulttensortype",
        "The name of the default tensor type.",
        &[("=> str", |_| Ok(format!("torch.{}Tensor", default_type()).into()))],
    ),
    entry(
        Function,
        "setnumthreads",
        "Sets how many threads a call may use.",
        &[("count:int => none", |c| parallel::set_threads(c.int(0)).map(|()| Value::Nil))],
    ),
    entry(
        Function,
        "getnumthreads",
        "How many threads a call may use.",
        &[("=> int", |_| Ok(parallel::threads().into()))],
    ),
    entry(
        Function,
        "getnumcores",
        "How many cores this process may use.",
        &[("=> int", |_| Ok(std::thread::available_parallelism()?.get().into()))],
    ),
    entry(
        Function,
        "simd_level",
        "The instruction set in use: avx512, avx2, neon or baseline.",
        &[("=> str", |_| Ok(cpu::level().as_bytes().into()))],
    ),
    entry(
        Function,
        "empty_cache",
        "Returns the freed memory kept for reuse (at most 256 MiB) to the system.",
        &[("=> none", |_| {
            memory::empty_cache();
            Ok(Value::Nil)
        })],
    ),
];
