//! Runs tests and commands over simulated CUDA and HIP drivers. Internal to Tenon's tests.
//!
//! Describe a [`Driver`], then run a command over it:
//!
//! ```no_run
//! # use std::process::Command;
//! # use tenon_test_support::Run;
//! let simulator = tenon_sim::Driver::cuda().install();
//! simulator.apply(Command::new("tenon").arg("devices")).run().success();
//! ```
//!
//! Or run part of a test in a child process, where a [`Probe`] looks into the driver:
//!
//! ```no_run
//! # use tenon_test_support::cdylib;
//! let plugin = tenon_sim::inherited("plugin", || cdylib("tenon-amdgpu"));
//! tenon_sim::Driver::hip6().test(|probe| {
//!     probe.fail("hipMalloc", 1, 2);
//!     // Load `plugin` and use it.
//!     assert!(probe.report().live.is_empty());
//! });
//! ```
//!
//! Everything here panics on failure.

mod build;
mod child;
mod driver;
mod emulated;
mod simulator;

pub use child::{Probe, inherited};
pub use driver::Driver;
pub use emulated::EmulatedGpu;
pub use simulator::{Simulator, hide_real_drivers};
pub use tenon_sim_engine::{Kind, Report, Vendor, code};
