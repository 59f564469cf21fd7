//! Each kind of change, made to the real snapshots of 1.0.

use std::fs;

use serde_json::{Value, json};
use tenon_formats::snapshot::{Field, Item, MAX_SIZE, Signature, Snapshot, Struct, Type};
use tenon_test_support::{Finished, Run, command, workspace};

use crate::{TENON, assert_usage_error, tenon};

fn stored(folder: &str) -> Snapshot {
    Snapshot::parse(&fs::read(workspace().join(folder).join("snapshots/1.0.json")).unwrap())
        .unwrap()
}

fn diff_bytes(new: &[u8], options: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("new.json"), new).unwrap();
    tenon(&folder, &[&["abi", "diff", "1.0", "new.json"], options].concat())
}

fn diff(folder: &str, options: &[&str], edit: impl FnOnce(&mut Snapshot)) -> Finished {
    let mut snapshot = stored(folder);
    edit(&mut snapshot);
    diff_bytes(&serde_json::to_vec(&snapshot).unwrap(), options)
}

/// Asserts the bump, the verdict, the exit status and each change, as `KIND ITEM`.
#[track_caller]
fn expect_in(folder: &str, bump: &str, changes: &[&str], edit: impl FnOnce(&mut Snapshot)) {
    let breaking = bump == "major";
    let finished = diff(folder, &["--json"], edit).code(breaking.into());
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(report["bump"], bump, "{finished}");
    assert_eq!(report["verdict"], if breaking { "breaking" } else { "compatible" });
    let found = report["changes"].as_array().unwrap().iter();
    let found = found.map(|it| ["kind", "item"].map(|key| it[key].as_str().unwrap()).join(" "));
    assert_eq!(found.collect::<Vec<_>>(), changes);
}

#[track_caller]
fn expect(bump: &str, changes: &[&str], edit: impl FnOnce(&mut Snapshot)) {
    expect_in("abi", bump, changes, edit);
}

/// Edits a struct's fields, and lays them out again as a compiler would.
fn edit_fields(snapshot: &mut Snapshot, name: &str, edit: impl FnOnce(&mut Vec<Field>)) {
    let layout = layout(snapshot, name);
    edit(&mut layout.fields);
    layout.size = 0;
    for field in &mut layout.fields {
        field.offset = layout.size;
        layout.size += field.size;
    }
}

fn layout<'a>(snapshot: &'a mut Snapshot, name: &str) -> &'a mut Struct {
    let Some(Item::Struct(layout)) = snapshot.items.get_mut(name) else { panic!("no {name}") };
    layout
}

fn slot<'a>(snapshot: &'a mut Snapshot, name: &str) -> &'a mut Signature {
    let field = layout(snapshot, "tenon_plugin").fields.iter_mut().find(|it| it.name == name);
    let Type::Function(signature) = &mut field.unwrap().ty else { panic!("{name} is no slot") };
    signature
}

fn word(name: &str) -> Field {
    Field { name: name.into(), offset: 0, size: 8, ty: Type::Data("uint64_t".into()) }
}

fn set_constant(snapshot: &mut Snapshot, name: &str, value: &str) {
    snapshot.items.insert(name.into(), Item::Constant { value: value.into() });
}

#[test]
fn a_version_does_not_differ_from_itself() {
    let plugin = tenon(".", &["abi", "diff", "1.0", "1.0"]).success();
    assert_eq!(plugin.stdout, "plugin 1.0 to 1.0: compatible; no change\n");
    let runtime = tenon(".", &["abi", "diff", "--interface", "runtime", "1.0", "1.0"]).success();
    assert_eq!(runtime.stdout, "runtime 1.0 to 1.0: compatible; no change\n");
}

#[test]
fn a_renamed_parameter_needs_no_bump() {
    expect("none", &["parameter-renamed tenon_plugin.fill"], |it| {
        slot(it, "fill").parameters[3].name = "byte".into();
    });
}

#[test]
fn appending_needs_a_minor_bump() {
    expect("minor", &["added TENON_CAP_NEW"], |it| set_constant(it, "TENON_CAP_NEW", "16"));
    expect("minor", &["field-appended tenon_plugin.next"], |it| {
        edit_fields(it, "tenon_plugin", |fields| fields.push(word("next")));
    });
    expect("minor", &["reserved-used tenon_device_options.priority"], |it| {
        layout(it, "tenon_device_options").fields[3].name = "priority".into();
    });
}

