//! JPEG, through `zune-jpeg` and `jpeg-encoder`.

use super::raster::{Header, Raster};
use crate::error::{Error, Result};
use crate::memory::Array;
use crate::ops::image::picture::Extent;
use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// A block of 64 pixels takes at least a bit.
const MOST_PIXELS_PER_BYTE: usize = 64 * 8;
const LONGEST_SIDE: usize = u16::MAX as usize;

fn unreadable(cause: DecodeErrors) -> Box<Error> {
    error!(Format, "the JPEG is cut short, corrupt or of a kind that cannot be read: {}", cause.to_string().trim())
}

fn open(content: &[u8]) -> Result<(Header, JpegDecoder<ZCursor<&[u8]>>)> {
    // Not strict: many files in data sets have stray bytes, which libjpeg passes over too.
    let options =
        DecoderOptions::new_fast().set_strict_mode(false).set_max_width(LONGEST_SIDE).set_max_height(LONGEST_SIDE);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(content), options);
    decoder.decode_headers().map_err(unreadable)?;
    let space = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => ColorSpace::Luma,
        Some(ColorSpace::CMYK | ColorSpace::YCCK) => ColorSpace::CMYK,
        _ => ColorSpace::RGB,
    };
    decoder.set_options(options.jpeg_set_out_colorspace(space));
    let (width, height) = decoder.dimensions().unwrap_or_default();
    Ok((Header { planes: space.num_components(), extent: Extent::new(height, width)? }, decoder))
}

pub fn header(content: &[u8]) -> Result<Header> {
    Ok(open(content)?.0)
}

/// Whether the marker for the end of the picture follows the start of the last scan.
fn is_ended(content: &[u8]) -> bool {
    matches!(content.windows(2).rfind(|pair| matches!(pair, [0xff, 0xd9 | 0xda])), Some([_, 0xd9]))
}

pub fn decode(content: &[u8]) -> Result<Raster> {
    let (header, mut decoder) = open(content)?;
    header.check_room(content.len(), MOST_PIXELS_PER_BYTE)?;
    // Only a strict decoder tells of missing pixels, which the other makes up.
    if !is_ended(content) {
        decoder.set_options(decoder.options().set_strict_mode(true));
    }
    let mut samples = Array::zeroed(header.planes * header.extent.pixels())?;
    decoder.decode_into(&mut samples).map_err(unreadable)?;
    Ok(Raster { header, samples, is_wide: false })
}

pub fn encode(raster: &Raster, quality: i64) -> Result<Vec<u8>> {
    let (mut content, Header { planes, extent: Extent { height, width } }) = (Vec::new(), raster.header);
    ensure!((0..=100).contains(&quality), Value, "the quality must be from 0 to 100, not {quality}");
    ensure!(
        height.max(width) <= LONGEST_SIDE,
        Value,
        "a JPEG's sides are at most {LONGEST_SIDE}, not {height}x{width}"
    );
    let mut encoder = Encoder::new(&mut content, quality.max(1) as u8);
    // As libjpeg does at every quality.
    encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    encoder
        .encode(
            &raster.samples,
            width as u16,
            height as u16,
            if planes == 1 { ColorType::Luma } else { ColorType::Rgb },
        )
        .map_err(|cause| error!(Value, "the picture cannot be written as JPEG: {cause}"))?;
    Ok(content)
}
