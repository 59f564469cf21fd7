//! The files that `clang-offload-bundler` writes: a table of named entries, then their bytes.

use super::bytes::Reader;
use super::{Error, Format, MAX_MEMBERS, Member, Target, gpu_format};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(super) const COMPRESSED_MAGIC: &[u8] = b"CCOB";

const FORMAT: Format = Format::ClangOffloadBundle;

pub(super) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

pub(super) fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>, Error> {
    let reader = Reader::new(FORMAT, bytes);
    if bytes.starts_with(COMPRESSED_MAGIC) {
        return Ok(vec![Member::opaque(FORMAT, Target::Unknown, compressed(&reader)?)]);
    }
    let count = reader.number(MAGIC.len() as u64, 8)?;
    if count > MAX_MEMBERS as u64 {
        return Err(reader.past_limit(MAX_MEMBERS, "members"));
    }
    let mut at = MAGIC.len() as u64 + 8;
    let mut members = Vec::new();
    for index in 0..count as usize {
        let id = reader.range(at + 24, reader.number(at + 16, 8)?)?;
        let bytes = reader.range(reader.number(at, 8)?, reader.number(at + 8, 8)?)?;
        at += 24 + id.len() as u64;
        if bytes.is_empty() || !is_for_amd(id) {
            continue;
        }
        members.push(match gpu_format(reader.charge(bytes)?) {
            Some(format @ Format::AmdgpuCodeObject) => {
                Member::parse(format, bytes).map_err(|error| error.in_member(FORMAT, index))?
            }
            // Bitcode or SPIR-V, which some drivers compile.
            _ => Member::opaque(FORMAT, Target::Unknown, bytes),
        });
    }
    Ok(members)
}

/// An id reads like `hipv4-amdgcn-amd-amdhsa--gfx90a`: the kind of offload, a triple, a target.
fn is_for_amd(id: &[u8]) -> bool {
    id.split(|&byte| byte == b'-').nth(3) == Some(b"amdhsa")
}

/// The bytes of a compressed bundle. Versions 2 and 3 state their length; version 1 does not.
fn compressed<'a>(reader: &Reader<'a>) -> Result<&'a [u8], Error> {
    let (header_size, length) = match reader.number(4, 2)? {
        2 => (24, reader.number(8, 4)?),
        3 => (32, reader.number(8, 8)?),
        _ => (20, (reader.bytes.len() as u64).max(20)),
    };
    if length < header_size {
        return Err(reader.damaged(format_args!("it claims to be {length} bytes")));
    }
    reader.range(0, length)
}

/// How a bundle is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// A zlib stream.
    Zlib,
    /// A Zstandard frame.
    Zstd,
}

/// The parts of a compressed bundle.
#[derive(Clone, Copy, Debug)]
pub struct Compressed<'a> {
    /// How `data` is compressed.
    pub method: Compression,
    /// The length that the bundle claims to have once it is decompressed.
    pub length: u64,
    /// The compressed bytes.
    pub data: &'a [u8],
}

impl<'a> Compressed<'a> {
    /// Reads the header of a compressed bundle. Gives `None` for any other image.
    pub fn parse(bytes: &'a [u8]) -> Result<Option<Self>, Error> {
        if !bytes.starts_with(COMPRESSED_MAGIC) {
            return Ok(None);
        }
        let reader = Reader::new(FORMAT, compressed(&Reader::new(FORMAT, bytes))?);
        let unknown = |what, number| reader.damaged(format_args!("{what} {number} is not known"));
        let (header_size, length) = match reader.number(4, 2)? {
            1 => (20, reader.number(8, 4)?),
            2 => (24, reader.number(12, 4)?),
            3 => (32, reader.number(16, 8)?),
            version => return Err(unknown("the compressed format's version", version)),
        };
        let method = match reader.number(6, 2)? {
            0 => Compression::Zlib,
            1 => Compression::Zstd,
            method => return Err(unknown("the compression method", method)),
        };
        Ok(Some(Self { method, length, data: &reader.bytes[header_size..] }))
    }
}
