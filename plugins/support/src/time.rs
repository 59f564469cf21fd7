//! The drivers' unit of time.

/// Converts the time between two events as CUDA and HIP give it.
pub fn nanoseconds(milliseconds: f32) -> i64 {
    (f64::from(milliseconds) * 1e6).round() as i64
}
