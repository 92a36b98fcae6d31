//! Element-wise arithmetic, functions and comparisons.

use crate::error::Result;
use crate::ops::Term;
use crate::ops::pointwise::arithmetic::{self, Binary, binary};
use crate::ops::pointwise::compare::{Comparison, compare};
use crate::ops::pointwise::functions::{Unary, of_number, unary};
use crate::registry::call::Call;
use crate::registry::entry::Style::{InPlace, Shared};
use crate::registry::entry::{Entry, entry};
use crate::registry::language::Language;
use crate::value::Value;

fn pair(c: &Call<'_>, op: Binary) -> Result<Value> {
    let out = binary(c.dest(), op, &c.term(0)?, &c.term(1)?);
    if op.is_logical() { c.give_alike(out) } else { c.give(out) }
}

fn scaled(c: &Call<'_>, subtract: bool) -> Result<Value> {
    c.give(arithmetic::add_scaled(c.dest(), &c.view(0)?, c.element(1)?, &c.view(2)?, subtract))
}

fn comparison(c: &Call<'_>, op: Comparison) -> Result<Value> {
    let other = match c.get(1) {
        Value::Number(exact) if c.language == Language::Python => Term::Number(*exact),
        _ => c.term(1)?,
    };
    c.give_mask(compare(c.dest(), op, &c.term(0)?, &other))
}

macro_rules! by_number {
    ($names:literal, $op:ident, $doc:literal) => {
        entry(InPlace, $names, $doc, &[("x, value:element -> tensor", |c| pair(c, Binary::$op))])
    };
}

macro_rules! by_tensor {
    ($names:literal, $op:ident, $doc:literal) => {
        entry(InPlace, $names, $doc, &[("x, other -> tensor", |c| pair(c, Binary::$op))])
    };
}

macro_rules! function {
    ($name:literal, $op:ident, $doc:literal) => {
        entry(
            InPlace,
            $name,
            $doc,
            &[
                ("x -> tensor", |c| c.give(unary(c.dest(), Unary::$op, &c.view(0)?))),
                ("x:number => float", |c| Ok(of_number(Unary::$op, c.real(0))?.into())),
            ],
        )
    };
}

macro_rules! comparison {
    ($name:literal, $op:ident, $doc:literal) => {
        entry(Shared, $name, $doc, &[("x, other:term -> mask", |c| comparison(c, Comparison::$op))])
    };
}

fn clamp(c: &Call<'_>) -> Result<Value> {
    let (low, high) = (c.optional(1, Call::element)?, c.optional(2, Call::element)?);
    c.give(arithmetic::clamp(c.dest(), &c.view(0)?, low, high))
}

