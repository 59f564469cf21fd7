//! `libtenon.so.1`, as C programs see it.

mod cases;
mod environment;
mod fixture;
mod library;
mod trace;
