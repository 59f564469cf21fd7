//! One snapshot, or two with a NUL between them, and the changes from one to the other.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tenon_formats::snapshot::{Bump, Snapshot, diff};
use tenon_fuzz::{accepted, in_linear_memory};

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    let parts = bytes.splitn(2, |&byte| byte == 0);
    let snapshots: Vec<_> = parts.filter_map(|part| accepted(Snapshot::parse(part))).collect();
    for snapshot in &snapshots {
        assert_eq!(diff(snapshot, snapshot), []);
        assert_eq!(Snapshot::parse(&serde_json::to_vec(snapshot).unwrap()).unwrap(), *snapshot);
    }
    if let [old, new] = &snapshots[..] {
        // What one direction adds, the other takes away.
        if Bump::needed_by(&diff(old, new)) == Bump::Minor {
            assert_eq!(Bump::needed_by(&diff(new, old)), Bump::Major);
        }
    }
}