#[test]
fn swapped_slots_are_breaking_even_with_one_signature() {
    expect("major", &["fields-moved tenon_plugin"], |it| {
        edit_fields(it, "tenon_plugin", |fields| {
            let at = |name| fields.iter().position(|field| field.name == name).unwrap();
            let (a, b) = (at("stream_release"), at("stream_sync"));
            assert_eq!(fields[a].ty, fields[b].ty);
            fields.swap(a, b);
        });
    });
}

#[test]
fn a_changed_signature_is_breaking() {
    let changed = ["signature-changed tenon_plugin.fill"];
    expect("major", &changed, |it| slot(it, "fill").parameters[3].ty = "uint32_t".into());
    expect("major", &changed, |it| slot(it, "fill").parameters.truncate(5));
    expect("major", &changed, |it| slot(it, "fill").returns = "void".into());
}

#[test]
fn swapped_parameters_of_one_type_are_breaking() {
    expect("major", &["parameters-moved tenon_plugin.copy_on_device"; 2], |it| {
        slot(it, "copy_on_device").parameters.swap(2, 3);
    });
}

#[test]
fn a_field_inserted_in_the_middle_is_breaking() {
    expect("major", &["field-inserted tenon_plugin.early", "fields-moved tenon_plugin"], |it| {
        edit_fields(it, "tenon_plugin", |fields| fields.insert(5, word("early")));
    });
}

#[test]
fn a_struct_that_cannot_grow_cannot_be_appended_to() {
    let (folder, mut snapshot) = (tempfile::tempdir().unwrap(), stored("abi"));
    layout(&mut snapshot, "tenon_error").growable = false;
    fs::write(folder.path().join("old"), serde_json::to_vec(&snapshot).unwrap()).unwrap();
    edit_fields(&mut snapshot, "tenon_error", |fields| fields.push(word("more")));
    fs::write(folder.path().join("new"), serde_json::to_vec(&snapshot).unwrap()).unwrap();
    let finished = tenon(&folder, &["abi", "diff", "old", "new"]).code(1);
    assert!(finished.stdout.contains("more: appended to a struct that cannot grow"), "{finished}");
}

#[test]
fn a_renumbered_constant_is_breaking() {
    expect("major", &["value-changed TENON_FAILED"], |it| set_constant(it, "TENON_FAILED", "16"));
}

#[test]
fn removing_or_renaming_is_breaking() {
    expect("major", &["removed TENON_FAILED"], |it| drop(it.items.remove("TENON_FAILED")));
    expect("major", &["removed tenon_plugin.event_sync"], |it| {
        edit_fields(it, "tenon_plugin", |fields| drop(fields.pop()));
    });
    expect("major", &["field-renamed tenon_error.capacity"], |it| {
        layout(it, "tenon_error").fields[1].name = "room".into();
    });
}

#[test]
fn a_changed_type_is_breaking_even_at_the_same_size() {
    expect("major", &["type-changed tenon_error.vendor_code"], |it| {
        layout(it, "tenon_error").fields[3].ty = Type::Data("double".into());
    });
    expect("major", &["type-changed tenon_status"], |it| {
        it.items.insert("tenon_status".into(), Item::Alias { ty: Type::Data("uint32_t".into()) });
    });
    expect("major", &["type-changed tenon_error"], |it| {
        it.items.insert("tenon_error".into(), Item::Handle);
    });
}

#[test]
fn a_changed_layout_is_breaking() {
    let changed = ["layout-changed tenon_param"];
    expect("major", &changed, |it| layout(it, "tenon_param").alignment = 8);
    expect("major", &changed, |it| layout(it, "tenon_param").size = 16);
    expect("major", &changed, |it| layout(it, "tenon_param").growable = false);
}

#[test]
fn another_fingerprint_for_one_version_is_breaking() {
    expect("major", &["fingerprint-changed fingerprint"], |it| it.fingerprint = Some("0".into()));
    expect("none", &[], |it| (it.fingerprint, it.version.minor) = (Some("0".into()), 1));
}

