//! Everything that the command prints goes through here.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write as _};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NOTE: Style = AnsiColor::Yellow.on_default().bold();

/// `println!` that never panics, and drops styles where they do not belong.
macro_rules! outln {
    () => { $crate::output::out(format_args!("\n")) };
    ($($argument:tt)*) => { $crate::output::out(format_args!("{}\n", format_args!($($argument)*))) };
}

/// [`outln!`] for standard error.
macro_rules! errln {
    ($($argument:tt)*) => { $crate::output::err(format_args!("{}\n", format_args!($($argument)*))) };
}

pub(crate) use {errln, outln};

static LOST: OnceLock<io::Error> = OnceLock::new();

/// Writes to standard output. If its reader has gone, the command still ends with its verdict.
pub fn out(text: fmt::Arguments<'_>) {
    let mut stdout = anstream::stdout().lock();
    let written = stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush());
    if let Err(error) = written
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        LOST.get_or_init(|| error);
    }
}

/// Writes to standard error. There is nowhere to report that this failed.
pub fn err(text: fmt::Arguments<'_>) {
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

/// Fails if output was lost, as to a full disk.
pub fn finish() -> anyhow::Result<()> {
    LOST.get().map_or(Ok(()), |error| anyhow::bail!("cannot write to standard output: {error}"))
}

/// An error may quote a file or a plugin. It may also have lines of its own.
pub fn error(error: impl Display) {
    let text = format!("{error:#}");
    let lines: Vec<_> = text.lines().map(|line| Inert(line).to_string()).collect();
    errln!("tenon: {}", lines.join("\n  "));
}

pub fn warn(message: impl Display) {
    errln!("tenon: {NOTE}warning:{NOTE:#} {}", Inert(message));
}

/// Prints the one document of a `--json` run.
pub fn json(document: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut text = String::new();
    // JSON lets a string hold some active characters as they are. They occur nowhere else in it.
    for c in serde_json::to_string_pretty(document)?.chars() {
        match c {
            '\u{7f}'.. if is_active(c) => write!(text, "\\u{:04x}", c as u32)?,
            _ => text.push(c),
        }
    }
    outln!("{text}");
    Ok(())
}

/// Shows text from a file or a plugin so that it cannot move the cursor, start a line of its own
/// or reorder what is around it.
pub struct Inert<T>(pub T);

impl<T: Display> Display for Inert<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for c in self.0.to_string().chars() {
            if is_active(c) { text.extend(c.escape_default()) } else { text.push(c) }
        }
        f.pad(&text)
    }
}

/// Control characters, line and paragraph separators, and the marks that set the text's direction.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
