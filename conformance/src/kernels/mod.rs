//! The kit's kernels: their sources, the images built from them, and their arguments.

pub(crate) mod calls;

/// What `tenon kernels` writes: each file's relative path and text. `README.md` is the contract.
pub const SOURCES: &[(&str, &str)] = &[
    ("README.md", include_str!("../../kernels/README.md")),
    ("main.c", include_str!("../../kernels/main.c")),
    ("second.c", include_str!("../../kernels/second.c")),
    ("globals.c", include_str!("../../kernels/globals.c")),
    ("tenon/kernel.h", include_str!("../../kernels/tenon/kernel.h")),
];

/// One of the kit's three images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Main,
    Second,
    Globals,
}

impl Part {
    const ALL: [Self; 3] = [Self::Main, Self::Second, Self::Globals];

    pub fn source(self) -> &'static str {
        ["main.c", "second.c", "globals.c"][self as usize]
    }

    /// Finds this part among an author's images: by a kernel that only it has, or else, for a
    /// format that hides names, by position.
    pub fn among(self, images: &[Vec<u8>]) -> Option<&[u8]> {
        let unnamed = |image: &&Vec<u8>| !Self::ALL.iter().any(|part| part.is_named_in(image));
        let named = images.iter().find(|image| self.is_named_in(image));
        named.or_else(|| images.get(self as usize).filter(unnamed)).map(Vec::as_slice)
    }

    fn is_named_in(self, image: &[u8]) -> bool {
        let name = ["kit_scalars", "kit_second_only", "kit_bump"][self as usize].as_bytes();
        image.windows(name.len()).any(|window| window == name)
    }
}

/// The kit's own images for one target.
pub(crate) struct ImageSet {
    /// `cpu`, `sm_75`, or an AMD processor such as `gfx90a`.
    pub target: &'static str,
    images: [&'static [u8]; 3],
}

impl ImageSet {
    pub fn image(&self, part: Part) -> &'static [u8] {
        self.images[part as usize]
    }
}

/// Keeps an embedded image aligned, so that a plugin which needs that fails only the check of it.
#[repr(align(64))]
struct Aligned<T>(T);

pub(crate) static BUILT_IN: &[ImageSet] = include!(concat!(env!("OUT_DIR"), "/images.rs"));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn supplied_images_are_told_apart_in_any_order() {
        for set in BUILT_IN {
            let images = [Part::Globals, Part::Main, Part::Second].map(|p| set.image(p).to_vec());
            for part in Part::ALL {
                assert_eq!(part.among(&images), Some(set.image(part)), "{}", set.target);
            }
            assert_eq!(Part::Second.among(&images[..2]), None);
        }
    }

    #[test]
    fn images_that_hide_their_names_are_taken_in_order() {
        let images = [vec![1], vec![2]];
        assert_eq!(Part::ALL.map(|part| part.among(&images)), [Some(&[1][..]), Some(&[2]), None]);
    }
}
