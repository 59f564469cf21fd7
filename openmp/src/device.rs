//! The devices, numbered as OpenMP numbers them.

use std::ffi::{CString, c_int};
use std::sync::atomic::AtomicU64;

use tenon_openmp_mapping::Table;

use crate::once::Race;
use crate::policy::{self, Offload};
use crate::pool::Pool;
use crate::report::warn;
use crate::tenon;

static DEVICES: Race<Vec<Device>> = Race::new();

/// A device and its data environment. It lasts as long as the process, so that destructors and
/// exit handlers can offload, in whatever order they run.
#[derive(Debug)]
pub struct Device {
    pub number: c_int,
    /// The host's number, which is the number of devices.
    pub host: c_int,
    pub handle: tenon::Device,
    /// The product's name.
    pub kind: CString,
    /// What `omp_get_uid_from_device` gives.
    pub uid: CString,
    pub table: Table,
    pub pool: Pool,
    /// How far it has caught up with the registered libraries.
    pub generation: AtomicU64,
}

/// The devices, for which the runtime and the CPU plugin are started at the first call.
#[inline]
pub fn all() -> &'static [Device] {
    DEVICES.get().unwrap_or_else(start)
}

/// The devices, if anything has asked for them yet.
pub fn started() -> &'static [Device] {
    DEVICES.get().map_or(&[], |devices| devices)
}

#[cold]
fn start() -> &'static Vec<Device> {
    let found = if policy::offload() == Offload::Disabled { Ok(Vec::new()) } else { find() };
    DEVICES.publish(found.unwrap_or_else(|why| {
        warn(format_args!("there is no device to offload to: {why}"));
        Vec::new()
    }))
}

fn find() -> tenon::Result<Vec<Device>> {
    let handles = tenon::cpu_devices()?;
    let host = handles.len() as c_int;
    let device = |(number, handle): (c_int, tenon::Device)| {
        let info = handle.describe()?;
        let name = info.name.iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0);
        Ok(Device {
            number,
            host,
            handle,
            kind: CString::new(name.collect::<Vec<_>>()).unwrap_or_default(),
            uid: CString::new(format!("cpu-{number}")).unwrap_or_default(),
            table: Table::default(),
            pool: Pool::new(handle, info.alignment as usize),
            generation: AtomicU64::new(0),
        })
    };
    (0..).zip(handles).map(device).collect()
}
