//! VER: the structs of other hosts, each with a guard page behind it.

use std::ptr;

use tenon_abi::status::OK;
use tenon_abi::{
    DeviceInfo, DeviceOptions, Error, Growable, Host, KernelDesc, KernelInfo, MEMORY_DEVICE,
    MemoryInfo, Param, PlatformInfo, Plugin, PoolStats, Services, Status, Version,
};
use tenon_loader::trace::{Arguments, Slot};

use super::expect::{Blame, expect, expect_eq};
use super::guard::Guarded;
use super::version::{UNKNOWN, offer, served_versions};
use super::work::{call_every_slot, if_kernels};
use crate::check::{Check, Checked};
use crate::kernels::{Part, calls};
use crate::subject::{Call, Device, Shape, Subject, Table, call, register, status_name};
use crate::trace::traced;

checks! {
    "ver.longer-structs" ["VER-01", "VER-02"] longer_structs:
        "A newer host's longer structs and wider strides are accepted.";
    "ver.guard-pages" ["VER-02"] guard_pages:
        "Nothing past an older host's structs is touched: a guard page lies behind each.";
    "ver.absent-services" ["VER-02"] absent_services:
        "A service that is null, or lies past the size and so in a guard page, is not called.";
    "ver.short-structs" ["VER-02"] short_structs:
        "A struct that is cut short is not overrun: a guard page lies behind it.";
    "ver.error-reports" ["VER-06"] error_reports:
        "The error may be null, is written only on failure, and is not overrun into a guard page.";
    "ver.keeps-no-pointer" ["VER-07"] keeps_no_pointer:
        "The plugin works when each struct that it was given is unmapped after the call.";
}

/// How a posed host lends its structs.
#[derive(Clone, Copy, PartialEq)]
enum Pose {
    /// As long as the agreed version has them.
    Exact,
    /// With fields appended, which are zero.
    Longer,
    /// Exact, and gone when the call returns.
    Fleeting,
}

/// The length of `T` in an ABI version. A minor that appends to a struct says so here.
fn size_at<T: Growable>(version: Version) -> u32 {
    match version.minor {
        // The bootstrap and the services may be cut to 8 bytes, which other checks try.
        0 | 1 if T::MIN_SIZE > 8 => T::MIN_SIZE,
        _ => size_of::<T>() as u32,
    }
}

struct PosedHost<'s> {
    plugin: &'s Subject,
    table: Table,
    pose: Pose,
}

impl PosedHost<'_> {
    fn guard<T: Growable>(&self, value: &T) -> Checked<Guarded> {
        let size = match self.pose {
            // Far enough for a plugin that is newer than the kit to find them longer too.
            Pose::Longer => size_of::<T>() as u32 + 1024,
            Pose::Exact | Pose::Fleeting => size_at::<T>(self.table.version()),
        };
        Guarded::sized(value, size)
    }

    fn take_back(&self, lent: Guarded) {
        if self.pose == Pose::Fleeting {
            lent.revoke();
        }
    }

    fn lend<T: Growable, R>(&self, value: &T, call: impl FnOnce(*const T) -> R) -> Checked<R> {
        let lent = self.guard(value)?;
        let result = call(lent.pointer());
        self.take_back(lent);
        Ok(result)
    }

    /// Has a struct filled, and checks the size that it then states.
    fn fill<T: Growable>(&self, what: &str, call: impl FnOnce(*mut T) -> Call) -> Checked<T> {
        let mut lent = self.guard(&T::default())?;
        let mut most = lent.as_mut_slice().len() as u32;
        if self.plugin.claims()?.manifest.abi <= Version::CURRENT {
            most = most.min(size_of::<T>() as u32);
        }
        call(lent.pointer())?;
        let ((size, value), least) = (lent.read(), size_at::<T>(self.table.version()));
        let expected = format!("{what} to set `size` to the bytes filled, from {least} to {most}");
        expect((least..=most).contains(&size), expected, size).blame("VER-02")?;
        Ok(value)
    }

    /// Passes every sized struct of the core once, and then works with what they made.
    fn session(&self) -> Checked {
        let table = &self.table;
        // SAFETY: each struct here and below is as long as it states, and the handles are live.
        let init =
            self.lend(&table.services(), |services| unsafe { table.init_with(services, 0) })?;
        let instance = table.with_device(init)?;
        let (raw, index) = (instance.raw(), instance.index());
        // SAFETY: see above.
        self.fill("platform_info", |info| unsafe { call!(table.platform_info(raw, info)) })?;
        // SAFETY: see above.
        self.fill("device_info", |info| unsafe { call!(table.device_info(raw, index, info)) })?;

        let options = DeviceOptions { stream_limit: 3, ..DeviceOptions::default() };
        // SAFETY: see above.
        let device =
            self.lend(&options, |options| unsafe { instance.open_with(index, options) })??;
        // SAFETY: see above.
        let stats =
            self.fill("pool_stats", |it| unsafe { call!(table.pool_stats(device.raw(), it)) })?;
        expect_eq(stats.limit, 3, "the pool's limit")?;
        if table.has_minor(1) {
            // SAFETY: see above.
            self.fill("memory_info", |it| unsafe { call!(table.memory_info(device.raw(), it)) })?;
        }
        self.launch(&device)?;
        call_every_slot(&device, self.plugin.setup().seed)
    }

    fn launch(&self, device: &Device) -> Checked {
        let Some(module) = if_kernels(device, device.load(Part::Main))? else { return Ok(()) };
        let out = device.buffer(&[0; 4])?;
        let store = calls::store(out.address, 0xbeef);

        let stride = size_of::<Param>() + if self.pose == Pose::Longer { 8 } else { 0 };
        let strided = store.params.iter().flat_map(|param| {
            let fields = [param.kind, param.offset, param.length].map(u32::to_le_bytes);
            fields.into_iter().flatten().chain([0; 8]).take(stride)
        });
        let params = Guarded::bytes(&strided.collect::<Vec<_>>())?;
        let name = Guarded::bytes(store.name.as_bytes_with_nul())?;
        let desc = KernelDesc {
            name: name.pointer(),
            params: params.pointer(),
            param_stride: stride as u32,
            ..store.desc()
        };
        // SAFETY: the description is as long as it states, and its pointers are good.
        let kernel = self.lend(&desc, |desc| unsafe { module.kernel_with(desc) })??;
        self.take_back(params);
        self.take_back(name);
        if self.table.has_minor(1) {
            // SAFETY: the struct is as long as it states.
            self.fill("kernel_info", |info| unsafe { kernel.info_with(0, info) })?;
        }

        let (mut args, stream) = (Guarded::bytes(&store.args)?, device.acquire()?);
        let desc = Shape::ONE.desc(args.as_mut_slice());
        // SAFETY: as above.
        self.lend(&desc, |desc| unsafe { stream.launch_with(&kernel, desc) })??;
        stream.sync()?;
        expect_eq(device.read_word(out.address)?, 0xbeef, "the word that the kernel stored")
    }
}

