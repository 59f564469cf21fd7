//! The simulated drivers, and the unmodified GPU plugins over them. Nothing here runs on a GPU.

mod app;
mod discovery;
mod dist;
mod engine;
mod events;
mod failures;
mod host;
mod images;
mod kit;
mod lifetime;
mod quirks;
mod rules;
mod workload;