pub static TABLE: &[Entry] = &[
    entry(
        InPlace,
        "add",
        "x + alpha * other, or x + value.",
        &[
            ("x, alpha:element=1, other -> tensor", |c| scaled(c, false)),
            ("x, value:element -> tensor", |c| pair(c, Binary::Add)),
        ],
    ),
    entry(
        InPlace,
        "csub",
        "x - alpha * other, or x - value.",
        &[
            ("x, alpha:element=1, other -> tensor", |c| scaled(c, true)),
            ("x, value:element -> tensor", |c| pair(c, Binary::Subtract)),
        ],
    ),
    by_number!("mul", Multiply, "x * value."),
    by_number!("div", Divide, "x / value. Integers truncate."),
    by_number!("fmod mod", Fmod, "The remainder of x / value, with the sign of x."),
    by_number!("remainder", Remainder, "The remainder of x / value, with the sign of value."),
    by_number!("lshift", ShiftLeft, "x << value. Floats are multiplied by 2 ** value."),
    by_number!("rshift", ShiftRight, "x >> value. Floats are divided by 2 ** value."),
    by_number!("bitand", And, "x & value."),
    by_number!("bitor", Or, "x | value."),
    by_number!("bitxor", Xor, "x ^ value."),
    by_tensor!("cmul", Multiply, "x * other, element by element."),
    by_tensor!("cdiv", Divide, "x / other, element by element. Integers truncate."),
    by_tensor!("cpow", Power, "x ** other, element by element."),
    by_tensor!("cfmod cmod", Fmod, "The remainder of x / other, with the sign of x."),
    by_tensor!("cremainder", Remainder, "The remainder of x / other, with the sign of other."),
    by_tensor!("clshift", ShiftLeft, "x << other, element by element."),
    by_tensor!("crshift", ShiftRight, "x >> other, element by element."),
    by_tensor!("cbitand", And, "x & other, element by element."),
    by_tensor!("cbitor", Or, "x | other, element by element."),
    by_tensor!("cbitxor", Xor, "x ^ other, element by element."),
    entry(
        InPlace,
        "cmax",
        "The larger of x and other; NaN if either is.",
        &[("x, other:term -> tensor", |c| pair(c, Binary::Max))],
    ),
    entry(
        InPlace,
        "cmin",
        "The smaller of x and other; NaN if either is.",
        &[("x, other:term -> tensor", |c| pair(c, Binary::Min))],
    ),
    entry(
        InPlace,
        "pow",
        "x ** exponent, or base ** x. Within 4 ULP.",
        &[
            ("x, exponent:element -> tensor", |c| pair(c, Binary::Power)),
            ("base:element, x -> tensor", |c| pair(c, Binary::Power)),
            ("base:number, exponent:number => float", |c| Ok(c.real(0).powf(c.real(1)).into())),
        ],
    ),
    entry(
        InPlace,
        "atan2",
        "The angle of the point (other, x). Within 4 ULP.",
        &[
            ("x, other -> tensor", |c| pair(c, Binary::Atan2)),
            ("x:number, other:number => float", |c| Ok(c.real(0).atan2(c.real(1)).into())),
        ],
    ),
    entry(
        InPlace,
        "lerp",
        "x + weight * (end - x).",
        &[
            ("x, end, weight:number -> tensor", |c| {
                c.give(arithmetic::lerp(c.dest(), &c.view(0)?, &c.view(1)?, c.real(2)))
            }),
            ("x:number, end:number, weight:number => float", |c| {
                Ok((c.real(0) + c.real(2) * (c.real(1) - c.real(0))).into())
            }),
        ],
    ),
    entry(
        InPlace,
        "clamp",
        "x, limited to min and max.",
        &[
            ("x, min:element, max:element -> tensor", clamp),
            ("by keyword: x, min:element?, max:element? -> tensor", clamp),
        ],
    ),
    entry(
        InPlace,
        "addcmul",
        "x + value * tensor1 * tensor2.",
        &[("x, value:element=1, tensor1, tensor2 -> tensor", |c| {
            c.give(arithmetic::addcmul(c.dest(), &c.view(0)?, c.element(1)?, &c.view(2)?, &c.view(3)?))
        })],
    ),
    entry(
        InPlace,
        "addcdiv",
        "x + value * tensor1 / tensor2.",
        &[("x, value:element=1, tensor1, tensor2 -> tensor", |c| {
            c.give(arithmetic::addcdiv(c.dest(), &c.view(0)?, c.element(1)?, &c.view(2)?, &c.view(3)?))
        })],
    ),
    function!("abs", Abs, "The absolute value."),
    function!("neg", Neg, "-x."),
    function!("sign", Sign, "-1, 0 or 1, by the sign of x."),
    function!("exp", Exp, "e ** x. Within 2 ULP."),
    function!("log", Log, "The natural logarithm. Within 2 ULP."),
    function!("log1p", Log1p, "log(1 + x), accurate near 0. Within 4 ULP."),
    function!("sin", Sin, "The sine. Within 4 ULP."),
    function!("cos", Cos, "The cosine. Within 4 ULP."),
    function!("tan", Tan, "The tangent. Within 4 ULP."),
    function!("asin", Asin, "The arcsine. Within 4 ULP."),
    function!("acos", Acos, "The arccosine. Within 4 ULP."),
    function!("atan", Atan, "The arctangent. Within 4 ULP."),
    function!("sinh", Sinh, "The hyperbolic sine. Within 4 ULP."),
    function!("cosh", Cosh, "The hyperbolic cosine. Within 4 ULP."),
    function!("tanh", Tanh, "The hyperbolic tangent. Within 4 ULP."),
    function!("sigmoid", Sigmoid, "1 / (1 + exp(-x)). Within 4 ULP."),
    function!("sqrt", Sqrt, "The square root."),
    function!("rsqrt", Rsqrt, "1 / sqrt(x)."),
    function!("cinv", Cinv, "1 / x."),
    function!("round", Round, "The nearest integer; halves go away from zero."),
    function!("ceil", Ceil, "Rounds up."),
    function!("floor", Floor, "Rounds down."),
    function!("trunc", Trunc, "Rounds towards zero."),
    function!("frac", Frac, "The fractional part, with the sign of x."),
    comparison!("lt", Less, "A mask of x < other."),
    comparison!("le", LessEqual, "A mask of x <= other."),
    comparison!("gt", Greater, "A mask of x > other."),
    comparison!("ge", GreaterEqual, "A mask of x >= other."),
    comparison!("eq", Equal, "A mask of x == other."),
    comparison!("ne", NotEqual, "A mask of x != other."),
];
