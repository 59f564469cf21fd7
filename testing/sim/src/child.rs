//! Runs part of a test in a child process, because a driver's state lasts as long as its process.
//!
//! The child is the same test again. It skips the parts before its own, runs that, and exits.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::{env, process, thread};

use libloading::Library;
use tenon_sim_engine::Failure;
use tenon_sim_engine::code::Code;
use tenon_test_support::{Finished, Run, command};

use crate::{Driver, EmulatedGpu, Report, Simulator, Vendor, simulator};

const PART: &str = "TENON_SIM_PART";
const LIBRARY: &str = "TENON_SIM_LIBRARY";
/// Not 0, with which a child that found no such test would exit too.
const RAN_TO_THE_END: i32 = 42;
const SIGABRT: i32 = 6;

static INHERITED: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());

thread_local! {
    static PARTS: Cell<u32> = const { Cell::new(0) };
}

/// Builds something in the test's own process, and gives its children the same path at no cost.
/// A name stands for one thing in a whole test program.
pub fn inherited(name: &str, build: impl FnOnce() -> PathBuf) -> PathBuf {
    let variable = format!("TENON_SIM_PATH_{name}");
    env::var_os(&variable).map(PathBuf::from).unwrap_or_else(|| {
        let path = build();
        INHERITED.lock().unwrap().insert(variable, path.clone());
        path
    })
}

impl Driver {
    /// Runs `body` in a child process over this driver. Call it on a test's own thread; the code
    /// before it runs again in the child.
    #[track_caller]
    pub fn test(&self, body: impl FnOnce(&Probe)) {
        if let Some((child, _simulator)) = self.run(body) {
            assert_eq!(child.status.code(), Some(RAN_TO_THE_END), "{}: {child}", self.soname);
        }
    }

    /// As `test`, but the driver must end the child for a reason that contains `reason`.
    #[track_caller]
    pub fn test_aborts(&self, reason: &str, body: impl FnOnce(&Probe)) {
        if let Some((child, simulator)) = self.run(body) {
            let journal = simulator.take_journal();
            assert_eq!(child.status.signal(), Some(SIGABRT), "{}: {child}", self.soname);
            assert!(journal.last().is_some_and(|line| line.contains(reason)), "{journal:#?}");
            assert!(child.stderr.contains(reason), "{child}");
        }
    }

    fn run(&self, body: impl FnOnce(&Probe)) -> Option<(Finished, Simulator)> {
        let in_child = || body(&Probe::open(self.vendor, env::var_os(LIBRARY).unwrap().into()));
        let (mut child, simulator) = (next_part(in_child)?, self.install());
        child.env(LIBRARY, simulator.library());
        Some((simulator.apply(&mut child).run(), simulator))
    }
}

impl EmulatedGpu {
    /// Runs `body` in a child process on this HIP, as [`Driver::test`] does on a simulator.
    #[track_caller]
    pub fn test(self, body: impl FnOnce()) {
        if let Some(mut child) = next_part(body) {
            let child = self.apply(&mut child).run();
            assert_eq!(child.status.code(), Some(RAN_TO_THE_END), "HIP {}: {child}", self.hip());
        }
    }

    /// As `test`, but a signal must end the child, after it has printed `marker`.
    #[track_caller]
    pub fn test_crashes(self, marker: &str, body: impl FnOnce()) {
        if let Some(mut child) = next_part(body) {
            let child = self.apply(&mut child).run();
            let crashed = child.status.signal().is_some() && child.stdout.contains(marker);
            assert!(crashed, "HIP {}: {child}", self.hip());
        }
    }
}

/// In the test's own process, gives the command for the child that runs `body`. In that child it
/// runs `body` and exits, and in a later child it does nothing.
fn next_part(body: impl FnOnce()) -> Option<Command> {
    let part = PARTS.replace(PARTS.get() + 1).to_string();
    match env::var(PART) {
        Ok(wanted) if wanted == part => {
            body();
            process::exit(RAN_TO_THE_END)
        }
        Ok(_) => None,
        Err(_) => {
            let (mut child, test) = (command(env::current_exe().unwrap()), thread::current());
            child.args(["--exact", "--nocapture", test.name().expect("a test's thread")]);
            child.env(PART, part).envs(INHERITED.lock().unwrap().iter());
            Some(child)
        }
    }
}

/// The simulated driver of this process.
#[derive(Debug)]
pub struct Probe {
    vendor: Vendor,
    path: PathBuf,
    library: Library,
}

impl Probe {
    fn open(vendor: Vendor, path: PathBuf) -> Self {
        // SAFETY: the simulator has no constructor of its own.
        Self { vendor, library: unsafe { Library::new(&path) }.unwrap(), path }
    }

    /// The counts of calls and live objects.
    pub fn report(&self) -> Report {
        self.control("")
    }

    /// What has been done that a plugin must not, as lines of `call: what`.
    pub fn journal(&self) -> Vec<String> {
        simulator::journal(&self.path)
    }

    /// As [`Driver::fail`], counting from now.
    pub fn fail(&self, call: &str, nth: u64, code: Code) {
        self.control(&Failure { call: call.into(), nth, code }.to_string());
    }

    /// Ruins a device's primary context with this code, as a kernel's fault would.
    pub fn fault(&self, device: u32, code: Code) {
        self.control(&format!("fault {device} {code}"));
    }

    /// Cancels the failures that are still to come.
    pub fn recover(&self) {
        self.control("recover");
    }

    /// Calls the driver as an application would, with up to 11 arguments.
    ///
    /// # Safety
    ///
    /// The arguments are the function's own, each an integer or an address.
    pub unsafe fn call(&self, name: &str, arguments: &[u64]) -> Code {
        type Any =
            unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> Code;
        let mut padded = [0; 11];
        padded[..arguments.len()].copy_from_slice(arguments);
        let [a, b, c, d, e, f, g, h, i, j, k] = padded;
        // SAFETY: on 64-bit Linux each such argument takes one register or one stack slot, and a
        // function ignores those that it does not declare.
        unsafe {
            self.library.get::<Any>(name.as_bytes()).unwrap()(a, b, c, d, e, f, g, h, i, j, k)
        }
    }

    fn control(&self, lines: &str) -> Report {
        let name = match self.vendor {
            Vendor::Cuda => "cuSimulatorControl",
            Vendor::Hip => "hipSimulatorControl",
        };
        let (lines, mut text) = (CString::new(lines).unwrap(), [0 as c_char; 16 << 10]);
        let arguments = [lines.as_ptr() as u64, text.as_mut_ptr() as u64, text.len() as u64];
        // SAFETY: it takes terminated text, and a buffer in which it leaves terminated text.
        let text = unsafe {
            assert_eq!(self.call(name, &arguments), 0);
            CStr::from_ptr(text.as_ptr())
        };
        Report::parse(text.to_str().unwrap()).unwrap()
    }
}
