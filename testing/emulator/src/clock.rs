//! The GPUs' clock, which follows the host's.

/// Ticks of the GPU clock in a second, as on the real chip.
pub const FREQUENCY: u64 = 100_000_000;

pub const NANOSECONDS: u64 = 1_000_000_000;

/// The host's time in nanoseconds, on the clock that ROCr reads.
pub fn host() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) };
    now.tv_sec as u64 * NANOSECONDS + now.tv_nsec as u64
}

/// What the GPU clock reads at a time of the host's.
pub fn ticks_at(host: u64) -> u64 {
    host / (NANOSECONDS / FREQUENCY)
}

pub fn ticks() -> u64 {
    ticks_at(host())
}
