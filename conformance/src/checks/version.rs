//! VER: the handshake with other hosts, and the answers to what a plugin does not know.

use tenon_abi::status::{OK, UNSUPPORTED, VERSION_MISMATCH};
use tenon_abi::{
    DeviceOptions, Host, KernelDesc, LaunchDesc, MEMORY_DEVICE, MEMORY_PINNED, Plugin, Status,
    Version,
};

use super::expect::{Blame, expect, expect_eq, expect_status};
use super::guard::Guarded;
use super::work::call_every_slot;
use crate::check::{Check, Checked, Stop};
use crate::kernels::{Part, calls};
use crate::subject::{Shape, Subject, register, status_name};

checks! {
    "ver.serves-every-minor" ["VER-01", "VER-02", "VER-04"] serves_every_minor:
        "Each host minor from abi-min up gets the lower of the two minors, and a full table.";
    "ver.refuses-other-hosts" ["VER-03"] refuses_other_hosts:
        "Another major, a minor below abi-min and a table with no room are refused.";
    "ver.same-answer-twice" ["VER-03"] same_answer_twice:
        "Registering again gives the same table, also after a refusal and after init.";
    "ver.every-slot-works" ["VER-04"] every_slot_works:
        "Every required slot is filled and works, at each version that the plugin serves.";
    "ver.unknown-extension" ["VER-05"] unknown_extension:
        "An unknown extension or revision gives null.";
    "ver.unknown-flags" ["VER-05"] unknown_flags:
        "Unknown flags and memory kinds give UNSUPPORTED.";
    "ver.unknown-kernel-flags" ["VER-05"] unknown_kernel_flags:
        "Unknown flags of modules, kernels and launches, and parameter kinds, give UNSUPPORTED.";
    "ver.later-flags" ["VER-08"] later_flags:
        "An instance that was agreed at 1.0 does not know the flags of 1.1.";
}

/// A bit and a kind to which no minor version will give a meaning.
pub(super) const UNKNOWN: u32 = 1 << 31;

/// Every version that both the plugin and the kit know, oldest first.
pub(super) fn served_versions(plugin: &Subject) -> Checked<impl Iterator<Item = Version>> {
    let claims = plugin.claims()?;
    let minors = claims.manifest.abi_min.minor..=claims.agreed.minor;
    Ok(minors.map(move |minor| Version::new(claims.agreed.major, minor)))
}

/// What the entry point made of an offer.
pub(super) struct Answer {
    host: Version,
    capacity: u32,
    status: Status,
    table: Plugin,
}

impl Answer {
    pub fn accepted(self) -> Checked<Plugin> {
        let Self { host, capacity, status, table } = self;
        let expected =
            format!("a host with ABI {host} and a table of {capacity} bytes to be served");
        expect(status == OK, expected, status_name(status)).blame("VER-01")?;
        let expected = format!("the table's size to stay within its {capacity} bytes");
        expect(table.size <= capacity, expected, table.size).blame("VER-02")?;
        Ok(table)
    }
}

/// Poses as a host of any version, with a guard page behind both structs.
pub(super) fn offer(plugin: &Subject, host: Version) -> Checked<Answer> {
    offer_room(plugin, host, Plugin::size_at(host.minor).unwrap_or(4096))
}

fn offer_room(plugin: &Subject, host: Version, capacity: u32) -> Checked<Answer> {
    let offer = Host { abi_major: host.major, abi_minor: host.minor, ..Host::default() };
    let appended = if host > Version::CURRENT { 56 } else { 0 };
    let offer = Guarded::sized(&offer, offer.size + appended)?;
    let table = Guarded::sized(&Plugin::default(), capacity)?;
    // SAFETY: both structs are as long as they state.
    let status = unsafe { register(plugin.entry_point()?, offer.pointer(), table.pointer()) };
    Ok(Answer { host, capacity, status, table: table.read().1 })
}

fn serves_every_minor(plugin: &Subject) -> Checked {
    let abi = plugin.claims()?.manifest.abi;
    let newer = [1, 100].map(|ahead| Version::new(abi.major, abi.minor.saturating_add(ahead)));
    for host in served_versions(plugin)?.chain(newer) {
        let (answer, agreed) = (plugin.adopt(offer(plugin, host)?.accepted()?)?, host.min(abi));
        let expected = format!("the answer {agreed} to a host with ABI {host}");
        expect(answer.version() == agreed, expected, answer.version())?;
        if let Some(most) = Plugin::size_at(abi.minor) {
            let expected = format!("the table's size to be the bytes filled, {most} at most");
            expect(answer.slots.size <= most, expected, answer.slots.size).blame("VER-02")?;
        }
    }
    Ok(())
}

