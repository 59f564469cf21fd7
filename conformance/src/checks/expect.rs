//! Comparisons whose failures say what was expected and what happened.

use std::fmt::{Debug, Display};

use tenon_abi::Status;

use crate::check::{Checked, Stop};
use crate::subject::{Call, status_name};

pub(super) fn expect(holds: bool, expected: impl Display, actual: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Stop::broken(expected, actual)) }
}

pub(super) fn expect_eq<T: PartialEq + Debug>(actual: T, wanted: T, what: impl Display) -> Checked {
    expect(actual == wanted, format_args!("{what} to be {wanted:?}"), format_args!("{actual:?}"))
}

/// Expects a call to fail with `wanted`, and gives its message.
pub(super) fn expect_status<T>(
    call: Call<T>,
    wanted: Status,
    what: impl Display,
) -> Checked<String> {
    let actual = match call {
        Err(refusal) if refusal.status == wanted => return Ok(refusal.message),
        Err(refusal) => refusal.to_string(),
        Ok(made) => {
            // It should not exist, so releasing it could crash and hide this failure.
            std::mem::forget(made);
            "OK".to_owned()
        }
    };
    Err(Stop::broken(format_args!("{} for {what}", status_name(wanted)), actual))
}

/// Expects a call to succeed, and says what it was if it does not.
pub(super) fn expect_ok<T>(call: Call<T>, what: impl Display) -> Checked<T> {
    call.map_err(|refusal| Stop::broken(format_args!("{what} to succeed"), refusal))
}

pub(super) fn expect_bytes(actual: &[u8], wanted: &[u8], what: impl Display) -> Checked {
    assert_eq!(actual.len(), wanted.len());
    if actual == wanted {
        return Ok(());
    }
    let mut wrong = (0..wanted.len()).filter(|&at| actual[at] != wanted[at]);
    let (at, count) = (wrong.next().unwrap_or_default(), 1 + wrong.count());
    Err(Stop::broken(
        format_args!("{:#04x} in byte {at} of {} {what}", wanted[at], wanted.len()),
        format_args!("{:#04x}, with {count} of the bytes wrong", actual[at]),
    ))
}

/// Names the rule to blame, where that is not the check's first.
pub(super) trait Blame<T> {
    fn blame(self, rule: &str) -> Checked<T>;
}

impl<T> Blame<T> for Checked<T> {
    fn blame(self, rule: &str) -> Self {
        self.map_err(|stop| stop.blame(rule))
    }
}
