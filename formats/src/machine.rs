//! The processor that an ELF file was built for.

use std::fmt;
use std::str::FromStr;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};

/// The processor, word size and byte order of an ELF file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub(crate) number: u16,
    pub(crate) is_64_bit: bool,
    pub(crate) is_little_endian: bool,
}

/// Each machine that Tenon runs on, with the names that Rust, GNU, Debian and RPM give it.
const SUPPORTED: [(u16, &[&str]); 5] = [
    (elf::EM_X86_64, &["x86_64", "amd64", "x86-64"]),
    (elf::EM_AARCH64, &["aarch64", "arm64"]),
    (elf::EM_PPC64, &["ppc64le", "ppc64el", "powerpc64le"]),
    (elf::EM_RISCV, &["riscv64", "riscv64gc"]),
    (elf::EM_LOONGARCH, &["loongarch64", "loong64"]),
];

impl Machine {
    /// The machine that this code runs on.
    pub const NATIVE: Self = Self::supported(if cfg!(target_arch = "x86_64") {
        elf::EM_X86_64
    } else if cfg!(target_arch = "aarch64") {
        elf::EM_AARCH64
    } else if cfg!(target_arch = "powerpc64") {
        elf::EM_PPC64
    } else if cfg!(target_arch = "riscv64") {
        elf::EM_RISCV
    } else if cfg!(target_arch = "loongarch64") {
        elf::EM_LOONGARCH
    } else {
        panic!("Tenon does not know this processor's ELF machine number")
    });

    pub(crate) fn of(header: &FileHeader64<LE>) -> Self {
        let is_little_endian = header.e_ident.data == elf::ELFDATA2LSB;
        let number = header.e_machine.get(LE);
        Self {
            number: if is_little_endian { number } else { number.swap_bytes() },
            is_64_bit: header.e_ident.class == elf::ELFCLASS64,
            is_little_endian,
        }
    }

    const fn supported(number: u16) -> Self {
        Self { number, is_64_bit: true, is_little_endian: true }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((_, names)) = SUPPORTED.iter().find(|(n, _)| Self::supported(*n) == *self) {
            return f.write_str(names[0]);
        }
        let bits = if self.is_64_bit { 64 } else { 32 };
        let order = if self.is_little_endian { "" } else { " big-endian" };
        let family = match self.number {
            elf::EM_386 | elf::EM_X86_64 => "x86",
            elf::EM_ARM | elf::EM_AARCH64 => "Arm",
            elf::EM_PPC | elf::EM_PPC64 => "PowerPC",
            elf::EM_S390 => "s390",
            elf::EM_CUDA => "NVIDIA GPU",
            elf::EM_AMDGPU => "AMD GPU",
            number => return write!(f, "{bits}-bit{order} ELF machine {number}"),
        };
        write!(f, "{bits}-bit{order} {family}")
    }
}

/// The name is not that of a machine that Tenon runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected one of {}", SUPPORTED.map(|(_, names)| names[0]).join(", "))]
pub struct UnknownMachine;

impl FromStr for Machine {
    type Err = UnknownMachine;

    /// Takes an architecture's name, or a target triplet that begins with one.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let begins = |name: &&str| {
            text.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        let found = SUPPORTED.iter().find(|(_, names)| names.iter().any(begins));
        found.map(|&(number, _)| Self::supported(number)).ok_or(UnknownMachine)
    }
}
