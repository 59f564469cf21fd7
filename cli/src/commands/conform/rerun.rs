//! The shell command that repeats one check in a single process.

use std::ffi::OsStr;

use tenon_conformance::report::Entry;
use tenon_conformance::runner::Plan;

pub fn command(plan: &Plan, entry: &Entry) -> String {
    let name = OsStr::new(plan.name.as_deref().unwrap_or_default());
    let plugin = quote(plan.plugin.as_deref().map_or(name, AsRef::as_ref));
    let (program, seed) = (quote(plan.worker.0.as_ref()), plan.seed);
    let Entry { id: check, device, .. } = entry;
    let kernels = plan.kernels.iter().map(|path| format!(" --kernels {}", quote(path.as_ref())));
    let kernels: String = kernels.collect();
    // Without the option, a check may use the next device as a peer.
    let is_chosen = plan.device.is_some() || *device != plan.main_device();
    let device = if is_chosen { format!(" --device {device}") } else { String::new() };
    format!(
        "{program} conform {plugin} --in-process --filter {check}{device} --seed {seed}{kernels}"
    )
}

/// Spells a word for a shell, with nothing in it that a terminal would act on.
fn quote(word: &OsStr) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+@:,".contains(c);
    let is_visible = |c: char| c.is_alphanumeric() || c.is_ascii_graphic() || c == ' ';
    match word.to_str() {
        Some(text) if text.chars().all(is_plain) => text.to_owned(),
        Some(text) if text.chars().all(is_visible) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => {
            let bytes = word.as_encoded_bytes().iter().map(|&byte| match char::from(byte) {
                c if is_plain(c) => c.to_string(),
                _ => format!("\\{byte:03o}"),
            });
            format!("$'{}'", bytes.collect::<String>())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn any_path_becomes_one_printable_word() {
        assert_eq!(quote("/opt/lib.so".as_ref()), "/opt/lib.so");
        assert_eq!(quote("/it's $é".as_ref()), r"'/it'\''s $é'");
        assert_eq!(quote(OsStr::from_bytes(b"/a\x1b1\xff'")), r"$'/a\0331\377\047'");
    }
}
