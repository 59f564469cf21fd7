//! Device images: what format they are in, whether they are whole, which devices they suit, and
//! what their kernels take.
//!
//! The vendors' loaders take a pointer and no length, so a truncated image makes them read past its
//! end. [`Image::parse`] checks every extent first. It refuses only what is certainly wrong: a
//! compression, a version or an architecture that is not known here is left to the driver.
//!
//! # Limits
//!
//! A container holds at most [`MAX_MEMBERS`] images, and containers do not nest. AMD metadata nests
//! at most [`MAX_NESTING`] deep. The parts of an image may overlap, but together they may be at most
//! [`MAX_OVERLAP`] times its size. Within these limits, time and memory are linear in that size.

mod amdgpu;
mod bundle;
mod bytes;
mod contents;
mod cubin;
mod elf;
mod error;
mod fatbin;
mod foreign;
mod gfx;
mod linking;
mod ptx;
mod sm;
mod target;

use std::fmt;

pub use bundle::{Compressed, Compression};
pub use bytes::DriverCopy;
pub use contents::{Contents, Global, HiddenArgs, Kernel, Param};
pub use error::Error;
pub use foreign::describe;
pub use gfx::Gfx;
pub use sm::{Scope, Sm};
pub use target::{Device, Target};

use crate::cpu_image;

/// The most images in a fatbin or a bundle.
pub const MAX_MEMBERS: usize = 4096;
/// The deepest nesting of maps and arrays in the metadata of an AMD code object.
pub const MAX_NESTING: usize = 32;
/// How many times over the names, sections or members of an image may cover it.
pub const MAX_OVERLAP: usize = 8;

/// A format of device image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// A host shared object of kernels written with `tenon/kernel.h`.
    CpuGrid,
    /// A host shared object of plain functions.
    CpuFunction,
    /// NVIDIA's assembly text.
    Ptx,
    /// NVIDIA's machine code, in an ELF file.
    Cubin,
    /// NVIDIA's container of PTX and cubins.
    Fatbin,
    /// AMD's machine code, in an ELF file.
    AmdgpuCodeObject,
    /// Clang's container of code objects, compressed or not.
    ClangOffloadBundle,
}

impl Format {
    /// The format that has this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        use Format::*;
        let all = [CpuGrid, CpuFunction, Ptx, Cubin, Fatbin, AmdgpuCodeObject, ClangOffloadBundle];
        all.into_iter().find(|format| format.name() == name)
    }

    /// The name by which a plugin's manifest lists it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::CpuGrid => "cpu-grid",
            Self::CpuFunction => "cpu-function",
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::AmdgpuCodeObject => "amdgpu-code-object",
            Self::ClangOffloadBundle => "clang-offload-bundle",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The format that the bytes claim to be in. A GPU image is judged by its start alone, and may
/// still be damaged.
pub fn identify(bytes: &[u8]) -> Option<Format> {
    gpu_format(bytes).or_else(|| {
        Some(match cpu_image::check(bytes).ok()? {
            cpu_image::Kind::Grid => Format::CpuGrid,
            cpu_image::Kind::Function => Format::CpuFunction,
        })
    })
}

fn gpu_format(bytes: &[u8]) -> Option<Format> {
    match elf::machine(bytes) {
        Some(object::elf::EM_CUDA) => Some(Format::Cubin),
        Some(object::elf::EM_AMDGPU) => Some(Format::AmdgpuCodeObject),
        Some(_) => None,
        None if bytes.starts_with(fatbin::MAGIC) => Some(Format::Fatbin),
        None if bundle::is_bundle(bytes) => Some(Format::ClangOffloadBundle),
        None => ptx::is_ptx(bytes).then_some(Format::Ptx),
    }
}

/// A GPU image whose extents have been checked.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// Its format.
    pub format: Format,
    /// The device code in it. An image that is no container is its own only member.
    pub members: Vec<Member<'a>>,
}

/// Device code for one target.
#[derive(Clone, Debug)]
pub struct Member<'a> {
    /// Its format, or the container's if it is of a kind that only the driver knows.
    pub format: Format,
    /// What it was built for.
    pub target: Target,
    /// Its bytes.
    pub bytes: &'a [u8],
    /// Whether the bytes are compressed, or for another reason readable only by the driver.
    pub opaque: bool,
}

/// The member of an image that suits a device best.
#[derive(Clone, Copy, Debug)]
pub struct Choice<'i, 'a> {
    /// The member.
    pub member: &'i Member<'a>,
    /// Higher is better. Ranks for one device can be compared across images.
    pub rank: u32,
}

