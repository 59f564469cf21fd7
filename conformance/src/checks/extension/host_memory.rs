//! PIN: `host-memory/1`.

use std::ops::Range;

use tenon_abi::extension::HostMemory;
use tenon_abi::status::UNSUPPORTED;

use super::{offered, open_with, other_devices};
use crate::check::{Check, Checked};
use crate::checks::expect::{expect_bytes, expect_eq, expect_ok, expect_status};
use crate::checks::guard::Guarded;
use crate::checks::version::UNKNOWN;
use crate::checks::work::{STEPS, if_kernels, noise};
use crate::subject::{Call, Device, Span, Subject};

checks! {
    "pin.any-range" ["PIN-01"] any_range:
        "Ranges at odd offsets that share a page keep their bytes, serve in copies, and come free.";
    "pin.close-unregisters" ["PIN-01", "INIT-08"] close_unregisters:
        "What a device had registered when it closed can be registered anew.";
    "pin.device-address" ["PIN-02"] device_address:
        "The device's address of pinned and registered memory serves in kernels, copies and fills.";
    "pin.several-devices" ["PIN-03"] several_devices:
        "A range that two devices have registered stays usable by one when the other lets it go.";
}

const SIZE: usize = 3 * 4096;

/// Host memory that outlives the devices that are declared after it.
struct Pages(Guarded);

impl Pages {
    fn new(bytes: &[u8]) -> Checked<Self> {
        Guarded::bytes(bytes).map(Self)
    }

    fn span(&self, range: Range<usize>) -> Span {
        Span { start: self.0.pointer::<u8>().wrapping_add(range.start), length: range.len() }
    }

    fn read(&self) -> Vec<u8> {
        // SAFETY: the memory is live for as long as `self`.
        unsafe { self.span(0..SIZE).read() }
    }
}

struct Pinner<'d>(&'d Device, HostMemory);

impl Pinner<'_> {
    fn register_with(&self, span: Span, flags: u32) -> Call {
        let Self(device, table) = self;
        // SAFETY: the check keeps the memory until the device has closed.
        unsafe {
            call_in!(device, table.host_register(span.start.cast(), span.length as u64, flags))
        }
    }

    fn register(&self, span: Span) -> Call {
        self.register_with(span, 0)
    }

    fn unregister(&self, span: Span) -> Call {
        let Self(device, table) = self;
        // SAFETY: the check has registered the span, and its work has finished.
        unsafe { call_in!(device, table.host_unregister(span.start.cast())) }
    }

    fn address(&self, host: *const u8) -> Call<u64> {
        let (Self(device, table), mut address) = (self, 0);
        // SAFETY: the check has pinned or registered the byte.
        unsafe { call_in!(device, table.device_address(host.cast(), &raw mut address)) }?;
        Ok(address)
    }

    /// Changes 256 aligned bytes through their device address, in each way that work can.
    fn expect_addressable(&self, span: Span, what: &str) -> Checked {
        let device = self.0;
        // SAFETY: the caller keeps the memory, and no work is in flight when this is called.
        let on_host = || unsafe { span.read() };
        let (mut wanted, address) = (on_host(), self.address(span.start)?);
        let further = self.address(span.start.wrapping_add(201))?.wrapping_sub(address);
        expect_eq(further, 201, format_args!("the distance between two addresses in {what}"))?;

        let (kit, copy) = (if_kernels(device, device.kit())?, device.buffer(&[0; 256])?);
        let stream = device.acquire()?;
        if let Some(kit) = &kit {
            expect_ok(
                kit.mix_words(&stream, address, 64, STEPS[0]),
                format_args!("a launch on {what}"),
            )?;
            STEPS[0].apply(&mut wanted);
        }
        expect_ok(stream.fill(address + 8, 0x5a, 16), format_args!("a fill of {what}"))?;
        wanted[8..24].fill(0x5a);
        expect_ok(stream.copy(copy.address, address, 256), format_args!("a copy from {what}"))?;
        stream.sync()?;
        expect_bytes(&on_host(), &wanted, format_args!("of {what} after work on its address"))?;
        expect_bytes(&copy.read()?, &wanted, format_args!("copied from the address of {what}"))
    }
}

fn any_range(plugin: &Subject) -> Checked {
    let mut wanted = noise(plugin.setup().seed, SIZE);
    let pages = Pages::new(&wanted)?;
    let (device, table) = open_with(plugin)?;
    let (pinner, buffer) = (Pinner(&device, table), device.buffer(&[0; SIZE])?);
    let flagged = pinner.register_with(pages.span(0..64), UNKNOWN);
    expect_status(flagged, UNSUPPORTED, "an unknown flag of host_register")?;

    let ranges = [3..4, 4..1001, 1003..9000, 9000..SIZE];
    // The second round finds what unregistering has left behind.
    for _ in 0..2 {
        for range in &ranges {
            let what = format!("registering bytes {range:?} of some pages");
            expect_ok(pinner.register(pages.span(range.clone())), what)?;
        }
        expect_bytes(&pages.read(), &wanted, "after they were registered")?;

        let stream = device.acquire()?;
        stream.upload(buffer.address, pages.span(2000..2900))?;
        stream.download(pages.span(50..950), buffer.address)?;
        stream.sync()?;
        wanted.copy_within(2000..2900, 50);
        ranges.iter().try_for_each(|range| pinner.unregister(pages.span(range.clone())))?;
        expect_bytes(&pages.read(), &wanted, "after copies through registered memory")?;
    }
    Ok(())
}

fn close_unregisters(plugin: &Subject) -> Checked {
    let pages = Pages::new(&[0; SIZE])?;
    let (instance, table) = offered(plugin)?;
    Pinner(&instance.open(1)?, table).register(pages.span(0..5000))?;
    // Another range, since the same one may be registered twice.
    let again = Pinner(&instance.open(1)?, table).register(pages.span(100..SIZE));
    expect_ok(again, "registering memory that a closed device had registered")
}

fn device_address(plugin: &Subject) -> Checked {
    let bytes = noise(plugin.setup().seed, SIZE);
    let pages = Pages::new(&bytes)?;
    let (device, table) = open_with(plugin)?;
    let (pinner, pinned) = (Pinner(&device, table), device.pinned(&bytes)?);
    pinner.register(pages.span(1001..9000))?;
    pinner.expect_addressable(pages.span(4000..4256), "registered memory")?;
    pinner.expect_addressable(pinned.span(4000..4256), "pinned memory")
}

fn several_devices(plugin: &Subject) -> Checked {
    let pages = Pages::new(&noise(plugin.setup().seed, SIZE))?;
    let (device, table) = open_with(plugin)?;
    let (ours, range) = (Pinner(&device, table), pages.span(100..9000));
    for other in other_devices(device.instance())? {
        let theirs = Pinner(&other, table);
        theirs.register(range)?;
        expect_ok(ours.register(range), "registering a range that another device has registered")?;
        theirs.unregister(range)?;
        drop(other);
        ours.expect_addressable(pages.span(4000..4256), "memory that another device let go")?;
        ours.unregister(range)?;
    }
    Ok(())
}
