//! Programs built by clang 16, 19 and 22, run unmodified on the staged libomptarget.

mod faults;
mod gpus;
mod inspect;
mod libraries;
mod ompt;
mod programs;
mod refusals;
mod third_party;
mod toolchain;
