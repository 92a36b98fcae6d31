//! Torch7's text for tensors and storages.

use super::layout::{Dims, Layout};
use super::view::View;
use crate::element::Scalar;
use crate::error::Result;

const LINE_WIDTH: usize = 80;
/// Above this many elements, a brief text shows only the edges.
const BRIEF_ELEMENTS: usize = 1000;
const EDGE: usize = 3;
/// More than anyone reads, and few enough that the text fits in memory.
const MAX_ELEMENTS: usize = 1 << 26;

#[derive(Clone, Copy)]
pub struct Style {
    /// What the first slice and column are called.
    pub base: usize,
    pub brief: bool,
    /// Called for each line, and fails if the user has asked to stop.
    pub check_interrupt: fn() -> Result<()>,
}

/// C's `%.{digits}e`.
fn exponential(value: f64, digits: usize) -> String {
    let text = format!("{value:.digits$e}");
    let (mantissa, exponent) = text.split_once('e').expect("a finite number has an exponent");
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().expect("an exponent is an integer"))
}

/// C's `%.{digits}g`.
pub fn general(value: f64, digits: usize) -> String {
    if !value.is_finite() {
        let sign = if value.is_sign_negative() { "-" } else { "" };
        return format!("{sign}{}", if value.is_nan() { "nan" } else { "inf" });
    }
    let scientific = exponential(value, digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("just written");
    let trimmed = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    match exponent.parse::<i32>().expect("just written") {
        power if power < -4 || power >= digits as i32 => format!("{}e{exponent}", trimmed(mantissa)),
        power => trimmed(&format!("{value:.*}", (digits as i32 - 1 - power) as usize)),
    }
}

enum Notation {
    Integer,
    Exponential,
    Fixed,
}

/// One format serves a whole tensor.
struct Format {
    notation: Notation,
    width: usize,
    scale: f64,
}

impl Format {
    fn fitting(values: impl Iterator<Item = f64>) -> Self {
        let (mut whole, mut least, mut most) = (true, f64::INFINITY, 0f64);
        for value in values {
            whole &= value == value.ceil();
            (least, most) = (least.min(value.abs()), most.max(value.abs()));
        }
        let digits = |magnitude: f64| if magnitude == 0.0 { 1.0 } else { magnitude.log10().floor() + 1.0 };
        let (low, high) = (digits(least.min(most)), digits(most));
        let (notation, width, scale) = match () {
            _ if whole && high > 9.0 => (Notation::Exponential, 11, 1.0),
            _ if whole => (Notation::Integer, high as usize + 1, 1.0),
            _ if high - low > 4.0 || high.is_infinite() => {
                (Notation::Exponential, 11 + usize::from(high.abs().max(low.abs()) > 99.0), 1.0)
            }
            _ if !(0.0..=5.0).contains(&high) => (Notation::Fixed, 7, 10f64.powf(high - 1.0).max(f64::MIN_POSITIVE)),
            _ => (Notation::Fixed, (high as usize + 6).max(7), 1.0),
        };
        Self { notation, width, scale }
    }

    fn cell(&self, value: Option<Scalar>) -> String {
        let text = match (value.map(|value| value.to::<f64>() / self.scale), &self.notation) {
            (None, _) => "...".to_owned(),
            (Some(value), _) if value.is_nan() => "nan".to_owned(),
            (Some(value), _) if value.is_infinite() => general(value, 1),
            (Some(value), Notation::Integer) => (value as i64).to_string(),
            (Some(value), Notation::Exponential) => exponential(value, 4),
            (Some(value), Notation::Fixed) => format!("{value:.4}"),
        };
        format!("{text:>0$}", self.width)
    }

    fn scale_line(&self) -> Option<String> {
        (self.scale != 1.0).then(|| format!("{} *\n", general(self.scale, 6)))
    }
}

/// The positions to show along a dimension; `None` stands for those left out.
fn shown(size: usize, edge: Option<usize>) -> Vec<Option<usize>> {
    match edge {
        Some(edge) if size > 2 * edge => {
            (0..edge).map(Some).chain([None]).chain((size - edge..size).map(Some)).collect()
        }
        _ => (0..size).map(Some).collect(),
    }
}

fn write_vector(text: &mut String, vector: &View, edge: Option<usize>, style: Style) -> Result<()> {
    let values: Vec<_> = shown(vector.count(), edge).into_iter().map(|nth| nth.map(|nth| vector.get(nth))).collect();
    let format = Format::fitting(values.iter().flatten().map(|value| value.to()));
    text.extend(format.scale_line());
    values.into_iter().try_for_each(|value| (style.check_interrupt)().map(|()| *text += &(format.cell(value) + "\n")))
}

struct Grid {
    rows: Vec<Option<usize>>,
    columns: Vec<Option<usize>>,
    width: usize,
}

impl Grid {
    fn values<'a>(&'a self, matrix: &'a View) -> impl Iterator<Item = f64> + 'a {
        let row = move |row: &'a usize| {
            self.columns.iter().flatten().map(move |column| matrix.get(row * self.width + column).to())
        };
        self.rows.iter().flatten().flat_map(row)
    }

    fn write(&self, text: &mut String, matrix: &View, format: &Format, indent: &str, style: Style) -> Result<()> {
        let per_line = (LINE_WIDTH - indent.len()) / (format.width + 1);
        let per_line = if self.columns.contains(&None) { self.columns.len() } else { per_line };
        let mut row_indent = indent.to_owned();
        row_indent.extend(format.scale_line().map(|_| ' '));
        text.push_str(indent);
        for (block, columns) in self.columns.chunks(per_line).enumerate() {
            if per_line < self.columns.len() {
                let first = block * per_line + style.base;
                let gap = if block > 0 { "\n" } else { "" };
                text.push_str(&format!("{gap}Columns {first} to {}\n{indent}", first + columns.len() - 1));
            }
            text.extend(format.scale_line().map(|line| line + &row_indent));
            for (nth, row) in self.rows.iter().enumerate() {
                (style.check_interrupt)()?;
                let value = |column: &Option<usize>| {
                    row.zip(*column).map(|(row, column)| matrix.get(row * self.width + column))
                };
                let cells: Vec<_> = columns.iter().map(|column| format.cell(value(column))).collect();
                text.extend([if nth > 0 { &row_indent } else { "" }, &cells.join(" "), "\n"]);
            }
        }
        Ok(())
    }
}

