//! The offload binary: one device image, with labels that say what it is for.

use std::borrow::Cow;

use super::{Error, MAX_IMAGES, MAX_LABEL, field, part, text};

const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];
const HEADER_SIZE: u64 = 32;
const DESCRIPTION_SIZE: u64 = 40;
const LABEL_SIZE: u64 = 16;

/// One device image and its labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary<'a> {
    /// The target, such as `x86_64-pc-linux-gnu`. Empty if it is not stated.
    pub triple: Cow<'a, str>,
    /// The processor, such as `sm_90`. Empty if it is not stated.
    pub architecture: Cow<'a, str>,
    /// The image.
    pub image: &'a [u8],
    /// The bytes that the container takes, image included.
    pub size: usize,
}

impl<'a> Binary<'a> {
    /// Whether the bytes begin as an offload binary of any version does.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(&MAGIC)
    }

    /// Reads the container at the start of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        if !Self::has_magic(bytes) {
            return Err(Error::Malformed(
                "an offload binary does not start with 10 ff 10 ad".into(),
            ));
        }
        let header = part(bytes, 0, HEADER_SIZE, "an offload binary's header")?;
        match field(header, 4, 4) as u32 {
            1 => {}
            version => return Err(Error::BinaryVersion(version)),
        }
        let bytes = part(bytes, 0, field(header, 8, 8), "an offload binary")?;
        let about = part(bytes, field(header, 16, 8), DESCRIPTION_SIZE, "an image's description")?;
        let labels_size = field(about, 16, 8).saturating_mul(LABEL_SIZE);
        let labels = part(bytes, field(about, 8, 8), labels_size, "an image's list of labels")?;

        let from = |offset: u64| bytes.get(offset as usize..).unwrap_or_default();
        let label = |key: &[u8]| {
            let mut pairs = labels.chunks_exact(LABEL_SIZE as usize);
            let Some(pair) = pairs.find(|pair| from(field(pair, 0, 8)).starts_with(key)) else {
                return Ok(Cow::default());
            };
            text(from(field(pair, 8, 8)), MAX_LABEL, "an image's label")
                .map(String::from_utf8_lossy)
        };
        Ok(Self {
            triple: label(b"triple\0")?,
            architecture: label(b"arch\0")?,
            image: part(bytes, field(about, 24, 8), field(about, 32, 8), "a device image")?,
            size: bytes.len(),
        })
    }

    /// Reads containers that follow each other, with the zeros that a linker pads them with.
    pub fn parse_all(mut bytes: &'a [u8]) -> Result<Vec<Self>, Error> {
        let mut binaries = Vec::new();
        while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
            if binaries.len() == MAX_IMAGES {
                return Err(Error::Limit { what: "device images", limit: MAX_IMAGES });
            }
            let binary = Self::parse(&bytes[start..])?;
            bytes = &bytes[start + binary.size..];
            binaries.push(binary);
        }
        Ok(binaries)
    }
}
