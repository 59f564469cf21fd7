//! A library's device images, out of their containers.

use tenon_formats::offload::{self, Binary, GpuImage, Runnable, Vendor};

use crate::clang::{self, Descriptor};
use crate::report::warn;

#[derive(Debug)]
pub struct Image {
    /// A copy, since one thread may be loading it while another closes the library.
    pub bytes: Box<[u8]>,
    pub kind: Runnable,
    /// Its kernels take the launch environment first even if their argument blocks say otherwise.
    pub from_clang_18: bool,
}

/// The images that OpenMP can run, or why there is none.
///
/// # Safety
/// The descriptor's pointers are valid.
pub unsafe fn runnable(descriptor: &Descriptor) -> Result<Vec<Image>, String> {
    let (mut images, mut refused) = (Vec::new(), Vec::new());
    // SAFETY: the caller's promise.
    for image in unsafe { clang::array(descriptor.images, descriptor.image_count.max(0) as usize) }
    {
        // SAFETY: the caller's promise.
        match Image::new(unsafe { image.bytes.bytes() }) {
            Ok(image) => images.push(image),
            Err(why) => refused.push(why),
        }
    }
    if images.is_empty() {
        return Err(if refused.is_empty() { "it has no image".into() } else { refused.join("; ") });
    }
    refused.iter().for_each(|why| warn(format_args!("{why}; using the other images")));
    Ok(images)
}

impl Image {
    fn new(mut bytes: &[u8]) -> Result<Self, String> {
        let (mut target, contained) = (String::new(), Binary::has_magic(bytes));
        if contained {
            let binary = Binary::parse(bytes).map_err(|error| error.to_string())?;
            target = format!(" for {} {}", binary.triple, binary.architecture).trim_end().into();
            bytes = binary.image;
        }
        let kind = Runnable::judge(bytes);
        let kind = kind.map_err(|why| format!("an image{target} is refused, since {why}"))?;
        // Clang 18 is the first to pass an image without its container. That alone would mislead
        // for older objects that a newer clang has linked, so the image's own word counts too.
        let makers = offload::clang_versions(bytes);
        let from_clang_18 = !contained && !makers.iter().any(|&version| version < 18);
        let mut bytes = Box::<[u8]>::from(bytes);
        if kind.gpu == Some(Vendor::Amd) {
            leave_constructors_to_us(&mut bytes);
        }
        Ok(Self { bytes, kind, from_clang_18 })
    }
}

/// HIP would run the constructors while it loads the image, before they have a device number or a
/// heap. It takes a kernel of any other kind than `init` and `fini` for an ordinary one.
fn leave_constructors_to_us(image: &mut [u8]) {
    for kind in GpuImage::parse(image).map(|it| it.automatic_kinds()).unwrap_or_default() {
        image[kind].copy_from_slice(b"host");
    }
}
