//! The Tenon offload runtime: devices, buffers, streams and launches over any plugin.
