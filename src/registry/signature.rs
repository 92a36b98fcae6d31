//! The table's notation for an overload: `x, alpha:element=1, y, dim:position? -> tensor, indices`.
//!
//! A parameter is a name (its keyword), a kind (a tensor unless given), and `=default` or `?` if it is optional. After
//! the arrow come the tensor results, which a caller may supply as leading arguments or as `out`. An overload without any
//! says what it returns after `=>`, for the stubs. One that starts with `by keyword:` fits only a call that has a keyword.

use super::form::*;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Of the call's one element type.
    Tensor,
    /// A tensor of any type.
    Any,
    /// A `ByteTensor`; as a result, also one of the call's type.
    Mask,
    /// A `LongTensor` of positions, counted as the language counts.
    Indices,
    /// The same as an `IntTensor`.
    Pivots,
    /// A `LongTensor` that is not shifted.
    Longs,
    /// A result of its own type, else of `dtype`, else of the default type.
    New,
    Tensors,
    /// Two tensors of any types.
    Pair,
    /// Of the call's element type.
    Storage,
    Anystorage,
    /// A number that the call's element type must hold.
    Element,
    /// A tensor or an element.
    Term,
    Number,
    Int,
    /// An int that is not negative.
    Count,
    /// A dimension, index or offset, counted as the language counts.
    Position,
    /// Separate ints, or one list or `LongStorage` of them.
    Sizes,
    Positions,
    /// One list or `LongStorage` of ints.
    Ints,
    /// One int, or one list of them.
    Axes,
    /// A list of numbers.
    Numbers,
    Flag,
    Text,
    /// One of the words between the bars.
    Choice(&'static str),
    Generator,
    Dtype,
    File,
}

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    /// `Nil` for one that is optional without a default.
    pub default: Option<Value>,
    /// The [forms](form) that its kind accepts.
    pub forms: u32,
}

pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub results: Vec<Kind>,
    pub returns: &'static str,
    /// The parameter that an in-place method's receiver can stand for.
    pub source: Option<usize>,
    /// The fewest and the most tensors that the parameters take.
    pub tensors: (usize, usize),
    /// Whether one tensor is a whole call, which then needs no matching.
    pub takes_lone_tensor: bool,
    pub needs_keyword: bool,
}

