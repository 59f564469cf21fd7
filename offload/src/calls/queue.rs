//! Queues, and putting work on them.

use std::ffi::c_void;
use std::ptr;

use tenon_capi_client::{self as tenon, Stream};

use super::property::{Property, queries, unknown};
use crate::api::*;
use crate::error::{Result, error, required};
use crate::objects::Queue;
use crate::session::{Session, run_host_function};

/// The queue of a call that is blocking without one.
#[inline]
pub fn optional(session: &Session, queue: Handle) -> Result<Option<&Queue>> {
    if queue.0 == 0 { Ok(None) } else { session.queues.get(queue).map(Some) }
}

/// Does work that needs a stream of one of `devices`, in the queue's order. Another device's queue
/// is waited for, and the work is then blocking.
pub fn in_order(
    session: &Session,
    queue: Option<&Queue>,
    devices: &[Handle],
    work: impl FnOnce(Stream) -> tenon::Result<()>,
) -> Result<()> {
    match queue {
        Some(queue) if devices.contains(&queue.device()) => queue.submit(&session.devices, work),
        _ => {
            queue.map(Queue::sync).transpose()?;
            Ok(work(Stream::BLOCKING)?)
        }
    }
}

/// Calls a function in the queue's order.
pub fn on_host(
    session: &Session,
    queue: Option<&Queue>,
    function: impl FnOnce() + Send + 'static,
) -> Result<()> {
    in_order(session, queue, queue.map(Queue::device).as_slice(), |stream| {
        if stream != Stream::BLOCKING {
            return stream.callback(function);
        }
        function();
        Ok(())
    })
}

pub unsafe fn create(device: Handle, queue: *mut Handle) -> Result<()> {
    let session = Session::current()?;
    session.devices.get(device)?;
    let out = required(queue, "Queue")?;
    // SAFETY: the caller's output is writable.
    unsafe { out.write(session.queues.insert(|queue, _| queue.open(device))?) };
    Ok(())
}

pub fn destroy(queue: Handle) -> Result<()> {
    Session::current()?.queues.remove(queue, Queue::close).map(drop)
}

#[inline(always)]
pub fn sync(queue: Handle) -> Result<()> {
    Session::current()?.queues.get(queue)?.sync()
}

pub unsafe fn launch_host_function(
    queue: Handle,
    function: ol_host_function_cb_t,
    data: *mut c_void,
) -> Result<()> {
    let session = Session::current()?;
    let queue = session.queues.get(queue)?;
    let function =
        function.ok_or_else(|| error!(OL_ERRC_INVALID_NULL_POINTER, "Callback is null"))?;
    // As a number, since any thread may have it.
    let data = data.expose_provenance();
    on_host(session, Some(queue), move || {
        // SAFETY: it is the caller's function, with the caller's data.
        run_host_function(|| unsafe { function(ptr::with_exposed_provenance_mut(data)) });
    })
}

queries!(info, info_size, property(Handle));

fn property(session: &Session, handle: Handle, name: ol_queue_info_t) -> Result<Property> {
    let queue = session.queues.get(handle)?;
    Ok(match name {
        OL_QUEUE_INFO_DEVICE => queue.device().into(),
        OL_QUEUE_INFO_EMPTY => queue.lease().map_or(Ok(true), |it| it.is_idle())?.into(),
        _ => return Err(unknown("a queue", name)),
    })
}
