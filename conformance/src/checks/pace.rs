//! Sizes a check by how fast the device turns out to be, so that a slow one is no timeout.

use std::fmt::Display;
use std::time::{Duration, Instant};

use crate::subject::Subject;

/// A part of the check's time limit, and the speed of the latest work.
pub(super) struct Pace<'s> {
    plugin: &'s Subject,
    started: Instant,
    budget: Duration,
    /// Infinite until something has been timed.
    units_per_second: f64,
}

impl<'s> Pace<'s> {
    /// The rest of the limit is for starting the driver, and for estimates that were too low.
    pub fn new(plugin: &'s Subject) -> Self {
        let budget = plugin.setup().time_limit / 4;
        Self { plugin, started: Instant::now(), budget, units_per_second: f64::INFINITY }
    }

    /// With twice the time, for a check whose size matters more than its cost.
    pub fn generous(plugin: &'s Subject) -> Self {
        Self { budget: plugin.setup().time_limit / 2, ..Self::new(plugin) }
    }

    /// Does `units` of work, such as bytes or blocks, and notes the speed.
    pub fn time<T>(&mut self, units: u64, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.units_per_second = units as f64 / started.elapsed().as_secs_f64();
        result
    }

    /// The units that can be done in `time`.
    pub fn units_in(&self, time: Duration) -> u64 {
        (self.units_per_second * time.as_secs_f64()) as u64
    }

    /// The units that each of `parts` can have, if they are to share the time that is left.
    pub fn share(&self, parts: usize) -> u64 {
        self.units_in(self.budget.saturating_sub(self.started.elapsed()) / parts as u32)
    }

    /// Whether any time is left. If not, the check is a best effort for lack of `what`.
    pub fn has_time_for(&self, what: impl Display) -> bool {
        let has_time = self.started.elapsed() < self.budget;
        if !has_time {
            self.left_out(what);
        }
        has_time
    }

    /// Makes the check a best effort.
    pub fn left_out(&self, what: impl Display) {
        self.plugin.best_effort(format!("the device is too slow, within --timeout, for {what}"));
    }
}
