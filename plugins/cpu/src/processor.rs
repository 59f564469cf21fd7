//! What the system tells about the host's processor.

use std::fs::File;
use std::io::Read;

/// The vendor's PCI-SIG number and name.
#[cfg(target_arch = "x86_64")]
pub(crate) fn vendor() -> Option<(u32, &'static str)> {
    #[allow(unused_unsafe, reason = "it is unsafe in the oldest Rust that is supported")]
    // SAFETY: every x86-64 processor has this leaf.
    let leaf = unsafe { std::arch::x86_64::__cpuid(0) };
    match [leaf.ebx, leaf.edx, leaf.ecx].map(u32::to_le_bytes).as_flattened() {
        b"GenuineIntel" => Some((0x8086, "Intel")),
        b"AuthenticAMD" => Some((0x1022, "AMD")),
        _ => None,
    }
}

/// Other processors tell only who designed their cores.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn vendor() -> Option<(u32, &'static str)> {
    None
}

/// The highest clock frequency, which a virtual machine seldom tells.
pub(crate) fn clock_mhz() -> Option<u32> {
    let mut text = [0; 32];
    let mut file = File::open("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq").ok()?;
    let length = file.read(&mut text).ok()?;
    str::from_utf8(&text[..length]).ok()?.trim().parse().ok().map(|kilohertz: u32| kilohertz / 1000)
}