impl Kind {
    fn parse(text: &'static str) -> Self {
        use Kind::*;
        #[rustfmt::skip]
        const NAMED: &[(&str, Kind)] = &[
            ("tensor", Tensor), ("any", Any), ("mask", Mask), ("indices", Indices), ("pivots", Pivots), ("longs", Longs),
            ("new", New), ("tensors", Tensors), ("storage", Storage), ("anystorage", Anystorage), ("element", Element),
            ("term", Term), ("number", Number), ("int", Int), ("count", Count), ("position", Position), ("sizes", Sizes),
            ("positions", Positions), ("ints", Ints), ("numbers", Numbers), ("flag", Flag), ("text", Text),
            ("generator", Generator), ("dtype", Dtype), ("file", File), ("pair", Pair), ("axes", Axes),
        ];
        if text.contains('|') {
            Choice(text)
        } else {
            NAMED.iter().find(|(name, _)| *name == text).expect("a known kind").1
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Choice(words) => words.into(),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    #[inline]
    pub fn is_variadic(self) -> bool {
        matches!(self, Self::Sizes | Self::Positions)
    }

    /// Element types are compared later, for a better message.
    fn forms(self) -> u32 {
        match self {
            Self::Tensor | Self::Any => TENSORS,
            Self::Mask => BYTES,
            Self::Indices | Self::Longs => LONGS,
            Self::Pivots | Self::New => 0,
            Self::Tensors | Self::Pair => TENSOR_LIST,
            Self::Storage | Self::Anystorage => LONG_STORAGE | OTHER_STORAGE,
            Self::Term => TENSORS | ELEMENTS,
            Self::Element => ELEMENTS,
            Self::Number => INT | FRACTION,
            Self::Int | Self::Count | Self::Position => INT,
            Self::Sizes | Self::Positions => INT | INT_LIST | LONG_STORAGE,
            Self::Axes => INT | INT_LIST,
            Self::Ints => INT_LIST | LONG_STORAGE,
            Self::Numbers => ELEMENT_LIST,
            Self::Flag => FLAG,
            Self::Text | Self::Choice(_) => TEXT,
            Self::Dtype => TEXT | TYPE,
            Self::Generator => GENERATOR,
            Self::File => FILE,
        }
    }

    fn label(self) -> String {
        match self {
            Self::Tensor | Self::Any => "Tensor".into(),
            Self::Mask => "ByteTensor".into(),
            Self::Indices | Self::Longs => "LongTensor".into(),
            Self::Tensors => "list of Tensor".into(),
            Self::Storage | Self::Anystorage => "Storage".into(),
            Self::Element => "number".into(),
            Self::Term => "Tensor or number".into(),
            Self::Count | Self::Position => "int".into(),
            Self::Sizes | Self::Positions => "int...".into(),
            Self::Axes => "int or ints".into(),
            Self::Flag => "bool".into(),
            Self::Text => "string".into(),
            other => other.name(),
        }
    }
}

impl Parameter {
    fn parse(text: &'static str) -> Self {
        let (text, default) = text.split_once('=').map_or((text, None), |(text, default)| (text, Some(default)));
        let (text, optional) = text.strip_suffix('?').map_or((text, false), |text| (text, true));
        let (name, kind) = text.split_once(':').unwrap_or((text, "tensor"));
        let literal = |text: &str| {
            text.parse::<i64>()
                .map(Value::from)
                .or(text.parse::<f64>().map(Value::from))
                .or(text.parse::<bool>().map(Value::from))
                .unwrap_or_else(|_| text.as_bytes().into())
        };
        let kind = Kind::parse(kind);
        Self { name, kind, forms: kind.forms(), default: default.map(literal).or(optional.then_some(Value::Nil)) }
    }

    fn describe(&self) -> String {
        let plain = format!("{}: {}", self.name, self.kind.label());
        match &self.default {
            None => plain,
            Some(Value::Number(default)) => format!("[{plain} = {default}]"),
            Some(Value::Bool(default)) => format!("[{plain} = {}]", if *default { "True" } else { "False" }),
            Some(Value::Text(default)) => format!("[{plain} = {}]", String::from_utf8_lossy(default)),
            Some(_) => format!("[{plain}]"),
        }
    }
}

impl Signature {
    pub(super) fn parse(text: &'static str) -> Self {
        let (text, needs_keyword) = text.strip_prefix("by keyword:").map_or((text, false), |rest| (rest, true));
        let (text, returns) = text.split_once("=> ").unwrap_or((text, ""));
        let (parameters, results) = text.split_once("-> ").unwrap_or((text, ""));
        let list = |text: &'static str| text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let parameters: Vec<_> = list(parameters).map(Parameter::parse).collect();
        let source = parameters.iter().position(|parameter| parameter.kind == Kind::Tensor);
        let takers = parameters.iter().filter(|parameter| parameter.forms & TENSORS != 0);
        let required = takers.clone().filter(|parameter| parameter.default.is_none() && parameter.kind != Kind::Term);
        let tensors = (required.count(), takers.count());
        let takes_lone_tensor = source == Some(0) && parameters[1..].iter().all(|other| other.default.is_some());
        Self {
            parameters,
            results: list(results).map(Kind::parse).collect(),
            returns,
            source,
            tensors,
            takes_lone_tensor,
            needs_keyword,
        }
    }

    pub fn describe(&self, name: &str) -> String {
        let results = self.results.iter().map(|_| "[result]".to_owned());
        format!(
            "{name}({})",
            results
                .chain(self.parameters.iter().filter(|parameter| parameter.name != "class").map(Parameter::describe))
                .collect::<Vec<_>>()
                .join(", ")
        )
    }
}
