//! A simulator's counts of calls and live objects, and the text in which they leave the library.

use std::collections::BTreeMap;
use std::{fmt, mem};

/// A kind of object that a driver makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A CUDA context that was created, or one retain of a primary context.
    Context,
    /// An allocation on the device.
    DeviceMemory,
    /// An allocation of pinned host memory.
    PinnedMemory,
    /// An allocation of managed memory.
    ManagedMemory,
    /// A registered range of host memory.
    Registration,
    /// A loaded module.
    Module,
    /// A stream, other than the default one.
    Stream,
    /// An event.
    Event,
}

impl Kind {
    fn parse(name: &str) -> Option<Self> {
        use Kind::*;
        let all = [
            Context,
            DeviceMemory,
            PinnedMemory,
            ManagedMemory,
            Registration,
            Module,
            Stream,
            Event,
        ];
        all.into_iter().find(|kind| format!("{kind:?}") == name)
    }
}

/// What a simulator has seen in this process. A count of zero has no entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// How often each function was called, whether it failed or not.
    pub calls: BTreeMap<String, u64>,
    /// How many objects are alive, by device and kind.
    pub live: BTreeMap<(usize, Kind), u64>,
    /// The asking thread's current CUDA context, or its current HIP device.
    pub current: u64,
    /// How many copies, fills, launches and callbacks are queued and have not finished.
    pub unfinished: u64,
}

impl Report {
    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let mut report = Self::default();
        for line in text.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["call", name, count] => report.calls.insert(name.into(), count.parse().ok()?),
                ["live", device, kind, count] => {
                    let key = (device.parse().ok()?, Kind::parse(kind)?);
                    report.live.insert(key, count.parse().ok()?)
                }
                ["current", current] => {
                    Some(mem::replace(&mut report.current, current.parse().ok()?))
                }
                ["unfinished", count] => {
                    Some(mem::replace(&mut report.unfinished, count.parse().ok()?))
                }
                _ => return None,
            };
        }
        Some(report)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "current {}\nunfinished {}", self.current, self.unfinished)?;
        self.calls.iter().try_for_each(|(name, count)| writeln!(f, "call {name} {count}"))?;
        self.live.iter().try_for_each(|((on, kind), n)| writeln!(f, "live {on} {kind:?} {n}"))
    }
}