/// The `nth` matrix of a tensor and its leading indices, the first of which changes fastest.
fn matrix_at(x: &View, mut nth: usize) -> (Dims, View) {
    let mut indices = Dims::new();
    let mut layout: Layout = (**x).clone();
    for &size in &x.sizes()[..x.ndim() - 2] {
        indices.push(nth % size);
        layout = layout.select(0, nth % size);
        nth /= size;
    }
    (indices, x.with(layout))
}

fn write_matrices(text: &mut String, x: &View, edge: Option<usize>, style: Style) -> Result<()> {
    let (height, width) = (x.sizes()[x.ndim() - 2], x.sizes()[x.ndim() - 1]);
    let grid = Grid { rows: shown(height, edge), columns: shown(width, edge), width };
    let matrices = shown(x.count() / (height * width), edge.map(|_| 2));
    let values = |&nth: &usize| grid.values(&matrix_at(x, nth).1).collect::<Vec<_>>();
    let format = Format::fitting(matrices.iter().flatten().flat_map(values));
    if x.ndim() == 2 {
        return grid.write(text, x, &format, "", style);
    }
    for (place, nth) in matrices.into_iter().enumerate() {
        text.push_str(if place > 0 { "\n" } else { "" });
        let Some((indices, matrix)) = nth.map(|nth| matrix_at(x, nth)) else {
            text.push_str("...\n");
            continue;
        };
        let header: String = indices.iter().map(|index| format!("{},", index + style.base)).collect();
        text.push_str(&format!("({header}.,.) = \n"));
        grid.write(text, &matrix, &format, " ", style)?;
    }
    Ok(())
}

/// `family` is `Tensor` or `Storage`.
pub fn to_text(x: &View, family: &str, style: Style) -> Result<String> {
    let edge = (style.brief && x.count() > BRIEF_ELEMENTS).then_some(EDGE);
    ensure!(
        style.brief || x.count() <= MAX_ELEMENTS,
        Value,
        "{} elements are too many to print in full; the limit is {MAX_ELEMENTS}",
        x.count()
    );
    if edge.is_none() && x.count() > BRIEF_ELEMENTS {
        crate::memory::probe(x.count() * 64)?;
    }
    let mut text = String::new();
    match x.ndim() {
        0 => {}
        1 => write_vector(&mut text, x, edge, style)?,
        _ => write_matrices(&mut text, x, edge, style)?,
    }
    let size = match (x.ndim(), family) {
        (0, "Tensor") => "with no dimension".to_owned(),
        (0, _) => "of size 0".to_owned(),
        _ => format!("of size {}", x.shape()),
    };
    Ok(format!("{text}[torch.{}{family} {size}]\n", x.dtype()))
}

#[cfg(test)]
mod tests {
    use super::general;

    #[test]
    fn general_matches_c() {
        let cases = [
            (0.1, 17, "0.10000000000000001"),
            (1e17, 17, "1e+17"),
            (1e-5, 6, "1e-05"),
            (-0.0, 9, "-0"),
            (100.0, 6, "100"),
        ];
        for (value, digits, text) in cases {
            assert_eq!(general(value, digits), text);
        }
    }
}
