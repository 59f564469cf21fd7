//! Waits out a copy that has failed. It may have been queued, or a part of it, and its caller will
//! take the host memory back.

use std::io::{self, Write};
use std::time::{Duration, Instant};
use std::{process, thread};

use tenon_sdk::{Streams, status};

/// How long a driver may answer neither a wait nor a query. The SDK allows a blocking call as much.
const PATIENCE: Duration = Duration::from_secs(5);

/// Returns once a stream is idle or its device is lost. If the driver will not say, it ends the
/// process: to return would let the caller free memory that the device may still write.
#[cold]
pub fn drain<D: Streams>(device: &D, stream: &D::Stream) {
    let mut last_answer = Instant::now();
    loop {
        let idle =
            device.sync_stream(stream).map(|()| true).or_else(|error| match error.status() {
                status::DEVICE_LOST => Err(error),
                _ => device.query_stream(stream),
            });
        match idle {
            Ok(true) => return,
            Ok(false) => last_answer = Instant::now(),
            Err(error) if error.status() == status::DEVICE_LOST => return,
            Err(error) if last_answer.elapsed() > PATIENCE => {
                let what = "tenon: aborting, since the driver cannot tell whether a copy has ended";
                _ = writeln!(io::stderr(), "{what}: {error}");
                process::abort()
            }
            Err(_) => {}
        }
        thread::sleep(Duration::from_millis(1));
    }
}
