//! The simulated drivers, and the unmodified GPU plugins over them. Nothing here runs on a GPU.

mod app;
mod calls;
mod capture;
mod discovery;
mod dist;
mod engine;
mod extensions;
mod failures;
mod host;
mod images;
mod kit;
mod lifetime;
mod queries;
mod queue_errors;
mod quirks;
mod rules;
mod runtime;
mod waits;
mod workload;
