//! Netpbm's PGM and PPM, raw and plain: a magic number, the width, the height, the largest value, and the samples.

use super::raster::{Header, Raster};
use crate::error::Result;
use crate::memory::Array;
use crate::ops::image::picture::Extent;

/// Takes the next decimal number from `rest`, past any spaces and comments.
fn number(rest: &mut &[u8], what: &str) -> Result<usize> {
    *rest = rest.trim_ascii_start();
    while rest.starts_with(b"#") {
        *rest = rest[rest.iter().take_while(|byte| !b"\r\n".contains(byte)).count()..].trim_ascii_start();
    }
    let digits;
    (digits, *rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let value = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
    value.ok_or_else(|| error!(Format, "the file is cut short or corrupt: {what} is not a number"))
}

/// The header, the largest value, and what follows them.
fn open(content: &[u8]) -> Result<(Header, usize, &[u8])> {
    let planes = match content[1] {
        b'2' | b'5' => 1,
        b'3' | b'6' => 3,
        kind => fail!(Format, "unsupported magic number P{}: only PGM and PPM can be read", char::from(kind)),
    };
    let mut rest = &content[2..];
    let (width, height) = (number(&mut rest, "the width")?, number(&mut rest, "the height")?);
    let largest = number(&mut rest, "the largest value")?;
    ensure!((1..=65535).contains(&largest), Format, "the largest value must be from 1 to 65535, not {largest}");
    Ok((Header { planes, extent: Extent::new(height, width)? }, largest, rest.get(1..).unwrap_or_default()))
}

pub fn header(content: &[u8]) -> Result<Header> {
    Ok(open(content)?.0)
}

pub fn decode(content: &[u8]) -> Result<Raster> {
    let (header, largest, mut rest) = open(content)?;
    let (is_plain, is_wide) = (content[1] < b'4', largest > 255);
    let (width, white) = if is_wide { (2, 65535) } else { (1, 255) };
    header.check_room(rest.len(), 1)?;
    let len = header.planes * header.extent.pixels() * width;
    ensure!(is_plain || rest.len() >= len, Format, "the file is cut short: {} of {len} bytes of pixels", rest.len());
    if !is_plain && largest == white {
        return Ok(Raster { header, samples: Array::copy_of(&rest[..len])?, is_wide });
    }
    let mut samples = Array::unfilled(len)?;
    for (nth, sample) in samples.chunks_exact_mut(width).enumerate() {
        let value = match is_plain {
            true => number(&mut rest, "a pixel")?,
            false => rest[nth * width..][..width].iter().fold(0, |high, &low| high << 8 | usize::from(low)),
        };
        ensure!(value <= largest, Format, "a pixel is {value}, but the largest value is given as {largest}");
        sample.copy_from_slice(&((white * value / largest) as u16).to_be_bytes()[2 - width..]);
    }
    Ok(Raster { header, samples, is_wide })
}

pub fn encode(raster: &Raster) -> Vec<u8> {
    let Header { planes, extent: Extent { height, width } } = raster.header;
    [format!("P{}\n{width} {height}\n255\n", if planes == 1 { 5 } else { 6 }).as_bytes(), &raster.samples].concat()
}
