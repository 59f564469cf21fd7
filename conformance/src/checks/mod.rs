//! The checks, by group of rules, and what they share.
//!
//! Only MEM-03's checks and the random programs fill part of a word, so that a driver which cannot
//! is not blamed for other rules.

/// Declares a module's `CHECKS`: each an id, its rules, its function and its sentence.
macro_rules! checks {
    ($($id:literal $rules:tt $body:ident: $sentence:literal;)*) => {
        pub(in crate::checks) const CHECKS: &[Check] =
            &[$(Check { id: $id, sentence: $sentence, rules: &$rules, body: $body }),*];
    };
}

mod area;
mod expect;
mod guard;
mod leak_test;
mod pace;
mod resources;
mod work;

mod combinations;
mod extension;
mod grid;
mod host_state;
mod image;
mod info;
mod init;
mod kernel;
mod leaks;
mod limits;
mod load;
mod memory;
mod model;
mod objects;
mod pool;
mod process;
mod queues;
mod shapes;
mod short_pass;
mod shortage;
mod sizes;
mod stream;
mod structs;
mod timing;
mod version;

use std::sync::LazyLock;

use crate::check::Check;
use crate::rules;

const MODULES: &[&[Check]] = &[
    load::CHECKS,
    version::CHECKS,
    short_pass::CHECKS,
    structs::CHECKS,
    init::CHECKS,
    leaks::CHECKS,
    extension::leaks::CHECKS,
    host_state::CHECKS,
    process::CHECKS,
    shortage::CHECKS,
    pool::CHECKS,
    stream::CHECKS,
    combinations::CHECKS,
    queues::CHECKS,
    timing::CHECKS,
    model::CHECKS,
    memory::CHECKS,
    sizes::CHECKS,
    image::CHECKS,
    objects::CHECKS,
    shapes::CHECKS,
    grid::CHECKS,
    kernel::CHECKS,
    limits::CHECKS,
    info::CHECKS,
    extension::CHECKS,
    extension::host_memory::CHECKS,
    extension::peer::CHECKS,
    extension::callback::CHECKS,
    extension::managed::CHECKS,
    extension::strided::CHECKS,
    extension::fill::CHECKS,
    extension::limits::CHECKS,
];

/// Every check, in the order of the rules.
pub fn all() -> impl Iterator<Item = &'static Check> {
    static SORTED: LazyLock<Vec<&Check>> = LazyLock::new(|| {
        let mut checks: Vec<_> = MODULES.iter().copied().flatten().collect();
        checks.sort_by_key(|check| rules::all().iter().position(|rule| rule.id == check.rules[0]));
        checks
    });
    SORTED.iter().copied()
}

/// The check that is repeated on every device.
pub(crate) const SHORT_PASS: &str = "ver.every-device";

/// When a check starts, lowest first. Long ones go early, so that the others run beside them.
pub(crate) fn turn(check: &Check) -> u8 {
    match check.id {
        "stream.long-waits" | "mem.huge-copies" => 0,
        SHORT_PASS => 2,
        _ => 1,
    }
}

/// The check with this id.
pub fn find(id: &str) -> Option<&'static Check> {
    MODULES.iter().copied().flatten().find(|check| check.id == id)
}
