//! JPEG, through `zune-jpeg` and `jpeg-encoder`.

use super::raster::{Header, Raster};
use crate::error::{Error, Result};
use crate::memory::Array;
use crate::ops::image::picture::Extent;
use jpeg_encoder::{
    ChromaSubsamplingMethod, ColorType, Encoder, ImageBuffer, JpegColorType, SamplingFactor, rgb_to_ycbcr,
};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// A block of 64 pixels takes at least a bit.
const MOST_PIXELS_PER_BYTE: usize = 64 * 8;
const LONGEST_SIDE: usize = u16::MAX as usize;
/// With colour at half the resolution.
const BLOCK_ROWS: usize = 16;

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
    let mut samples = Array::zeroed(header.samples())?;
    decoder.decode_into(&mut samples).map_err(unreadable)?;
    Ok(Raster { header, samples, is_wide: false })
}

/// RGB pixels, continued down to whole blocks as libjpeg does it. The colour there is that of the last pair of rows,
/// where the encoder would take the last row's alone, and tint the picture's lower edge differently.
struct WholeBlocks<'a> {
    samples: &'a [u8],
    extent: Extent,
}

impl ImageBuffer for WholeBlocks<'_> {
    fn get_jpeg_color_type(&self) -> JpegColorType {
        JpegColorType::Ycbcr
    }

    fn width(&self) -> u16 {
        self.extent.width as u16
    }

    fn height(&self) -> u16 {
        self.extent.height.next_multiple_of(BLOCK_ROWS).min(LONGEST_SIDE) as u16
    }

    fn fill_buffers(&self, y: u16, [luma, blue, red, _]: &mut [Vec<u8>; 4]) {
        let (y, last, length) = (usize::from(y), self.extent.height - 1, 3 * self.extent.width);
        let row = |y: usize| {
            self.samples[y.min(last) * length..][..length]
                .chunks_exact(3)
                .map(|rgb| rgb_to_ycbcr(rgb[0], rgb[1], rgb[2]))
        };
        let colour_row = y.min(last - last % 2 + y % 2);
        luma.extend(row(y).map(|pixel| pixel.0));
        blue.extend(row(colour_row).map(|pixel| pixel.1));
        red.extend(row(colour_row).map(|pixel| pixel.2));
    }
}

/// Rewrites the height in the encoder's frame header, which follows the marker, a length and the precision.
fn declare_height(content: &mut [u8], height: u16) {
    let frame = content.windows(2).position(|pair| pair == [0xff, 0xc0]).expect("the encoder writes a baseline frame");
    content[frame + 5..frame + 7].copy_from_slice(&height.to_be_bytes());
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
    match planes {
        1 => encoder.encode(&raster.samples, width as u16, height as u16, ColorType::Luma),
        _ => encoder.encode_image(WholeBlocks { samples: &raster.samples, extent: raster.header.extent }),
    }
    .map_err(|cause| error!(Value, "the picture cannot be written as JPEG: {cause}"))?;
    declare_height(&mut content, height as u16);
    Ok(content)
}
