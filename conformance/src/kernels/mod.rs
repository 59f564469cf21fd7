//! The kit's kernels: their sources, the images built from them, and their arguments.

pub(crate) mod calls;

use calls::{Invocation, Step};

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
        mentions(image, ["kit_scalars", "kit_second_only", "kit_bump"][self as usize].as_bytes())
    }

    /// The kernels that an image of this part must have, on any device.
    pub fn required(self) -> Vec<Invocation> {
        match self {
            Self::Main => vec![
                calls::scalars(0, [0; 8]),
                calls::nothing(),
                calls::store(0, 0),
                calls::mix(0, 0, Step { factor: 0, term: 0 }, 0),
                calls::count(0, 0, [0; 3], [0; 3]),
                calls::record(0, [0; 5]),
                calls::follow(0, 0, 0),
                calls::args(0, &[0; 248]),
                calls::shared(0, 0),
                calls::wait(0, 0),
            ],
            Self::Second => vec![Invocation::named("kit_second_only"), calls::store(0, 0)],
            Self::Globals => vec![calls::bump(0)],
        }
    }
}

/// Whether `name` is anywhere in an image. In some formats, no name is.
pub(crate) fn mentions(image: &[u8], name: &[u8]) -> bool {
    let (start, wanted) = (image.as_ptr().cast(), name.as_ptr().cast());
    // SAFETY: both slices have these lengths.
    !unsafe { libc::memmem(start, image.len(), wanted, name.len()) }.is_null()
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

    /// Whether they are shared objects for the host's own processor.
    pub fn is_for_host(&self) -> bool {
        self.target == "cpu"
    }
}

/// Keeps an embedded image aligned, so that a plugin which needs that fails only the check of it.
#[repr(align(64))]
struct Aligned<T>(T);

pub(crate) static BUILT_IN: &[ImageSet] = include!(concat!(env!("OUT_DIR"), "/images.rs"));

/// The CPU's second image, linked so that `dlclose` leaves it mapped.
pub(crate) static NODELETE_SECOND: &[u8] =
    &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/cpu/nodelete.so"))).0;

/// An image in the format `cpu-function`.
pub(crate) static FUNCTIONS: &[u8] =
    &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/cpu/functions.so"))).0;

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
    fn long_names_have_their_lengths_in_every_image() {
        for (set, part) in BUILT_IN.iter().flat_map(|set| [(set, Part::Main), (set, Part::Globals)])
        {
            for name in calls::NAME_LENGTHS.map(|length| calls::long_name(length, 'b')) {
                assert!(mentions(set.image(part), name.as_bytes()), "{}", set.target);
            }
        }
    }

    #[test]
    fn images_that_hide_their_names_are_taken_in_order() {
        let images = [vec![1], vec![2]];
        assert_eq!(Part::ALL.map(|part| part.among(&images)), [Some(&[1][..]), Some(&[2]), None]);
    }
}
