//! The CPU reference plugin as a shared object.
//!
//! It is a crate of its own so that a program which links the plugin in does not get its note.

tenon_sdk::export!(tenon_plugin_cpu::Cpu);
