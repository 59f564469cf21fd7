//! The file in which a simulator records what a test may want to know after the process has gone.

use std::cell::Cell;
use std::fmt::Arguments;
use std::fs::File;
use std::io::Write;
use std::path::Path;

thread_local! {
    // No destructor, so that it still works in an exit handler.
    static CALL: Cell<Option<(&'static str, &'static Path)>> = const { Cell::new(None) };
}

/// Says which call this thread is in, and where that driver's journal is.
pub(crate) fn enter(call: &'static str, journal: &'static Path) {
    CALL.set(Some((call, journal)));
}

/// Records that the current call did something that is legal, but that a plugin must not do.
pub fn note(what: &str) {
    if let Some((call, journal)) = CALL.get() {
        // One write, so that lines from several processes do not mix.
        let line = format!("{call}: {what}\n");
        let file = File::options().append(true).create(true).open(journal);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            eprintln!("simulated driver: {}: {error}: {line}", journal.display());
        }
    }
}

/// Ends the process, with the reason on standard error and in the journal.
pub fn abort(why: Arguments<'_>) -> ! {
    note(&why.to_string());
    eprintln!("simulated driver: {}: {why}", CALL.get().map_or("start", |(call, _)| call));
    std::process::abort()
}

/// Ends the process, because the caller did what a real driver would punish or leave undefined.
#[macro_export]
macro_rules! misuse {
    ($($why:tt)*) => {
        $crate::abort(format_args!("misuse: {}", format_args!($($why)*)))
    };
}
