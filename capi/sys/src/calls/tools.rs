//! Subscribing a profiler.

use core::ffi::{c_char, c_void};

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

    /// Gives the number of subscribers, `TENON_TRACE` among them, so that a caller can skip making
    /// a label that nobody reads. It needs no init.
    pub fn tenon_subscriber_count() -> u32;

    /// Sets the `label` of the calling thread's activities, such as the source line that causes
    /// them. The text is borrowed until the thread's next label; null clears it. It needs no init.
    pub fn tenon_label_set(text: *const c_char);
}
