//! Picture files. They are told apart by their content, and never by their names.

mod jpeg;
mod png;
mod pnm;
mod raster;

pub use raster::Header;

use super::colour;
use crate::element::DType;
use crate::error::{Error, Result};
use crate::ops::copy::dense;
use crate::parallel;
use crate::tensor::View;
use raster::Raster;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

/// Work that is always long enough to let the host's other threads go on.
const LONG: usize = 1 << 30;
/// The work of coding one sample.
const SAMPLE_COST: usize = 32;

#[derive(Clone, Copy)]
pub enum Encoding {
    Png,
    Jpeg { quality: i64 },
    Ppm,
    Pgm,
}

struct Decoder {
    header: fn(&[u8]) -> Result<Header>,
    decode: fn(&[u8]) -> Result<Raster>,
}

impl Decoder {
    fn run(self, content: impl Deref<Target = [u8]> + Send + 'static) -> Result<Raster> {
        parallel::abandonable(SAMPLE_COST * (self.header)(&content)?.samples(), move || (self.decode)(&content))
    }
}

fn decoder(content: &[u8]) -> Option<Decoder> {
    match content {
        [0x89, b'P', b'N', b'G', ..] => Some(Decoder { header: png::header, decode: png::decode }),
        [0xff, 0xd8, 0xff, ..] => Some(Decoder { header: jpeg::header, decode: jpeg::decode }),
        [b'P', b'1'..=b'7', ..] => Some(Decoder { header: pnm::header, decode: pnm::decode }),
        _ => None,
    }
}

/// Reads no further than the first bytes of what is not a picture.
fn with_file<T: Send>(path: &Path, read: impl FnOnce(Decoder, Vec<u8>) -> Result<T> + Send) -> Result<T> {
    parallel::run(LONG, || {
        let (mut file, mut content) = (std::fs::File::open(path).map_err(Error::at_path(path))?, Vec::new());
        file.by_ref().take(4).read_to_end(&mut content).map_err(Error::at_path(path))?;
        let Some(decoder) = decoder(&content) else {
            fail!(Format, "unable to determine image type for file {}: it is not PNG, JPEG, PPM or PGM", path.display())
        };
        file.read_to_end(&mut content).map_err(Error::at_path(path))?;
        read(decoder, content).map_err(|error| match *error {
            Error::Format(text) | Error::Value(text) => error!(Format, "{}: {text}", path.display()),
            _ => error,
        })
    })
}

/// A depth of 1 or 3 asks for grey or for colour, without alpha. Grey that comes from colour has two dimensions.
fn planes(raster: &Raster, depth: Option<i64>, dtype: DType) -> Result<View> {
    match (depth, raster.header.planes) {
        (Some(1), 1 | 2) => raster.planes(&[0], dtype),
        (Some(3), 1 | 2) => raster.planes(&[0, 0, 0], dtype),
        (Some(3), _) => raster.planes(&[0, 1, 2], dtype),
        (Some(1), _) => colour::luma(&raster.planes(&[0, 1, 2], dtype)?).map(|grey| grey.with(grey.select(0, 0))),
        (_, all) => raster.planes(&[0, 1, 2, 3][..all], dtype),
    }
}

pub fn load(path: &Path, depth: Option<i64>, dtype: DType) -> Result<View> {
    with_file(path, |decoder, content| planes(&decoder.run(content)?, depth, dtype))
}

pub fn header(path: &Path) -> Result<Header> {
    with_file(path, |decoder, content| (decoder.header)(&content))
}

pub fn decompress(bytes: &View, depth: Option<i64>, dtype: DType) -> Result<View> {
    // A copy, since the decoders rely on bytes that no other thread changes.
    let content = crate::memory::Array::copy_of(&dense::<u8>(bytes)?)?;
    let Some(decoder) = decoder(&content) else { fail!(Format, "the bytes are not PNG, JPEG, PPM or PGM") };
    parallel::run(LONG, || planes(&decoder.run(content)?, depth, dtype))
}

pub fn compress(picture: &View, encoding: Encoding) -> Result<View> {
    let (name, allowed, wanted): (_, &[usize], _) = match encoding {
        Encoding::Png => ("PNG", &[1, 3, 4], "1, 3 or 4 planes"),
        Encoding::Jpeg { .. } => ("JPEG", &[1, 3], "1 or 3 planes"),
        Encoding::Ppm => ("PPM", &[3], "3 planes"),
        Encoding::Pgm => ("PGM", &[1], "1 plane"),
    };
    let header = Header::of(picture)?;
    ensure!(allowed.contains(&header.planes), Value, "{name} holds {wanted}, but the picture is {}", picture.shape());
    let raster = Raster::of(picture, header)?;
    let content = parallel::abandonable(SAMPLE_COST * header.samples(), move || match encoding {
        Encoding::Png => png::encode(&raster),
        Encoding::Jpeg { quality } => jpeg::encode(&raster, quality),
        Encoding::Ppm | Encoding::Pgm => Ok(pnm::encode(&raster)),
    })?;
    View::of_array(crate::memory::Array::copy_of(&content)?, &[content.len()])
}
