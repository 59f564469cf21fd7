//! `target`.

use std::ffi::c_int;

use smallvec::SmallVec;
use tenon_abi::{LaunchDesc, status};
use tenon_capi_client as client;
use tenon_openmp_mapping::{Construct, Counted, Error, Fault, Item, MapType, Memory};

use crate::arguments::Items;
use crate::clang::{ARGUMENTS_2, ARGUMENTS_3, Ident, KNOWN_LAUNCH_FLAGS, KernelArguments, NOWAIT};
use crate::device::Device;
use crate::kernel::Kernel;
use crate::memory::Access;
use crate::ompt::{Kind, Scope};
use crate::report::{fatal, warn};
use crate::source::Place;
use crate::{fallback, fork, info, select};

const OFFLOADED: c_int = 0;
/// The program then runs the region on the host.
pub(super) const NOT_OFFLOADED: c_int = -1;

/// A launch environment is two counters and the address of a reduction's buffer, which follows it
/// at this distance.
const BUFFER_OFFSET: usize = 256;

/// With `nowait`, this is called from a task of libomp's, so it always runs the region to its end.
/// Such tasks have threads of their own, and overlap.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn __tgt_target_kernel(
    place: Option<&Ident>,
    device: i64,
    teams: i32,
    _thread_limit: i32,
    entry: usize,
    arguments: *const KernelArguments,
) -> c_int {
    let place = Place(place);
    let Some(device) = select::for_region(device, place) else { return NOT_OFFLOADED };
    // SAFETY: the compiler made the block.
    let arguments = match unsafe { known(arguments) } {
        Ok(arguments) => arguments,
        Err(why) => {
            fallback::refuse(place, &why);
            return NOT_OFFLOADED;
        }
    };
    // A region without `teams` has -1, and one that leaves their number open has 0.
    let teams = u32::try_from(teams).unwrap_or(1);
    let region = Region { place, device, teams, entry, arguments };
    // SAFETY: the compiler made the block for this entry.
    unsafe { region.run().map_or_else(|why| region.fall_back(&why), |()| OFFLOADED) }
}

/// # Safety
/// The pointer is to an argument block of some version.
#[inline]
unsafe fn known<'a>(arguments: *const KernelArguments) -> Result<&'a KernelArguments, String> {
    // SAFETY: every version begins with its number.
    let version = unsafe { *arguments.cast::<u32>() };
    if !matches!(version, ARGUMENTS_2 | ARGUMENTS_3) {
        return Err(format!("its argument block has version {version}; only 2 and 3 are known"));
    }
    // SAFETY: both versions have this layout.
    let arguments = unsafe { &*arguments };
    match arguments.flags & !KNOWN_LAUNCH_FLAGS {
        0 => Ok(arguments),
        flags => Err(format!("its argument block has the unknown flags {flags:#x}")),
    }
}

/// What a kernel gets for a launch environment if it needs none.
#[inline]
fn no_environment(kernel: &Kernel) -> u64 {
    if kernel.gpu.is_some() { u64::MAX } else { 0 }
}

fn copy_nothing_back(items: &mut [Item]) {
    items.iter_mut().for_each(|item| item.map = item.map.without(MapType::FROM));
}

struct Region<'a> {
    place: Place<'a>,
    device: &'a Device,
    teams: u32,
    entry: usize,
    arguments: &'a KernelArguments,
}

