//! The environment variables, other than `OMP_TARGET_OFFLOAD`. They are read once.

use std::env;
use std::num::NonZeroU32;

use tenon_formats::offload::{PLUGINS_VARIABLE, plugin_names};

use crate::once::Race;
use crate::report::warn;

#[derive(Debug)]
pub struct Settings {
    /// The plugins to use, in order. Empty for all.
    pub plugins: Vec<String>,
    pub info: u32,
    /// Mapped storage has its exact size and is not kept for reuse, for a memory checker's sake.
    pub exact_storage: bool,
    /// Unmapped storage is freed late, so that `malloc` cannot reuse it either. A memory checker
    /// does that itself, and must see the storage freed to report a later use.
    pub quarantine: bool,
    /// The largest block of storage that is kept for reuse.
    pub largest_kept: Option<u64>,
    pub heap_size: Option<u64>,
    pub stack_size: Option<u64>,
    pub shared_size: u32,
    /// What the device runtime checks and prints, if it was built to.
    pub device_debug: u32,
    pub team_limit: Option<NonZeroU32>,
    pub thread_limit: Option<NonZeroU32>,
    pub teams_per_compute_unit: u32,
    /// A short loop is spread over more teams until they have this few threads.
    pub fewest_threads: u32,
    /// A long loop gets no more than the default number of teams.
    pub reuse_teams: bool,
}

#[inline]
pub fn get() -> &'static Settings {
    static SETTINGS: Race<Settings> = Race::new();
    SETTINGS.get_or_init(read)
}

#[cold]
fn read() -> Settings {
    let mut reader = Reader::default();
    let small = |number: Option<u64>| number.map(|it| u32::try_from(it).unwrap_or(u32::MAX));
    let limit = |number| small(number).and_then(NonZeroU32::new);
    let largest_kept = reader.number("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD");
    let debug_memory =
        env::var_os("TENON_DEBUG_MEMORY").is_some_and(|value| !value.is_empty() && value != "0");
    let checked = has_memory_checker();
    let settings = Settings {
        plugins: plugin_names(&env::var(PLUGINS_VARIABLE).unwrap_or_default()),
        info: reader.bits("LIBOMPTARGET_INFO"),
        exact_storage: largest_kept == Some(0) || debug_memory || checked,
        quarantine: debug_memory && !checked,
        largest_kept,
        heap_size: reader.number("LIBOMPTARGET_HEAP_SIZE"),
        stack_size: reader.number("LIBOMPTARGET_STACK_SIZE"),
        shared_size: small(reader.number("LIBOMPTARGET_SHARED_MEMORY_SIZE")).unwrap_or(0),
        device_debug: reader.bits("LIBOMPTARGET_DEVICE_RTL_DEBUG"),
        team_limit: limit(reader.number("OMP_NUM_TEAMS")),
        thread_limit: limit(reader.number("OMP_TEAMS_THREAD_LIMIT")),
        teams_per_compute_unit: limit(reader.number("LIBOMPTARGET_AMDGPU_TEAMS_PER_CU"))
            .map_or(4, NonZeroU32::get),
        fewest_threads: limit(reader.number("LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT"))
            .map_or(32, NonZeroU32::get),
        reuse_teams: reader.switch("LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT").unwrap_or(true),
    };
    reader.warn_of_the_rest();
    settings
}

/// Whether the program runs under AddressSanitizer.
pub fn is_sanitized() -> bool {
    // SAFETY: the name is terminated.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__asan_init".as_ptr()) }.is_null()
}

/// Whether the program runs under valgrind or AddressSanitizer.
fn has_memory_checker() -> bool {
    is_sanitized()
        || env::var_os("LD_PRELOAD").is_some_and(|it| it.to_string_lossy().contains("vgpreload"))
}

/// Remembers which variables it has read.
#[derive(Default)]
struct Reader(Vec<&'static str>);

impl Reader {
    fn read<T>(
        &mut self,
        name: &'static str,
        what: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Option<T> {
        self.0.push(name);
        let value = env::var_os(name).filter(|value| !value.is_empty())?;
        let value = value.to_string_lossy();
        let parsed = parse(&value.trim().to_ascii_lowercase());
        if parsed.is_none() {
            warn(format_args!("{name} is `{value}`, which is not {what}; it is ignored"));
        }
        parsed
    }

    fn number(&mut self, name: &'static str) -> Option<u64> {
        self.read(name, "a whole number", whole_number)
    }

    /// A set of bits, for which -1 is the usual way to say all.
    fn bits(&mut self, name: &'static str) -> u32 {
        let parse = |text: &str| whole_number(text).or(text.parse().ok().map(i64::cast_unsigned));
        self.read(name, "a number", parse).unwrap_or(0) as u32
    }

    fn switch(&mut self, name: &'static str) -> Option<bool> {
        self.read(name, "true or false", |text| match text {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    fn warn_of_the_rest(self) {
        const LLVMS: [&str; 4] = ["LIBOMPTARGET_", "OMPTARGET_", "OFFLOAD_TRACK_", "OMPX_APU_MAPS"];
        for (name, _) in env::vars_os() {
            let name = name.to_string_lossy();
            if LLVMS.iter().any(|prefix| name.starts_with(prefix)) && !self.0.contains(&&*name) {
                warn(format_args!("{name} is a setting of LLVM's runtime, and is ignored"));
            }
        }
    }
}

fn whole_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
