//! Runs part of a test in a forked child, where it may hang or damage the process.

use std::ffi::{CString, c_long};
use std::io::{Read, Seek, Write};
use std::panic::{self, AssertUnwindSafe};

/// Fails if `body` panics, or if the child does not exit with 0 within a minute.
#[track_caller]
pub fn in_child(body: impl FnOnce()) {
    let mut report = tempfile::tempfile().unwrap();
    // SAFETY: the caller has the tests' turn, so the other threads only wait. The child never
    // returns into the harness.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            kill_in_a_minute();
            let result = panic::catch_unwind(AssertUnwindSafe(body));
            if let Some(message) = result.as_ref().err().and_then(|it| it.downcast_ref::<String>())
            {
                let _ = report.write_all(message.as_bytes());
            }
            libc::_exit(result.is_err().into());
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        status
    };
    let mut message = String::new();
    report.rewind().and_then(|()| report.read_to_string(&mut message)).unwrap();
    assert_eq!(status, 0, "the child's wait status: {message}");
}

/// Not `alarm`, whose signal the plugin's workers block.
fn kill_in_a_minute() {
    // SAFETY: zeros are a valid `sigevent` and `itimerspec`.
    unsafe {
        let (mut event, mut when): (libc::sigevent, libc::itimerspec) = std::mem::zeroed();
        let mut timer = std::ptr::null_mut();
        (event.sigev_signo, when.it_value.tv_sec) = (libc::SIGKILL, 60);
        libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer);
        libc::timer_settime(timer, 0, &when, std::ptr::null_mut());
    }
}

/// For a child, which has one thread.
pub fn set_variable(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    let [name, value] =
        [name.as_bytes(), value.as_ref().as_encoded_bytes()].map(|it| CString::new(it).unwrap());
    // SAFETY: both are terminated, and no other thread reads the environment.
    assert_eq!(unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) }, 0);
}

/// Makes a system call fail from now on, as a sandbox would.
pub fn refuse_call(number: c_long, errno: i32) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, number as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | errno as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter is whole, and binds only this process.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter), 0);
    }
}

/// Ends the calling thread alone, with this status if it is the main one.
pub fn end_thread(status: i32) {
    // SAFETY: what is on this thread's stack is leaked, and stays mapped.
    unsafe { libc::syscall(libc::SYS_exit, status) };
}
