//! Random numbers.

use crate::element::{DType, Scalar};
use crate::error::Result;
use crate::memory::{Array, Shared as Handle};
use crate::ops::{copy, sample};
use crate::random::{Law, STATE_BYTES, Twister, fresh_seed, new_generator};
use crate::registry::call::Call;
use crate::registry::entry::Style::{Constructor, Function, GeneratorMethod, Shared};
use crate::registry::entry::{Entry, entry};
use crate::registry::language::Language;
use crate::tensor::View;
use crate::value::Value;

/// The arguments `x, generator`.
fn fill(c: &Call<'_>, law: Law) -> Result<Value> {
    c.done(sample::fill(&c.view(0)?, law, &c.generator(1)))
}

/// NumPy and PyTorch would take the tensor in `normal(x)` or `bernoulli(x)` for the first parameter, and leave it as it is.
/// So a Python function fills a tensor only if it is given every parameter too.
fn is_mistakable(c: &Call<'_>) -> bool {
    c.language == Language::Python && !c.is_method && !(2..c.signature.parameters.len()).all(|nth| c.has(nth))
}

fn check_unmistakable(c: &Call<'_>, name: &str) -> Result<()> {
    let first = c.signature.parameters[2].name;
    ensure!(
        !is_mistakable(c),
        Type,
        "the tensor could be {first} or the one to overwrite: {first} must be a number, and x.{name}(...) overwrites x"
    );
    Ok(())
}

/// The argument `generator`.
fn one(c: &Call<'_>, law: Law) -> Result<Value> {
    Ok(match law.checked()? {
        Law::Integer { .. } | Law::Bernoulli { .. } | Law::Geometric { .. } => law.one::<i64>(&c.generator(0)).into(),
        _ => law.one::<f64>(&c.generator(0)).into(),
    })
}

/// The argument `generator`, and sizes in argument `size`.
fn new(c: &Call<'_>, dtype: DType, size: usize, law: Law) -> Result<Value> {
    let sizes = c.shape(size)?;
    c.reserve(0, &sizes)?;
    let out = c.dest().strided(dtype, &sizes)?;
    c.give(sample::fill(&out, law, &c.generator(0)).map(|()| out))
}

fn new_real(c: &Call<'_>, law: Law) -> Result<Value> {
    ensure!(!c.dtype.is_integer(), Type, "a torch.{}Tensor cannot hold fractions: use random or randint", c.dtype);
    new(c, c.dtype, 1, law)
}

/// Both ends are included, and in Python must fit `dtype`.
fn between(c: &Call<'_>, dtype: DType, low: i64, high: i64) -> Result<Law> {
    ensure!(low <= high, Value, "the range {low} to {high} is empty");
    if c.language == Language::Python {
        [low, high].into_iter().try_for_each(|end| Scalar::Int(end).fitting(dtype).map(drop))?;
    }
    Ok(Law::Integer { low, span: high.abs_diff(low).saturating_add(1) })
}

fn randint(c: &Call<'_>, low: i64, high: usize) -> Result<Value> {
    let dtype = if c.has(high + 2) || c.result(0).is_some() { c.dtype } else { DType::Long };
    ensure!(low < c.int(high), Value, "the range from {low} up to {} is empty", c.int(high));
    let law = match between(c, dtype, low, c.int(high) - 1)? {
        Law::Integer { low, span } if span > 1 << 32 => Law::WideInteger { low, span },
        law => law,
    };
    new(c, dtype, high + 1, law)
}

fn reseed(c: &Call<'_>, seed: u64) -> Value {
    **c.generator(0).lock() = Twister::new(seed);
    (seed as i64).into()
}

fn state(c: &Call<'_>) -> Result<View> {
    View::of_array(Array::copy_of(&c.generator(0).lock().to_bytes())?, &[STATE_BYTES])
}

