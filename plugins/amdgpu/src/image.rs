//! Finds the code in an image that this release of HIP can load, and refuses what would crash it.

use std::borrow::Cow;
use std::io::Read;

use miniz_oxide::inflate::decompress_slice_iter_to_slice;
use ruzstd::decoding::StreamingDecoder;
use tenon_formats::image::{Compressed, Compression, Contents, Device, Image, Member, Target};
use tenon_plugin_support::image::refusal;
use tenon_sdk::{Error, Result, status};

use crate::driver::Driver;

/// The most bytes that a compressed bundle may hold.
const MAX_DECOMPRESSED: u64 = 4 << 30;
/// Earlier releases match no generic target.
const GENERIC_TARGETS_SINCE: (i32, i32) = (6, 4);
/// Earlier releases load code objects up to version 5.
const VERSION_6_SINCE: (i32, i32) = (6, 2);

/// The part of an image that suits a device best.
pub struct Code<'a> {
    pub member: Member<'a>,
    pub rank: u32,
    /// `None` if only HIP can read it.
    pub contents: Option<Contents>,
}

/// Decompresses a compressed bundle, and gives any other image as it is.
///
/// HIP never sees a compressed bundle: it crashes on one before 6.2, each release knows only the
/// formats of its own time, and what is inside needs the same checks as any other image.
pub fn decompressed(image: &[u8]) -> Result<Cow<'_, [u8]>> {
    let Some(Compressed { method, length, data }) = Compressed::parse(image).map_err(refusal)?
    else {
        return Ok(image.into());
    };
    if length > MAX_DECOMPRESSED {
        return Err(invalid(&format!(
            "the compressed bundle is past a limit: it claims {length} bytes, and at most \
             {MAX_DECOMPRESSED} are decompressed"
        )));
    }
    let mut bundle = Vec::new();
    bundle.try_reserve_exact(length as usize + 1).map_err(|_| {
        Error::new(status::OUT_OF_MEMORY, format_args!("no memory for the bundle's {length} bytes"))
    })?;
    let inflated = match method {
        Compression::Zstd => {
            StreamingDecoder::new(data).map_err(|it| it.to_string()).and_then(|frame| {
                frame.take(length + 1).read_to_end(&mut bundle).map_err(|it| it.to_string())
            })
        }
        Compression::Zlib => {
            // Deflate expands at most this much, so a false length takes no memory.
            bundle.resize(data.len().saturating_mul(1032).min(length as usize), 0);
            decompress_slice_iter_to_slice(&mut bundle, [data].into_iter(), true, false)
                .map_err(|status| format!("zlib says {status:?}"))
        }
    };
    let damaged = |why: &str| Err(invalid(&format!("the compressed bundle is damaged: {why}")));
    match inflated {
        Err(why) => damaged(&why),
        Ok(found) if found as u64 != length => damaged(&format!("it does not hold {length} bytes")),
        Ok(_) if !bundle.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") => damaged("it holds no bundle"),
        Ok(_) => Ok(bundle.into()),
    }
}

/// Chooses from an image that is not compressed.
pub fn choose<'a>(bytes: &'a [u8], driver: &Driver, device: &Device) -> Result<Code<'a>> {
    let mut image = Image::parse(bytes).map_err(refusal)?;
    let obstacle = too_new(image.select(device).map_err(refusal)?.member, driver);
    let mismatch = image.wrong_architecture(device);
    image.members.retain(|member| too_new(member, driver).is_none());
    let choice = image.select(device).map_err(|_| {
        let message = match obstacle {
            Some(Obstacle::Generic) => format!(
                "{mismatch}: generic targets need HIP {}.{}, not {}",
                GENERIC_TARGETS_SINCE.0,
                GENERIC_TARGETS_SINCE.1,
                driver.name()
            ),
            _ => format!(
                "the code object for {device} is of version 6 or later, which {} does not load: \
                 build it with -mcode-object-version=5",
                driver.name()
            ),
        };
        Error::new(status::WRONG_ARCHITECTURE, message)
    })?;
    let contents = choice.member.contents().map_err(refusal)?;
    check(choice.member, contents.as_ref())?;
    Ok(Code { member: choice.member.clone(), rank: choice.rank, contents })
}

/// Why a release of HIP does not load sound code for one of its devices.
enum Obstacle {
    Generic,
    Version,
}

fn too_new(member: &Member, driver: &Driver) -> Option<Obstacle> {
    let is_generic = matches!(&member.target, Target::Gfx(target) if target.is_generic());
    if is_generic && driver.release < GENERIC_TARGETS_SINCE {
        return Some(Obstacle::Generic);
    }
    (member.code_object_version() >= Some(6) && driver.release < VERSION_6_SINCE)
        .then_some(Obstacle::Version)
}

fn check(member: &Member, contents: Option<&Contents>) -> Result<()> {
    if member.is_stripped() {
        return Err(invalid(
            "the code object is stripped, and HIP crashes without the symbols in its .symtab: link \
             it without --strip-all",
        ));
    }
    member.check_linking().map_err(refusal)?;
    let Some(contents) = contents else {
        return match member.code_object_version() {
            Some(3..=6) => Err(invalid("the code object has no metadata note")),
            _ => Ok(()),
        };
    };
    // HIP takes `x.managed` for the initial value of `x`, and does not check that there is an `x`.
    let mut managed = contents.globals.iter().filter_map(|it| it.name.strip_suffix(".managed"));
    match managed.find(|name| contents.global(name.as_bytes()).is_none()) {
        Some(name) => Err(invalid(&format!("the code object has {name}.managed, and no {name}"))),
        None => Ok(()),
    }
}

fn invalid(message: &str) -> Error {
    Error::new(status::INVALID_IMAGE, message)
}
