//! Finds the overload that a call's arguments fit. Nothing here allocates unless the call fails.

use super::call::{Call, common_type};
use super::entry::{Entry, Run, Style};
use super::form::{INT, LONG_STORAGE, OTHER_STORAGE, form};
use super::language::Language;
use super::signature::{Kind, Parameter, Signature};
use crate::error::{Error, Result};
use crate::tensor::Tensor;
use crate::value::Value;
use std::borrow::Cow;

pub(super) const MAX_PARAMETERS: usize = 11;

pub struct Function {
    pub name: &'static str,
    pub entry: &'static Entry,
    /// The entry's, and then that of any forms that only Python has.
    pub doc: Cow<'static, str>,
    pub overloads: Vec<(Signature, Run)>,
}

pub struct Arguments<'a> {
    pub language: Language,
    /// With a method's receiver first.
    pub positional: &'a [Value],
    pub keywords: &'a [(&'a str, Value)],
    pub out: &'a [Value],
    pub is_method: bool,
}

struct Binder<'a> {
    arguments: &'a Arguments<'a>,
    signature: &'a Signature,
    slots: [&'a [Value]; MAX_PARAMETERS],
    /// The parameter that the receiver stands for.
    implied: Option<usize>,
}

impl<'a> Binder<'a> {
    /// Gives `rest` to the parameters from `first` on, skipping optional ones where it must.
    fn bind(&mut self, first: usize, mut rest: &'a [Value], mut keywords_used: usize) -> bool {
        let Arguments { language, keywords, .. } = *self.arguments;
        for (nth, parameter) in self.signature.parameters.iter().enumerate().skip(first) {
            let optional = parameter.default.is_some();
            if let Some((_, value)) = keywords.iter().find(|(name, _)| *name == parameter.name) {
                let fits = parameter.forms & form(value, language) != 0;
                if !(fits || optional && matches!(value, Value::Nil)) {
                    return false;
                }
                self.slots[nth] = if fits { std::slice::from_ref(value) } else { &[] };
                keywords_used += 1;
                continue;
            }
            if self.implied == Some(nth) {
                self.slots[nth] = self.receiver();
                continue;
            }
            let (taken, after) = rest.split_at(self.taken_by(parameter, rest));
            self.slots[nth] = taken;
            match (optional, taken) {
                (false, []) => return false,
                (false, _) => rest = after,
                (true, []) if matches!(rest, [Value::Nil, ..]) && self.bind(nth + 1, &rest[1..], keywords_used) => {
                    return true;
                }
                (true, [_, ..]) if self.bind(nth + 1, after, keywords_used) => return true,
                (true, _) => self.slots[nth] = &[],
            }
        }
        rest.is_empty() && keywords_used == keywords.len()
    }

    #[inline(always)]
    fn bound(&self) -> &[&'a [Value]] {
        &self.slots[..self.signature.parameters.len()]
    }

    #[inline(always)]
    fn receiver(&self) -> &'a [Value] {
        self.arguments.positional.get(..1).unwrap_or_default()
    }

    /// How many values from the start of `rest` a parameter can take.
    #[inline(always)]
    fn taken_by(&self, parameter: &Parameter, rest: &[Value]) -> usize {
        let language = self.arguments.language;
        match rest.first().map_or(0, |first| form(first, language)) & parameter.forms {
            0 => 0,
            INT if parameter.kind.is_variadic() => rest.iter().take_while(|value| form(value, language) == INT).count(),
            LONG_STORAGE | OTHER_STORAGE if parameter.kind == Kind::Storage => match (self.receiver(), &rest[0]) {
                ([Value::Type(dtype) | Value::Tensor(Tensor { dtype, .. })], Value::Storage(storage)) => {
                    usize::from(*dtype == storage.dtype)
                }
                _ => 1,
            },
            _ => 1,
        }
    }

    /// Counting tensors rules out most ways to read a call, before any backtracking.
    #[inline(always)]
    fn bind_all(&mut self, given: &'a [Value]) -> bool {
        let tensors = given.iter().filter(|value| matches!(value, Value::Tensor(_))).count()
            + usize::from(self.implied.is_some());
        let (fewest, most) = self.signature.tensors;
        tensors <= most
            && tensors + self.arguments.keywords.len() >= fewest
            && self.bind_directly(given).unwrap_or_else(|| self.bind(0, given, 0))
    }

    /// The first reading that [`Self::bind`] would try, where each parameter takes what it can. `None` if another could fit.
    #[inline(always)]
    fn bind_directly(&mut self, mut rest: &'a [Value]) -> Option<bool> {
        self.arguments.keywords.is_empty().then_some(())?;
        if self.signature.needs_keyword {
            return Some(false);
        }
        let mut is_only_reading = true;
        for (nth, parameter) in self.signature.parameters.iter().enumerate() {
            if self.implied == Some(nth) {
                self.slots[nth] = self.receiver();
                continue;
            }
            (self.slots[nth], rest) = rest.split_at(self.taken_by(parameter, rest));
            match (parameter.default.is_some(), self.slots[nth]) {
                (false, []) => return is_only_reading.then_some(false),
                (true, []) if matches!(rest, [Value::Nil, ..]) => return None,
                (true, [_, ..]) => is_only_reading = false,
                _ => {}
            }
        }
        (rest.is_empty() || is_only_reading).then_some(rest.is_empty())
    }

    /// The results that the caller gave, if the overload fits.
    #[inline(always)]
    fn fit(&mut self, in_place: bool) -> Option<&'a [Value]> {
        let Arguments { positional, out, .. } = *self.arguments;
        let results = self.signature.results.len();
        if !out.is_empty() {
            return (out.len() == results && !in_place && self.bind_all(positional)).then_some(out);
        }
        if in_place {
            let (receiver, rest) =
                positional.split_at_checked(1).filter(|(receiver, _)| matches!(receiver, [Value::Tensor(_)]))?;
            let source = self.signature.source;
            let fits = |implied| {
                self.implied = implied;
                self.bind_all(rest)
            };
            return (results == 1 && [source, None].into_iter().any(fits)).then_some(receiver);
        }
        let mut given = 0;
        while !self.bind_all(&positional[given..]) {
            (given < results && matches!(positional.get(given), Some(Value::Tensor(_)))).then_some(())?;
            given += 1;
        }
        Some(&positional[..given])
    }
}

