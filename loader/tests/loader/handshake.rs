use std::cell::Cell;

use tenon_abi::{Host, PLUGIN_SIZE_1_0, Plugin, Status, Version, status};
use tenon_loader::{LoadError, Loaded};

use crate::{built_in, gate, manifest, must_not_run};

type Lie = fn(&mut Plugin) -> Status;

thread_local!(static LIE: Cell<Lie> = Cell::new(|_| status::OK));

/// Answers soundly, with slots that are never called, and then lets `LIE` spoil the answer.
unsafe extern "C" fn register(host: *const Host, plugin: *mut Plugin) -> Status {
    // SAFETY: the loader passes valid structs, and any bits but zero make a valid slot.
    let (host, table) = unsafe {
        assert_eq!(
            ((*plugin).size as usize, (*plugin).name),
            (size_of::<Plugin>(), std::ptr::null())
        );
        plugin.write_bytes(1, 1);
        (*host, &mut *plugin)
    };
    (table.size, table.abi_major, table.abi_minor) =
        (Plugin::size_at(host.abi_minor).unwrap(), 1, host.abi_minor);
    (table.name, table.version) = (c"acme".as_ptr(), c"2.3.0".as_ptr());
    LIE.get()(table)
}

fn load(register: tenon_abi::RegisterFn) -> Result<Loaded, LoadError> {
    gate().load(&gate().judge(built_in(manifest(), register)))
}

#[test]
fn a_sound_answer_gives_the_table_of_the_agreed_version() {
    let loaded = load(register).unwrap();
    assert_eq!((loaded.abi.to_string(), loaded.table.size), ("1.0".into(), PLUGIN_SIZE_1_0));
    assert!(loaded.table.event_elapsed.is_none(), "what lies past the agreed table is dropped");
}

// Rule: HOST-05
#[test]
fn a_plugin_that_claims_1_1_must_have_its_slots() {
    let fingerprint = Version::new(1, 1).fingerprint().unwrap();
    let newer = (manifest().replace("abi = '1.0'", "abi = '1.1'"))
        .replace("layouts = {", &format!("layouts = {{ '1.1' = '{fingerprint}',"));
    let load = || gate().load(&gate().judge(built_in(newer.clone(), register)));
    assert!(load().unwrap().table.kernel_info.is_some());
    LIE.set(|table| {
        table.kernel_info = None;
        status::OK
    });
    assert!(load().unwrap_err().to_string().contains("lacks `kernel_info`, which ABI 1.1"));
}

// Rule: HOST-05
#[test]
fn an_answer_that_contradicts_the_manifest_or_the_abi_is_refused() {
    macro_rules! set {
        ($field:ident = $value:expr) => {
            (|table| {
                table.$field = $value;
                status::OK
            }) as Lie
        };
    }
    for (lie, expected) in [
        ((|_| status::VERSION_MISMATCH) as Lie, "refused ABI 1.0"),
        (|_| -77, "unknown status -77"),
        (set!(abi_major = 2), "answered ABI 2.0"),
        (set!(abi_minor = 1), "answered ABI 1.1"),
        (set!(size = 0), "has 0 bytes"),
        (set!(size = PLUGIN_SIZE_1_0 - 8), "has 272 bytes; ABI 1.0 needs 280"),
        (set!(size = 4096), "a table of 4096 bytes"),
        (set!(launch = None), "lacks `launch`"),
        (set!(name = std::ptr::null()), "lacks `name`"),
        (set!(name = c"acme2".as_ptr()), "its name is \"acme2\""),
        (set!(version = c"2.\xff".as_ptr()), "its version is \"2.\u{fffd}\""),
    ] {
        LIE.set(lie);
        let error = load(register).unwrap_err().to_string();
        assert!(error.contains(expected), "expected {expected:?} in {error:?}");
    }
}

#[test]
fn writing_past_the_table_is_caught() {
    unsafe extern "C" fn overrun(host: *const Host, plugin: *mut Plugin) -> Status {
        // SAFETY: the loader leaves room behind the table, which is what this test is about.
        unsafe {
            plugin.add(1).write_bytes(1, 1);
            register(host, plugin)
        }
    }
    assert!(load(overrun).unwrap_err().to_string().contains("wrote past"));
}

// Rule: HOST-01
#[test]
fn loading_a_refused_plugin_returns_the_refusal() {
    let refused = gate().judge(built_in("abi = '2.0'".into(), must_not_run));
    let reason = refused.verdict.clone().unwrap_err();
    assert_eq!(gate().load(&refused).unwrap_err(), LoadError::Refused(reason));
}
