//! Holds the plugin's declarations to AMD's `hip_runtime_api.h`.