impl Function {
    /// `None` if no overload fits. `finish` takes the outcome where it lies, since moving it stalls a small call.
    #[inline(always)]
    pub fn call_then<R>(&self, arguments: &Arguments<'_>, finish: impl FnOnce(Result<Value>) -> R) -> Option<R> {
        let in_place = arguments.is_method && self.entry.style == Style::InPlace;
        let (signature, first) = self.overloads.first()?;
        let mut binder = Binder { arguments, signature, slots: [&[]; MAX_PARAMETERS], implied: None };
        let (dtype, results, run) = match (arguments.positional, arguments.keywords, arguments.out) {
            ([Value::Tensor(x)], [], []) if signature.takes_lone_tensor && !in_place => {
                binder.slots[0] = arguments.positional;
                (x.dtype, &[][..], first)
            }
            _ => {
                let mut overloads = self.overloads.iter();
                let (results, run) = loop {
                    let (signature, run) = overloads.next()?;
                    (binder.signature, binder.implied) = (signature, None);
                    if let Some(results) = binder.fit(in_place) {
                        break (results, run);
                    }
                };
                match common_type(binder.signature, binder.bound(), results) {
                    Ok(dtype) => (dtype, results, run),
                    Err(error) => return Some(finish(Err(self.named_in(error)))),
                }
            }
        };
        Some(
            match run(&Call::new(
                dtype,
                binder.signature,
                binder.bound(),
                results,
                (arguments.language, arguments.is_method),
            )) {
                Ok(Value::Tensor(tensor)) => finish(Ok(Value::Tensor(tensor))),
                other => finish(other.map_err(|error| self.named_in(error))),
            },
        )
    }

    pub fn try_call(&self, arguments: &Arguments<'_>) -> Option<Result<Value>> {
        self.call_then(arguments, |outcome| outcome)
    }

    #[inline]
    pub fn call(&self, arguments: &Arguments<'_>) -> Result<Value> {
        self.try_call(arguments).unwrap_or_else(|| Err(self.mismatch(arguments)))
    }

    #[cold]
    fn named_in(&self, mut error: Box<Error>) -> Box<Error> {
        if let Error::Type(text) | Error::Value(text) | Error::Index(text) | Error::LinAlg(text) = &mut *error {
            *text = format!("{}: {text}", self.name);
        }
        error
    }

    pub fn signatures(&self) -> impl Iterator<Item = String> {
        self.overloads.iter().map(|(signature, _)| signature.describe(self.name))
    }

    #[cold]
    pub fn mismatch(&self, arguments: &Arguments<'_>) -> Box<Error> {
        let hidden =
            usize::from(self.entry.style == Style::Constructor && matches!(arguments.positional, [Value::Type(_), ..]));
        let keywords = arguments.keywords.iter().map(|(name, value)| format!("{name}={}", value.type_name()));
        let out = arguments.out.iter().map(|value| format!("out={}", value.type_name()));
        let given: Vec<_> =
            arguments.positional.iter().skip(hidden).map(Value::type_name).chain(keywords).chain(out).collect();
        let accepted: String = self.signatures().map(|signature| format!("\n    {signature}")).collect();
        let in_place = arguments.is_method && self.entry.style == Style::InPlace;
        let note = if in_place {
            "\nAs a method it works in place: the receiver is the result, and the first tensor unless that is given."
        } else {
            ""
        };
        error!(Type, "no form of {} takes ({}). It accepts:{accepted}{note}", self.name, given.join(", "))
    }
}
