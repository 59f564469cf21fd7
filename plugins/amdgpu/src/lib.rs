//! The AMDGPU reference plugin for Tenon.
