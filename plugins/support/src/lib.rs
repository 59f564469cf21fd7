//! What the GPU plugins have in common that says nothing about how a GPU works: declaring a vendor's
//! API, opening its library, and reporting on images and launches.
//!
//! Internal to Tenon: any release may change this crate. A plugin that starts as a copy of one of
//! them copies this too.

mod api;
pub mod header;
pub mod image;
mod library;
mod limits;
mod note;
mod time;

pub use api::{Handle, Returned};
pub use library::{Library, c_text, secure_env};
pub use limits::{KernelLimits, allocation_length};
#[doc(hidden)]
pub use note::DlopenNote;
pub use time::nanoseconds;