#[test]
fn a_file_of_the_c_api_is_compared_with_that_interface() {
    expect_in("capi", "major", &["signature-changed tenon_init"], |it| {
        let Some(Item::Function(init)) = it.items.get_mut("tenon_init") else { panic!() };
        init.parameters.pop();
    });
    let mixed = diff("capi", &["--interface", "plugin"], |_| {});
    assert_usage_error(mixed, "new.json is of the runtime interface, not the plugin");
}

#[test]
fn version_1_1_only_appends_to_1_0() {
    for interface in ["plugin", "runtime"] {
        let run = tenon(".", &["abi", "diff", "--json", "--interface", interface, "1.0", "1.1"]);
        let report: Value = serde_json::from_str(&run.success().stdout).unwrap();
        assert_eq!([&report["verdict"], &report["bump"]], ["compatible", "minor"]);
    }
}

#[test]
fn the_report_gives_the_gravest_change_first_and_then_the_bump() {
    let edit = |it: &mut Snapshot| {
        it.version.minor = 1;
        set_constant(it, "TENON_NOT_FOUND", "16");
        edit_fields(it, "tenon_plugin", |fields| fields.push(word("event_elapsed")));
    };
    let text = diff("abi", &[], edit).code(1).stdout;
    let page = fs::read_to_string(workspace().join("docs/versioning.md")).unwrap();
    assert!(page.contains(&format!("$ tenon abi diff 1.0 proposal.json\n{text}```")), "{text}");

    let report: Value = serde_json::from_str(&diff("abi", &["--json"], edit).stdout).unwrap();
    let expected = json!({
        "schema": 1, "interface": "plugin", "old": "1.0", "new": "1.1",
        "verdict": "breaking", "bump": "major",
        "changes": [
            {"item": "TENON_NOT_FOUND", "kind": "value-changed", "verdict": "breaking",
             "bump": "major", "message": "was 5, is 16"},
            {"item": "tenon_plugin.event_elapsed", "kind": "field-appended",
             "verdict": "compatible", "bump": "minor", "message": "appended at offset 280"},
        ],
    });
    assert_eq!(report, expected);
}

#[test]
fn text_from_a_snapshot_cannot_drive_the_terminal() {
    let text = diff("abi", &[], |it| set_constant(it, "A\u{1b}[2J\nB", "1")).success().stdout;
    assert!(text.starts_with("compatible  A\\u{1b}[2J\\nB: constant added\n"), "{text}");
}

#[test]
fn a_snapshot_can_come_through_a_pipe() {
    let script = r#"cat abi/snapshots/1.0.json | "$0" abi diff 1.0 /dev/stdin"#;
    command("sh").args(["-c", script, TENON]).current_dir(workspace()).run().success();
}

#[test]
fn what_is_not_a_snapshot_gets_a_reason() {
    let deep = format!(r#"{{"schema": 1, "items": {{"a": {{"b": {}"#, "[".repeat(100_000));
    for (bytes, why) in [
        (&b""[..], "new.json: not a snapshot: EOF"),
        (b"{\"schema\": 1}", "missing field `interface`"),
        (b"{\"schema\": 2}", "has schema 2, and this release reads schema 1"),
        (b"{\"schema\": 1, \"version\": \"1\"}", "MAJOR.MINOR"),
        (deep.as_bytes(), "not a snapshot"),
        (&vec![b' '; MAX_SIZE + 1], "larger than 1048576 bytes"),
    ] {
        assert_usage_error(diff_bytes(bytes, &["--json"]), why);
    }
    let folder = tempfile::tempdir().unwrap();
    command("mkfifo").arg(folder.path().join("fifo")).run().success();
    for (new, why) in [
        ("1.999", "does not know version 1.999 of the plugin interface, only 1.0, 1.1, 1.2"),
        ("1.0.0", "1.0.0 is not a version such as 1.0, and cannot be read"),
        (".", "cannot be read"),
        ("fifo", "fifo: not a snapshot"),
    ] {
        assert_usage_error(tenon(&folder, &["abi", "diff", "1.0", new]), why);
    }
}
