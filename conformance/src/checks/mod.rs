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

mod expect;
mod guard;
mod resources;
mod work;

mod extension;
mod grid;
mod host_state;
mod image;
mod info;
mod init;
mod kernel;
mod limits;
mod load;
mod memory;
mod model;
mod pool;
mod process;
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
    structs::CHECKS,
    init::CHECKS,
    host_state::CHECKS,
    process::CHECKS,
    pool::CHECKS,
    stream::CHECKS,
    timing::CHECKS,
    model::CHECKS,
    memory::CHECKS,
    image::CHECKS,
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

/// The check with this id.
pub fn find(id: &str) -> Option<&'static Check> {
    MODULES.iter().copied().flatten().find(|check| check.id == id)
}
