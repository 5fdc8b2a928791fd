//! Kafka's four codecs, each framed as Java frames it.

use std::cell::RefCell;
use std::io::{self, Read, Write};

use bytes::{Bytes, BytesMut};
use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use millbeck_log::{Batch, WireBatch};
use zstd::zstd_safe::{DCtx, ResetDirective};

const GZIP: u8 = 1;
const SNAPPY: u8 = 2;
const LZ4: u8 = 3;
const ZSTD: u8 = 4;

/// The snappy-java library's magic number, its version, and the oldest that can read it.
const XERIAL_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const XERIAL_BLOCK_BYTES: usize = 32 << 10;

/// How batches are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Gzip { level: u32 },
    Snappy,
    Lz4,
    Zstd { level: i32 },
}

impl Compression {
    /// The bytes to send. They are never more than the batch's own, so a batch that fits a limit
    /// still does: one that would grow is sent as it is.
    pub(crate) fn encode(self, batch: &Batch) -> BytesMut {
        let codec = match self {
            Self::None => return batch.as_bytes().into(),
            Self::Gzip { .. } => GZIP,
            Self::Snappy => SNAPPY,
            Self::Lz4 => LZ4,
            Self::Zstd { .. } => ZSTD,
        };
        match batch.compress(codec, |records, output| self.shrink(records, output)) {
            Ok(bytes) if bytes.len() < batch.len_bytes() => return Bytes::from(bytes).into(),
            Ok(_) => {}
            Err(error) => tracing::warn!(%error, "a batch is sent uncompressed"),
        }
        batch.as_bytes().into()
    }

    fn shrink(self, records: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::None => output.extend_from_slice(records),
            Self::Gzip { level } => {
                let mut encoder =
                    flate2::write::GzEncoder::new(output, flate2::Compression::new(level));
                encoder.write_all(records)?;
                encoder.finish()?;
            }
            Self::Snappy => {
                output.extend_from_slice(XERIAL_HEADER);
                let mut encoder = snap::raw::Encoder::new();
                for block in records.chunks(XERIAL_BLOCK_BYTES) {
                    let start = output.len() + 4;
                    output.resize(start + snap::raw::max_compress_len(block.len()), 0);
                    let len = encoder.compress(block, &mut output[start..])?;
                    output[start - 4..start].copy_from_slice(&(len as u32).to_be_bytes());
                    output.truncate(start + len);
                }
            }
            Self::Lz4 => {
                // Java refuses blocks that refer to each other.
                let frame = FrameInfo::new()
                    .block_size(BlockSize::Max64KB)
                    .block_mode(BlockMode::Independent);
                let mut encoder = FrameEncoder::with_frame_info(frame, output);
                encoder.write_all(records)?;
                encoder.finish()?;
            }
            Self::Zstd { level } => output.extend(zstd::bulk::compress(records, level)?),
        }
        Ok(())
    }
}

/// Fails if the records would take more than `max_bytes`.
pub(crate) fn decode(batch: WireBatch, max_bytes: usize) -> Result<Batch, String> {
    batch.decompress(|codec, input, output| {
        let (name, outcome) = match codec {
            GZIP => (
                "gzip",
                drain(
                    flate2::bufread::MultiGzDecoder::new(input),
                    output,
                    max_bytes,
                ),
            ),
            SNAPPY => ("snappy", expand_snappy(input, output, max_bytes)),
            LZ4 => ("lz4", drain(FrameDecoder::new(input), output, max_bytes)),
            ZSTD => ("zstd", expand_zstd(input, output, max_bytes)),
            _ => return Err(format!("the batch there has the unknown codec {codec}")),
        };
        outcome.map_err(|cause| format!("the {name} batch there cannot be decompressed: {cause}"))
    })
}

fn drain(decoder: impl Read, output: &mut Vec<u8>, max_bytes: usize) -> io::Result<()> {
    if decoder.take(max_bytes as u64 + 1).read_to_end(output)? > max_bytes {
        return Err(too_large(max_bytes));
    }
    Ok(())
}

