//! The description of a driver to simulate.

use std::path::PathBuf;

use tenon_sim_engine::code::{self, Code};
use tenon_sim_engine::{Failure, Settings, Vendor};

/// The first version of the vendor's driver that exports each of the newer symbols.
const SINCE: [(Vendor, &str, i32); 12] = [
    (Vendor::Cuda, "cuDevicePrimaryCtxRelease_v2", 11_000),
    (Vendor::Cuda, "cuCtxCreate_v3", 11_040),
    (Vendor::Cuda, "cuDeviceGetUuid_v2", 11_040),
    (Vendor::Cuda, "cuFuncGetParamInfo", 12_040),
    (Vendor::Cuda, "cuCtxCreate_v4", 12_050),
    (Vendor::Cuda, "cuEventElapsedTime_v2", 12_080),
    (Vendor::Cuda, "cuCtxGetDevice_v2", 13_000),
    (Vendor::Cuda, "cuCtxSynchronize_v2", 13_000),
    (Vendor::Cuda, "cuFuncGetParamCount", 13_020),
    (Vendor::Hip, "hipDeviceGetUuid", 50_100_000),
    (Vendor::Hip, "hipDeviceSetLimit", 50_300_000),
    (Vendor::Hip, "hipGetDevicePropertiesR0600", 60_000_000),
];

/// The versions of HIP's symbols, where that is not `hip_4.2`.
const SYMBOL_VERSIONS: [(&str, &[&str]); 5] = [
    ("hip_4.3", &["hipStreamBeginCapture", "hipStreamEndCapture"]),
    ("hip_5.0", &["hipThreadExchangeStreamCaptureMode"]),
    ("hip_5.1", &["hipDeviceGetUuid"]),
    ("hip_5.3", &["hipDeviceSetLimit"]),
    ("hip_6.0", &["hipGetDevicePropertiesR0600"]),
];

/// A driver to simulate. It starts with two different devices, and can run the kit's kernels.
#[derive(Clone, Debug)]
#[must_use]
pub struct Driver {
    /// Whose driver it is.
    pub vendor: Vendor,
    /// The name of its library.
    pub soname: &'static str,
    pub(crate) settings: Settings,
    removed: Vec<&'static str>,
}

impl Driver {
    /// `libcuda.so.1` of CUDA 13.2, with an `sm_90` and an `sm_86`.
    pub fn cuda() -> Self {
        Self::new(Vendor::Cuda, "libcuda.so.1").version(13_020).devices(&["sm_90", "sm_86"])
    }

    /// `libamdhip64.so.5` of HIP 5.2, with a `gfx90a` and a `gfx1030`.
    pub fn hip5() -> Self {
        let devices = ["gfx90a:sramecc+:xnack-", "gfx1030"];
        Self::new(Vendor::Hip, "libamdhip64.so.5").version(50_221_153).devices(&devices)
    }

    /// `libamdhip64.so.6` of HIP 6.3, with a `gfx942` and a `gfx1100`.
    pub fn hip6() -> Self {
        let devices = ["gfx942:sramecc+:xnack-", "gfx1100"];
        Self::new(Vendor::Hip, "libamdhip64.so.6").version(60_342_131).devices(&devices)
    }

    /// `libamdhip64.so.7` of HIP 7.1, with a `gfx942` and a `gfx1100`. After a kernel's fault every
    /// call fails, on both devices.
    pub fn hip7() -> Self {
        Self { soname: "libamdhip64.so.7", ..Self::hip6().version(70_125_424) }
    }

    /// Each of the four above.
    pub fn all() -> [Self; 4] {
        [Self::cuda(), Self::hip5(), Self::hip6(), Self::hip7()]
    }

    fn new(vendor: Vendor, soname: &'static str) -> Self {
        Self { vendor, soname, settings: Settings::default(), removed: Vec::new() }
    }

    /// Sets the version, in the vendor's encoding. Symbols that are newer are not exported.
    pub fn version(mut self, version: i32) -> Self {
        self.settings.version = version;
        self
    }

    /// Replaces the devices by one of each architecture. There may be none.
    pub fn devices(mut self, architectures: &[&str]) -> Self {
        self.settings.devices = architectures.iter().map(|&name| name.into()).collect();
        self
    }

    /// Adds kernels written with `tenon/kernel.h` and built by `cc -shared -fPIC`. An image runs the
    /// host build that has the most of its names; of equals the first, and the kit's come last.
    pub fn kernels(mut self, host_build: impl Into<PathBuf>) -> Self {
        self.settings.host_builds.push(host_build.into());
        self
    }

    /// Makes the `nth` call of this name fail, counting from 1. With 0 every one fails, and the name
    /// `*` stands for any call.
    pub fn fail(mut self, call: &str, nth: u64, code: Code) -> Self {
        self.settings.failures.push(Failure { call: call.into(), nth, code });
        self
    }

    /// Makes it the CUDA toolkit's link stub, in which every call fails.
    pub fn stub(self) -> Self {
        self.fail("*", 0, code::STUB_LIBRARY)
    }

    /// Leaves a symbol out of the library.
    pub fn without(mut self, symbol: &'static str) -> Self {
        self.removed.push(symbol);
        self
    }

    /// Makes the PTX compiler refuse every image, with this line as its log.
    pub fn jit_error(mut self, log: &str) -> Self {
        self.settings.jit_error = Some(log.into());
        self
    }

    /// Makes a wait that is made to fail return without having waited, so that the work goes on. A
    /// copy that is made to fail is queued all the same, as when the wait inside it fails.
    pub fn failed_waits_do_nothing(mut self) -> Self {
        self.settings.failed_waits_do_nothing = true;
        self
    }

    /// Gives HIP's devices no unique id, as many consumer GPUs have none.
    pub fn no_unique_ids(mut self) -> Self {
        self.settings.no_unique_ids = true;
        self
    }

    /// Makes the devices claim that kernels can use pageable memory. They still cannot.
    pub fn claims_pageable_access(mut self) -> Self {
        self.settings.claims_pageable_access = true;
        self
    }

    /// The linker script that gives the library its exports. HIP's have versions, on which a program
    /// that was linked against the real library depends.
    pub(crate) fn version_script(&self) -> String {
        let newer = SINCE.iter().filter(|it| it.0 == self.vendor && it.2 > self.settings.version);
        let hidden: Vec<_> = newer.map(|it| it.1).chain(self.removed.iter().copied()).collect();
        let local: String = hidden.iter().map(|name| format!("{name}; ")).collect();
        let node = |(version, names): (&str, &[&str])| {
            let names = names.iter().filter(|name| !hidden.contains(name));
            match names.map(|name| format!("{name}; ")).collect::<String>().as_str() {
                "" => String::new(),
                names => format!("{version} {{ global: {names}}};\n"),
            }
        };
        match self.vendor {
            Vendor::Cuda => format!("{{ global: cu[A-Z]*; local: {local}*; }};\n"),
            Vendor::Hip => {
                format!("hip_4.2 {{ global: hip[A-Z]*; local: {local}*; }};\n")
                    + &SYMBOL_VERSIONS.map(node).concat()
            }
        }
    }
}