fn longer_structs(plugin: &Subject) -> Checked {
    // It agrees on today's version, so that the kit knows all that the plugin may do.
    PosedHost { plugin, table: plugin.table()?, pose: Pose::Longer }.session()
}

fn guard_pages(plugin: &Subject) -> Checked {
    served_versions(plugin)?.try_for_each(|host| {
        let table = plugin.adopt(offer(plugin, host)?.accepted()?)?;
        PosedHost { plugin, table, pose: Pose::Exact }.session()
    })
}

fn keeps_no_pointer(plugin: &Subject) -> Checked {
    let table = plugin.table()?;
    let Version { major: abi_major, minor: abi_minor } = table.version();
    let (host, entry_point) =
        (PosedHost { plugin, table, pose: Pose::Fleeting }, plugin.entry_point()?);
    let offer = Host { abi_major, abi_minor, ..Host::default() };
    // Registers once more, so that whatever the plugin kept is now one of these.
    let status = host.lend(&offer, |offer| {
        // SAFETY: both are as long as they state, and the guarded copy is writable.
        host.lend(&Plugin::default(), |table| unsafe {
            register(entry_point, offer, table.cast_mut())
        })
    })??;
    expect(status == OK, "a second registration to succeed", status_name(status))
        .blame("VER-03")?;
    host.session()
}

fn absent_services(plugin: &Subject) -> Checked {
    let table = plugin.table()?;
    let whole = table.services();
    let null = Services { log: None, get_extension: None, ..whole };
    let shorter = (Services::MIN_SIZE..whole.size).step_by(8).map(|size| (whole, size));
    for (services, size) in shorter.chain([(null, whole.size)]) {
        let services = Guarded::sized(&services, size)?;
        // SAFETY: the struct is as long as it states.
        let instance = table.with_device(unsafe { table.init_with(services.pointer(), 0) })?;
        let device = instance.open(1)?;
        // A plugin is likeliest to log when something fails.
        let _ = device.load_with(b"\x89 no image \0", 0);
        device.acquire()?;
    }
    Ok(())
}

fn short_structs(plugin: &Subject) -> Checked {
    fn short<T: Growable, R>(value: T, call: impl FnOnce(*mut T) -> Call<R>) -> Checked {
        // No version is this short, so the plugin may refuse it in any way, or make do with it.
        drop(call(Guarded::sized(&value, 8)?.pointer()));
        Ok(())
    }
    let device = plugin.open(1)?;
    let (table, instance) = (device.table(), device.instance());
    let (raw, index) = (instance.raw(), instance.index());
    // SAFETY: each struct is as long as it states, and the handles are live.
    unsafe {
        short(PlatformInfo::default(), |info| call!(table.platform_info(raw, info)))?;
        short(DeviceInfo::default(), |info| call!(table.device_info(raw, index, info)))?;
        short(PoolStats::default(), |stats| call!(table.pool_stats(device.raw(), stats)))?;
        short(DeviceOptions::default(), |options| instance.open_with(index, options))?;
        if table.has_minor(1) {
            short(MemoryInfo::default(), |info| call!(table.memory_info(device.raw(), info)))?;
        }
    }
    let Some(kit) = if_kernels(&device, device.kit())? else { return Ok(()) };
    // SAFETY: as above.
    unsafe {
        short(KernelDesc::default(), |desc| kit.module.kernel_with(desc))?;
        if table.has_minor(1) {
            short(KernelInfo::default(), |info| kit.store.info_with(0, info))?;
        }
        short(Shape::ONE.desc(&[]), |desc| device.blocking().launch_with(&kit.store, desc))
    }
}

