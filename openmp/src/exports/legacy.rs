//! The forms of `target` that LLVM still exports, though clang 16 and later call none of them.
//!
//! Each `nowait` form has lists of dependences after these arguments, which were always empty.

use std::ffi::{c_char, c_int, c_void};

use super::region::__tgt_target_kernel;
use crate::clang::{ARGUMENTS_2, Ident, KernelArguments, Lists, Mapper};

/// The number of teams and the thread limit of a region that has no `teams` construct.
const NO_TEAMS: (i32, i32) = (-1, 0);

/// # Safety
/// The lists have `count` elements, which the compiler made for the entry.
unsafe fn run(
    place: Option<&Ident>,
    device: i64,
    entry: usize,
    (lists, count): (Lists, u32),
    (teams, thread_limit): (i32, i32),
) -> c_int {
    let arguments = KernelArguments {
        version: ARGUMENTS_2,
        count,
        lists,
        trip_count: 0,
        flags: 0,
        teams: [teams.max(0) as u32, 0, 0],
        thread_limit: [thread_limit.max(0) as u32, 0, 0],
        team_memory: 0,
    };
    // SAFETY: the caller's promise.
    unsafe { __tgt_target_kernel(place, device, teams, thread_limit, entry, &arguments) }
}

macro_rules! export {
    ($plain:ident, $with_mappers:ident, ($($clause:ident),*) => $clauses:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $plain(
            device: i64,
            entry: usize,
            count: u32,
            bases: *mut usize,
            begins: *const usize,
            sizes: *const usize,
            types: *const u64,
            $($clause: i32),*
        ) -> c_int {
            let lists = Lists::plain(bases, begins, sizes, types);
            // SAFETY: the compiler made the lists for this entry.
            unsafe { run(None, device, entry, (lists, count), $clauses) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $with_mappers(
            place: Option<&Ident>,
            device: i64,
            entry: usize,
            count: u32,
            bases: *mut usize,
            begins: *const usize,
            sizes: *const usize,
            types: *const u64,
            names: *const *const c_char,
            mappers: *const Option<Mapper>,
            $($clause: i32),*
        ) -> c_int {
            let lists = Lists { bases, begins, sizes, types, names, mappers };
            // SAFETY: the compiler made the lists for this entry.
            unsafe { run(place, device, entry, (lists, count), $clauses) }
        }
    };
}

export!(__tgt_target, __tgt_target_mapper, () => NO_TEAMS);
export!(__tgt_target_nowait, __tgt_target_nowait_mapper, () => NO_TEAMS);
export!(__tgt_target_teams, __tgt_target_teams_mapper, (teams, limit) => (teams, limit));
export!(__tgt_target_teams_nowait, __tgt_target_teams_nowait_mapper, (teams, limit) => (teams, limit));

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_target_kernel_nowait(
    place: Option<&Ident>,
    device: i64,
    teams: i32,
    thread_limit: i32,
    entry: usize,
    arguments: *const KernelArguments,
) -> c_int {
    // SAFETY: the compiler made the block for this entry.
    unsafe { __tgt_target_kernel(place, device, teams, thread_limit, entry, arguments) }
}

/// A hint for the next region's number of teams, which LLVM ignores too.
#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_target_tripcount(_device: i64, _trips: u64) {}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_target_tripcount_mapper(
    _place: *const c_void,
    _device: i64,
    _trips: u64,
) {
}
