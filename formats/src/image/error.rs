//! Why an image is refused.

use tenon_abi::status::{INVALID_IMAGE, Status, WRONG_ARCHITECTURE};

use super::Format;

/// Why an image is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("the image's {length} bytes are in no GPU format")]
    Unrecognised { length: usize },
    #[error("the image is in the format {format}, which is not for {device} devices")]
    Foreign { format: Format, device: String },
    #[error("the {format} image is truncated: it has {length} bytes and needs at least {needed}")]
    Truncated { format: Format, length: usize, needed: u64 },
    #[error("the {format} image is damaged: {reason}")]
    Damaged { format: Format, reason: String },
    #[error("the {format} image is past a limit: at most {limit} {what}")]
    PastLimit { format: Format, limit: usize, what: &'static str },
    #[error("the {format} image is for {targets}, and the device is {device}")]
    WrongArchitecture { format: Format, targets: String, device: String },
}

impl Error {
    /// The status with which a plugin reports it.
    pub fn status(&self) -> Status {
        match self {
            Self::WrongArchitecture { .. } => WRONG_ARCHITECTURE,
            _ => INVALID_IMAGE,
        }
    }

    pub(super) fn damaged(format: Format, reason: impl ToString) -> Self {
        Self::Damaged { format, reason: reason.to_string() }
    }

    /// A container that is whole is damaged, not truncated, if a member of it is cut short.
    pub(super) fn in_member(self, format: Format, index: usize) -> Self {
        Self::damaged(format, format_args!("in member {index}, {self}"))
    }
}
