//! Subscribing a profiler.

use core::ffi::c_void;

use tenon_abi::{Error, Status};

use crate::{ActivityFn, Subscriber};

unsafe extern "C" {
    /// Subscribes to every activity. Before it returns, `callback` is told of each plugin, device,
    /// stream, module and allocation that exists already. It needs no init.
    pub fn tenon_subscribe(
        callback: ActivityFn,
        context: *mut c_void,
        subscriber: *mut *mut Subscriber,
        error: *mut Error,
    ) -> Status;

    /// Ends a subscription. After `OK`, its callback is running on no other thread.
    ///
    /// `WOULD_BLOCK` means that it is ended, but that a callback has not returned within a second.
    pub fn tenon_unsubscribe(subscriber: *mut Subscriber, error: *mut Error) -> Status;
}
