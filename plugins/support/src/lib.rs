//! What the GPU plugins have in common that depends on neither vendor: declaring a vendor's API,
//! opening its library, reporting on images and launches, and the bookkeeping around work.
//!
//! Internal to Tenon: any release may change this crate. A plugin that starts as a copy of one of
//! them copies this too.

mod api;
mod callbacks;
mod drain;
mod fill;
pub mod header;
pub mod image;
mod library;
mod limits;
mod note;
mod planes;
mod registrations;
mod thread_locals;
mod time;

pub use api::{Handle, Returned};
pub use callbacks::Callbacks;
pub use drain::drain;
pub use fill::{Memset, fill_pattern, repeat};
pub use library::{Library, c_text, secure_env};
pub use limits::{KernelLimits, allocation_length};
#[doc(hidden)]
pub use note::DlopenNote;
pub use planes::{Plane, planes};
pub use registrations::Registrations;
pub use time::nanoseconds;
