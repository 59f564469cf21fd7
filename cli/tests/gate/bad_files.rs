use std::fs;
use std::os::unix::fs::symlink;

use tenon_loader::{Code, Gate, Host, Policy, Source};
use tenon_test_support::{Cc, Run};

use crate::fixture::*;

fn built(options: &[&str]) -> Vec<u8> {
    with_notes(&compile(options), &[(1, manifest(&[]).as_bytes())])
}

fn code_of(path: &std::path::Path) -> Option<Code> {
    let gate = Gate { host: Host::current(), policy: Policy::default() };
    gate.judge(Source::File(path.into())).verdict.err().map(|reason| reason.code)
}

#[test]
fn a_file_that_is_no_plugin_is_told_for_what_it_is() {
    let here = Scratch::new();
    let program = Cc::c().source(here.path("main.c"), "int main(void) { return 0; }");
    let program = fs::read(program.build(here.path("program"))).unwrap();
    let old = with_notes(&compile(&["-DENTRY=__tgt_rtl_number_of_devices"]), &[]);
    let library = with_notes(&compile(&["-DENTRY=other"]), &[]);
    for (bytes, what) in [
        (&b""[..], "is empty"),
        (b"INPUT(-lacme)\n", "is text"),
        (&[0; 100], "not an ELF file"),
        (&program, "a program"),
        (&old, "LLVM's old libomptarget interface (__tgt_rtl_*)"),
        (&library, "no Tenon manifest"),
        (&noted(&[]), "exports the entry point, but has no manifest"),
    ] {
        assert_says(here.judge(bytes, ""), &["refused not-a-plugin", what]);
    }
}

// Rule: HOST-04
#[test]
fn special_files_on_the_search_path_get_a_reason() {
    let here = Scratch::new();
    here.write("plugins/a.so/inside", "");
    here.command("mkfifo", "plugins/b.so").run().success();
    symlink("gone", here.path("plugins/c.so")).unwrap();
    symlink("d.so", here.path("plugins/d.so")).unwrap();
    symlink("/dev/zero", here.path("plugins/e.so")).unwrap();
    here.write("plugins/f.so", &plugin(&[])[..5000]);

    let found = json(&here.tenon("list --json").run().code(1));
    let reasons =
        ["a folder", "a FIFO", "dangling link to gone", "levels", "a device", "truncated"];
    for (index, reason) in reasons.into_iter().enumerate() {
        assert_says(summary(&found["plugins"][index]), &["refused", reason]);
    }
    for command in ["check", "inspect", "deps --format deb"] {
        here.tenon(&format!("{command} plugins/b.so")).run().code(1);
        let dangling = here.tenon(&format!("{command} plugins/c.so")).run().code(2);
        assert_says(dangling.stderr, &["a dangling link to gone"]);
    }
}

#[test]
fn a_missing_path_is_an_error_and_the_others_are_still_checked() {
    let here = Scratch::new();
    here.write("good.so", plugin(&[]));
    let run = here.tenon("check --json gone.so good.so").run().code(2);
    assert_says(&run.stderr, &["cannot read gone.so: No such file"]);
    assert_says(json(&run)["errors"][0].to_string(), &["cannot read gone.so: No such file"]);
    assert_eq!(summary(&json(&run)["plugins"][0]), "accepted 1.0");
}

// Rule: HOST-04
#[test]
fn a_plugin_cut_anywhere_is_damaged() {
    let path = Scratch::new();
    let whole = plugin(&[]);
    for length in (1..128).chain((128..whole.len()).step_by(97)).chain([whole.len() - 1]) {
        assert_eq!(
            code_of(&path.write("cut.so", &whole[..length])),
            Some(Code::Damaged),
            "{length}"
        );
    }
}

#[test]
fn no_corrupt_word_upsets_the_gate() {
    use std::os::unix::fs::FileExt;
    let here = Scratch::new();
    let whole = built(&["-s"]);
    let path = here.write("corrupt.so", &whole);
    let file = fs::File::options().write(true).open(&path).unwrap();
    let mut codes = Vec::new();
    // Runs of zeroes are padding, or the note's spare room.
    let is_live = |&at: &usize| whole[at.saturating_sub(8)..at + 4].iter().any(|&byte| byte != 0);
    for at in (0..whole.len() - 4).step_by(4).filter(is_live) {
        for word in [0, u32::MAX] {
            file.write_all_at(&word.to_le_bytes(), at as u64).unwrap();
            codes.push(code_of(&path));
        }
        file.write_all_at(&whole[at..at + 4], at as u64).unwrap();
    }
    for code in [Code::NotAPlugin, Code::Damaged, Code::BadManifest, Code::NoEntryPoint] {
        assert!(codes.contains(&Some(code)), "no corruption gave {code:?}");
    }
}

