//! Puts what `tenon_formats::image` finds in the SDK's terms.

use std::ffi::CStr;

use tenon_formats::image::{self, Contents, Device, DriverCopy, Image, Kernel};
use tenon_sdk::{Error, Result, Signature, status};

/// The error with which a plugin refuses an image.
pub fn refusal(error: image::Error) -> Error {
    Error::new(error.status(), error)
}

/// A copy of an image that a driver may go on reading.
pub fn copy(image: &[u8]) -> Result<DriverCopy> {
    DriverCopy::new(image).map_err(|_| {
        let message = format!("no memory for a copy of the image's {} bytes", image.len());
        Error::new(status::OUT_OF_MEMORY, message)
    })
}

/// Holds a description to the parameters that the image tells. Gives the kernel if it told them.
pub fn check_signature<'a>(
    contents: Option<&'a Contents>,
    signature: &Signature,
) -> Result<Option<&'a Kernel>> {
    let kernel = contents.and_then(|contents| contents.kernel(signature.name().to_bytes()));
    let Some(params) = kernel.and_then(|kernel| kernel.params.as_ref()) else { return Ok(None) };
    signature.expect_layout(params.iter().map(|param| (param.offset, param.size)))?;
    Ok(kernel)
}

/// The offset and length of each parameter of a kernel, if the image tells them.
pub fn layout(contents: Option<&Contents>, name: &CStr) -> Option<Vec<(u32, u32)>> {
    let params = contents?.kernel(name.to_bytes())?.params.as_ref()?;
    Some(params.iter().map(|param| (param.offset, param.size)).collect())
}

/// The error for a kernel that must be described, since nothing tells its parameters.
pub fn unknown_layout(name: &CStr) -> Error {
    let message = format!("the image does not tell the parameters of {name:?}: describe them");
    Error::new(status::UNSUPPORTED, message)
}

/// Adds to a driver's refusal of an image what its code leaves out: both architectures, and the
/// compiler's log if there is one.
pub fn load_failure(error: Error, image: &Image, device: &Device, log: &str) -> Error {
    let message = match error.status() {
        status::WRONG_ARCHITECTURE => format!("{}: {error}", image.wrong_architecture(device)),
        _ => error.to_string(),
    };
    reworded(&error, format!("{message}\n{log}").trim_end())
}

/// Adds the name that was looked up to a driver's error.
pub fn lookup_failure(error: Error, what: &str, name: &CStr) -> Error {
    reworded(&error, &format!("cannot find the {what} {name:?}: {error}"))
}

fn reworded(error: &Error, message: &str) -> Error {
    Error::new(error.status(), message).with_vendor_code(error.vendor_code())
}
