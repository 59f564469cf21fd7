//! Starts one platform in this process, describes its devices, and shuts it down.

use std::fmt::{self, Display};
use std::ptr;

use serde::{Deserialize, Serialize};
use tenon_abi::{self as abi, DeviceInfo, Instance, PlatformInfo, Plugin, Services, status};
use tenon_loader::{Candidate, Gate, MAX_DEVICES, call, text};

const CHECKED: &str = "the handshake checked every slot";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    NoDriver,
    NoDevice,
    BadDriver,
    Skipped,
    Refused,
    Failed,
    Crash,
    Timeout,
}

impl Status {
    /// A machine without some vendor's hardware or driver is in order.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Refused | Self::Failed | Self::Crash | Self::Timeout)
    }
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Platform {
    pub status: Status,
    pub message: Option<String>,
    pub driver: Option<String>,
    pub devices: Vec<Device>,
    /// What the plugin and its driver printed.
    pub output: String,
}

impl Platform {
    pub fn without_devices(status: Status, why: impl Display) -> Self {
        let message = Some(why.to_string());
        Self { status, message, driver: None, devices: Vec::new(), output: String::new() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Device {
    pub index: u32,
    pub name: String,
    kind: String,
    pub architecture: String,
    pub memory_size: u64,
    pub compute_units: u32,
    capabilities: Vec<String>,
    uuid: Option<String>,
    pub pci_address: Option<String>,
    max_grid: [u64; 3],
    max_block: [u32; 3],
    max_block_threads: u32,
    max_shared_size: u32,
    max_args_size: u32,
}

impl Device {
    fn new(index: u32, info: &DeviceInfo) -> Self {
        let kind = match info.kind {
            abi::DEVICE_CPU => "cpu",
            abi::DEVICE_GPU => "gpu",
            _ => "other",
        };
        let capabilities = [
            (abi::CAP_GLOBALS, "globals"),
            (abi::CAP_LIVE_PINNED, "live-pinned"),
            (abi::CAP_SURVIVES_FAULT, "survives-fault"),
            (abi::CAP_HOST_POINTERS, "host-pointers"),
        ];
        let capabilities = capabilities.into_iter().filter(|(bit, _)| info.capabilities & bit != 0);
        let uuid = u128::from_be_bytes(info.uuid);
        Self {
            index,
            name: text(&info.name),
            kind: kind.into(),
            architecture: text(&info.architecture),
            memory_size: info.memory_size,
            compute_units: info.compute_units,
            capabilities: capabilities.map(|(_, name)| name.into()).collect(),
            uuid: (uuid != 0).then(|| format!("{uuid:032x}")),
            pci_address: Some(text(&info.pci_address)).filter(|it| !it.is_empty()),
            max_grid: info.max_grid,
            max_block: info.max_block,
            max_block_threads: info.max_block_threads,
            max_shared_size: info.max_shared_size,
            max_args_size: info.max_args_size,
        }
    }
}

pub fn probe(gate: &Gate, candidate: &Candidate) -> Platform {
    let table = match gate.load(candidate) {
        Ok(loaded) => loaded.table,
        Err(error) => return Platform::without_devices(Status::Refused, error),
    };
    let services =
        Services { abi_major: table.abi_major, abi_minor: table.abi_minor, ..Services::default() };
    let mut instance = ptr::null_mut();
    // SAFETY: every pointer is to a local that outlives the call.
    let started =
        call(|error| unsafe { table.init.expect(CHECKED)(&services, 0, &mut instance, error) });
    if let Err(failure) = started {
        let status = match failure.status {
            status::NO_DRIVER => Status::NoDriver,
            status::NO_DEVICE => Status::NoDevice,
            status::BAD_DRIVER => Status::BadDriver,
            _ => Status::Failed,
        };
        return Platform::without_devices(status, failure);
    }
    // SAFETY: the instance is this table's, and `shutdown` is the last call to use it.
    let (described, ended) = unsafe {
        (describe(&table, instance), call(|error| table.shutdown.expect(CHECKED)(instance, error)))
    };
    match (described, ended) {
        (Ok(platform), Ok(())) => platform,
        (Ok(platform), Err(failure)) => {
            let message = Some(format!("shutdown gave {failure}"));
            Platform { status: Status::Failed, message, ..platform }
        }
        (Err(why), _) => Platform::without_devices(Status::Failed, why),
    }
}

/// # Safety
///
/// `instance` is a live instance of `table`.
unsafe fn describe(table: &Plugin, instance: *mut Instance) -> Result<Platform, String> {
    let (mut info, mut count) = (PlatformInfo::default(), 0);
    // SAFETY: the caller vouches for the instance, and the outputs are locals.
    unsafe {
        call(|error| table.platform_info.expect(CHECKED)(instance, &mut info, error))
            .map_err(|failure| format!("platform_info gave {failure}"))?;
        call(|error| table.device_count.expect(CHECKED)(instance, &mut count, error))
            .map_err(|failure| format!("device_count gave {failure}"))?;
    }
    if !(1..=MAX_DEVICES).contains(&count) {
        return Err(format!("device_count gave {count} devices, not 1 to {MAX_DEVICES}"));
    }
    let device = |index| {
        let mut info = DeviceInfo::default();
        // SAFETY: as above.
        call(|error| unsafe {
            table.device_info.expect(CHECKED)(instance, index, &mut info, error)
        })
        .map_err(|failure| format!("device_info for device {index} gave {failure}"))?;
        Ok(Device::new(index, &info))
    };
    Ok(Platform {
        status: Status::Ok,
        message: None,
        driver: Some(text(&info.driver)).filter(|it| !it.is_empty()),
        devices: (0..count).map(device).collect::<Result<_, String>>()?,
        output: String::new(),
    })
}
