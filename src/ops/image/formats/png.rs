//! PNG, through the `png` crate.

use super::raster::{Header, Raster};
use crate::error::Result;
use crate::memory::Array;
use crate::ops::image::picture::Extent;
use png::{BitDepth, ColorType, Compression, Decoder, Encoder, Reader, Transformations};
use std::io::Cursor;

/// Deflate shrinks by at most 1032 to 1, and a pixel takes at least a bit.
const MOST_PIXELS_PER_BYTE: usize = 1032 * 8;

fn open(content: &[u8]) -> Result<(Header, Reader<Cursor<&[u8]>>)> {
    let mut decoder = Decoder::new(Cursor::new(content));
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    // The words in brackets are Torch7's, which scripts look for.
    let reader = decoder
        .read_info()
        .map_err(|cause| error!(Format, "the PNG's header is cut short or corrupt (Error during init_io): {cause}"))?;
    let info = reader.info();
    // Only a palette's transparency becomes a plane. One transparent colour of a grey or RGB file does not.
    let colour = if info.color_type == ColorType::Indexed { reader.output_color_type().0 } else { info.color_type };
    Ok((Header { planes: colour.samples(), extent: Extent::new(info.height as usize, info.width as usize)? }, reader))
}

pub fn header(content: &[u8]) -> Result<Header> {
    Ok(open(content)?.0)
}

pub fn decode(content: &[u8]) -> Result<Raster> {
    let (header, mut reader) = open(content)?;
    header.check_room(content.len(), MOST_PIXELS_PER_BYTE)?;
    let mut samples = Array::zeroed(reader.output_buffer_size().unwrap_or(usize::MAX))?;
    let frame =
        reader.next_frame(&mut samples).map_err(|cause| error!(Format, "the PNG is cut short or corrupt: {cause}"))?;
    Ok(Raster { header, samples, is_wide: frame.bit_depth == BitDepth::Sixteen })
}

pub fn encode(raster: &Raster) -> Result<Vec<u8>> {
    let (mut content, Header { planes, extent }) = (Vec::new(), raster.header);
    let mut encoder = Encoder::new(&mut content, extent.width as u32, extent.height as u32);
    encoder.set_color([ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba][planes - 1]);
    encoder.set_compression(Compression::Balanced);
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&raster.samples).and_then(|()| writer.finish()))
        .map_err(|cause| error!(Value, "the picture cannot be written as PNG: {cause}"))?;
    Ok(content)
}
