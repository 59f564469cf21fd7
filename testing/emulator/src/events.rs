//! The kernel driver's events, on which ROCr's threads sleep until the GPU interrupts.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

/// The slots in ROCr's page of event mailboxes. An event's id is its slot.
const LIMIT: u32 = 4096;

pub const SIGNAL: u32 = 0;
const MEMORY_FAULT: u32 = 8;

#[derive(Clone, Copy)]
pub struct PageFault {
    pub gpu_id: u32,
    pub address: u64,
    pub read_only: bool,
}

#[derive(Clone, Copy)]
pub struct Event {
    pub kind: u32,
    /// One more than the number of times it has been set.
    pub age: u64,
    pub fault: Option<PageFault>,
    auto_reset: bool,
    signaled: bool,
    waiters: u32,
}

impl Event {
    fn set(&mut self) {
        self.signaled = !self.auto_reset || self.waiters == 0;
        self.age += 1;
    }
}

/// An event to wait for.
pub struct Awaited {
    pub id: u32,
    /// Its age when the caller last saw it, or 0. If it has been set since, the wait is over.
    pub last_age: u64,
}

pub enum Wait {
    /// Each awaited event that was set.
    Complete(Vec<Option<Event>>),
    TimedOut,
    NoSuchEvent,
}

#[derive(Default)]
pub struct Events {
    events: Mutex<BTreeMap<u32, Event>>,
    changed: Condvar,
}

impl Events {
    pub fn create(&self, kind: u32, auto_reset: bool) -> Option<u32> {
        let mut events = self.events.lock().unwrap();
        let id = (1..LIMIT).find(|id| !events.contains_key(id))?;
        let event = Event { kind, age: 1, fault: None, auto_reset, signaled: false, waiters: 0 };
        events.insert(id, event);
        Some(id)
    }

    pub fn destroy(&self, id: u32) -> Option<()> {
        self.events.lock().unwrap().remove(&id)?;
        self.changed.notify_all();
        Some(())
    }

    pub fn set(&self, id: u32) -> Option<()> {
        self.events.lock().unwrap().get_mut(&id)?.set();
        self.changed.notify_all();
        Some(())
    }

    pub fn reset(&self, id: u32) -> Option<()> {
        self.events.lock().unwrap().get_mut(&id)?.signaled = false;
        Some(())
    }

    pub fn report(&self, fault: PageFault) {
        for event in self.events.lock().unwrap().values_mut().filter(|it| it.kind == MEMORY_FAULT) {
            event.fault = Some(fault);
            event.set();
        }
        self.changed.notify_all();
    }

    pub fn wait(&self, awaited: &[Awaited], all: bool, limit: Duration) -> Wait {
        let mut events = self.events.lock().unwrap();
        if awaited.iter().any(|it| !events.contains_key(&it.id)) {
            return Wait::NoSuchEvent;
        }
        // Each event counts as set once its age differs from this.
        let mut ages = Vec::new();
        for &Awaited { id, last_age } in awaited {
            let event = events.get_mut(&id).unwrap();
            let missed = event.kind == SIGNAL && last_age != 0 && last_age != event.age;
            ages.push((id, if event.signaled || missed { 0 } else { event.age }));
            event.signaled &= !event.auto_reset;
            event.waiters += 1;
        }
        let outcome = |events: &BTreeMap<u32, Event>| {
            let set = |&(id, age)| events.get(&id).map(|&it| (it.age != age).then_some(it));
            let Some(set) = ages.iter().map(set).collect::<Option<Vec<_>>>() else {
                return Wait::NoSuchEvent;
            };
            let needed = if all { set.len() } else { 1 };
            if set.iter().flatten().count() >= needed {
                Wait::Complete(set)
            } else {
                Wait::TimedOut
            }
        };
        let pending = |events: &mut _| matches!(outcome(events), Wait::TimedOut);
        events = self.changed.wait_timeout_while(events, limit, pending).unwrap().0;
        for (id, _) in &ages {
            events.entry(*id).and_modify(|it| it.waiters = it.waiters.saturating_sub(1));
        }
        outcome(&events)
    }
}
