//! MEM: copies and fills of every size, up to 256 MiB.

use std::ops::Range;

use tenon_abi::status::OUT_OF_MEMORY;

use super::area::HostMemory;
use super::expect::expect_bytes;
use super::pace::Pace;
use super::work::noise;
use crate::check::{Check, Checked, Stop};
use crate::subject::{Buffer, Call, Device, Queue, Staging, Subject};

checks! {
    "mem.every-size" ["MEM-03"] every_size:
        "Copies and fills of every kind are exact at each power of two to 4 MiB, and beside it.";
    "mem.huge-copies" ["MEM-03"] huge_copies:
        "Copies and fills of every kind are exact at 256 MiB, in length and in offset.";
}

/// The bytes on each side of a range that must stay as they are.
const EDGE: usize = 8;
/// Where an aligned range starts. A buffer is longer than its longest range by four times this.
const MARGIN: usize = 256;
/// A whole number of the periods of [`noise`], which fits in a cache.
const TILE: usize = 4 * 4099;

/// Two buffers on the device. The data is a tile over and over, so that it needs no second copy on
/// the host.
struct Route<'d> {
    device: &'d Device,
    first: Buffer<'d>,
    second: Buffer<'d>,
    /// Where in them a trip goes, after the margin.
    offset: usize,
    trips: u64,
}

/// How and where one trip goes.
struct Way<'a, 'd> {
    queue: &'a Queue<'d>,
    host: &'a mut Staging<'d>,
    is_aligned: bool,
    /// Such as `blocking, with pinned memory`.
    name: String,
}

fn staging(device: &Device, kind: HostMemory, longest: usize) -> Call<Staging<'_>> {
    match kind {
        HostMemory::Pinned => device.pinned_of(longest + 4 * MARGIN),
        HostMemory::Ordinary => Ok(device.pageable_of(longest + 4 * MARGIN)),
    }
}

/// The first byte that is not that of `tile` repeated.
fn first_wrong(bytes: &[u8], tile: &[u8]) -> Option<usize> {
    let mut chunks = bytes.chunks(tile.len()).enumerate();
    let (index, chunk) = chunks.find(|(_, chunk)| **chunk != tile[..chunk.len()])?;
    Some(index * tile.len() + chunk.iter().zip(tile).position(|(a, b)| a != b)?)
}

fn edges(range: &Range<usize>) -> [Range<usize>; 2] {
    [range.start - EDGE..range.start, range.end..range.end + EDGE]
}

impl<'d> Route<'d> {
    fn new(device: &'d Device, longest: usize) -> Call<Self> {
        let buffer = || device.alloc(longest + 4 * MARGIN);
        Ok(Self { device, first: buffer()?, second: buffer()?, offset: 0, trips: 0 })
    }

    /// Does `work`, which should change `length` bytes at `address` and none beside them.
    fn change(&self, address: u64, length: usize, what: &str, work: impl Fn() -> Call) -> Checked {
        let (marker, places) =
            (noise(self.trips, EDGE), [address - EDGE as u64, address + length as u64]);
        places.iter().try_for_each(|&place| self.device.write(place, &marker))?;
        work()?;
        for (place, side) in places.into_iter().zip(["before", "after"]) {
            let what = format!("just {side} the range of {what}");
            expect_bytes(&self.device.read(place, EDGE)?, &marker, what)?;
        }
        Ok(())
    }

    /// Downloads what should be `tile` repeated. `sources` are the addresses that it has been at,
    /// latest last, each with the call that put it there.
    fn expect_download(
        &self,
        way: &mut Way,
        length: usize,
        tile: &[u8],
        sources: &[(u64, &str)],
    ) -> Checked {
        // Not where the upload was, so that what it left there differs from what should land.
        let start = 2 * MARGIN + if way.is_aligned { 0 } else { 5 };
        let (range, marker) = (start..start + length, noise(!self.trips, EDGE));
        edges(&range).into_iter().for_each(|edge| way.host.bytes()[edge].copy_from_slice(&marker));
        // The first and the last byte are the likeliest to be left out, and are not left to luck.
        for at in [0, length - 1] {
            way.host.bytes()[start + at] = !tile[at % tile.len()];
        }
        way.queue.download(way.host.span(range.clone()), sources[sources.len() - 1].0)?;
        way.queue.sync()?;

        let (bytes, name) = (way.host.bytes(), &way.name);
        if let Some(at) = first_wrong(&bytes[range.clone()], tile) {
            let (wanted, mut culprit) = (tile[at % tile.len()], "copy_to_host");
            for &(address, call) in sources.iter().rev() {
                if self.device.read(address + at as u64, 1)? != [wanted] {
                    culprit = call;
                }
            }
            return Err(Stop::broken(
                format_args!(
                    "{wanted:#04x} in byte {at} after {culprit} of {length} bytes, {name}"
                ),
                format_args!("{:#04x}", bytes[start + at]),
            ));
        }
        let what = format!("beside the range of copy_to_host of {length} bytes, {name}");
        edges(&range).into_iter().try_for_each(|edge| expect_bytes(&bytes[edge], &marker, &what))
    }

