//! The standard extensions: a trait for each, and the set of those that a plugin offers.

mod traits;
mod work;

use std::ffi::{CStr, c_void};
use std::fmt;

use tenon_abi::{Extension, extension as abi};
pub use traits::*;
pub use work::{Callback, Direction, Strided};

use crate::table::extension as tables;
use crate::{Device, Result};

/// Ends a range of the device, given its address and length.
pub(crate) type EndRange<D> = unsafe fn(&D, u64, u64) -> Result<()>;

/// The standard extensions that a plugin offers, for
/// [`Platform::standard_extensions`](crate::Platform::standard_extensions).
///
/// Each method needs the device to implement that extension's trait, and takes whether to offer it.
/// Offer one only if every device can do it; the runtime has a fallback for most.
///
/// ```
/// # use tenon_sdk::{Extensions, ManagedMemory, PatternFill};
/// fn offered<D: ManagedMemory + PatternFill>(all_have_managed_memory: bool) -> Extensions<D> {
///     Extensions::new().pattern_fill(true).managed_memory(all_have_managed_memory)
/// }
/// ```
pub struct Extensions<D> {
    host_memory: Option<&'static abi::HostMemory>,
    peer_copy: Option<&'static abi::PeerCopy>,
    host_callback: Option<&'static abi::HostCallback>,
    managed_memory: Option<&'static abi::ManagedMemory>,
    strided_copy: Option<&'static abi::StridedCopy>,
    pattern_fill: Option<&'static abi::PatternFill>,
    device_limits: Option<&'static abi::DeviceLimits>,
    // A closing device cannot call the traits directly, since it need not implement them.
    pub(crate) unregister: Option<EndRange<D>>,
    pub(crate) free_managed: Option<EndRange<D>>,
}

impl<D: Device> Extensions<D> {
    /// None of them.
    pub const fn new() -> Self {
        Self {
            host_memory: None,
            peer_copy: None,
            host_callback: None,
            managed_memory: None,
            strided_copy: None,
            pattern_fill: None,
            device_limits: None,
            unregister: None,
            free_managed: None,
        }
    }

    /// `host-memory/1`.
    #[must_use]
    pub fn host_memory(self, offer: bool) -> Self
    where
        D: HostMemory,
    {
        let host_memory = offer.then(tables::host_memory::<D>);
        Self { host_memory, unregister: Some(tables::end_registration::<D>), ..self }
    }

    /// `peer-copy/1`.
    #[must_use]
    pub fn peer_copy(self, offer: bool) -> Self
    where
        D: PeerCopy,
    {
        Self { peer_copy: offer.then(tables::peer_copy::<D>), ..self }
    }

    /// `host-callback/1`.
    #[must_use]
    pub fn host_callback(self, offer: bool) -> Self
    where
        D: HostCallback,
    {
        Self { host_callback: offer.then(tables::host_callback::<D>), ..self }
    }

    /// `managed-memory/1`.
    #[must_use]
    pub fn managed_memory(self, offer: bool) -> Self
    where
        D: ManagedMemory,
    {
        let managed_memory = offer.then(tables::managed_memory::<D>);
        Self { managed_memory, free_managed: Some(D::free_managed), ..self }
    }

    /// `strided-copy/1`.
    #[must_use]
    pub fn strided_copy(self, offer: bool) -> Self
    where
        D: StridedCopy,
    {
        Self { strided_copy: offer.then(tables::strided_copy::<D>), ..self }
    }

    /// `pattern-fill/1`.
    #[must_use]
    pub fn pattern_fill(self, offer: bool) -> Self
    where
        D: PatternFill,
    {
        Self { pattern_fill: offer.then(tables::pattern_fill::<D>), ..self }
    }

    /// `device-limits/1`.
    #[must_use]
    pub fn device_limits(self, offer: bool) -> Self
    where
        D: DeviceLimits,
    {
        Self { device_limits: offer.then(tables::device_limits::<D>), ..self }
    }
}

impl<D> Extensions<D> {
    /// The name and the table of each extension that is offered.
    pub(crate) fn tables(&self) -> impl Iterator<Item = (&'static CStr, *const c_void)> {
        fn named<T: Extension>(table: Option<&T>) -> Option<(&'static CStr, *const c_void)> {
            table.map(|table| (T::NAME, std::ptr::from_ref(table).cast()))
        }
        let all = [
            named(self.host_memory),
            named(self.peer_copy),
            named(self.host_callback),
            named(self.managed_memory),
            named(self.strided_copy),
            named(self.pattern_fill),
            named(self.device_limits),
        ];
        all.into_iter().flatten()
    }
}

impl<D: Device> Default for Extensions<D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<D> Clone for Extensions<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Extensions<D> {}

impl<D> fmt::Debug for Extensions<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.tables().map(|(name, _)| name)).finish()
    }
}
