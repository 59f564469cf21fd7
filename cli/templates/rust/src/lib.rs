//! A Tenon device plugin.

mod device;
mod image;
mod launch;
mod memory;
mod module;
mod platform;
mod stream;

tenon_sdk::export!(platform::Platform);
