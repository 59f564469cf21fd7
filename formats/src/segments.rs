//! An ELF file as the dynamic loader sees it: by its program headers and its dynamic entries.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{DT_NULL, Dyn64, PT_LOAD, ProgramHeader64};

/// Where the file holds what is loaded at `address`, up to the end of that segment. The range is as
/// the headers state it, so it may lie outside the file.
pub(crate) fn file_range(segments: &[ProgramHeader64<LE>], address: u64) -> Option<Range<u64>> {
    segments.iter().filter(|segment| segment.p_type.get(LE) == PT_LOAD).find_map(|segment| {
        let (offset, size) = (segment.p_offset.get(LE), segment.p_filesz.get(LE));
        let within = address.checked_sub(segment.p_vaddr.get(LE)).filter(|&it| it < size)?;
        Some(offset.checked_add(within)?..offset.checked_add(size)?)
    })
}

/// As [`file_range`], with the file in memory: the offset, and the bytes.
pub(crate) fn bytes_at<'a>(
    file: &'a [u8],
    segments: &[ProgramHeader64<LE>],
    address: u64,
) -> Option<(usize, &'a [u8])> {
    let Range { start, end } = file_range(segments, address)?;
    Some((start as usize, file.get(start as usize..end as usize)?))
}

/// The value of a tag. Where there are several the loader takes the last, and so must a check.
pub(crate) fn dynamic_value(entries: &[Dyn64<LE>], tag: u32) -> Option<u64> {
    let live = entries.iter().take_while(|entry| entry.d_tag.get(LE) != u64::from(DT_NULL));
    live.filter(|entry| entry.d_tag.get(LE) == u64::from(tag)).last().map(|it| it.d_val.get(LE))
}
