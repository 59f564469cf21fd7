//! What has happened to each plugin in this process and its ancestors.
//!
//! A plugin and its driver are never unloaded, so this outlasts every session.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::Result;
use crate::engine::Text;
use crate::engine::sync::{Mutex, lock};
use crate::error::error;

#[derive(Default)]
pub struct History {
    /// How many threads are loading or initialising the plugin now.
    starting: AtomicU32,
    pub initialised: AtomicBool,
    pub has_driver: AtomicBool,
    pub failed_to_load_module: AtomicBool,
    pub loaded_module: AtomicBool,
    pub exit_handler_ran: AtomicBool,
    /// Whether it has given up a device whose work it could not wait for. Nothing can tell later
    /// whether that work has ended.
    pub abandoned_work: AtomicBool,
    /// Whether the parent of this process left it in a state that a child cannot use.
    pub forked: AtomicBool,
}

pub static HISTORIES: Mutex<Vec<(Text, &'static History)>> = Mutex::new(Vec::new());

/// Fails if any plugin has abandoned work.
pub fn check_no_work_is_abandoned() -> Result<()> {
    let histories = lock(&HISTORIES);
    histories.iter().find(|(_, it)| it.abandoned_work.load(Relaxed)).map_or(Ok(()), |(name, _)| {
        Err(error!(WOULD_BLOCK, "{name}: it closed a device earlier whose work may not have ended"))
    })
}

impl History {
    pub fn of(plugin: &Text) -> &'static Self {
        let mut histories = lock(&HISTORIES);
        if let Some(&(_, history)) = histories.iter().find(|(name, _)| name == plugin) {
            return history;
        }
        let history = Box::leak(Box::default());
        histories.push((plugin.clone(), history));
        history
    }

    /// Runs `start`. A child that is forked meanwhile will not use the plugin.
    pub fn while_starting<T>(&self, start: impl FnOnce() -> T) -> T {
        self.starting.fetch_add(1, SeqCst);
        let result = start();
        self.starting.fetch_sub(1, SeqCst);
        result
    }

    pub fn after_fork_in_child(&self) {
        self.abandoned_work.store(false, Relaxed);
        if self.has_driver.load(Relaxed) || self.starting.load(Relaxed) != 0 {
            self.forked.store(true, Relaxed);
        }
    }

    /// Whether the driver may have torn itself down.
    pub fn driver_has_exited(&self) -> bool {
        self.has_driver.load(Relaxed) && self.exit_handler_ran.load(Relaxed)
    }
}