fn refuses_other_hosts(plugin: &Subject) -> Checked {
    let oldest = plugin.claims()?.manifest.abi_min;
    let room = Plugin::size_at(oldest.minor).unwrap_or(4096);
    let majors = [oldest.major - 1, u16::MAX].map(|major| Version::new(major, oldest.minor));
    let too_old = (0..oldest.minor).map(|minor| Version::new(oldest.major, minor));
    let offers = majors.into_iter().chain(too_old).map(|host| (host, room));
    for (host, capacity) in offers.chain([(oldest, room - 8), (oldest, 8)]) {
        let status = offer_room(plugin, host, capacity)?.status;
        let expected = format!("VERSION_MISMATCH for ABI {host} with a table of {capacity} bytes");
        expect(status == VERSION_MISMATCH, expected, status_name(status))?;
    }
    Ok(())
}

fn same_answer_twice(plugin: &Subject) -> Checked {
    let host = plugin.claims()?.agreed;
    let first = offer(plugin, host)?.accepted()?;
    let again = |when: &str| {
        let Answer { status, table, .. } = offer(plugin, host)?;
        expect(
            status == OK,
            format_args!("the same offer to be accepted {when}"),
            status_name(status),
        )?;
        let same = format!("{table:?}") == format!("{first:?}");
        expect(same, format_args!("the same table {when}"), "a different one")
    };
    again("a second time")?;
    offer(plugin, Version::new(u16::MAX, 0))?;
    again("after another was refused")?;
    let _instance = plugin.adopt(first)?.try_init(0);
    again("after init")
}

fn every_slot_works(plugin: &Subject) -> Checked {
    for host in served_versions(plugin)? {
        let device = plugin.table_at(host)?.init()?.open(1)?;
        call_every_slot(&device, plugin.setup().seed)?;
        // Elsewhere a slot that refuses every image looks like a lack of kernels.
        let answer = device.instance().image_check(device.instance().index(), &[]);
        if let Some(refusal) = answer.err().filter(|refusal| refusal.status == UNSUPPORTED) {
            return Err(Stop::broken("image_check to judge images", refusal));
        }
    }
    Ok(())
}

fn unknown_extension(plugin: &Subject) -> Checked {
    let instance = plugin.init()?;
    let near_misses = [c"native-handles", c"native-handles/0", c"native-handles/1000"];
    for name in [c"", c"no-such-extension/1"].into_iter().chain(near_misses) {
        expect(instance.extension(name).is_null(), format_args!("null for {name:?}"), "a table")?;
    }
    Ok(())
}

fn unknown_flags(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let instance = device.instance();
    expect_status(instance.table().try_init(UNKNOWN), UNSUPPORTED, "an unknown flag of init")?;
    let options = DeviceOptions { flags: UNKNOWN, stream_limit: 1, ..DeviceOptions::default() };
    // SAFETY: the struct is whole.
    let opened = unsafe { instance.open_with(instance.index(), &options) };
    expect_status(opened, UNSUPPORTED, "an unknown flag of device_open")?;
    expect_status(device.alloc_with(UNKNOWN, 64, 0), UNSUPPORTED, "an unknown kind of memory")?;
    for kind in [MEMORY_DEVICE, MEMORY_PINNED] {
        let made = device.alloc_with(kind, 64, UNKNOWN);
        expect_status(made, UNSUPPORTED, "an unknown flag of memory_alloc")?;
    }
    expect_status(device.event_with(UNKNOWN), UNSUPPORTED, "an unknown flag of event_create")?;
    expect_status(device.acquire_with(UNKNOWN), UNSUPPORTED, "an unknown flag of stream_acquire")?;
    expect_eq(device.stats()?.leased, 0, "the number of leases after that refusal")
}

fn unknown_kernel_flags(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, out) = (device.kit()?, device.alloc(4)?);
    let loaded = device.load_with(device.instance().image(Part::Main)?, UNKNOWN);
    expect_status(loaded, UNSUPPORTED, "an unknown flag of module_load")?;

    let mut store = calls::store(out.address, 1);
    // SAFETY: the description is whole, and `store` outlives the call.
    let opened = unsafe { kit.module.kernel_with(&KernelDesc { flags: UNKNOWN, ..store.desc() }) };
    expect_status(opened, UNSUPPORTED, "an unknown flag of kernel_open")?;
    let desc = LaunchDesc { flags: UNKNOWN, ..Shape::ONE.desc(&store.args) };
    // SAFETY: as above.
    let launched = unsafe { device.blocking().launch_with(&kit.store, &desc) };
    expect_status(launched, UNSUPPORTED, "an unknown flag of launch")?;
    store.params[1].kind = UNKNOWN;
    expect_status(kit.module.kernel(&store), UNSUPPORTED, "an unknown kind of parameter").map(drop)
}

fn later_flags(plugin: &Subject) -> Checked {
    let oldest = plugin.claims()?.manifest.abi_min;
    if oldest.minor > 0 {
        return Err(Stop::not_applicable(format_args!("the plugin serves no ABI before {oldest}")));
    }
    let older = plugin.table_at(oldest)?.init()?.open(1)?;
    // A plugin that remembers only its latest handshake now takes both for the newer.
    let _newer = plugin.open(1)?;
    let what = format!("EVENT_TIMING on an instance that was agreed at {oldest}");
    expect_status(older.timed_event(), UNSUPPORTED, what).map(drop)
}
