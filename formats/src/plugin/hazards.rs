//! What makes some dynamic loaders refuse a shared object that others open.

use object::LittleEndian as LE;
use object::elf::{self, ProgramHeader64};

use super::dynamic::Dynamic;
use super::file::{FileError, Reader};

/// The largest pages of an AArch64 kernel, which the hosts of many GPUs use.
const LARGE_PAGE: u64 = 64 << 10;
/// The smallest pages of any kernel.
const SMALL_PAGE: u64 = 4 << 10;

/// A reason why a file may fail to load. It displays as a phrase that follows the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum Hazard {
    #[error(
        "needs an executable stack, so glibc 2.41 and later will not load it; link it with -z noexecstack"
    )]
    ExecutableStack,
    #[error(
        "has a segment that is both writable and executable, which SELinux and systemd's MemoryDenyWriteExecute refuse; link it without -N, and keep code out of data sections"
    )]
    WritableCode,
    #[error(
        "has relocations in its code, which SELinux and systemd's MemoryDenyWriteExecute refuse; compile all of it with -fPIC"
    )]
    TextRelocations,
    #[error(
        "has packed relocations without the GLIBC_ABI_DT_RELR mark, so glibc 2.36 and later will not load it; use a newer linker and -z pack-relative-relocs, or link it without packing"
    )]
    UnmarkedRelr,
    #[error("was linked with -z nodlopen, so no host can load it; link it without")]
    NoDlopen,
    #[error(
        "has relocations in Android's format, which glibc ignores, so it would crash; link it without --pack-dyn-relocs=android and --use-android-relr-tags"
    )]
    AndroidRelocations,
    #[error(
        "has a segment that is not aligned to a page, so no host can load it; link it with the default -z max-page-size"
    )]
    Unaligned,
    #[error(
        "is laid out for pages under 64 KiB, so it will not load on kernels with 64 KiB pages; link it with -z max-page-size=65536"
    )]
    SmallPages,
}

pub(super) fn find(
    reader: &Reader,
    processor: u16,
    segments: &[ProgramHeader64<LE>],
    dynamic: &Dynamic,
) -> Result<Vec<Hazard>, FileError> {
    let of_type = |kind| segments.iter().filter(move |it| it.p_type.get(LE) == kind);
    let allows = |it: &ProgramHeader64<LE>, flags| it.p_flags.get(LE) & flags == flags;
    let executable_stack = match of_type(elf::PT_GNU_STACK).next_back() {
        Some(stack) => allows(stack, elf::PF_X),
        // Of the 64-bit processors, only this one then defaults to an executable stack.
        None => processor == elf::EM_X86_64,
    };
    let small_pages = processor == elf::EM_AARCH64
        && of_type(elf::PT_LOAD).any(|it| it.p_align.get(LE) < LARGE_PAGE);
    let unaligned = of_type(elf::PT_LOAD)
        .any(|it| it.p_vaddr.get(LE) % SMALL_PAGE != it.p_offset.get(LE) % SMALL_PAGE);
    let hazards = [
        (Hazard::ExecutableStack, executable_stack),
        (Hazard::WritableCode, of_type(elf::PT_LOAD).any(|it| allows(it, elf::PF_W | elf::PF_X))),
        (Hazard::TextRelocations, dynamic.has_text_relocations),
        (Hazard::UnmarkedRelr, dynamic.has_unmarked_relr(reader)?),
        (Hazard::NoDlopen, dynamic.refuses_dlopen),
        (Hazard::AndroidRelocations, dynamic.has_android_relocations),
        (Hazard::Unaligned, unaligned),
        (Hazard::SmallPages, small_pages),
    ];
    Ok(hazards.into_iter().filter_map(|(hazard, applies)| applies.then_some(hazard)).collect())
}
