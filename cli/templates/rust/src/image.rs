//! Judges an image from its bytes (IMAGE-02). Loaders trust what they are given: `dlopen` crashes
//! on a truncated file, as vendors' drivers do.

use std::env::consts::ARCH;

use tenon_sdk::{Error, Result, status};

const ELF_64_LITTLE_ENDIAN: &[u8] = b"\x7fELF\x02\x01";
const SHARED_OBJECT: u64 = 3;
const SEGMENT_SIZE: u64 = 56;
/// The highest number of an operating system in a CPU's image. Those of GPUs are higher.
const GNU: u64 = 3;

pub fn check(image: &[u8]) -> Result<()> {
    let field = |offset, size| number(image, offset, size);
    let is_elf = image.starts_with(ELF_64_LITTLE_ENDIAN);
    if !is_elf || field(7, 1)? > GNU || field(16, 2)? != SHARED_OBJECT {
        return Err(invalid("no shared object for a CPU"));
    }
    let (segments, segment_count) = (field(32, 8)?, field(56, 2)?);
    let (sections, section_size, section_count) = (field(40, 8)?, field(58, 2)?, field(60, 2)?);
    extent(image, sections, section_count * section_size)?;
    let segments = extent(image, segments, segment_count * SEGMENT_SIZE)?;
    for segment in segments.chunks(SEGMENT_SIZE as usize) {
        let (offset, size) = (number(segment, 8, 8)?, number(segment, 32, 8)?);
        extent(image, offset, size)?;
    }

    let architecture = match field(18, 2)? {
        21 => "powerpc64".to_owned(),
        62 => "x86_64".to_owned(),
        183 => "aarch64".to_owned(),
        243 => "riscv64".to_owned(),
        other => format!("elf-machine-{other}"),
    };
    if architecture != ARCH {
        let message = format!("the image is for {architecture}, and the device is {ARCH}");
        return Err(Error::new(status::WRONG_ARCHITECTURE, message));
    }
    Ok(())
}

fn extent(bytes: &[u8], offset: u64, size: u64) -> Result<&[u8]> {
    let rest = bytes.get(offset as usize..);
    rest.and_then(|rest| rest.get(..size as usize)).ok_or_else(|| invalid("truncated"))
}

fn number(bytes: &[u8], offset: u64, size: u64) -> Result<u64> {
    Ok(extent(bytes, offset, size)?.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)))
}

fn invalid(why: &str) -> Error {
    Error::new(status::INVALID_IMAGE, format_args!("the image is {why}"))
}
