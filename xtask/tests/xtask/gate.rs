//! Generated files cannot go stale, and a released interface cannot change unannounced.

use std::fs;

use tempfile::TempDir;
use tenon_abi::{ABI_MAJOR, ABI_MINOR, Plugin, Version};
use tenon_test_support::{Finished, Run, command, workspace};

const XTASK: &str = env!("CARGO_BIN_EXE_tenon-xtask");
const STATUS: &str = "abi/src/status.rs";
const LAYOUTS: &str = "abi/src/layouts.rs";

/// A copy of the files that the tasks read and write.
struct Checkout(TempDir);

impl Checkout {
    fn new() -> Self {
        let copy = Self(tempfile::tempdir().unwrap());
        let mut cp = command("cp");
        cp.args(["-r", "--parents", "abi", "capi", "headers", "docs", "xtask/templates"]);
        cp.arg(copy.0.path()).current_dir(workspace()).run().success();
        copy.write("CHANGELOG.md", &format!("ABI {}\n", Version::CURRENT));
        copy
    }

    fn released() -> Self {
        let copy = Self::new();
        copy.xtask("release").success();
        copy
    }

    /// A checkout in which the next minor version is open.
    fn open() -> (Self, Version) {
        let (copy, next) = (Self::released(), Version::new(ABI_MAJOR, ABI_MINOR + 1));
        copy.set_version(next);
        copy.write("CHANGELOG.md", &format!("ABI {next}\n"));
        copy.xtask("generate").success();
        (copy, next)
    }

    fn xtask(&self, task: &str) -> Finished {
        command(XTASK).arg(task).env("TENON_XTASK_ROOT", self.0.path()).run()
    }

    #[track_caller]
    fn refuses(&self, task: &str, why: &str) {
        let refused = self.xtask(task).code(1);
        assert!(refused.stderr.contains(why), "expected {why:?} from {refused}");
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.path().join(file), text).unwrap();
    }

    #[track_caller]
    fn edit(&self, file: &str, from: &str, to: &str) {
        let text = self.read(file);
        assert!(text.contains(from), "{file} has no {from:?}");
        self.write(file, &text.replacen(from, to, 1));
    }

    fn add_constant(&self, file: &str, name: &str, value: u32) {
        self.write(file, &format!("{}\npub const {name}: u32 = {value};\n", self.read(file)));
    }

    fn set_version(&self, Version { major, minor }: Version) {
        for (name, old, new) in [("MAJOR", ABI_MAJOR, major), ("MINOR", ABI_MINOR, minor)] {
            let [from, to] = [old, new].map(|number| format!("ABI_{name}: u16 = {number};"));
            self.edit("abi/src/handshake.rs", &from, &to);
        }
        let name = format!("PLUGIN_SIZE_{major}_{minor}");
        self.add_constant("abi/src/table.rs", &name, size_of::<Plugin>() as u32);
    }
}

#[test]
fn this_checkout_is_fresh_and_passes_the_gate() {
    command(XTASK).arg("check").env_remove("TENON_XTASK_ROOT").run().success();
}

#[test]
fn a_stale_file_is_named_and_generating_mends_it() {
    let copy = Checkout::new();
    copy.xtask("generate").success();
    copy.edit(STATUS, "The call succeeded.", "`OK`, not one of `CAP_*`.");
    copy.refuses("check", "stale: headers/tenon/plugin.h, docs/spec.md, docs/c-api.md, capi/man/");
    copy.xtask("generate").success();
    copy.xtask("check").success();
    assert!(
        copy.read("headers/tenon/plugin.h").contains("// `TENON_OK`, not one of `TENON_CAP_*`.")
    );
    copy.edit("abi/rules.toml", "level = \"must\"", "level = \"should\"");
    copy.refuses("check", "stale: docs/spec.md;");
}

#[test]
fn the_fingerprint_covers_the_core_and_nothing_else() {
    let (copy, _) = Checkout::open();
    let before = copy.read(LAYOUTS);
    copy.edit(STATUS, "The call succeeded.", "All went well.");
    copy.add_constant(STATUS, "FOR_THE_RUNTIME", 199);
    copy.add_constant("abi/src/native.rs", "NATIVE_OTHER", 99);
    copy.xtask("generate").success();
    assert_eq!(copy.read(LAYOUTS), before);
    copy.add_constant(STATUS, "FOR_PLUGINS", 99);
    copy.xtask("generate").success();
    assert_ne!(copy.read(LAYOUTS), before);
}

#[test]
fn a_released_fingerprint_is_never_recomputed() {
    let copy = Checkout::released();
    let before = copy.read(LAYOUTS);
    copy.edit("abi/src/table.rs", "value: u8", "byte: u8");
    let written = copy.xtask("generate").success().stdout;
    assert_eq!(
        written,
        "wrote headers/tenon/plugin.h\nwrote abi/src/layouts.rs\nwrote docs/spec.md\n"
    );
    assert_eq!(copy.read(LAYOUTS), before.replace(" to value length", " to byte length"));
}