#[test]
fn a_malformed_manifest_is_refused_with_its_fault() {
    let here = Scratch::new();
    let large = format!("pad = '{}'", "x".repeat(16384));
    for (change, fault) in [
        (&*large, "the limit is 16384"),
        ("oops", "line 7"),
        ("name = 'Acme'", "`name` is \"Acme\""),
        ("version = '2.3'", "`version` is \"2.3\""),
        ("abi = 1.0", "`abi` must be a string"),
        ("abi-min = '1.1'", "`abi-min` is 1.1"),
        ("formats = 'ptx'", "`formats` must be an array"),
    ] {
        assert_says(here.judge(plugin(&[change]), ""), &["refused bad-manifest", fault]);
    }
    assert_says(here.judge(noted(&[(1, b"abi = '1.0'")]), ""), &["`name` is missing"]);
    assert_says(here.judge(noted(&[(1, b"\n\xff")]), ""), &["bad-manifest", "line 2 is not UTF-8"]);
}

#[test]
fn the_entry_point_must_be_exported() {
    let here = Scratch::new();
    for option in ["-DENTRY=tenon_plugin_register2", "-Wl,--version-script=hide.map"] {
        let map = here.write("hide.map", "{ global: other; local: *; };");
        let option = option.replace("hide.map", map.to_str().unwrap());
        assert_says(here.judge(built(&[&option]), ""), &["refused no-entry-point"]);
    }
}

#[test]
fn a_plugin_passes_however_it_was_linked_or_stripped() {
    let here = Scratch::new();
    assert_eq!(here.judge(built(&["-Wl,--hash-style=sysv"]), ""), "accepted 1.0");

    let path = here.write("stripped.so", plugin(&[]));
    here.command("strip", "--strip-all stripped.so").run().success();
    let mut bytes = fs::read(path).unwrap();
    assert_eq!(here.judge(&bytes, ""), "accepted 1.0");

    let section_headers = u64::from_le_bytes(bytes[40..48].try_into().unwrap());
    bytes.truncate(section_headers as usize);
    bytes[40..48].fill(0);
    bytes[58..64].fill(0);
    assert_eq!(here.judge(&bytes, ""), "accepted 1.0");
}

#[test]
fn a_huge_plugin_is_judged_by_a_few_small_reads() {
    let bytes_read = || {
        let counters = fs::read_to_string("/proc/thread-self/io").unwrap();
        counters.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    let here = Scratch::new();
    let path = here.write("huge.so", plugin(&[]));
    fs::File::options().write(true).open(&path).unwrap().set_len(1 << 30).unwrap();
    let before = bytes_read();
    assert_eq!(code_of(&path), None);
    assert!((1..16 << 10).contains(&(bytes_read() - before)));
}

#[test]
fn debug_information_is_skipped() {
    let here = Scratch::new();
    here.write("whole.so", plugin(&[]));
    here.command("objcopy", "--only-keep-debug whole.so split").run().success();
    assert_says(here.judge(fs::read(here.path("split")).unwrap(), ""), &["skipped debug-file"]);
}

#[test]
fn another_machines_plugin_is_skipped_unless_that_machine_is_asked_for() {
    let here = Scratch::new();
    let bytes = foreign(plugin(&[]));
    assert_says(here.judge(&bytes, ""), &["skipped wrong-machine", FOREIGN]);
    assert_says(here.tenon("check subject.so").run().success().stderr, &["--machine"]);
    assert_eq!(here.judge(&bytes, &format!("--machine {FOREIGN}-linux-gnu")), "accepted 1.0");
    assert_says(here.judge(plugin(&[]), &format!("--machine {FOREIGN}")), &["wrong-machine"]);
    assert_says(here.tenon("check subject.so --machine vax").run().code(2).stderr, &["aarch64"]);

    let mut narrow = plugin(&[]);
    narrow[4] = 1;
    assert_says(here.judge(narrow, ""), &["skipped wrong-machine", "32-bit"]);
}

#[test]
fn at_most_sixteen_manifests_are_read() {
    let (here, other_major) = (Scratch::new(), (1, &b"abi = '2.0'"[..]));
    assert_says(here.judge(noted(&[other_major; 16]), ""), &["refused abi-major"]);
    assert_says(
        here.judge(noted(&[other_major; 17]), ""),
        &["refused damaged", "more than 16 manifests"],
    );
}
