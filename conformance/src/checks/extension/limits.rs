//! LIMIT: `device-limits/1`.

use tenon_abi::extension::{DeviceLimits, LIMIT_HEAP_SIZE, LIMIT_STACK_SIZE};
use tenon_abi::status::UNSUPPORTED;

use super::open_with;
use crate::check::{Check, Checked};
use crate::checks::expect::{expect, expect_eq, expect_status};
use crate::checks::version::UNKNOWN;
use crate::checks::work::some_work;
use crate::subject::{Call, Device, Subject};

checks! {
    "limit.unsupported" ["LIMIT-01"] unsupported:
        "A limit that is unknown, or that the driver lacks, gives UNSUPPORTED from both slots.";
    "limit.set-or-refused" ["LIMIT-02"] set_or_refused:
        "A limit is at least what was set, or is unchanged after a refusal, and the device works.";
}

const LIMITS: [(u32, &str); 2] =
    [(LIMIT_STACK_SIZE, "the stack size"), (LIMIT_HEAP_SIZE, "the heap size")];

fn get(device: &Device, table: DeviceLimits, limit: u32) -> Call<u64> {
    let mut value = 0;
    // SAFETY: the device is open.
    unsafe { call_in!(device, table.limit_get(limit, &raw mut value)) }.map(|()| value)
}

fn set(device: &Device, table: DeviceLimits, limit: u32, value: u64) -> Call {
    // SAFETY: the device is open.
    unsafe { call_in!(device, table.limit_set(limit, value)) }
}

fn is_unsupported<T>(call: &Call<T>) -> bool {
    call.as_ref().is_err_and(|refusal| refusal.status == UNSUPPORTED)
}

fn unsupported(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    for limit in [0, UNKNOWN] {
        expect_status(get(&device, table, limit), UNSUPPORTED, "getting an unknown limit")?;
        expect_status(set(&device, table, limit, 4096), UNSUPPORTED, "setting an unknown limit")?;
    }
    for (limit, name) in LIMITS {
        let got = get(&device, table, limit);
        let set = set(&device, table, limit, *got.as_ref().unwrap_or(&4096));
        let expected = format!("UNSUPPORTED for {name} from both slots or from neither");
        expect(is_unsupported(&got) == is_unsupported(&set), expected, "it from one")?;
    }
    Ok(())
}

fn set_or_refused(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    for (limit, name) in LIMITS {
        let mut old = match get(&device, table, limit) {
            lacking if is_unsupported(&lacking) => continue,
            got => got?,
        };
        // No driver can reserve the second, and it is small once narrowed to 32 bits.
        for value in [old.saturating_add(1001), (1 << 62) + 1024] {
            let was_set = set(&device, table, limit, value).is_ok();
            let new = get(&device, table, limit)?;
            if was_set {
                expect(
                    new >= value,
                    format_args!("{name} to be at least the {value} that was set"),
                    new,
                )?;
            } else {
                expect_eq(new, old, format_args!("{name} after {value} was refused"))?;
            }
            old = new;
        }
    }
    some_work(&device, plugin.setup().seed)
}
