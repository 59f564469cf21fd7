//! Repeats something, and fails if what the process or the device holds keeps growing.
//!
//! Drivers and allocators keep what they have warmed up, caches fill, and a joined thread lingers.
//! So a count is cleared by its first flat round, and a sound plugin is done after one or two. It is
//! a leak only if it rises in every round, for longer than a cache takes to fill.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use tenon_abi::DEVICE_CPU;

use super::pace::Pace;
use super::resources;
use crate::check::{Checked, Stop};
use crate::sanitizer;
use crate::subject::{Device, Subject};

/// The bytes a cycle from which growth is a leak: half of the 1 KiB that must be found.
const SMALLEST_LEAK: i64 = 512;
/// What a cycle of [`LeakTest::coarse`] should hold, so that leaking it stands out.
pub(super) const LARGE_LEAK: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Gauge {
    Threads,
    Descriptors,
    Heap,
    Resident,
    AddressSpace,
    DeviceMemory,
}

impl Gauge {
    fn unit(self) -> &'static str {
        match self {
            Self::Threads => "threads",
            Self::Descriptors => "descriptors",
            Self::Heap => "bytes of heap",
            Self::Resident => "bytes of resident memory",
            Self::AddressSpace => "bytes of address space",
            Self::DeviceMemory => "bytes of device memory, by memory_info,",
        }
    }

    fn counts_objects(self) -> bool {
        matches!(self, Self::Threads | Self::Descriptors)
    }
}

/// A gauge that no round has cleared yet.
struct Suspect {
    gauge: Gauge,
    last: i64,
    rounds: u32,
    growth: i64,
    cycles: u64,
    /// The rounds that told nothing, since another process was using the device.
    disturbed: u32,
}

pub(super) struct LeakTest<'a> {
    plugin: &'a Subject,
    /// The device whose free memory is watched, if it tells.
    device: Option<&'a Device>,
    pace: Pace<'a>,
    smallest_leak: i64,
    /// The first round ends after this many cycles, or this long.
    round: (u64, Duration),
}

impl Suspect {
    /// More than a cache is taken to hold.
    fn plenty(&self) -> i64 {
        if self.gauge.counts_objects() { 600 } else { 128 << 20 }
    }

    /// Whether it has risen in enough rounds, and by enough or for long enough.
    fn is_leak(&self, time: Duration) -> bool {
        let Self { gauge, rounds, growth, .. } = *self;
        let is_long = time > Duration::from_secs(8);
        let is_large = match gauge {
            Gauge::Threads | Gauge::Descriptors => true,
            // A driver's rings become resident as they are first written, and a slow device takes
            // seconds to wrap one. Only a leak within an arena shows in no other gauge.
            Gauge::Resident => growth >= 8 << 20 && is_long,
            _ => growth >= 2 << 20 || is_long,
        };
        let has_lasted = is_large && time > Duration::from_millis(1500) || growth >= self.plenty();
        // Any more could exhaust the machine.
        let is_vast = growth >= 4 * self.plenty() && gauge != Gauge::DeviceMemory;
        rounds >= 8 && has_lasted || rounds >= 3 && is_vast
    }
}

impl<'a> LeakTest<'a> {
    /// For calls on an open device.
    pub fn new(plugin: &'a Subject, device: &'a Device) -> Self {
        let device = Some(device).filter(|device| device.table().has_minor(1));
        let round = (512, Duration::from_millis(8));
        Self { plugin, device, pace: Pace::new(plugin), smallest_leak: SMALLEST_LEAK, round }
    }

    /// For cycles that start and stop a driver, which need not be tidy to the kilobyte.
    pub fn coarse(plugin: &'a Subject) -> Self {
        let (smallest_leak, round) = (LARGE_LEAK as i64 / 2, (2, Duration::MAX));
        Self { plugin, device: None, pace: Pace::new(plugin), smallest_leak, round }
    }

    /// For cycles in which drivers themselves are known to lose a little.
    pub fn tolerating(&self, smallest_leak: i64) -> Self {
        Self { smallest_leak, pace: Pace::new(self.plugin), ..*self }
    }

    /// For cycles that could each lose so much that a few must do.
    pub fn with_short_rounds(&self) -> Self {
        Self { round: (2, Duration::MAX), ..self.tolerating(LARGE_LEAK as i64 / 2) }
    }

    /// For a driver that takes device memory in chunks of 2 MiB, which short rounds do not fill.
    /// `None` if the device has no memory of its own that it tells of.
    pub fn with_long_rounds(&self) -> Option<Self> {
        let device = Some(self.device.filter(|device| device.info.kind != DEVICE_CPU)?);
        let round = (4096, Duration::from_millis(500));
        Some(Self { device, pace: Pace::new(self.plugin), round, ..*self })
    }

