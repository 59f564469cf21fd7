//! Images for the CPU plugin.
