//! Waits that outlast a driver's failure, because what follows them frees the work's memory.

use std::time::Duration;

use tenon_abi::status::DEVICE_LOST;

use crate::error::contain;
use crate::{Error, Result, Streams};

/// How many tries in a row may get no answer from the driver. Together they take about 5 s.
const TRIES: u32 = 5000;

/// The driver has gone on failing both to wait and to query, so the work may still be running.
pub(crate) struct Unanswered(pub(crate) Error);

/// What may be left on the stream when queueing some work fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnFailure {
    NothingQueued,
    /// The plugin may split the work into several calls of its driver.
    PartQueued,
}

/// Waits until a stream is idle or its device is lost. The inner result is the first wait's, unless
/// the device was lost since.
#[inline]
pub(crate) fn until_stopped<D: Streams>(
    device: &D,
    stream: &D::Stream,
) -> Result<Result<()>, Unanswered> {
    match contain(|| device.sync_stream(stream)) {
        Err(error) if error.status() != DEVICE_LOST => retry(device, stream, error),
        stopped => Ok(stopped),
    }
}

#[cold]
fn retry<D: Streams>(
    device: &D,
    stream: &D::Stream,
    first: Error,
) -> Result<Result<()>, Unanswered> {
    let (mut pauses, mut unanswered) = (0, 0);
    while unanswered < TRIES {
        let answer = contain(|| device.sync_stream(stream).map(|()| true)).or_else(|error| {
            if error.status() == DEVICE_LOST {
                Err(error)
            } else {
                contain(|| device.query_stream(stream))
            }
        });
        match answer {
            Ok(true) => return Ok(Err(first)),
            Ok(false) => unanswered = 0,
            Err(error) if error.status() == DEVICE_LOST => return Ok(Err(error)),
            Err(_) => unanswered += 1,
        }
        pause(&mut pauses);
    }
    Err(Unanswered(first))
}

/// Queues the work of a blocking call, and returns only once none of it can run.
#[inline]
pub(crate) fn run_blocking<D: Streams>(
    device: &D,
    stream: &D::Stream,
    on_failure: OnFailure,
    work: impl FnOnce(&D::Stream) -> Result<()>,
) -> Result<()> {
    let is_lost = |result: &Result<()>| result.as_ref().is_err_and(|it| it.status() == DEVICE_LOST);
    let queued = match contain(|| Ok(work(stream))) {
        Ok(refused @ Err(_)) if on_failure == OnFailure::NothingQueued || is_lost(&refused) => {
            return refused;
        }
        Ok(queued) => queued,
        // A panic may have come after the work was queued.
        Err(panic) => Err(panic),
    };
    let waited = until_stopped(device, stream).unwrap_or_else(|Unanswered(error)| abort(&error));
    if is_lost(&waited) { waited } else { queued.and(waited) }
}

/// To return would let the caller free memory that the device may still write.
#[cold]
fn abort(error: &Error) -> ! {
    use std::io::Write;
    let what = "tenon: aborting, since the driver cannot tell whether a blocking call has ended";
    let _ = writeln!(std::io::stderr(), "{what}: {error}");
    std::process::abort()
}

/// Sleeps between polls: 16 µs at first, doubling up to about 1 ms.
pub(crate) fn pause(pauses: &mut u32) {
    std::thread::sleep(Duration::from_micros(16 << *pauses));
    *pauses = (*pauses + 1).min(6);
}
