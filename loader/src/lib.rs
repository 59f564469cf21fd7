//! Internal to Tenon: plugin discovery, site policy, the gate and the handshake.
