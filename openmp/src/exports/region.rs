//! `target`.

use std::ffi::{c_int, c_void};

use smallvec::SmallVec;
use tenon_openmp_mapping::{Construct, Error, Item, MapType};

use crate::arguments::Items;
use crate::clang::{ARGUMENTS_2, ARGUMENTS_3, HARMLESS_LAUNCH_FLAGS, Ident, KernelArguments};
use crate::device::Device;
use crate::memory::Access;
use crate::ompt::{Kind, Scope};
use crate::report::{Place, fatal};
use crate::select::{self, ON_THE_HOST};
use crate::{policy, tenon};

const OFFLOADED: c_int = 0;
/// The program then runs the region on the host.
const NOT_OFFLOADED: c_int = -1;

/// With `nowait`, this is called from a task of libomp's, so it always runs the region to its end.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_target_kernel(
    place: Option<&Ident>,
    device: i64,
    teams: i32,
    _thread_limit: i32,
    entry: *const c_void,
    arguments: *const KernelArguments,
) -> c_int {
    let place = Place(place);
    let Some(device) = select::for_construct(device, place) else { return NOT_OFFLOADED };
    // SAFETY: the compiler made the block.
    let outcome = unsafe { known(arguments) }.and_then(|arguments| {
        let scope = Scope::construct(Kind::Region, device.number);
        // A region without `teams` has -1, and one that leaves their number open has 0.
        let teams = u32::try_from(teams).unwrap_or(1);
        let region = Region { place, device, scope: scope.as_deref(), teams, entry, arguments };
        // SAFETY: the compiler made the block for this entry.
        unsafe { region.run() }
    });
    let Err(why) = outcome else { return OFFLOADED };
    policy::cannot_offload(format_args!("{place}cannot offload a region: {why}"), ON_THE_HOST);
    NOT_OFFLOADED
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
    match (arguments.flags & !HARMLESS_LAUNCH_FLAGS, arguments.team_memory) {
        (0, 0) => Ok(arguments),
        (0, bytes) => Err(format!("it asks for {bytes} bytes of dynamic team-private memory")),
        (flags, _) => Err(format!("its argument block has the unknown flags {flags:#x}")),
    }
}

struct Region<'a> {
    place: Place<'a>,
    device: &'a Device,
    scope: Option<&'a Scope>,
    teams: u32,
    entry: *const c_void,
    arguments: &'a KernelArguments,
}

impl Region<'_> {
    /// # Safety
    /// The arguments are those that the compiler made for the entry. So too for the other methods.
    #[inline]
    unsafe fn run(&self) -> tenon::Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.arguments.count == 0 {
                return self.launch(self.leading_words());
            }
            let outcome = self.map_and_launch();
            outcome.unwrap_or_else(|error| self.place.mapping_failed(self.device.number, error))
        }
    }

    #[inline]
    fn leading_words(&self) -> &'static [u64] {
        if self.arguments.version == ARGUMENTS_3 { &[0] } else { &[] }
    }

    #[inline]
    unsafe fn launch(&self, words: &[u64]) -> tenon::Result<()> {
        // SAFETY: the caller's promise.
        let launch = || unsafe { self.device.handle.launch(self.entry, words) };
        match self.scope {
            None => launch(),
            Some(scope) => scope.submit(self.teams, launch),
        }
    }

    #[inline(never)]
    unsafe fn map_and_launch(&self) -> Result<tenon::Result<()>, Error> {
        let mut items = Items::new();
        // SAFETY: the caller's promise.
        let access = unsafe {
            self.arguments.lists.expand(self.arguments.count as usize, &mut items)?;
            Access::new(self.device, self.scope)
        };
        let mut construct = Construct::new(&self.device.table, &access, policy::memory_is_shared());
        construct.enter(&mut items)?;

        let mut words = SmallVec::<[u64; 32]>::new();
        words.extend_from_slice(self.leading_words());
        for item in items.iter().filter(|item| item.map.has(MapType::ARGUMENT)) {
            // A pointer to storage that is not mapped keeps its value.
            words.push(item.translated.unwrap_or_else(|| construct.host_base(item) as u64));
        }
        // SAFETY: the caller's promise.
        let launched = unsafe { self.launch(&words) };
        if let Err(why) = &launched {
            self.allow_fallback(why, construct.already_present(&items));
            items.iter_mut().for_each(|item| item.map = item.map.without(MapType::FROM));
        }
        construct.leave(&items)?;
        Ok(launched)
    }

    /// On the host, a region would miss what the device holds, and a later copy would undo it.
    #[cold]
    fn allow_fallback(&self, why: &str, present: Option<&Item>) {
        if let Some(Item { begin, .. }) = present {
            fatal(format_args!(
                "{}cannot offload a region: {why}; nor can it run on the host, since its data at \
                 {begin:#x} is on device {}",
                self.place, self.device.number
            ));
        }
    }
}
