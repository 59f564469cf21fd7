//! Verdicts, and the three forms of a report.

use super::*;

fn junit_cases(xml: &str) -> Vec<(String, Option<String>)> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let marks = ["failure", "error", "skipped"];
    let cases = cases.map(|case| {
        let mark = case.children().map(|node| node.tag_name().name()).find(|n| marks.contains(n));
        (case.attribute("name").unwrap().to_owned(), mark.map(Into::into))
    });
    cases.collect()
}

#[test]
fn the_built_in_plugin_conforms_with_a_summary_of_one_screen() {
    let folder = Folder::new();
    let run = folder.tenon(&["conform", "cpu", "--seed", "7", "--junit", "r.xml"]).run().success();
    let summary = &run.stdout[run.stdout.find("plugin   built-in (cpu ").unwrap()..];
    assert!(summary.lines().count() < 24, "{run}");
    assert!(summary.lines().last().unwrap().starts_with("conformant: "), "{run}");
    ["seed 7", "device   1, 2, 3: short pass\n", "\nPOOL ", "\nLAUNCH "]
        .iter()
        .for_each(|part| assert_has(summary, part));

    let all = json(&folder.tenon(&["conform", "--list", "--json"]).run());
    let mut ids: Vec<_> = checks(&all).iter().map(|check| text(&check["id"])).collect();
    ids.iter().for_each(|id| assert_has(&run.stderr, id));
    ids.push("verdict");
    let cases = junit_cases(&folder.read("r.xml"));
    assert_eq!(cases.iter().map(|(name, _)| name).collect::<Vec<_>>(), ids);
    assert_eq!(cases.last().unwrap().1, None);
}

#[test]
fn a_report_says_what_it_was_made_on() {
    let args = ["--json", "--filter", &CHECK, "--device", "2", "--seed", "99"];
    let report = json(&Folder::new().unruly("none", &args).run().success());
    let hash = command("sha256sum").arg(&*UNRULY).run().success().stdout;
    let plugin = serde_json::json!({
        "path": *UNRULY, "name": "unruly", "version": "0.1.0", "agreed_abi": "1.0",
        "sha256": hash[..64],
    });
    assert_eq!(report["plugin"], plugin);
    assert_eq!([&report["schema"], &report["seed"], &report["device"]["index"]], [1, 99, 2]);
    assert_eq!(report["kit"]["version"], env!("CARGO_PKG_VERSION"));
    assert!(!text(&report["driver"]).is_empty() && !text(&report["device"]["name"]).is_empty());
}

#[test]
fn a_filtered_run_succeeds_without_being_called_conformant() {
    let folder = Folder::new();
    let args = ["conform", "cpu", "--filter", &CHECK, "--json", "--junit", "r.xml"];
    let report = json(&folder.tenon(&args).run().success());
    assert_eq!([&report["verdict"], &report["reason"]["code"]], ["incomplete", "filtered"]);
    assert!(report["plugin"]["path"].is_null());
    assert_eq!(junit_cases(&folder.read("r.xml"))[1], ("verdict".into(), Some("skipped".into())));
}

#[test]
fn without_a_device_the_verdict_is_incomplete() {
    let folder = Folder::new();
    let report = json(&folder.unruly("no-device", &["--json", "--junit", "r.xml"]).run().code(3));
    assert_eq!([&report["verdict"], &report["reason"]["code"]], ["incomplete", "no-device"]);
    assert_has(text(&report["reason"]["message"]), "the slot is empty");
    assert_eq!(junit_cases(&folder.read("r.xml")).pop().unwrap().1.unwrap(), "error");

    folder.tenon(&["conform", "cpu", "--device", "99", "--filter", &CHECK]).run().code(3);
}

#[test]
fn a_refused_plugin_is_reported_with_the_gates_reason() {
    let folder = Folder::new();
    folder.write("notes.so", "not a plugin");
    let gate = json(&folder.tenon(&["check", "./notes.so", "--json"]).run().code(1));
    let args = ["conform", "./notes.so", "--json", "--junit", "r.xml"];
    let report = json(&folder.tenon(&args).run().code(1));
    assert_eq!(report["verdict"], "nonconformant");
    assert_eq!(report["reason"]["code"], gate["plugins"][0]["reason"]["code"]);
    assert!(checks(&report).is_empty());
    assert_eq!(junit_cases(&folder.read("r.xml")), [("verdict".into(), Some("failure".into()))]);
    assert_has(&folder.tenon(&args[..2]).run().code(1).stdout, "refused");
}

#[test]
fn a_failure_gives_the_rule_both_sides_and_a_command_that_repeats_it() {
    let folder = Folder::new();
    fs::copy(&*UNRULY, folder.path("it's\n\u{1b}.so")).unwrap();
    let args = ["conform", "./it's\n\u{1b}.so", "--filter", &CHECK];
    let run = folder.tenon(&args).env("UNRULY", "fail").run().code(1);
    for part in ["MEM-01 (must): ", "  expected ", "  actual ", "  output    | "] {
        assert_has(&run.stdout, part);
    }

    let rerun = run.stdout.lines().find_map(|line| line.split_once("gdb --args ")).unwrap().1;
    let shell = |habit| {
        let mut shell = command("bash");
        shell.args(["-c", &format!("ulimit -c 0; {rerun}; echo status $?")]);
        shell.env("UNRULY", habit).run().stdout
    };
    assert_has(&shell("fail"), "OUT_OF_MEMORY");
    assert_has(&shell("fail"), "status 1\n");
    assert_has(&shell("none"), "status 0\n");
    // The command's own process dies, which is what a debugger needs.
    assert_has(&shell("crash"), &format!("status {}\n", 128 + libc::SIGABRT));
}

#[test]
fn a_plugins_text_stays_text_in_every_form() {
    let folder = Folder::new();
    let args = ["--filter", &CHECK, "--junit", "r.xml", "--json"];
    let (human, machine) = (folder.unruly("fail", &args[..4]), folder.unruly("fail", &args));
    let [human, machine] = [human, machine].map(|mut tenon| tenon.run().code(1));
    let xml = folder.read("r.xml");
    for form in [&human.stdout, &human.stderr, &machine.stdout, &xml] {
        assert!(!form.contains(|c: char| c.is_control() && c != '\n'), "{form:?}");
    }
    assert_has(&human.stdout, r"\u{1b}[2J");
    assert!(!human.stdout.lines().any(|line| line.starts_with("conformant")), "{human}");
    assert_has(text(&json(&machine)["checks"][0]["output"]), "\u{1b}[2J\r\u{7}\u{9b}");
    assert_eq!(junit_cases(&xml)[0], (CHECK.clone(), Some("failure".into())));
}
