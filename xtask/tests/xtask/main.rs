//! Tests of the generated files, of the gate on changes, and of the C headers.

mod c_cases;
mod gate;
mod headers;
mod spec;
