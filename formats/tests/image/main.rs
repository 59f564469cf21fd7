//! GPU images, built here byte by byte. `real_images` reads those of the vendors' own tools.

mod build;
mod containers;
mod cpu;
mod elf;
mod matching;
mod properties;
mod ptx;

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

fn refusal(bytes: &[u8]) -> String {
    contents(bytes).unwrap_err().to_string()
}