impl Region<'_> {
    /// Runs the region, or says why its kernel did not start.
    ///
    /// # Safety
    /// The arguments are those that the compiler made for the entry. So too for the other methods.
    #[inline]
    unsafe fn run(&self) -> Result<(), String> {
        let (device, arguments) = (self.device, self.arguments);
        let mut kernel = None;
        let busy = fork::busy();
        // SAFETY: the caller's promise.
        let kernel = unsafe { device.kernels.get(device, self.entry, arguments, &mut kernel) }?;
        if kernel.gpu.is_none() && arguments.team_memory != 0 {
            warn(format_args!("{}this device has no dynamic team-private memory", self.place));
        }
        let scope = Scope::construct(Kind::Region, device.number);
        // SAFETY: the caller's promise.
        let mut access = unsafe { Access::blocking(device, scope.as_deref()) };
        access.begin_construct(Kind::Region, self.place, arguments.flags & NOWAIT != 0);

        let only_launches =
            arguments.count == 0 && kernel.gpu.is_none_or(|gpu| gpu.reduction_size == 0);
        if only_launches {
            access.expect_no_copy();
        }
        // SAFETY: the caller's promise.
        let launched = unsafe {
            if only_launches && !access.is_queued() && !info::wants(info::CONSTRUCTS | info::TABLES)
            {
                drop(busy);
                let words = [no_environment(kernel)];
                self.launch(&access, kernel, &words[..kernel.takes_environment.into()])
            } else {
                self.map_and_launch(&access, kernel, busy).unwrap_or_else(|error| {
                    access.construct_failed(error);
                    Ok(())
                })
            }
        };
        launched.map_err(|error| {
            // A blocking launch also reports how the kernel ended, and then it must not run again.
            if matches!(error.status, status::DEVICE_LOST | status::FAILED) {
                fatal(format_args!(
                    "{}a region failed on device {}: {error}",
                    self.place, device.number
                ));
            }
            device.failed(error)
        })
    }

    /// Gives how the launch went, unless something else has failed.
    #[inline(never)]
    unsafe fn map_and_launch(
        &self,
        access: &Access<'_>,
        kernel: &Kernel,
        busy: Counted<'static>,
    ) -> Result<client::Result<()>, Error> {
        let mut items = Items::new();
        // SAFETY: the caller's promise.
        unsafe { self.arguments.lists.expand(self.arguments.count as usize, &mut items) }?;
        access.tell_of_items(&items);
        let mut construct = Construct::new(&self.device.table, access, self.device.shares_memory());
        let of_no_item = |fault| Item::default().error(fault);
        let entered = construct.enter(&mut items);
        let environment = match entered
            .and_then(|()| self.make_environment(access, kernel).map_err(of_no_item))
        {
            Ok(environment) => environment,
            Err(error) => return self.abandon(&mut construct, &mut items, error),
        };
        if !construct.is_filling() && !items.iter().any(|item| item.map.has(MapType::ALWAYS)) {
            access.expect_no_copy();
        }

        let mut words = SmallVec::<[u64; 32]>::new();
        if kernel.takes_environment {
            words.push(environment.map_or(no_environment(kernel), |(address, _)| address));
        }
        for item in items.iter().filter(|item| item.map.has(MapType::ARGUMENT)) {
            // A pointer to storage that is not mapped keeps its value.
            words.push(item.translated.unwrap_or_else(|| construct.host_base(item) as u64));
        }
        // A blocking launch lasts as long as its kernel, and holds none of our locks meanwhile.
        let busy = access.is_queued().then_some(busy);
        // SAFETY: the caller's promise.
        let launched = unsafe { self.launch(access, kernel, &words) };
        let _busy = busy.unwrap_or_else(fork::busy);
        if launched.is_err() {
            copy_nothing_back(&mut items);
        }

        construct.leave(&items)?;
        if let Some((address, size)) = environment {
            // SAFETY: the kernel has finished.
            let freed = unsafe { self.device.pool.free(size, address) };
            freed.map_err(|error| of_no_item(Fault::Device(self.device.failed(error))))?;
        }
        if info::wants(info::TABLES) {
            info::print(self.device, self.place, info::table(self.device));
        }
        Ok(launched)
    }

    /// Ends a region that failed before its launch. If exit or `fork` has taken the device, that is
    /// given as the launch's failure, so that the region is not taken to have run.
    #[cold]
    fn abandon(
        &self,
        construct: &mut Construct<'_, Access<'_>>,
        items: &mut [Item],
        error: Error,
    ) -> Result<client::Result<()>, Error> {
        let why = self.device.gone().ok_or(error)?;
        copy_nothing_back(items);
        // A failure would only say again that the device is gone.
        _ = construct.leave(items);
        Ok(Err(why.clone()))
    }

    /// The address and the size of a launch environment, if the kernel reduces across teams.
    #[inline]
    fn make_environment(
        &self,
        access: &Access<'_>,
        kernel: &Kernel,
    ) -> Result<Option<(u64, usize)>, Fault> {
        let Some(gpu) = kernel.gpu.filter(|gpu| gpu.reduction_size != 0) else { return Ok(None) };
        let size = BUFFER_OFFSET + gpu.reduction_size as usize;
        let address = self.device.pool.allocate(&(0..size), 0);
        let address = address.map_err(|error| Fault::Device(self.device.failed(error)))?;
        access.write_words(address, &[0, address + BUFFER_OFFSET as u64])?;
        Ok(Some((address, size)))
    }

    #[inline]
    unsafe fn launch(
        &self,
        access: &Access<'_>,
        kernel: &Kernel,
        words: &[u64],
    ) -> client::Result<()> {
        let (args, args_size) = (words.as_ptr().cast(), size_of_val(words) as u32);
        let mut desc =
            LaunchDesc { grid: [1; 3], block: [1; 3], args, args_size, ..Default::default() };
        if let Some(gpu) = &kernel.gpu {
            (desc.grid, desc.block) = gpu.shape(self.teams, self.arguments);
            desc.shared_size = self.arguments.team_memory.max(self.device.least_shared_size());
        }
        if info::wants(info::LAUNCHES) {
            info::launch(self.device, self.place, kernel, &desc);
        }
        // SAFETY: the caller's promise.
        unsafe { access.launch(kernel, self.teams, &desc) }
    }

    /// What the program is told of a region whose kernel did not start.
    #[cold]
    unsafe fn fall_back(&self, why: &str) -> c_int {
        let mut items = Items::new();
        // SAFETY: the caller's promise. After a faulty item, those before it are still checked.
        _ = unsafe { self.arguments.lists.expand(self.arguments.count as usize, &mut items) };
        let on_host = fallback::runs_on_host(self.device, self.entry, &items, self.place, why);
        if on_host { NOT_OFFLOADED } else { OFFLOADED }
    }
}
