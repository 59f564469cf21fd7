//! What has happened to each plugin in this process and its ancestors.
//!
//! A plugin and its driver are never unloaded, so this outlasts every session.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::engine::Text;
use crate::engine::sync::{Mutex, lock};

#[derive(Default)]
pub struct History {
    /// How many threads are loading or initialising the plugin now.
    starting: AtomicU32,
    pub initialised: AtomicBool,
    pub has_driver: AtomicBool,
    pub failed_to_load_module: AtomicBool,
    pub loaded_module: AtomicBool,
    pub exit_handler_ran: AtomicBool,
    /// Whether the parent of this process left it in a state that a child cannot use.
    pub forked: AtomicBool,
}

pub static HISTORIES: Mutex<Vec<(Text, &'static History)>> = Mutex::new(Vec::new());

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
        if self.has_driver.load(Relaxed) || self.starting.load(Relaxed) != 0 {
            self.forked.store(true, Relaxed);
        }
    }

    /// Whether the driver may have torn itself down.
    pub fn driver_has_exited(&self) -> bool {
        self.has_driver.load(Relaxed) && self.exit_handler_ran.load(Relaxed)
    }
}
