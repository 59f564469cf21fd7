//! How many teams and threads a kernel gets. The choice is LLVM's, since programs are tuned to it
//! and the device runtime assumes parts of it.

use tenon_formats::offload::{KernelEnvironment, Mode, Vendor};

use crate::clang::KernelArguments;
use crate::device::Device;
use crate::settings;

/// What decides a kernel's grid on one device.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub mode: Mode,
    /// The bytes that a reduction across its teams needs.
    pub reduction_size: u64,
    warp_size: u32,
    default_threads: u32,
    max_threads: u32,
    default_teams: u32,
    max_teams: u32,
}

/// The threads in a warp. A plugin for an older ABI does not say.
pub fn warp_size(device: &Device, vendor: Vendor) -> u32 {
    match (device.info.warp_size, vendor) {
        (0, Vendor::Amd) if !is_rdna(device) => 64,
        (0, _) => 32,
        (size, _) => size,
    }
}

fn is_rdna(device: &Device) -> bool {
    device.architecture().to_bytes().starts_with(b"gfx1")
}

/// The compute units as LLVM counts them. On RDNA, HIP counts each pair of them as one.
fn compute_units(device: &Device) -> u32 {
    device.info.compute_units.saturating_mul(if is_rdna(device) { 2 } else { 1 })
}

impl Kernel {
    /// `driver_limit` is the most threads that the driver allows in a block of this kernel.
    pub fn new(
        device: &Device,
        vendor: Vendor,
        stated: KernelEnvironment,
        driver_limit: u32,
    ) -> Self {
        let (info, settings) = (&device.info, settings::get());
        let (default_threads, default_teams) = match vendor {
            Vendor::Nvidia => (128, 3200),
            Vendor::Amd => {
                (256, compute_units(device).saturating_mul(settings.teams_per_compute_unit))
            }
        };
        let lowest = |limits: [u64; 3]| {
            limits.into_iter().filter(|&limit| limit != 0).fold(u32::MAX.into(), u64::min) as u32
        };
        let [team_limit, thread_limit] = [settings.team_limit, settings.thread_limit]
            .map(|it| it.map_or(0, |it| it.get().into()));
        let full_blocks = info.max_axis_threads[0] / u64::from(info.max_block_threads.max(1));
        Self {
            mode: stated.mode,
            reduction_size: stated.reduction_size,
            warp_size: warp_size(device, vendor),
            default_threads: stated.min_threads.max(default_threads),
            max_threads: lowest([stated.max_threads.into(), driver_limit.into(), thread_limit]),
            default_teams,
            max_teams: lowest([info.max_grid[0], full_blocks, team_limit]),
        }
    }

    /// The grid and the block for one launch. `teams` is the clause, 1 for a region that has no
    /// `teams` construct, or 0.
    #[inline]
    pub fn shape(&self, teams: u32, arguments: &KernelArguments) -> ([u64; 3], [u32; 3]) {
        if self.mode == Mode::Bare {
            let [_, y, z] = arguments.teams;
            let grid = [teams, y, z].map(|count| count.max(1).into());
            return (grid, arguments.thread_limit.map(|count| count.max(1)));
        }
        let clause = arguments.thread_limit[0];
        let threads = self.max_threads.min(match (clause, self.mode) {
            (0, _) => self.default_threads,
            // The thread that runs the serial parts has a warp of its own.
            (_, Mode::Generic) => clause.saturating_add(self.warp_size),
            _ => clause,
        });
        let (teams, threads) = match (teams, self.mode) {
            (0, Mode::NoLoop) => (arguments.trip_count.div_ceil(threads.into()).max(1), threads),
            (0, _) => self.spread(arguments.trip_count, threads, clause != 0),
            _ => (teams.min(self.max_teams).into(), threads),
        };
        ([teams, 1, 1], [threads, 1, 1])
    }

    /// The teams and threads for a loop, when no clause states the teams.
    #[inline]
    fn spread(&self, trips: u64, mut threads: u32, threads_are_stated: bool) -> (u64, u32) {
        let (settings, default_teams) = (settings::get(), u64::from(self.default_teams));
        let wanted = match self.mode {
            _ if trips == 0 => default_teams,
            Mode::Spmd => {
                if !threads_are_stated && trips < default_teams * u64::from(threads) {
                    // A short loop keeps more of the device busy in more and smaller teams.
                    let fewest = u64::from(settings.fewest_threads.min(threads));
                    let enough = match trips < default_teams * fewest {
                        true => fewest,
                        false => trips.div_ceil(default_teams).next_power_of_two(),
                    };
                    threads = enough.min(threads.into()) as u32;
                }
                trips.div_ceil(threads.into())
            }
            _ => trips,
        };
        let most = if settings.reuse_teams { default_teams } else { u64::MAX };
        (wanted.min(most).min(self.max_teams.into()), threads)
    }
}
