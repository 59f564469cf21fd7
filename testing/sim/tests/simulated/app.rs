//! An application that calls the vendor's API itself.

use std::ffi::CStr;
use std::fs;

use tenon_sim::code::Code;
use tenon_sim::{Driver, Probe, Vendor};
use tenon_test_support::workspace;

/// The kit's image of this name for the first or the second device of a driver. It ends with a NUL.
pub fn kit_image(driver: &Driver, device: u32, name: &str) -> Vec<u8> {
    let file = match (driver.soname, device) {
        ("libcuda.so.1", _) => format!("sm_75/{name}.ptx"),
        ("libamdhip64.so.5", 0) => format!("gfx90a/{name}.hsaco"),
        ("libamdhip64.so.5", _) => format!("gfx1030/{name}.hsaco"),
        (_, 0) => format!("gfx942/{name}.hsaco"),
        _ => format!("gfx1100/{name}.hsaco"),
    };
    let mut image = fs::read(workspace().join("conformance/kernels/images").join(file)).unwrap();
    image.push(0);
    image
}

/// The arguments of `kit_store`, which has no padding after its last parameter.
pub fn store(out: u64, value: u16) -> Vec<u8> {
    [&out.to_ne_bytes()[..], &value.to_ne_bytes()].concat()
}

/// Calls whose names are given as `"cudaName hipName"`, or as one name.
pub struct App<'a> {
    pub probe: &'a Probe,
    pub driver: &'a Driver,
}

impl<'a> App<'a> {
    /// Initialises the driver, and makes the first device current.
    pub fn start(driver: &'a Driver, probe: &'a Probe) -> Self {
        let app = Self { probe, driver };
        app.ok("cuInit hipInit", &[0]);
        app.make_current(0);
        app
    }

    pub fn is_cuda(&self) -> bool {
        self.driver.vendor == Vendor::Cuda
    }

    pub fn call(&self, names: &str, arguments: &[u64]) -> Code {
        let (cuda, hip) = names.split_once(' ').unwrap_or((names, names));
        // SAFETY: the tests pass each function's own arguments, or ones that the simulator refuses.
        unsafe { self.probe.call(if self.is_cuda() { cuda } else { hip }, arguments) }
    }

    #[track_caller]
    pub fn ok(&self, names: &str, arguments: &[u64]) {
        assert_eq!(self.call(names, arguments), 0, "{names}");
    }

    /// A call whose first parameter receives its result.
    #[track_caller]
    pub fn make(&self, names: &str, arguments: &[u64]) -> u64 {
        self.try_make(names, arguments).expect(names)
    }

    pub fn try_make(&self, names: &str, arguments: &[u64]) -> Result<u64, Code> {
        let mut result = 0u64;
        match self.call(names, &[&[&raw mut result as u64], arguments].concat()) {
            0 => Ok(result),
            code => Err(code),
        }
    }

    /// Under CUDA, it retains the device's primary context.
    pub fn make_current(&self, device: u64) {
        match self.is_cuda() {
            true => self.ok("cuCtxSetCurrent", &[self.make("cuDevicePrimaryCtxRetain", &[device])]),
            false => self.ok("hipSetDevice", &[device]),
        }
    }

    /// The current context, or the current device.
    pub fn current(&self) -> u64 {
        self.make("cuCtxGetCurrent hipGetDevice", &[])
    }

    pub fn stream(&self) -> u64 {
        self.make("cuStreamCreate hipStreamCreateWithFlags", &[1])
    }

    pub fn event(&self) -> u64 {
        self.make("cuEventCreate hipEventCreateWithFlags", &[0])
    }

    pub fn memory(&self, length: u64) -> u64 {
        self.make("cuMemAlloc_v2 hipMalloc", &[length])
    }

    pub fn pinned(&self, length: u64) -> u64 {
        self.make("cuMemHostAlloc hipHostMalloc", &[length, 0])
    }

    pub fn fill(&self, stream: u64, to: u64, value: u8, length: u64) -> Code {
        self.call("cuMemsetD8Async hipMemsetD8Async", &[to, value.into(), length, stream])
    }

    pub fn download(&self, stream: u64, to: u64, from: u64, length: u64) -> Code {
        self.call("cuMemcpyDtoHAsync_v2 hipMemcpyDtoHAsync", &[to, from, length, stream])
    }

    pub fn sync(&self, stream: u64) -> Code {
        self.call("cuStreamSynchronize hipStreamSynchronize", &[stream])
    }

    pub fn query(&self, stream: u64) -> Code {
        self.call("cuStreamQuery hipStreamQuery", &[stream])
    }

    /// Starts to capture a graph in the global mode, on a new stream.
    pub fn begin_capture(&self) -> u64 {
        let stream = self.stream();
        self.ok("cuStreamBeginCapture_v2 hipStreamBeginCapture", &[stream, 0]);
        stream
    }

    pub fn end_capture(&self, stream: u64) -> Code {
        let mut graph = 0_u64;
        self.call("cuStreamEndCapture hipStreamEndCapture", &[stream, &raw mut graph as u64])
    }

    /// A word of device memory, after the stream's work.
    pub fn read(&self, stream: u64, address: u64) -> u32 {
        let mut word = 0u32;
        assert_eq!(self.download(stream, &raw mut word as u64, address, 4), 0);
        assert_eq!(self.sync(stream), 0);
        word
    }

    pub fn load(&self, image: &[u8]) -> Result<u64, Code> {
        self.try_make("cuModuleLoadData hipModuleLoadData", &[image.as_ptr() as u64])
    }

    /// One of the kit's modules, on the first device.
    pub fn module(&self, name: &str) -> u64 {
        self.load(kit_image(self.driver, 0, name).leak()).unwrap()
    }

    pub fn function(&self, module: u64, name: &CStr) -> u64 {
        self.make("cuModuleGetFunction hipModuleGetFunction", &[module, name.as_ptr() as u64])
    }

    /// Runs one thread of a kernel of the kit's main module.
    pub fn run(&self, stream: u64, name: &CStr, arguments: &[u8]) -> Code {
        self.launch(stream, self.function(self.module("main"), name), [1, 1, 0], arguments)
    }

    pub fn launch(&self, stream: u64, function: u64, shape: [u64; 3], arguments: &[u8]) -> Code {
        self.launch_ending(if self.is_cuda() { 0 } else { 3 }, stream, function, shape, arguments)
    }

    /// Launches along one axis, with `end` as the last tag of `extra`.
    pub fn launch_ending(
        &self,
        end: u64,
        stream: u64,
        function: u64,
        [blocks, threads, shared]: [u64; 3],
        arguments: &[u8],
    ) -> Code {
        let size = arguments.len();
        let extra = [1, arguments.as_ptr() as u64, 2, &raw const size as u64, end];
        let all = [function, blocks, 1, 1, threads, 1, 1, shared, stream, 0, extra.as_ptr() as u64];
        self.call("cuLaunchKernel hipModuleLaunchKernel", &all)
    }
}

/// A word of pinned memory.
pub fn word(address: u64) -> &'static std::sync::atomic::AtomicU32 {
    // SAFETY: the tests pass aligned, live pinned memory.
    unsafe { std::sync::atomic::AtomicU32::from_ptr(address as _) }
}

pub fn with_app(driver: &Driver, body: impl FnOnce(&App)) {
    driver.test(|probe| body(&App::start(driver, probe)));
}

#[track_caller]
pub fn aborts(driver: &Driver, reason: &str, body: impl FnOnce(&App)) {
    driver.test_aborts(reason, |probe| body(&App::start(driver, probe)));
}