    /// Uploads, copies and downloads `length` bytes.
    fn copy(&mut self, way: &mut Way, length: usize) -> Checked {
        self.trips += 1;
        let tile =
            noise(self.device.table().setup().seed.wrapping_add(self.trips), TILE.min(length));
        let [on_host, first, second] =
            [1, 2, 7].map(|odd| MARGIN + odd * usize::from(!way.is_aligned));
        let (first, second) = (
            self.first.address + (self.offset + first) as u64,
            self.second.address + (self.offset + second) as u64,
        );
        let range = on_host..on_host + length;
        for chunk in way.host.bytes()[range.clone()].chunks_mut(tile.len()) {
            chunk.copy_from_slice(&tile[..chunk.len()]);
        }
        let (queue, source) = (way.queue, way.host.span(range));
        let what = |call| format!("{call} of {length} bytes, {}", way.name);
        self.change(first, length, &what("copy_to_device"), || {
            queue.upload(first, source).and_then(|()| queue.sync())
        })?;
        self.change(second, length, &what("copy_on_device"), || {
            queue.copy(second, first, length).and_then(|()| queue.sync())
        })?;
        let sources = [(first, "copy_to_device"), (second, "copy_on_device")];
        self.expect_download(way, length, &tile, &sources)
    }

    /// Fills and downloads `length` bytes, over what a copy has left there.
    fn fill(&mut self, way: &mut Way, length: usize, value: u8) -> Checked {
        let to =
            self.first.address + (self.offset + MARGIN + 3 * usize::from(!way.is_aligned)) as u64;
        let (queue, what) = (way.queue, format!("fill of {length} bytes, {}", way.name));
        self.change(to, length, &what, || {
            queue.fill(to, value, length).and_then(|()| queue.sync())
        })?;
        self.expect_download(way, length, &vec![value; TILE.min(length)], &[(to, "fill")])
    }
}

/// Gives `body` each way to copy, and its number.
fn each_way(
    device: &Device,
    longest: usize,
    mut body: impl FnMut(&mut Way, usize) -> Checked,
) -> Checked {
    let (blocking, stream) = (device.blocking(), device.acquire()?);
    for (number, kind) in [0, 2].into_iter().zip(HostMemory::ALL) {
        // One at a time, since they may be large.
        let mut host = staging(device, kind, longest)?;
        for (index, (queue, how)) in
            [(&blocking, "blocking"), (&*stream, "on a stream")].iter().enumerate()
        {
            let name = format!("{how}, with {kind}");
            body(&mut Way { queue, host: &mut host, is_aligned: true, name }, number + index)?;
        }
    }
    Ok(())
}

fn every_size(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let longest = device.affordable(5 << 20).max(64);
    let (mut route, pace) = (Route::new(&device, longest)?, Pace::new(plugin));
    each_way(&device, longest, |way, _| {
        for power in (2..=longest.ilog2()).map(|exponent| 1_usize << exponent) {
            if !pace.has_time_for(format_args!("copies of {power} bytes, {}", way.name)) {
                break;
            }
            // Drivers have paths of their own for zeroes, and for what is aligned.
            for (length, value) in [(power - 1, 0xff), (power, 0), (power, 0x80), (power + 1, 0)] {
                way.is_aligned = length == power && value == 0 || length > power;
                route.copy(way, length.min(longest))?;
                route.fill(way, length.min(longest), value)?;
            }
        }
        Ok(())
    })
}

/// The longest range for which the device has room, with two buffers and a pinned one.
fn room(plugin: &Subject, device: &Device, wanted: usize) -> Checked<usize> {
    let stated = device.info.memory_size;
    // A plugin that states less than it has is not let off.
    let understates =
        stated < 4 * wanted as u64 && device.alloc(2 * wanted.max(stated as usize)).is_ok();
    let mut length = if understates { wanted } else { wanted.min((stated / 7 * 2) as usize) };
    if length < wanted {
        plugin.best_effort(format!("memory_size leaves room for copies of only {length} bytes"));
    }
    loop {
        let all = || {
            Call::Ok((Route::new(device, length)?, staging(device, HostMemory::Pinned, length)?))
        };
        match all() {
            Err(refusal) if refusal.status == OUT_OF_MEMORY && length > 1 << 16 => length /= 2,
            all => return Ok(all.map(|_| length)?),
        }
        plugin.best_effort(format!("memory_alloc has no room for three buffers of {wanted} bytes"));
    }
}

fn huge_copies(plugin: &Subject) -> Checked {
    const WANTED: usize = (256 << 20) + 13;
    let device = plugin.open(1)?;
    let longest = room(plugin, &device, WANTED)?;
    let (mut route, mut pace) = (Route::new(&device, longest)?, Pace::generous(plugin));
    each_way(&device, longest, |way, number| {
        // These tell the speed. The first of each size has what is done only once, as page faults are.
        for length in [64, 1 << 18, 1 << 18, 1 << 22, 1 << 22].into_iter().filter(|_| number == 0) {
            let length = longest.min(length).min(pace.share(16).max(1 << 18) as usize);
            pace.time(length as u64, || route.copy(way, length))?;
        }
        route.offset = longest.saturating_sub(64) & !63;
        route.copy(way, 64)?;
        route.fill(way, 64, 0x3c)?;
        route.offset = 0;

        // Each of the last two has a fill as well.
        let length = longest.min(pace.share([4, 2, 2, 2][number]).max(64) as usize);
        if length < longest {
            pace.left_out("copies and fills of 256 MiB");
        }
        way.is_aligned = matches!(number, 1 | 2);
        pace.time(length as u64, || route.copy(way, length))?;
        if number < 2 { Ok(()) } else { route.fill(way, length, 0xc3) }
    })
}