#[test]
fn a_new_minor_keeps_the_fingerprints_before_it() {
    let (copy, next) = Checkout::open();
    let old = Version::CURRENT;
    let kept = format!("\"{}\", // {old}\n", old.fingerprint().unwrap());
    assert!(
        copy.read(LAYOUTS).contains(&kept) && copy.read(LAYOUTS).contains(&format!("// {next}"))
    );
    let manifest = format!(r#"TENON_MANIFEST("a", "1.0.0", {next}, 1.0, TENON_FORMATS());"#);
    copy.write("plugin.c", &format!("#include \"headers/tenon/plugin.h\"\n{manifest}\n"));
    command("cc").args(["-fsyntax-only", "plugin.c"]).current_dir(&copy.0).run().success();
}

#[test]
fn an_addition_needs_a_minor_bump_and_a_changelog_entry() {
    let (copy, next) = (Checkout::released(), Version::new(ABI_MAJOR, ABI_MINOR + 1));
    copy.add_constant("abi/src/device.rs", "CAP_NEW", 4096);
    copy.refuses("generate", &format!("must now be {next} or {}.0", ABI_MAJOR + 1));
    copy.set_version(next);
    copy.write("CHANGELOG.md", &format!("ABI {next}0\n"));
    copy.refuses("check", &format!("CHANGELOG.md has no entry that names \"ABI {next}\""));
    copy.write("CHANGELOG.md", &format!("ABI {next}.\n"));
    copy.xtask("release").success();
    copy.xtask("check").success();
}

#[test]
fn a_breaking_change_needs_a_major_bump() {
    let (copy, next) = Checkout::open();
    copy.edit(STATUS, "NOT_FOUND: Status = 5", "NOT_FOUND: Status = 55");
    let major = ABI_MAJOR + 1;
    let why = format!("must now be {major}.0, not {next}\n  TENON_NOT_FOUND: was 5, is 55");
    copy.refuses("check", &why);
}

#[test]
fn a_version_cannot_be_skipped() {
    let (copy, far) = (Checkout::released(), Version::new(ABI_MAJOR, ABI_MINOR + 2));
    copy.set_version(far);
    copy.refuses("check", &format!(", not {far}"));
}

#[test]
fn the_c_api_is_under_the_same_gate() {
    let copy = Checkout::released();
    copy.edit("capi/sys/src/calls/lifecycle.rs", "tenon_init(major: u16", "tenon_init(major: u32");
    copy.refuses("check", "tenon_init: parameter 1 was `uint16_t major`, is `uint32_t major`");
}

#[test]
fn a_function_that_is_declared_once_reaches_the_header_the_script_and_the_reference() {
    let (copy, next) = Checkout::open();
    let declared =
        "extern \"C\" {\n    /// Takes `Image`.\n    pub fn tenon_novel(it: *const Image);\n";
    copy.edit("capi/sys/src/calls/memory.rs", "extern \"C\" {\n", declared);
    copy.xtask("generate").success();
    let node =
        format!("TENON_{next} {{\n  global:\n    tenon_novel;\n}} TENON_{};", Version::CURRENT);
    assert!(copy.read("capi/libtenon.map").contains(&node));
    for file in ["headers/tenon/runtime.h", "docs/c-api.md", "capi/man/libtenon-memory.3"] {
        assert!(copy.read(file).contains("void tenon_novel(const tenon_image *it);"), "{file}");
    }
    let page = copy.read("capi/man/libtenon-memory.3");
    assert!(
        page.contains(".SH NAME\ntenon_novel, ") && page.contains(".SS tenon_image\n"),
        "{page}"
    );
}

#[test]
fn a_released_snapshot_cannot_be_edited_to_match() {
    let copy = Checkout::released();
    copy.edit(STATUS, "NOT_FOUND: Status = 5", "NOT_FOUND: Status = 55");
    copy.edit("abi/snapshots/1.0.json", "\"value\": \"5\"", "\"value\": \"55\"");
    copy.refuses("check", "abi/snapshots/1.0.json is released, and has been edited");
}

#[test]
fn implicit_padding_is_refused() {
    for (fields, why) in
        [("a: u32, pub b: u64", "before `b`"), ("a: u64, pub b: u32", "at the end")]
    {
        let (copy, file) = (Checkout::new(), "capi/sys/src/types.rs");
        let padded = format!("#[repr(C)]\npub struct Padded {{ pub {fields} }}\n");
        copy.write(file, &(copy.read(file) + &padded));
        copy.refuses("generate", &format!("tenon_padded: there is implicit padding {why}"));
    }
}
