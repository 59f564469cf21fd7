//! What `LIBOMPTARGET_INFO` prints. Its bits are LLVM's, and the words are ours.

use std::fmt::{Display, Write};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tenon_abi::LaunchDesc;
use tenon_openmp_mapping::{Change, Item, MapType, Origin, Summary};

use crate::clang;
use crate::device::Device;
use crate::kernel::Kernel;
use crate::report::{self, PREFIX};
use crate::source::{Name, Place};

/// Each construct, and its list items.
pub const CONSTRUCTS: u32 = 1;
/// Items that are present already, or stay so.
pub const PRESENT: u32 = 2;
/// The table, after each region and before a mapping error.
pub const TABLES: u32 = 4;
/// Mappings that are made or removed.
pub const CHANGES: u32 = 8;
pub const LAUNCHES: u32 = 0x10;
pub const COPIES: u32 = 0x20;

static WANTED: AtomicU32 = AtomicU32::new(0);

pub fn set(bits: u32) {
    WANTED.store(bits, Relaxed);
}

/// Whether any of these kinds is to be printed.
#[inline]
pub fn wants(bits: u32) -> bool {
    WANTED.load(Relaxed) & bits != 0
}

#[cold]
pub fn print(device: &Device, place: Place<'_>, message: impl Display) {
    report::print(&format!("{PREFIX} info: {place}device {}: {message}\n", device.number));
}

/// Tells of a construct, with a line for each item.
#[cold]
pub fn construct(device: &Device, place: Place<'_>, directive: &str, items: &[Item]) {
    let mut text = directive.to_owned();
    for item in items.iter().filter(|item| !item.map.has(MapType::TRANSLATE_ONLY)) {
        let (clause, name) = (clause(item.map), Name::of(item.name));
        let _ = write!(text, "\n    {clause} {name}, {} bytes", item.size);
    }
    print(device, place, text);
}

/// An item's map type and modifiers, much as a clause would have them.
fn clause(map: MapType) -> String {
    let kind = match (map.has(MapType::TO), map.has(MapType::FROM)) {
        _ if map.has(MapType::ATTACH) => "attach",
        _ if map.has(MapType::LITERAL) => "firstprivate",
        (true, _) if map.has(MapType::PRIVATE) => "firstprivate",
        _ if map.has(MapType::PRIVATE) => "private",
        _ if map.has(MapType::DELETE) => "delete",
        (true, true) => "tofrom",
        (true, false) => "to",
        (false, true) => "from",
        (false, false) if map.has(MapType::RETURNED) => "use_device_addr",
        (false, false) => "alloc or release",
    };
    let modifiers = [
        (MapType::IMPLICIT, "implicit "),
        (MapType::ALWAYS, "always "),
        (MapType::CLOSE, "close "),
        (MapType::PRESENT, "present "),
        (MapType::HOLD, "ompx_hold "),
    ];
    modifiers.iter().filter(|it| map.has(it.0)).map(|it| it.1).chain([kind]).collect()
}

/// Tells of what an item did to a mapping, if that is wanted.
#[cold]
pub fn change(device: &Device, place: Place<'_>, name: usize, change: Change, mapping: &Summary) {
    let (kind, verb) = match change {
        Change::Created => (CHANGES, "mapped"),
        Change::Removed => (CHANGES, "unmapped"),
        Change::Entered => (PRESENT, "found"),
        Change::Left => (PRESENT, "kept"),
        Change::Missed => (PRESENT, "passed over the partly present"),
    };
    if wants(kind) {
        print(device, place, format_args!("{verb} {}: {}", Name::of(name), storage(mapping)));
    }
}

#[cold]
pub fn launch(device: &Device, place: Place<'_>, kernel: &Kernel, desc: &LaunchDesc) {
    let (teams, threads) = (desc.grid.iter().product::<u64>(), desc.block.iter().product::<u32>());
    let shape = kernel.gpu.map(|gpu| {
        let (mode, shared) = (gpu.mode.name(), desc.shared_size);
        format!(" in {mode} mode: {teams} teams of {threads} threads, {shared} shared bytes")
    });
    let (name, shape) = (kernel.name().to_string_lossy(), shape.unwrap_or_default());
    print(device, place, format_args!("launching {name}{shape}"));
}

/// What a device is, on several lines.
pub fn description(device: &Device) -> String {
    let info = &device.info;
    // SAFETY: the runtime terminates the text.
    let name = unsafe { clang::text(info.name.as_ptr()) };
    let fields: [(&str, &dyn Display); 8] = [
        ("name", &name.to_string_lossy()),
        ("plugin", &device.plugin.to_string_lossy()),
        ("uid", &device.uid.to_string_lossy()),
        ("architecture", &device.architecture().to_string_lossy()),
        ("compute units", &info.compute_units),
        ("memory bytes", &info.memory_size),
        ("threads in a team", &info.max_block_threads),
        ("team-private bytes", &info.max_shared_size),
    ];
    let lines = fields.map(|(label, value)| format!("    {label:<20}{value}\n"));
    format!("Device {}\n{}", device.number, lines.concat())
}

/// What is present on a device, with a line for each mapping.
pub fn table(device: &Device) -> String {
    let line = |it: Summary| format!("\n    {}: {}", Name::of(it.name), storage(&it));
    match device.table.summaries().map(line).collect::<String>() {
        lines if lines.is_empty() => "nothing is present".into(),
        lines => format!("present:{lines}"),
    }
}

fn storage(Summary { host, device, origin, references: [count, held], .. }: &Summary) -> String {
    let why = match origin {
        Origin::Declared => "declare target".into(),
        Origin::Associated => "associated".into(),
        Origin::Mapped | Origin::BasePointer => format!("reference count {count}"),
    };
    let held = if *held == 0 { String::new() } else { format!(", hold count {held}") };
    format!("{} bytes at {:#x} -> {device:#x}, {why}{held}", host.len(), host.start)
}
