//! Which images the OpenMP library runs, and which plugins it offers each to. `tenon inspect`
//! reports by the same rules.

use super::{Error, GpuImage, Vendor};
use crate::image::{self, Format};

/// The environment variable that picks and orders the plugins of an OpenMP program.
pub const PLUGINS_VARIABLE: &str = "TENON_OPENMP_PLUGINS";

/// The names in a value of [`PLUGINS_VARIABLE`]. None means every plugin.
pub fn plugin_names(value: &str) -> Vec<String> {
    value.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}

/// An image that OpenMP can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Runnable {
    /// Its format, if Tenon knows that.
    pub format: Option<Format>,
    /// The vendor, if its kernels run on a GPU's grid. Otherwise each is a plain function.
    pub gpu: Option<Vendor>,
}

/// Why OpenMP runs an image on no plugin.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum Refusal {
    #[error(
        "it is LLVM bitcode, which only LLVM's own runtime can compile: \
         build without -fopenmp-target-jit"
    )]
    Bitcode,
    #[error(
        "it needs an RPC server on the host, which only LLVM's own runtime has: \
         link without LLVM's C library for GPUs"
    )]
    NeedsRpcServer,
    #[error("it is in the format {0}, and a GPU image must be a linked cubin or code object")]
    NotLinked(Format),
    #[error("it is damaged: {0}")]
    Damaged(#[from] Error),
}

impl Runnable {
    /// Judges an image that is out of its container.
    pub fn judge(bytes: &[u8]) -> Result<Self, Refusal> {
        const BITCODE_MAGICS: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];
        if BITCODE_MAGICS.iter().any(|magic| bytes.starts_with(magic)) {
            return Err(Refusal::Bitcode);
        }
        let format = image::identify(bytes);
        let gpu = match format {
            None | Some(Format::CpuFunction | Format::CpuGrid) => None,
            Some(Format::Cubin | Format::AmdgpuCodeObject) => match GpuImage::parse(bytes)? {
                image if image.needs_rpc_server() => return Err(Refusal::NeedsRpcServer),
                image => Some(image.vendor),
            },
            Some(other) => return Err(Refusal::NotLinked(other)),
        };
        Ok(Self { format, gpu })
    }

    /// Whether it is offered to a plugin whose manifest lists these formats. An image in no format
    /// that is known here may be in any that a plugin has named for itself.
    pub fn is_offered_to<'a>(self, mut formats: impl Iterator<Item = &'a str>) -> bool {
        formats.any(|name| Format::named(name) == self.format)
    }
}

/// The major versions of clang that an image names as its makers, in its comment section.
pub fn clang_versions(image: &[u8]) -> Vec<u32> {
    let comments = super::program::section_bytes(image, ".comment").unwrap_or_default();
    let version = |comment: &[u8]| {
        let (_, rest) = str::from_utf8(comment).ok()?.split_once("clang version ")?;
        rest.split('.').next()?.parse().ok()
    };
    comments.split(|&byte| byte == 0).filter_map(version).collect()
}