/// Calls a slot with an `error` of the check's own.
///
/// # Safety
///
/// The arguments are as the slot demands.
unsafe fn with_error<S>(name: &str, slot: S, arguments: S::Arguments, error: *mut Error) -> Status
where
    S: Slot<Arguments: Arguments>,
{
    // SAFETY: the caller makes the same promise.
    unsafe { traced(name, arguments, || slot.call(arguments, error)) }
}

fn error_reports(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (slots, instance, raw) = (device.table().slots, device.instance(), device.raw());
    let (Some(device_info), Some(image_check), Some(alloc)) =
        (slots.device_info, slots.image_check, slots.memory_alloc)
    else {
        unreachable!("`Table::new` checks the slots of 1.0");
    };
    let (owner, index) = (instance.raw(), instance.index());
    // SAFETY: in each, the handles are live and `error` is null or as long as it states.
    let info = |index, error| unsafe {
        with_error("device_info", device_info, (owner, index, &mut DeviceInfo::default()), error)
    };
    let failures: [(&str, &dyn Fn(*mut Error) -> Status); 4] = [
        ("device_info past the count", &|error| info(u32::MAX, error)),
        // SAFETY: see above.
        ("image_check of nothing", &|error| unsafe {
            with_error("image_check", image_check, (owner, index, ptr::null(), 0, &mut 0), error)
        }),
        // SAFETY: see above.
        ("memory_alloc of no known kind", &|error| unsafe {
            with_error("memory_alloc", alloc, (raw, UNKNOWN, 8, 0, &mut 0), error)
        }),
        // SAFETY: see above.
        ("memory_alloc of too much", &|error| unsafe {
            with_error("memory_alloc", alloc, (raw, MEMORY_DEVICE, 1 << 62, 0, &mut 0), error)
        }),
    ];
    for (what, fail) in failures {
        let status = status_name(fail(ptr::null_mut()));
        for capacity in [0, 1, 2, 9, 4096] {
            let report = Report::of(capacity, fail)?;
            expect_eq(
                status_name(report.status),
                status.clone(),
                format_args!("the status of {what}"),
            )?;
            let text = report.message.split(|&byte| byte == 0).next().unwrap_or_default();
            let sound = capacity == 0 || (text.len() < capacity && str::from_utf8(text).is_ok());
            let expected = format!("UTF-8 and a NUL within {capacity} bytes from {what}");
            expect(sound, expected, text.escape_ascii())?;
        }
    }

    expect_eq(
        status_name(info(index, ptr::null_mut())),
        status_name(OK),
        "device_info with no error",
    )?;
    let report = Report::of(64, &|error| info(index, error))?;
    let untouched = report.message == Report::blank(64) && report.vendor_code == Report::NO_CODE;
    expect(untouched, "a call that succeeds to leave the error alone", "a change to it")
}

/// What a call did to an error whose struct and buffer both end at a guard page.
struct Report {
    status: Status,
    vendor_code: i64,
    message: Vec<u8>,
}

impl Report {
    const NO_CODE: i64 = -0x5555;

    /// A short message and then no NUL: sound if left alone, but not if overwritten carelessly.
    fn blank(capacity: usize) -> Vec<u8> {
        let text: &[u8] = if capacity > 1 { b"?\0" } else { b"\0" };
        text.iter().copied().chain(std::iter::repeat(0xff)).take(capacity).collect()
    }

    fn of(capacity: usize, call: &dyn Fn(*mut Error) -> Status) -> Checked<Self> {
        let mut buffer = Guarded::bytes(&Self::blank(capacity))?;
        let before = Error {
            capacity: capacity as u32,
            message: if capacity == 0 { ptr::null_mut() } else { buffer.pointer() },
            vendor_code: Self::NO_CODE,
            ..Error::default()
        };
        let error = Guarded::sized(&before, before.size)?;
        let status = call(error.pointer());
        let after: Error = error.read().1;
        let own = |error: Error| (error.size, error.capacity, error.message);
        expect_eq(own(after), own(before), "the error's size, capacity and buffer")?;
        Ok(Self { status, vendor_code: after.vendor_code, message: buffer.as_mut_slice().to_vec() })
    }
}
