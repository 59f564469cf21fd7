//! The conformance kit: checks that call a plugin's raw table, one process for each.
//!
//! Internal to Tenon: any release may change this crate. Use it through `tenon conform`.

pub mod check;
pub mod checks;
pub mod kernels;
pub mod process;
pub mod report;
pub mod rules;
pub mod runner;
mod sanitizer;
mod subject;
mod trace;
pub mod waivers;