    fn read(&self, gauge: Gauge) -> Checked<Option<i64>> {
        // A sanitizer holds freed memory back, and a CPU's memory is the host's.
        let is_true = !sanitizer::is_present();
        let value = match gauge {
            Gauge::Threads => Some(resources::threads()?),
            Gauge::Descriptors => Some(resources::open_files()?.len()),
            Gauge::Heap => resources::heap(),
            Gauge::Resident => is_true.then(resources::resident).transpose()?,
            Gauge::AddressSpace => is_true.then(resources::address_space).transpose()?,
            Gauge::DeviceMemory => {
                let device = self.device.filter(|it| is_true || it.info.kind != DEVICE_CPU);
                let info = device.map(Device::memory_info).transpose()?;
                return Ok(info.map(|info| (info.free_size as i64).wrapping_neg()));
            }
        };
        Ok(value.map(|value| value as i64))
    }

    /// Runs up to `most` cycles, for about `time`, and says how many. Coarse gauges need a few.
    fn run(most: u64, time: Duration, cycle: &mut impl FnMut() -> Checked) -> Checked<u64> {
        let (started, mut cycles) = (Instant::now(), 0);
        let limit = |cycles| if cycles < 8 { time.max(Duration::from_millis(500)) } else { time };
        while cycles < most && (cycles < 2 || started.elapsed() < limit(cycles)) {
            cycle()?;
            cycles += 1;
        }
        Ok(cycles)
    }

    /// Judges a round, and says whether the gauge is still a suspect.
    fn judge(&self, suspect: &mut Suspect, cycles: u64, took: Duration) -> Checked<bool> {
        let gauge = suspect.gauge;
        let now = self.read(gauge)?.unwrap_or_default();
        let growth = now.wrapping_sub(std::mem::replace(&mut suspect.last, now));
        let least = if gauge.counts_objects() { 1 } else { self.smallest_leak * cycles as i64 };
        if gauge == Gauge::DeviceMemory && growth.unsigned_abs() >= least as u64 {
            // Other processes change it too. A leak stops when the calls do, and keeps its rate.
            thread::sleep(took);
            suspect.last = self.read(gauge)?.unwrap_or_default();
            let [rate, before] = [(growth, cycles), (suspect.growth, suspect.cycles)]
                .map(|(growth, cycles)| growth as f64 / cycles as f64);
            let is_steady = suspect.rounds == 0 || (0.4..2.5).contains(&(rate / before));
            if growth < 0 || suspect.last != now || !is_steady {
                suspect.disturbed += 1;
                let gives_up = suspect.disturbed > 2 + suspect.rounds / 3;
                if gives_up && self.device.is_some_and(|it| it.info.kind != DEVICE_CPU) {
                    self.plugin.best_effort("other processes kept changing what memory_info gives");
                }
                return Ok(!gives_up);
            }
        }
        suspect.rounds += 1;
        suspect.growth = suspect.growth.saturating_add(growth);
        suspect.cycles += cycles;
        Ok(growth >= least)
    }

    pub fn expect_flat(&self, what: impl Display, mut cycle: impl FnMut() -> Checked) -> Checked {
        use Gauge::*;
        if !self.pace.has_time_for(format_args!("a loop of {what}")) {
            return Ok(());
        }
        let (mut most, mut time) = self.round;
        cycle()?;
        Self::run(most / 16, Duration::ZERO, &mut cycle)?;
        let mut suspects = Vec::with_capacity(6);
        for gauge in [Threads, Descriptors, Heap, Resident, AddressSpace, DeviceMemory] {
            let suspect =
                |last| Suspect { gauge, last, rounds: 0, growth: 0, cycles: 0, disturbed: 0 };
            suspects.extend(self.read(gauge)?.map(suspect));
        }

        let first = Instant::now();
        while !suspects.is_empty() {
            let started = Instant::now();
            let cycles = Self::run(most, time, &mut cycle)?;
            let (took, mut left) = (started.elapsed(), Vec::new());
            for mut suspect in suspects {
                if self.judge(&mut suspect, cycles, took)? {
                    left.push(suspect);
                }
            }
            suspects = left;

            let leak = suspects.iter().find(|suspect| suspect.is_leak(first.elapsed()));
            if let Some(Suspect { gauge, growth, cycles, .. }) = leak {
                let each = *growth as f64 / *cycles as f64;
                return Err(Stop::broken(
                    format_args!("nothing to be left behind by {what}"),
                    format_args!(
                        "a steady rise of {each:.1} {} each time, over {cycles} times",
                        gauge.unit()
                    ),
                ));
            }
            if !suspects.is_empty()
                && !self.pace.has_time_for(format_args!("a longer loop of {what}"))
            {
                break;
            }
            // Longer rounds stand out more from noise, and fill a cache sooner.
            if took < Duration::from_millis(60)
                && suspects.iter().all(|it| it.growth < it.plenty() / 4)
            {
                (most, time) = (2 * most, time.saturating_mul(2));
            }
        }
        Ok(())
    }
}
