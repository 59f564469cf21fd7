//! GPU images, built here byte by byte. `real_images` reads those of the vendors' own tools.

mod build;
mod containers;
mod cpu;
mod elf;
mod matching;
mod properties;
mod ptx;

use proptest::sample::Index;
use tenon_formats::image::{Contents, Error, Image, Kernel};

/// The contents of an image's first member.
fn contents(bytes: &[u8]) -> Result<Option<Contents>, Error> {
    Image::parse(bytes)?.members[0].contents()
}

fn layout(kernel: &Kernel) -> Option<Vec<(u32, u32)>> {
    Some(kernel.params.as_ref()?.iter().map(|param| (param.offset, param.size)).collect())
}

fn targets(bytes: &[u8]) -> Vec<String> {
    Image::parse(bytes).unwrap().members.iter().map(|it| it.target.to_string()).collect()
}

/// Overwrites runs of bytes, each given as its place, its value and its length.
fn corrupt(image: &mut [u8], edits: Vec<(Index, u8, usize)>) {
    for (at, byte, width) in edits {
        let at = at.index(image.len());
        image[at..].iter_mut().take(width).for_each(|old| *old = byte);
    }
}

fn refusal(bytes: &[u8]) -> String {
    contents(bytes).unwrap_err().to_string()
}
