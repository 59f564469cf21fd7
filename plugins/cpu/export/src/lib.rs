//! The CPU reference plugin as a shared object.