/// Java's frames do not state their size, so they are read as a stream.
fn expand_zstd(input: &[u8], output: &mut Vec<u8>, max_bytes: usize) -> io::Result<()> {
    thread_local! {
        // A context and its window take far longer to make than a small batch does to expand.
        static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    }
    CONTEXT.with_borrow_mut(|context| {
        let reset = context.reset(ResetDirective::SessionOnly);
        reset.map_err(|code| io::Error::other(zstd::zstd_safe::get_error_name(code)))?;
        drain(
            zstd::Decoder::with_context(input, context),
            output,
            max_bytes,
        )
    })
}

/// Java writes a header and sized blocks, and librdkafka one bare block.
fn expand_snappy(input: &[u8], output: &mut Vec<u8>, max_bytes: usize) -> io::Result<()> {
    let end = output.len() + max_bytes;
    let mut expand = |block: &[u8]| {
        let (start, len) = (output.len(), snap::raw::decompress_len(block)?);
        if len > end - start {
            return Err(too_large(max_bytes));
        }
        output.resize(start + len, 0);
        snap::raw::Decoder::new().decompress(block, &mut output[start..])?;
        Ok(())
    };
    if !input.starts_with(&XERIAL_HEADER[..8]) {
        return expand(input);
    }
    let cut_off = || io::Error::from(io::ErrorKind::UnexpectedEof);
    let mut blocks = input.get(XERIAL_HEADER.len()..).ok_or_else(cut_off)?;
    while !blocks.is_empty() {
        let (len, rest) = blocks.split_first_chunk().ok_or_else(cut_off)?;
        let split = rest.split_at_checked(u32::from_be_bytes(*len) as usize);
        let (block, rest) = split.ok_or_else(cut_off)?;
        expand(block)?;
        blocks = rest;
    }
    Ok(())
}

fn too_large(max_bytes: usize) -> io::Error {
    io::Error::other(format!(
        "it expands to over {max_bytes} bytes (`fetch.max.decompressed.bytes`)"
    ))
}

#[cfg(test)]
mod tests {
    use millbeck_log::{BatchBuilder, RawHeaders};

    use super::*;

    const CODECS: [Compression; 4] = [
        Compression::Gzip { level: 1 },
        Compression::Snappy,
        Compression::Lz4,
        Compression::Zstd { level: 1 },
    ];

    fn batch(records: usize) -> Batch {
        let mut builder = BatchBuilder::new();
        for number in 0..records {
            let value = format!("{number:0>80}");
            let value = &value.as_bytes()[80 - records.min(80)..];
            builder
                .push(1, None, Some(value), RawHeaders::default())
                .unwrap();
        }
        builder.finish()
    }

    fn received(bytes: BytesMut) -> WireBatch {
        WireBatch::split_from(&mut bytes.freeze()).unwrap().unwrap()
    }

    #[test]
    fn a_batch_of_many_blocks_comes_back_unless_it_is_over_the_bound() {
        let batch = batch(2000);
        let records_bytes = batch.len_bytes() - 61;
        for codec in CODECS {
            let sent = codec.encode(&batch);
            assert!(sent.len() < batch.len_bytes() / 2, "{codec:?}");
            let wire = received(sent);
            wire.verify().unwrap();
            let error = decode(wire.clone(), records_bytes - 1).unwrap_err();
            assert!(error.contains("fetch.max.decompressed.bytes"), "{error}");
            assert_eq!(decode(wire, records_bytes).unwrap(), batch);
        }
    }

    #[test]
    fn a_batch_never_grows() {
        for codec in CODECS {
            assert_eq!(codec.encode(&batch(1)), batch(1).as_bytes());
        }
    }

    #[test]
    fn damage_is_an_error_or_stays_within_the_bound() {
        let mut random = fastrand::Rng::with_seed(1);
        for codec in CODECS {
            let (sent, mut errors) = (codec.encode(&batch(50)), 0);
            for _ in 0..200 {
                let mut damaged = sent.clone();
                damaged[random.usize(61..sent.len())] = random.u8(..);
                match decode(received(damaged), 10_000) {
                    Ok(batch) => assert!(batch.len_bytes() <= 10_061),
                    Err(_) => errors += 1,
                }
            }
            assert!(errors > 0, "{codec:?}");
        }
    }
}
