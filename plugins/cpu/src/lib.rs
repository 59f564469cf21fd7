//! Internal to Tenon: the CPU reference plugin.