/// An entry with a form that fills a tensor and one that gives a number.
macro_rules! law {
    ($name:literal, $doc:literal, $parameters:literal, $returns:literal, $law:ident { $($field:ident: $nth:literal),* }) => {
        entry(Shared, $name, $doc, &[
            (concat!("x, generator:generator?, ", $parameters, " => self"), |c| {
                check_unmistakable(c, $name)?;
                fill(c, Law::$law { $($field: c.real($nth + 2)),* })
            }),
            (concat!("generator:generator?, ", $parameters, " => ", $returns), |c| one(c, Law::$law { $($field: c.real($nth + 1)),* })),
        ])
    };
}

macro_rules! seeding {
    ($style:ident, $generator:literal) => {
        [
            entry(
                $style,
                "manualSeed",
                "Restarts the stream from a seed.",
                &[(concat!($generator, ", seed:int => none"), |c| {
                    reseed(c, c.int(1) as u64);
                    Ok(Value::Nil)
                })],
            ),
            entry(
                $style,
                "seed",
                "Restarts the stream from a seed that the system picks, and returns it.",
                &[(concat!($generator, " => int"), |c| Ok(reseed(c, fresh_seed()?)))],
            ),
            entry(
                $style,
                "initialSeed",
                "The seed that the stream started from.",
                &[(concat!($generator, " => int"), |c| Ok((c.generator(0).lock().seed as i64).into()))],
            ),
            entry(
                $style,
                "getRNGState",
                "The generator's state as a ByteTensor, in Torch7's layout.",
                &[
                    (concat!($generator, " => ByteTensor"), |c| c.give(state(c))),
                    (concat!($generator, ", state:mask => ByteTensor"), |c| {
                        c.resize_result(c.tensor(1), &[STATE_BYTES])?;
                        c.tensor(1).unmask();
                        copy::copy(&c.view(1)?, &state(c)?).map(|()| c.get(1).clone())
                    }),
                ],
            ),
            entry(
                $style,
                "setRNGState",
                "Restores a state from getRNGState.",
                &[(concat!($generator, ", state:mask => ByteTensor"), |c| {
                    let state = c.view(1)?;
                    ensure!(
                        state.count() == STATE_BYTES,
                        Value,
                        "a generator's state has {STATE_BYTES} bytes, not {}",
                        state.count()
                    );
                    let twister = Twister::from_bytes(&copy::dense(&state)?)?;
                    **c.generator(0).lock() = twister;
                    Ok(c.get(1).clone())
                })],
            ),
        ]
    };
}

pub static SEEDING: &[Entry] = &seeding!(Function, "generator:generator?");
pub static GENERATOR: &[Entry] = &seeding!(GeneratorMethod, "generator:generator");

