//! Streams, their pool, and events.

/// A queue of work that runs in order, leased from a device's pool. Opaque to the host.
///
/// A stream has the same handle each time it is leased.
#[repr(C)]
#[derive(Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Stream {
    _opaque: [u8; 0],
}

/// A point in a stream that other streams of the device, or the host, can wait for. Opaque to the
/// host.
#[repr(C)]
#[derive(Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Event {
    _opaque: [u8; 0],
}

/// Makes `event_create` give an event that notes when each record finishes, for `event_elapsed`.
/// Recording it may cost more. Since 1.1.
pub const EVENT_TIMING: u32 = 1;

/// Makes `stream_acquire` give `WOULD_BLOCK` instead of waiting for a released stream to drain.
pub const ACQUIRE_NO_WAIT: u32 = 1;

/// The counters of a device's stream pool, all taken at one instant (POOL-08).
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct PoolStats {
    /// In: the capacity in bytes. Out: the bytes filled.
    pub size: u32,
    /// The `stream_limit` that the device was opened with.
    pub limit: u32,
    /// The pool's streams, made or being made, whether leased or not. At most `limit`.
    pub streams: u32,
    /// The leases that are out, and the calls to `stream_acquire` that wait. At most `limit`.
    pub leased: u32,
    /// The streams that were released busy, and that the pool has not yet seen idle.
    pub draining: u32,
    /// The streams that are ready to be leased.
    pub idle: u32,
    /// The streams that serve blocking calls. They are not among `streams` (POOL-07).
    pub blocking_streams: u32,
    /// The plugin's own bound on `blocking_streams`. May be 0.
    pub blocking_limit: u32,
}
