//! The standard extensions that came with ABI 1.2. [`native`](crate::native) has the one before.
//!
//! They are not part of the core, so no fingerprint covers them, and a plugin of any minor version
//! may offer them. It offers one only if all of its devices can do it, and then every slot works
//! (EXT-01). Their slots keep the conventions of [`Plugin`](crate::Plugin).
//!
//! [`ForeignRanges`] goes the other way: the host offers it to the plugin.

mod device_limits;
mod foreign_ranges;
mod host_callback;
mod host_memory;
mod managed_memory;
mod pattern_fill;
mod peer_copy;
mod strided_copy;

pub use device_limits::*;
pub use foreign_ranges::*;
pub use host_callback::*;
pub use host_memory::*;
pub use managed_memory::*;
pub use pattern_fill::*;
pub use peer_copy::*;
pub use strided_copy::*;
