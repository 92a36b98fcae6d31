//! The `image` package. Arguments go `x` or width first, and the kernels take rows first.

use crate::context::default_type;
use crate::element::DType;
use crate::error::Result;
use crate::memory::Array;
use crate::ops::copy::{converted, copy};
use crate::ops::image::display::{self, Grid, Range};
use crate::ops::image::draw::{Canvas, Ink, Lettering};
use crate::ops::image::filter::{self, Bell, Overlap};
use crate::ops::image::formats::{self, Encoding};
use crate::ops::image::scale::{self, Mode};
use crate::ops::image::warp::{self, Interpolation, Reading};
use crate::ops::image::{Extent, colour, place, samples};
use crate::registry::call::{Call, number};
use crate::registry::entry::Style::Image;
use crate::registry::entry::{Entry, entry};
use crate::registry::language::Language;
use crate::tensor::{Tensor, View};
use crate::value::Value;

fn numbers(c: &Call<'_>, nth: usize) -> Vec<f64> {
    if c.has(nth) { c.list(nth).iter().map(|item| number(item).to()).collect() } else { Vec::new() }
}

fn real(c: &Call<'_>, nth: usize) -> Option<f64> {
    c.has(nth).then(|| c.real(nth))
}

/// The result, if one was given that is not empty: its size is then the one wanted.
fn destination(c: &Call<'_>) -> Option<View> {
    c.dest().0.filter(|result| result.count() > 0)
}

/// `read` with the arguments `depth, tensortype`, which come second.
fn decoded(c: &Call<'_>, read: &dyn Fn(Option<i64>, DType) -> Result<View>) -> Result<Value> {
    let depth = c.has(1).then(|| c.int(1));
    // Torch7 takes any other depth to mean the file's own.
    ensure!(c.language == Language::Lua || matches!(depth, None | Some(1 | 3)), Value, "depth must be 1, 3 or None");
    let dtype =
        c.optional(2, Call::choice)?.map_or_else(default_type, |nth| [DType::Byte, DType::Float, DType::Double][nth]);
    c.give(read(depth, dtype))
}

fn scale_mode(c: &Call<'_>, nth: usize) -> Result<Mode> {
    Ok([Mode::Simple, Mode::Bilinear, Mode::Bicubic][c.choice(nth)?])
}

/// Scales the first argument to `size` of its extent.
fn scaled(c: &Call<'_>, mode: usize, size: &dyn Fn(Extent) -> Result<Extent>) -> Result<Value> {
    let picture = c.view(0)?;
    c.give(scale::scale(&picture, size(Extent::of(&picture)?)?, scale_mode(c, mode)?))
}

fn cropped(c: &Call<'_>, part: Result<View>) -> Result<Value> {
    let part = part?;
    c.give(match destination(c).filter(|result| result.sizes() != part.sizes()) {
        Some(result) => scale::scale(&part, Extent::of_destination(&result, &part)?, Mode::Bilinear),
        None => converted(&part, part.dtype()),
    })
}

/// Flips the dimension that is `from_end` before the end.
fn mirrored(c: &Call<'_>, from_end: usize) -> Result<Value> {
    let picture = c.view(0)?;
    Extent::of(&picture)?;
    c.give(place::flip(&picture, picture.ndim() - from_end))
}

fn interpolation(c: &Call<'_>, nth: usize) -> Result<Interpolation> {
    Ok([Interpolation::Simple, Interpolation::Bilinear, Interpolation::Bicubic, Interpolation::Lanczos]
        [c.choice(nth)?])
}

/// The arguments `mode, _, clamp_mode, pad_value`, which come third.
fn reading(c: &Call<'_>) -> Result<Reading> {
    let (clamps, pad) = (c.is_first_choice(4)?, real(c, 5));
    ensure!(!clamps || pad.is_none(), Value, "pad_value needs the clamp_mode \"pad\"");
    Ok(Reading { interpolation: interpolation(c, 2)?, clamps, pad: pad.unwrap_or(0.0) })
}

fn transformed(c: &Call<'_>, translation: &[f64], reading: Reading) -> Result<Value> {
    c.give(warp::affine(&c.view(0)?, &c.view(1)?, translation, reading))
}