pub static TABLE: &[Entry] = &[
    entry(
        Constructor,
        "Generator",
        "A random stream of its own, from a seed or from one that the system picks.",
        &[
            ("=> self", |_| new_generator().map(Value::Generator)),
            ("seed:int => self", |c| Ok(Value::Generator(Handle::new(Box::new(Twister::new(c.int(0) as u64)))))),
        ],
    ),
    entry(
        Shared,
        "random",
        "Integers from a to b, both included; from 1 to b; or over the type's range.",
        &[
            ("x, generator:generator? => self", |c| fill(c, sample::natural_range(c.dtype))),
            ("x, generator:generator?, b:int => self", |c| fill(c, between(c, c.dtype, 1, c.int(2))?)),
            ("x, generator:generator?, a:int, b:int => self", |c| fill(c, between(c, c.dtype, c.int(2), c.int(3))?)),
            ("generator:generator? => int", |c| one(c, sample::natural_range(DType::Long))),
            ("generator:generator?, b:int => int", |c| one(c, between(c, DType::Long, 1, c.int(1))?)),
            ("generator:generator?, a:int, b:int => int", |c| one(c, between(c, DType::Long, c.int(1), c.int(2))?)),
        ],
    ),
    law!("uniform", "Uniform values from a up to b.", "a:number=0, b:number=1", "float", Uniform { low: 0, high: 1 }),
    law!("normal", "Normal values.", "mean:number=0, std:number=1", "float", Normal { mean: 0, std: 1 }),
    law!("logNormal", "exp(normal(mean, std)).", "mean:number=1, std:number=2", "float", LogNormal { mean: 0, std: 1 }),
    law!("exponential", "Exponential values with rate lambd.", "lambd:number=1", "float", Exponential { rate: 0 }),
    law!("cauchy", "Cauchy values.", "median:number=0, sigma:number=1", "float", Cauchy { median: 0, sigma: 1 }),
    law!(
        "geometric",
        "The number of trials, each followed by another with chance p.",
        "p:number",
        "int",
        Geometric { p: 0 }
    ),
    entry(
        Shared,
        "bernoulli",
        "1 with chance p, otherwise 0. p may be a tensor of chances.",
        &[
            ("x, generator:generator?, p:number=0.5 => self", |c| {
                ensure!(
                    !is_mistakable(c),
                    Type,
                    "the tensor could be the probabilities or the one to overwrite: \
                     p.clone().bernoulli(p) draws with the probabilities in p, and p.bernoulli() overwrites p with fair draws"
                );
                fill(c, Law::Bernoulli { p: c.real(2) })
            }),
            ("x, generator:generator?, p:any => self", |c| {
                c.done(sample::bernoulli_each(&c.view(0)?, &c.view(2)?, &c.generator(1)))
            }),
            ("generator:generator?, p:number=0.5 => int", |c| one(c, Law::Bernoulli { p: c.real(1) })),
        ],
    ),
    entry(
        Shared,
        "rand",
        "A tensor of uniform values from 0 up to 1.",
        &[("generator:generator?, size:sizes, dtype:dtype? -> new", |c| {
            new_real(c, Law::Uniform { low: 0.0, high: 1.0 })
        })],
    ),
    entry(
        Shared,
        "randn",
        "A tensor of standard normal values.",
        &[("generator:generator?, size:sizes, dtype:dtype? -> new", |c| {
            new_real(c, Law::Normal { mean: 0.0, std: 1.0 })
        })],
    ),
    entry(
        Function,
        "randint",
        "Integers from low up to high, which is left out. A LongTensor by default.",
        &[
            ("generator:generator?, low:int, high:int, size:ints, dtype:dtype? -> new", |c| randint(c, c.int(1), 2)),
            ("generator:generator?, high:int, size:ints, dtype:dtype? -> new", |c| randint(c, 0, 1)),
        ],
    ),
    entry(
        Shared,
        "randperm",
        "The first n positions in random order.",
        &[("generator:generator?, n:count, dtype:dtype? -> new", |c| {
            between(c, c.dtype, 0, c.int(1).saturating_sub(1).max(0))?;
            c.reserve(0, &[c.count(1)?])?;
            c.give(sample::permutation(c.dtype, c.count(1)?, c.base(), &c.generator(0)))
        })],
    ),
    entry(
        Shared,
        "multinomial",
        "Positions drawn from a vector of weights, or from each row of a matrix.",
        &[("generator:generator?, weights, num_samples:count, replacement:flag=false -> indices", |c| {
            let (weights, count) = (c.view(1)?, c.count(2)?);
            c.reserve(0, &[weights.sizes().split_last().map_or(&[][..], |(_, rows)| rows), &[count]].concat())?;
            c.give(sample::multinomial(&weights, count, c.flag(3), &c.generator(0)))
        })],
    ),
    entry(
        Function,
        "multinomialAliasSetup",
        "The two tables with which multinomialAlias draws in constant time.",
        &[("weights -> indices, tensor", |c| c.give_all(sample::alias_tables(&c.view(0)?)))],
    ),
    entry(
        Function,
        "multinomialAlias",
        "Fills output with positions drawn from the tables of multinomialAliasSetup.",
        &[("output:longs, generator:generator?, state:pair => self", |c| match c.list(2) {
            [Value::Tensor(aliases), Value::Tensor(kept)] if aliases.dtype == DType::Long => {
                c.done(sample::alias_draw(&c.view(0)?, &aliases.view()?, &kept.view()?, c.base(), &c.generator(1)))
            }
            _ => fail!(Value, "the state must be what multinomialAliasSetup returned"),
        })],
    ),
];