impl<'a> Image<'a> {
    /// Checks that a GPU image is whole, and reads its targets. Bytes past its end are ignored.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let format = gpu_format(bytes).ok_or(Error::Unrecognised { length: bytes.len() })?;
        let members = match format {
            Format::Fatbin => fatbin::members(bytes)?,
            Format::ClangOffloadBundle => bundle::members(bytes)?,
            _ => vec![Member::parse(format, bytes)?],
        };
        Ok(Self { format, members })
    }

    /// Picks the member that the vendor's driver would run on a device: the first of the best.
    pub fn select(&self, device: &Device) -> Result<Choice<'_, 'a>, Error> {
        if !device.loads(self.format) {
            return Err(Error::Foreign { format: self.format, device: device.to_string() });
        }
        let choice = |member| Some(Choice { member, rank: device.rank(member)? });
        let best = self.members.iter().rev().filter_map(choice).max_by_key(|choice| choice.rank);
        best.ok_or_else(|| self.wrong_architecture(device))
    }

    /// The error that names this image's targets and a device which cannot run them.
    pub fn wrong_architecture(&self, device: &Device) -> Error {
        let mut targets: Vec<_> = self.members.iter().map(|it| it.target.to_string()).collect();
        targets.sort();
        targets.dedup();
        let targets = if targets.is_empty() { "no GPU".into() } else { targets.join(", ") };
        Error::WrongArchitecture { format: self.format, targets, device: device.to_string() }
    }
}

impl<'a> Member<'a> {
    fn parse(format: Format, bytes: &'a [u8]) -> Result<Self, Error> {
        let target = match format {
            Format::Cubin => cubin::target(bytes)?,
            Format::AmdgpuCodeObject => amdgpu::target(bytes)?,
            _ => ptx::target(bytes),
        };
        Ok(Self { format, target, bytes, opaque: false })
    }

    fn opaque(format: Format, target: Target, bytes: &'a [u8]) -> Self {
        Self { format, target, bytes, opaque: true }
    }

    /// Whether it is an AMD code object whose `.symtab`, where ROCm looks for kernels and globals,
    /// is missing or lacks one of them.
    pub fn is_stripped(&self) -> bool {
        self.format == Format::AmdgpuCodeObject && !self.opaque && amdgpu::is_stripped(self.bytes)
    }

    /// Refuses an AMD code object whose segments, sections, symbols, relocations and metadata
    /// disagree.
    pub fn check_linking(&self) -> Result<(), Error> {
        if self.format == Format::AmdgpuCodeObject { linking::check(self.bytes) } else { Ok(()) }
    }

    /// The first symbol that an AMD code object uses and does not define.
    pub fn undefined_symbol(&self) -> Option<String> {
        (self.format == Format::AmdgpuCodeObject).then(|| amdgpu::undefined_symbol(self.bytes))?
    }

    /// The version of an AMD code object, as `-mcode-object-version` gives it.
    pub fn code_object_version(&self) -> Option<u32> {
        (self.format == Format::AmdgpuCodeObject).then(|| amdgpu::version(self.bytes))?
    }

    /// Its kernels and globals, or `None` if only the driver can tell. That includes PTX with a
    /// syntax error, about which the driver's compiler has more to say.
    pub fn contents(&self) -> Result<Option<Contents>, Error> {
        match self.format {
            _ if self.opaque => Ok(None),
            Format::Ptx => Ok(ptx::contents(self.bytes)),
            Format::Cubin => cubin::contents(self.bytes),
            Format::AmdgpuCodeObject => amdgpu::contents(self.bytes),
            _ => Ok(None),
        }
    }
}

/// The length of a binary image that is known only by its address, as a vendor's loader must find
/// it. `read(offset, length)` gives its bytes. `None` for text, and for any other image that does
/// not state its length.
pub fn extent<'a>(read: impl Fn(usize, usize) -> &'a [u8]) -> Option<usize> {
    let version = || bytes::little_endian(read(4, 2));
    // Enough to tell the format, and no more than its shortest image.
    let mut length = match read(0, 4) {
        fatbin::MAGIC if version() == fatbin::VERSION => fatbin::MAGIC.len(),
        bundle::COMPRESSED_MAGIC if matches!(version(), 2 | 3) => bundle::MAGIC.len(),
        magic if magic == object::elf::ELFMAG || bundle::MAGIC.starts_with(magic) => {
            bundle::MAGIC.len()
        }
        _ => return None,
    };
    loop {
        match Image::parse(read(0, length)) {
            Ok(_) => return Some(length),
            Err(Error::Truncated { needed, .. }) => length = needed.try_into().ok()?,
            Err(_) => return None,
        }
    }
}