fn polar(c: &Call<'_>, log: bool) -> Result<Value> {
    let picture = c.view(0)?;
    let extent = destination(c).map(|result| Extent::of_destination(&result, &picture)).transpose()?;
    c.give(warp::polar(&picture, extent, interpolation(c, 1)?, !c.is_first_choice(2)?, log))
}

fn bell(c: &Call<'_>) -> Result<Bell> {
    let side = |nth| c.count(if c.has(nth) { nth } else { 0 });
    let extent = match destination(c) {
        Some(result) => Extent::of(&result)?,
        None => Extent::new(side(5)?, side(4)?)?,
    };
    let sigma = [7, 6].map(|nth| real(c, nth).unwrap_or(c.real(1)));
    Ok(Bell { extent, sigma, mean: [c.real(9), c.real(8)], amplitude: c.real(2), normalize: c.flag(3) })
}

fn morphed(c: &Call<'_>, erodes: bool) -> Result<Value> {
    c.give(filter::morph(&c.view(0)?, c.optional(1, Call::view)?, c.real(2), erodes))
}

/// The arguments `min, max, symmetric, saturate`, from `at`.
fn range(c: &Call<'_>, at: usize) -> Range {
    Range { min: real(c, at), max: real(c, at + 1), symmetric: c.flag(at + 2), saturate: c.flag(at + 3) }
}

fn arranged(c: &Call<'_>, pictures: Result<View>) -> Result<Value> {
    let grid = Grid { padding: c.count(1)?, per_row: c.count(2)?, each: c.flag(3), range: range(c, 4) };
    c.give(grid.arrange(&pictures?, default_type()))
}

fn ink(c: &Call<'_>, nth: usize) -> Result<Option<Ink>> {
    c.optional(nth, |c, nth| Ink::new(&numbers(c, nth)))
}

/// A coordinate or a length in a drawing. One too large for the type is far outside any picture.
fn pixels(c: &Call<'_>, nth: usize) -> i32 {
    c.real(nth) as i32
}

/// Draws on the first argument, or on a copy unless the flag `inplace` is set.
fn drawn(c: &Call<'_>, inplace: usize, draw: &dyn Fn(Canvas) -> Result<()>) -> Result<Value> {
    if c.flag(inplace) {
        return c.done(draw(Canvas::new(c.view(0)?)?));
    }
    let picture = converted(&c.view(0)?, c.dtype)?;
    draw(Canvas::new(picture.clone())?)?;
    c.give(Ok(picture))
}

/// The rows of colour conversions: a name, its description, and the two functions of `colour` that do it.
macro_rules! conversions {
    ($($name:literal, $doc:literal, $convert:ident, $change:ident;)*) => {
        &[$(entry(Image, $name, $doc, &[("src -> tensor", |c| c.give(colour::$convert(&c.view(0)?, colour::$change)))])),*]
    };
}

pub static CONVERSIONS: &[Entry] = conversions! {
    "rgb2yuv", "RGB to YUV.", convert_signed, rgb_to_yuv;
    "yuv2rgb", "YUV to RGB.", convert_signed, yuv_to_rgb;
    "rgb2lab", "sRGB to CIE L*a*b*.", convert_signed, rgb_to_lab;
    "lab2rgb", "CIE L*a*b* to sRGB.", convert_signed, lab_to_rgb;
    "rgb2hsl", "RGB to hue, saturation and lightness.", convert, rgb_to_hsl;
    "hsl2rgb", "Hue, saturation and lightness to RGB.", convert, hsl_to_rgb;
    "rgb2hsv", "RGB to hue, saturation and value.", convert, rgb_to_hsv;
    "hsv2rgb", "Hue, saturation and value to RGB.", convert, hsv_to_rgb;
    "rgb2nrgb", "Divides each colour by the sum of its components.", convert, normalised;
};

