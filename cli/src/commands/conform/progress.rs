//! Shows on standard error how far a run has come.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tenon_conformance::runner::Progress;

use super::print;
use crate::output::errln;

/// A bar on a terminal, under a line for each check that goes wrong. In a log, a line for each check.
pub struct Display {
    bar: ProgressBar,
    total: usize,
    running: Mutex<Vec<&'static str>>,
}

impl Display {
    pub fn new(total: usize, with_bar: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
        let bar = if with_bar { ProgressBar::new(total as u64) } else { ProgressBar::hidden() };
        let bar = bar.with_style(style.expect("the template is well formed"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self { bar, total, running: Mutex::default() }
    }

    pub fn show(&self, news: Progress) {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        match news {
            Progress::Started(check) => running.push(check.id),
            Progress::Ended(entry) => {
                running.retain(|id| *id != entry.id);
                self.bar.inc(1);
                let (outcome, done, total) =
                    (entry.finding.outcome, self.bar.position(), self.total);
                if self.bar.is_hidden() || outcome.is_bad() {
                    let outcome = print::label(outcome);
                    self.bar.suspend(|| errln!("[{done:2}/{total}] {outcome} {}", entry.id));
                }
            }
        }
        self.bar.set_message(running.join(", "));
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
