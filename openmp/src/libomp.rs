//! The host's OpenMP runtime, which owns the default device, tasks and the connection to a tool.
//!
//! It is found in the process and not linked, so that building needs no LLVM and any version of it
//! serves. A program that was linked `--as-needed` may have none.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::{env, mem, ptr};

use crate::clang::Ident;
use crate::once::Race;

static NOWHERE: Ident = Ident::unknown();
static LIBOMP: Race<Libomp> = Race::new();

/// One item of a `depend` clause.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dependence([usize; 3]);

/// The part of a task that libomp lays out, then ours.
#[repr(C)]
struct Task {
    libomp: [usize; 5],
    work: *mut Box<dyn FnOnce() + Send>,
}

type TaskEntry = unsafe extern "C" fn(i32, *mut Task) -> i32;
type List = *const Dependence;

struct Libomp {
    default_device: unsafe extern "C" fn() -> c_int,
    thread_number: unsafe extern "C" fn(&Ident) -> i32,
    /// Null for a thread that has no task.
    task_handle: Option<unsafe extern "C" fn(i32) -> *mut c_void>,
    allocate_task: unsafe extern "C" fn(&Ident, i32, i32, usize, usize, TaskEntry) -> *mut Task,
    start_task: unsafe extern "C" fn(&Ident, i32, *mut Task, i32, List, i32, List) -> i32,
    wait_for: unsafe extern "C" fn(&Ident, i32, i32, List, i32, List),
}

/// Looks up a function of libomp's, which the loader then keeps for as long as it keeps us.
///
/// # Safety
/// `F` is the function's type.
pub unsafe fn function<F>(name: &CStr) -> Option<F> {
    // Asking by version passes over GCC's runtime, which has some of the same names.
    // SAFETY: both strings are terminated.
    let found = unsafe { libc::dlvsym(libc::RTLD_DEFAULT, name.as_ptr(), c"VERSION".as_ptr()) };
    // SAFETY: the caller's promise.
    (!found.is_null()).then(|| unsafe { mem::transmute_copy::<*mut c_void, F>(&found) })
}

/// Finds libomp and has it start, unless that has been done.
///
/// It starts under a lock of its own and calls the loader meanwhile. Left until the first region,
/// that would deadlock with a constructor that offloads on another thread.
pub fn connect() {
    let find = || {
        // SAFETY: these are the signatures that clang calls them with.
        unsafe {
            Some(Libomp {
                default_device: function(c"omp_get_default_device")?,
                thread_number: function(c"__kmpc_global_thread_num")?,
                task_handle: function(c"__kmpc_omp_get_target_async_handle_ptr"),
                allocate_task: function(c"__kmpc_omp_task_alloc")?,
                start_task: function(c"__kmpc_omp_task_with_deps")?,
                wait_for: function(c"__kmpc_omp_wait_deps")?,
            })
        }
    };
    if LIBOMP.get().is_none()
        && let Some(libomp) = find()
    {
        LIBOMP.publish(libomp);
        default_device();
    }
}

/// The calling task's `default-device-var`.
///
/// A worker that libomp has let go has no task, and asking would crash. It still runs the
/// destructors of its thread-local objects, which get the default device that it last had.
#[inline]
pub fn default_device() -> c_int {
    thread_local!(static LATEST: Cell<Option<c_int>> = const { Cell::new(None) });
    match LIBOMP.get().filter(|libomp| libomp.has_task()) {
        Some(libomp) => {
            // SAFETY: the thread has a task.
            let device = unsafe { (libomp.default_device)() };
            LATEST.set(Some(device));
            device
        }
        None => LATEST.get().unwrap_or_else(initial_default_device),
    }
}

#[cold]
fn initial_default_device() -> c_int {
    static INITIAL: Race<c_int> = Race::new();
    let stated = || env::var("OMP_DEFAULT_DEVICE").ok()?.trim().parse().ok();
    *INITIAL.get_or_init(|| stated().unwrap_or(0))
}

impl Libomp {
    #[inline]
    fn has_task(&self) -> bool {
        // SAFETY: it takes the calling thread's number.
        let handle_of =
            |ask: unsafe extern "C" fn(i32) -> _| unsafe { ask((self.thread_number)(&NOWHERE)) };
        self.task_handle.map(handle_of).is_none_or(|handle: *mut c_void| !handle.is_null())
    }
}

/// The dependences in depend objects, each of which points just past an item that has their count.
///
/// # Safety
/// Each object was initialised by a `depobj` directive.
pub unsafe fn dependences_in(objects: &[List]) -> Vec<Dependence> {
    // SAFETY: the caller's promise.
    let items = |&list: &List| unsafe { crate::clang::array(list, (*list.sub(1)).0[0]) };
    objects.iter().flat_map(items).copied().collect()
}

/// Waits for the sibling tasks that a task with these dependences would wait for.
pub fn wait_for(dependences: &[Dependence]) {
    // Without libomp there are no tasks.
    let Some(libomp) = LIBOMP.get().filter(|it| !dependences.is_empty() && it.has_task()) else {
        return;
    };
    // A copy, since libomp merges repeated items in place.
    let mut list = dependences.to_vec();
    // SAFETY: the list has the stated length.
    unsafe {
        let thread = (libomp.thread_number)(&NOWHERE);
        (libomp.wait_for)(&NOWHERE, thread, list.len() as i32, list.as_mut_ptr(), 0, ptr::null());
    }
}

/// Runs `work` as a child task of the caller's.
pub fn spawn(mut dependences: Vec<Dependence>, work: Box<dyn FnOnce() + Send>) {
    const TIED: i32 = 1;
    unsafe extern "C" fn run(_thread: i32, task: *mut Task) -> i32 {
        // SAFETY: `spawn` put the box there, and a task runs once.
        let work = unsafe { Box::from_raw((*task).work) };
        work();
        0
    }
    let Some(libomp) = LIBOMP.get().filter(|libomp| libomp.has_task()) else { return work() };
    let (count, list) = (dependences.len() as i32, dependences.as_mut_ptr());
    // SAFETY: the task is allocated with room for our part, and the list has the stated length.
    unsafe {
        let thread = (libomp.thread_number)(&NOWHERE);
        let task = (libomp.allocate_task)(&NOWHERE, thread, TIED, size_of::<Task>(), 0, run);
        (&raw mut (*task).work).write(Box::into_raw(Box::new(work)));
        (libomp.start_task)(&NOWHERE, thread, task, count, list, 0, ptr::null());
    }
}