#[rustfmt::skip]
pub static TABLE: &[Entry] = &[
    entry(Image, "load", "Reads a PNG, JPEG, PPM or PGM file. A depth of 1 or 3 asks for grey or colour.", &[
        ("filename:text, depth:int?, tensortype:byte|float|double? => Tensor",
            |c| decoded(c, &|depth, dtype| formats::load(&c.path(0), depth, dtype))),
    ]),
    entry(Image, "decompress", "Reads the bytes of a picture file, as load does.", &[
        ("tensor:mask, depth:int?, tensortype:byte|float|double? => Tensor",
            |c| decoded(c, &|depth, dtype| formats::decompress(&c.view(0)?, depth, dtype))),
    ]),
    entry(Image, "getSize", "The planes, height and width of a picture file, without decoding it.", &[
        ("filename:text => Tensor", |c| {
            let header = formats::header(&c.path(0))?;
            let sizes = [header.planes, header.extent.height, header.extent.width].map(|size| size as i64);
            c.give(View::of_array(Array::copy_of(&sizes)?, &[3]))
        }),
    ]),
    entry(Image, "compress", "The bytes of a picture file. Only JPEG has a quality.", &[
        ("tensor, format:png|jpg|jpeg|ppm|pgm, quality:int=75 => Tensor", |c| {
            let jpeg = Encoding::Jpeg { quality: c.int(2) };
            c.give(formats::compress(&c.view(0)?, [Encoding::Png, jpeg, jpeg, Encoding::Ppm, Encoding::Pgm][c.choice(1)?]))
        }),
    ]),
    entry(Image, "scale", "Scales to a width and height, to the size of dst, or to a size: the longer side, \
        'WxH', '^SHORTER', '*FACTOR' or '*N/D'.", &[
        ("src, width:number, height:number, mode:simple|bilinear|bicubic=bilinear -> tensor",
            |c| scaled(c, 3, &|_| Extent::truncated(c.real(2), c.real(1)))),
        ("dst, src, mode:simple|bilinear|bicubic=bilinear => Tensor", |c| {
            let (result, picture) = (c.view(0)?, c.view(1)?);
            c.done(copy(&result, &scale::scale(&picture, Extent::of_destination(&result, &picture)?, scale_mode(c, 2)?)?))
        }),
        ("src, size:number, mode:simple|bilinear|bicubic=bilinear => Tensor",
            |c| scaled(c, 2, &|from| scale::with_longer_side(from, c.real(1)))),
        ("src, size:text, mode:simple|bilinear|bicubic=bilinear => Tensor",
            |c| scaled(c, 2, &|from| scale::described(from, &String::from_utf8_lossy(c.bytes(1))))),
    ]),
    entry(Image, "crop", "Copies the part from offset (x1, y1) up to (x2, y2), or one at the centre or a corner. \
        It is scaled to a result that is not empty. Without x2 and y2, it has the result's size, or runs to the end.", &[
        ("src, x1:number, y1:number, x2:number, y2:number -> tensor", |c| {
            let sizes = [c.real(4) - c.real(2), c.real(3) - c.real(1)].map(|size| size as i64);
            cropped(c, place::crop(&c.view(0)?, [c.int(2), c.int(1)], sizes))
        }),
        ("src, x1:int, y1:int -> tensor", |c| {
            let (picture, corner) = (c.view(0)?, [c.int(2), c.int(1)]);
            let (extent, [top, left]) = match destination(c) {
                Some(result) => (Extent::of(&result)?, [0, 0]),
                None => (Extent::of(&picture)?, corner),
            };
            let sizes = [(extent.height as i64).saturating_sub(top), (extent.width as i64).saturating_sub(left)];
            cropped(c, place::crop(&picture, corner, sizes))
        }),
        ("src, format:c|tl|tr|bl|br, width:int, height:int -> tensor", |c| {
            let halves = [[1, 1], [0, 0], [0, 2], [2, 0], [2, 2]][c.choice(1)?];
            cropped(c, place::crop_aligned(&c.view(0)?, halves, [c.int(3), c.int(2)]))
        }),
    ]),
    entry(Image, "translate", "Moves a picture right by x and down by y, leaving zeros.", &[
        ("src, x:int, y:int -> tensor", |c| c.give(place::translate(&c.view(0)?, [c.int(2), c.int(1)]))),
    ]),
    entry(Image, "hflip", "Exchanges left and right.", &[("src -> tensor", |c| mirrored(c, 1))]),
    entry(Image, "vflip", "Exchanges top and bottom.", &[("src -> tensor", |c| mirrored(c, 2))]),
    entry(Image, "flip", "Reverses one dimension of any tensor.", &[
        ("src, dim:position -> tensor", |c| {
            let x = c.view(0)?;
            c.give(place::flip(&x, c.dim(1, &x)?))
        }),
    ]),
    entry(Image, "rotate", "Turns a picture anticlockwise about its centre by theta radians, leaving zeros.", &[
        ("src, theta:number, mode:simple|bilinear=simple -> tensor",
            |c| c.give(warp::rotate(&c.view(0)?, c.real(1), interpolation(c, 2)?))),
    ]),
    entry(Image, "polar", "To polar coordinates: rows are angles and columns are radii.", &[
        ("src, interpolation:simple|bilinear=simple, mode:valid|full=valid -> tensor", |c| polar(c, false)),
    ]),
    entry(Image, "logpolar", "To polar coordinates with radii that grow exponentially.", &[
        ("src, interpolation:simple|bilinear=simple, mode:valid|full=valid -> tensor", |c| polar(c, true)),
    ]),
    entry(Image, "warp", "Reads each pixel where a field of 2 x height x width says, y first: as an offset from the \
        pixel, or else from the corner.", &[
        ("src, field:any, mode:simple|bilinear|bicubic|lanczos=bilinear, offset:flag=true, clamp_mode:clamp|pad=clamp, \
          pad_value:number? -> tensor", |c| c.give(warp::warp(&c.view(0)?, &c.view(1)?, c.flag(3), reading(c)?))),
    ]),
    entry(Image, "affinetransform", "Reads each pixel at centre + matrix @ (position - centre) - translation, y first.", &[
        ("src, matrix:any, mode:simple|bilinear|bicubic|lanczos=bilinear, translation:numbers?, \
          clamp_mode:clamp|pad=clamp, pad_value:number? -> tensor",
            |c| transformed(c, &if c.has(3) { numbers(c, 3) } else { vec![0.0; 2] }, reading(c)?)),
        ("src, matrix:any, mode:simple|bilinear|bicubic|lanczos=bilinear, translation:any, \
          clamp_mode:clamp|pad=clamp, pad_value:number? -> tensor",
            |c| transformed(c, converted(&c.view(3)?, DType::Double)?.elements(), reading(c)?)),
    ]),
    entry(Image, "rgb2y", "The luminance, as one plane.", &[("src -> tensor", |c| c.give(colour::luma(&c.view(0)?)))]),
    entry(Image, "y2jet", "Colours levels, from 1 to the largest, from blue to red.", &[
        ("src -> tensor", |c| c.give(colour::levels_to_jet(&c.view(0)?))),
    ]),
    entry(Image, "colormap", "n x 3 colours that are easy to tell apart.", &[
        ("n:count => Tensor", |c| c.give(colour::distinct_map(c.count(0)?, c.dtype))),
    ]),
    entry(Image, "jetColormap", "n x 3 colours from blue to red.", &[
        ("n:count => Tensor", |c| c.give(colour::jet_map(c.count(0)?, c.dtype))),
    ]),
    entry(Image, "gaussian", "A Gaussian kernel. Sigmas and means are parts of its size.", &[
        ("size:count=3, sigma:number=0.25, amplitude:number=1, normalize:flag=false, width:count?, height:count?, \
          sigma_horz:number?, sigma_vert:number?, mean_horz:number=0.5, mean_vert:number=0.5 -> new",
            |c| c.give(bell(c)?.gaussian(c.dtype))),
    ]),
    entry(Image, "laplacian", "A Laplacian of a Gaussian. Sigmas and means are parts of its size.", &[
        ("size:count=3, sigma:number=0.1, amplitude:number=1, normalize:flag=false, width:count?, height:count?, \
          sigma_horz:number?, sigma_vert:number?, mean_horz:number=0.5, mean_vert:number=0.5 -> new",
            |c| c.give(bell(c)?.laplacian(c.dtype))),
    ]),
    entry(Image, "gaussian1D", "A Gaussian kernel of one dimension.", &[
        ("size:count=3, sigma:number=0.25, amplitude:number=1, normalize:flag=false, mean:number=0.5 -> new", |c| {
            let extent = Extent::new(1, destination(c).map_or(c.count(0)?, |result| result.count()))?;
            let (sigma, mean) = ([1.0, c.real(1)], [0.5, c.real(4)]);
            let row = Bell { extent, sigma, mean, amplitude: c.real(2), normalize: c.flag(3) }.gaussian(c.dtype)?;
            c.give(Ok(row.with(row.select(0, 0))))
        }),
    ]),
    entry(Image, "convolve", "Convolves each plane with the kernel, or with its own plane of it.", &[
        ("src, kernel:any, mode:valid|full|same=valid -> tensor", |c| {
            c.give(filter::convolve(&c.view(0)?, &c.view(1)?, [Overlap::Valid, Overlap::Full, Overlap::Same][c.choice(2)?]))
        }),
    ]),
    entry(Image, "gaussianpyramid", "The picture at each scale, blurred from one to the next.", &[
        ("src, scales:numbers => list[Tensor]", |c| {
            let levels = filter::pyramid(&c.view(0)?, &numbers(c, 1))?;
            Ok(Value::List(levels.into_iter().map(|level| Tensor::owning(level).into()).collect()))
        }),
    ]),
    entry(Image, "lcn", "Local contrast normalisation of a grey picture, where the kernel fits, in Double.", &[
        ("src, kernel:any? => Tensor", |c| c.give(filter::normalise_contrast(&c.view(0)?, c.optional(1, Call::view)?))),
    ]),
    entry(Image, "erode", "Erodes a picture of 0s and 1s, by a 3x3 square unless a kernel is given.", &[
        ("src, kernel:any?, pad:number=1 => Tensor", |c| morphed(c, true)),
    ]),
    entry(Image, "dilate", "Dilates a picture of 0s and 1s, by a 3x3 square unless a kernel is given.", &[
        ("src, kernel:any?, pad:number=0 => Tensor", |c| morphed(c, false)),
    ]),
    entry(Image, "minmax", "Stretches values so that min becomes 0 and max becomes 1.", &[
        ("tensor:any, min:number?, max:number?, symm:flag=false, saturate:flag=false, inplace:flag=false -> new", |c| {
            let x = c.view(0)?;
            if c.flag(5) && c.result(0).is_none() {
                return c.done(copy(&x, &range(c, 1).apply(&x, x.dtype())?));
            }
            c.give(range(c, 1).apply(&x, c.dtype))
        }),
    ]),
    entry(Image, "toDisplayTensor", "One picture from 0 to 1 that shows a picture, or several in rows of nrow.", &[
        ("input, padding:count=0, nrow:count=6, scaleeach:flag=false, min:number?, max:number?, symmetric:flag=false, \
          saturate:flag=true => Tensor", |c| arranged(c, c.view(0))),
        ("input:tensors, padding:count=0, nrow:count=6, scaleeach:flag=false, min:number?, max:number?, \
          symmetric:flag=false, saturate:flag=true => Tensor", |c| arranged(c, display::stacked(&c.views(0)?))),
    ]),
    entry(Image, "drawRect", "Draws the outline through two corner pixels. Colours run from 0 to 255.", &[
        ("src, x1:number, y1:number, x2:number, y2:number, lineWidth:count=1, color:numbers?, inplace:flag=false => Tensor", |c| {
            let corners = [1, 2, 3, 4].map(|nth| pixels(c, nth).saturating_sub(c.base() as i32));
            drawn(c, 7, &|canvas| canvas.rectangle(corners, pixels(c, 5), ink(c, 6)?.unwrap_or(Ink::RED)))
        }),
    ]),
    entry(Image, "drawText", "Writes text from offset (x, y), in letters of 6 x 8 times size. Colours run from 0 to 255.", &[
        ("src, text:text, x:number=1, y:number=1, color:numbers?, bg:numbers?, size:count=1, wrap:flag=true, \
          inplace:flag=false => Tensor", |c| {
            let (ink, background) = (ink(c, 4)?.unwrap_or(Ink::RED), ink(c, 5)?);
            let lettering = Lettering { ink, background, size: pixels(c, 6), wraps: c.flag(7) };
            drawn(c, 8, &|canvas| canvas.text(&String::from_utf8_lossy(c.bytes(1)), [pixels(c, 3), pixels(c, 2)], &lettering))
        }),
    ]),
    entry(Image, "lena", "A sample picture in colour, 3x512x512.", &[
        ("=> Tensor", |c| c.give(samples::still_life(Extent::new(512, 512)?, c.dtype))),
    ]),
    entry(Image, "fabio", "A sample picture in grey, 257x271.", &[
        ("=> Tensor", |c| {
            let grey = colour::luma(&samples::still_life(Extent::new(257, 271)?, c.dtype)?)?;
            c.give(Ok(grey.with(grey.select(0, 0))))
        }),
    ]),
];
