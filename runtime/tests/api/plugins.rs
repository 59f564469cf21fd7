use std::fs;

use tenon_runtime::abi::Version;
use tenon_runtime::{Runtime, status};

use crate::{IMAGE, PLUGIN, assert_fails, device, runtime};

#[test]
fn a_plugin_file_gives_its_devices_by_name_and_by_image() {
    let runtime = runtime();
    let devices = runtime.devices().unwrap();
    assert_eq!(devices.iter().map(|it| (it.plugin(), it.index())).nth(3), Some(("cpu", 3)));
    assert_eq!(runtime.devices_of("cpu").unwrap(), devices);
    assert_eq!(runtime.devices_for(&IMAGE).unwrap(), devices);
    assert_fails(runtime.devices_of("acme"), status::NOT_FOUND, "no plugin is called \"acme\"");
    assert_fails(runtime.devices_for(b"text"), status::NOT_FOUND, "an image that is text");
}

#[test]
fn a_folder_lists_what_was_refused_beside_what_was_accepted() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.so"), "text").unwrap();
    assert_fails(
        Runtime::with_plugins([folder.path()]).unwrap().devices(),
        status::PLUGIN_REFUSED,
        "a.so",
    );

    std::os::unix::fs::symlink(&*PLUGIN, folder.path().join("b.so")).unwrap();
    let runtime = Runtime::with_plugins([folder.path()]).unwrap();
    let found: Vec<_> = runtime.plugins().map(|it| (it.name(), it.verdict().ok())).collect();
    assert_eq!(found, [(None, None), (Some("cpu"), Some(Version::CURRENT))]);
    assert_eq!(runtime.devices().unwrap().len(), 4);
}

#[test]
fn a_plugin_given_twice_counts_once() {
    assert_eq!(Runtime::with_plugins([&*PLUGIN, &*PLUGIN]).unwrap().devices().unwrap().len(), 4);
}

#[test]
fn a_path_that_is_not_there_is_an_error() {
    assert_fails(
        Runtime::with_plugins(["/no/such/plugin.so"]),
        status::NOT_FOUND,
        "/no/such/plugin.so",
    );
}

#[test]
fn an_extension_that_the_plugin_lacks_is_unsupported() {
    assert_fails(device().extension("acme/1"), status::UNSUPPORTED, "acme/1");
    assert_fails(device().native(), status::UNSUPPORTED, "native-handles/1");
    assert_fails(device().extension("a\0b"), status::INVALID_ARGUMENT, "NUL");
}
