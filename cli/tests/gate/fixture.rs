//! A scratch folder in which to make plugins and run the command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;
use tenon_abi::Version;
use tenon_test_support::{Cc, Finished, Run, command};

const PLACEHOLDER: &[u8] = b"NOTES GO HERE";
const NOTE_HEADER: usize = 20;
const NOTE_ROOM: usize = NOTE_HEADER + 20000;

pub fn fingerprint() -> &'static str {
    Version::new(1, 0).fingerprint().unwrap()
}

/// The manifest of `acme` 2.3.0 for ABI 1.0, with these lines in place of those of the same key.
pub fn manifest(changes: &[&str]) -> String {
    let layouts = format!("layouts = {{ '1.0' = '{}' }}", fingerprint());
    let key = |line: &str| line.split(' ').next().unwrap().to_owned();
    let mut lines =
        vec!["name = 'acme'", "version = '2.3.0'", "abi = '1.0'", "abi-min = '1.0'", &layouts];
    lines.push("formats = ['ptx']");
    lines.retain(|line| changes.iter().all(|change| key(change) != key(line)));
    [&lines, changes].concat().join("\n")
}

/// `plugin.c`, built with these options.
pub fn compile(options: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let cc = Cc::c().source(folder.path().join("plugin.c"), include_str!("plugin.c"));
    fs::read(cc.args(options).shared(folder.path().join("plugin.so"))).unwrap()
}

/// Replaces the placeholder in a build of `plugin.c` by notes of these types and texts.
pub fn with_notes(built: &[u8], notes: &[(u32, &[u8])]) -> Vec<u8> {
    let note = |kind: u32, owner: &[u8; 8], text: &[u8]| {
        let header = [6, text.len() as u32, kind].map(u32::to_le_bytes).concat();
        let mut note = [&header[..], owner, text].concat();
        note.resize(note.len().next_multiple_of(4), 0);
        note
    };
    let mut room: Vec<u8> =
        notes.iter().flat_map(|&(kind, text)| note(kind, b"Tenon\0\0\0", text)).collect();
    room.extend(note(1, b"Other\0\0\0", &vec![0; NOTE_ROOM - NOTE_HEADER - room.len()]));

    let text = built.windows(PLACEHOLDER.len()).position(|it| it == PLACEHOLDER).unwrap();
    let mut bytes = built.to_vec();
    bytes[text - NOTE_HEADER..][..NOTE_ROOM].copy_from_slice(&room);
    bytes
}

pub fn noted(notes: &[(u32, &[u8])]) -> Vec<u8> {
    static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| compile(&[]));
    with_notes(&BUILT, notes)
}

/// A working plugin with [`manifest`]`(changes)`.
pub fn plugin(changes: &[&str]) -> Vec<u8> {
    noted(&[(1, manifest(changes).as_bytes())])
}

/// A runtime of ABI 1.1 that has the extension `trace/1`.
pub fn runtime() -> Vec<u8> {
    let layouts = format!("layouts = {{ '1.0' = '{}', '1.1' = 'aaaa' }}", fingerprint());
    noted(&[(2, format!("abi = '1.1'\nextensions = ['trace/1']\n{layouts}").as_bytes())])
}

/// The same file, claiming to be for RISC-V, or for x86-64 where that is the native machine.
pub fn foreign(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes[18..20].copy_from_slice(&if FOREIGN == "riscv64" { [243, 0] } else { [62, 0] });
    bytes
}

pub const FOREIGN: &str = if cfg!(target_arch = "riscv64") { "x86_64" } else { "riscv64" };

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// A program to run in this folder, with `plugins/` as the search path.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = command(program.as_ref());
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command.env("TENON_PLUGIN_PATH", "plugins").env_remove("TENON_POLICY");
        command.env("TRACE", self.path("trace")).env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn tenon(&self, arguments: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_tenon"), arguments)
    }

    pub fn a_plugin_ran(&self) -> bool {
        self.path("trace").exists()
    }

    /// Checks one file with these options. Gives `accepted ABI`, or `VERDICT CODE: MESSAGE`.
    #[track_caller]
    pub fn judge(&self, bytes: impl AsRef<[u8]>, options: &str) -> String {
        self.write("subject.so", bytes);
        let run = self.tenon(&format!("check --json subject.so {options}")).run();
        let verdict = summary(&json(&run)["plugins"][0]);
        run.code(verdict.starts_with("refused").into());
        assert!(!self.a_plugin_ran());
        verdict
    }
}

#[track_caller]
pub fn json(run: &Finished) -> Value {
    let document: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
    assert_eq!(document["schema"], 1);
    document
}

pub fn summary(plugin: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (verdict, reason) = (text(&plugin["verdict"]), &plugin["reason"]);
    match reason {
        Value::Null => format!("{verdict} {}", text(&plugin["agreed_abi"])),
        _ => format!("{verdict} {}: {}", text(&reason["code"]), text(&reason["message"])),
    }
}

/// Asserts that `text` holds all of `parts`.
#[track_caller]
pub fn assert_says(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
