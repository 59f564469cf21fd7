//! What a subscriber is told.

use std::ffi::CStr;

use tenon_abi::{LaunchDesc, Status, status};

use crate::engine::{Handle, Text};

/// What an activity is: the life of an object, or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ActivityKind {
    /// A plugin's life, from its init to its shutdown.
    Plugin = 1,
    /// The time for which a device is open.
    Device,
    /// A stream's lease.
    Stream,
    /// The time for which a module is loaded.
    Module,
    /// An allocation's life.
    Memory,
    /// A call that copies to the device.
    CopyToDevice,
    /// A call that copies to the host.
    CopyToHost,
    /// A call that copies within the device.
    CopyOnDevice,
    /// A call that fills memory.
    Fill,
    /// A call that launches a kernel.
    Launch,
    /// A call that waits for a stream or an event.
    Sync,
    /// A call that copies from one device to another.
    CopyPeer,
    /// A call that queues a host callback.
    Callback,
    /// A call that records an event.
    EventRecord,
    /// A call that makes a stream wait for an event.
    EventWait,
    /// The time for which host memory is registered, or a foreign range is known.
    Registration,
}

/// Which end of an activity a subscriber is told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// An object has been made, or a call is about to reach the plugin.
    Begin = 1,
    /// An object is ending, or a call has returned.
    End,
    /// In place of `Begin`: the object was there before the subscription.
    Existing,
}

#[derive(Clone, Copy, Debug)]
pub struct Activity<'a> {
    pub kind: ActivityKind,
    pub phase: Phase,
    pub status: Status,
    pub id: u64,
    pub time: u64,
    pub plugin: &'a Text,
    pub name: Option<&'a Text>,
    pub device: Handle,
    /// The device's place among its plugin's.
    pub device_index: u32,
    pub stream: Handle,
    pub module: Handle,
    pub event: Handle,
    /// The source of a peer copy.
    pub peer: Handle,
    pub label: Option<&'a CStr>,
    pub to: u64,
    pub from: u64,
    pub length: u64,
    pub launch: Option<&'a LaunchDesc>,
}

impl<'a> Activity<'a> {
    pub(in crate::engine) fn new(kind: ActivityKind, plugin: &'a Text) -> Self {
        Self {
            kind,
            phase: Phase::Begin,
            status: status::OK,
            id: 0,
            time: 0,
            plugin,
            name: None,
            device: Handle::NULL,
            device_index: 0,
            stream: Handle::NULL,
            module: Handle::NULL,
            event: Handle::NULL,
            peer: Handle::NULL,
            label: None,
            to: 0,
            from: 0,
            length: 0,
            launch: None,
        }
    }
}
