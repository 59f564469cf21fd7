//! A copy queue: the packets of the SDMA engine. Its pointers count bytes.

use std::convert::Infallible;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::{array, ptr};

use super::Ring;
use crate::fault::Fault;
use crate::memory::Access::{Read, Write};
use crate::memory::PageTable;
use crate::{clock, unsupported};

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ATOMIC: u8 = 10;
const FILL: u8 = 11;
const TIMESTAMP: u8 = 13;
const CACHE_CONTROL: u8 = 17;

/// The last byte of a header, for the variants that ROCr uses.
const POLL_MEMORY_UNTIL_EQUAL: u8 = 0xb0;
const POLL_NOTHING: u8 = 0;
const ATOMIC_ADD_64: u8 = 47 << 1;
const FILL_WORDS: u8 = 0x80;

pub(super) fn run(ring: &Ring) -> Result<Infallible, Fault> {
    loop {
        let position = ring.read.u64(0).load(Relaxed);
        ring.wait_for_packet(position)?;
        let words = execute(ring, position)?;
        ring.read.u64(0).store(position + 4 * words, Release);
    }
}

/// Runs one packet, and gives its length in words.
fn execute(ring: &Ring, position: u64) -> Result<u64, Fault> {
    let memory = &ring.gpu.memory;
    let word = |index: u64| ring.packets.read::<u32>((position + 4 * index) % ring.layout.size);
    let pair = |index| u64::from(word(index)) | u64::from(word(index + 1)) << 32;
    Ok(match word(0).to_le_bytes() {
        [NOP, ..] => 1 + u64::from(word(0) >> 16 & 0x3fff),
        [COPY, 0, ..] => {
            copy(memory, pair(3), pair(5), u64::from(word(1) & 0x3fff_ffff) + 1)?;
            7
        }
        [COPY, 4, ..] => {
            copy_box(memory, array::from_fn(|index| word(index as u64)))?;
            13
        }
        [FENCE, ..] => {
            memory.span(pair(1), 4, Write)?.u32(0).store(word(3), Release);
            ring.gpu.poller.poll();
            4
        }
        [TRAP, ..] => {
            ring.gpu.events.set(word(1));
            2
        }
        [POLL, 0, _, POLL_MEMORY_UNTIL_EQUAL] => {
            let (polled, value, mask) = (memory.span(pair(1), 4, Read)?, word(3), word(4));
            ring.wait_until(move || polled.u32(0).load(Acquire) & mask == value)?;
            6
        }
        // This is how ROCr flushes the host's writes to device memory.
        [POLL, 0, _, POLL_NOTHING] => 6,
        [ATOMIC, 0, _, ATOMIC_ADD_64] => {
            memory.span(pair(1), 8, Write)?.u64(0).fetch_add(pair(3), AcqRel);
            ring.gpu.poller.poll();
            8
        }
        [FILL, 0, _, FILL_WORDS] => {
            let size = u64::from(word(4) & 0x3fff_fffc) + 4;
            let (to, value) = (memory.span(pair(1), size, Write)?, word(3));
            (0..size).step_by(4).for_each(|offset| to.u32(offset).store(value, Relaxed));
            5
        }
        [TIMESTAMP, 2, ..] => {
            memory.span(pair(1), 8, Write)?.u64(0).store(clock::ticks(), Release);
            3
        }
        [CACHE_CONTROL, 1, ..] => 5,
        _ => unsupported(format_args!("unknown SDMA packet {:#010x}", word(0))),
    })
}

fn copy(memory: &PageTable, from: u64, to: u64, size: u64) -> Result<(), Fault> {
    let (from, to) = (memory.span(from, size, Read)?, memory.span(to, size, Write)?);
    // SAFETY: both spans have that size.
    unsafe { ptr::copy(from.start(), to.start(), size as usize) };
    Ok(())
}

/// Copies a box. Everything counts elements, and pitches and extents are stored less one.
fn copy_box(memory: &PageTable, words: [u32; 13]) -> Result<(), Fault> {
    let field = |word: usize, first: u32, bits: u32| u64::from(words[word] >> first) % (1 << bits);
    let element = 1 << field(0, 29, 3);
    let corner = |word| [field(word, 0, 14), field(word, 16, 14), field(word + 1, 0, 11)];
    // The source's five words start at 1, and the destination's at 6.
    let row_address = |word: usize, row: u64, slice: u64| {
        let base = field(word, 0, 32) | field(word + 1, 0, 32) << 32;
        let (pitch, slice_pitch) = (field(word + 3, 13, 19) + 1, field(word + 4, 0, 28) + 1);
        let [x, y, z] = corner(word + 2);
        base + element * (x + (y + row) * pitch + (z + slice) * slice_pitch)
    };
    let [width, height, depth] = corner(11).map(|last| last + 1);
    for slice in 0..depth {
        for row in 0..height {
            copy(memory, row_address(1, row, slice), row_address(6, row, slice), element * width)?;
        }
    }
    Ok(())
}
