//! The simulated drivers, and the unmodified GPU plugins over them. Nothing here runs on a GPU.

mod app;
mod engine;
mod quirks;
