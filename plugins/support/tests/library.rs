//! Opening a vendor's library. Each test has sonames of its own, since a library stays loaded.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_plugin_support::Library;
use tenon_sdk::{Result, status};
use tenon_test_support::Cc;

/// A library whose function `which` gives `number`.
fn library(folder: &Path, soname: &str, number: i32, needs: &[&Path]) -> PathBuf {
    Cc::c()
        .arg(format!("-Wl,-soname,{soname},--no-as-needed"))
        .source(folder.join("which.c"), &format!("int which(void) {{ return {number}; }}"))
        .args(needs)
        .shared(folder.join(soname))
}

fn which(sonames: &[&str], folder: &Path) -> Result<i32> {
    // SAFETY: the libraries are those above, which have no constructors.
    unsafe {
        let library = Library::open(sonames, &["".into(), folder.into()])?;
        Ok(library.required::<extern "C" fn() -> i32>("which")?())
    }
}

#[test]
fn a_library_that_is_nowhere_is_no_driver() {
    let error = which(&["libabsent.so.2", "libabsent.so.1"], Path::new("/")).unwrap_err();
    assert_eq!(error.status(), status::NO_DRIVER);
    assert_eq!(error.to_string(), "libabsent.so.2 or libabsent.so.1 is not installed");
}

#[test]
fn a_library_whose_dependency_is_missing_is_a_bad_driver() {
    let folder = tempfile::tempdir().unwrap();
    let gone = library(folder.path(), "libgone.so.1", 0, &[]);
    library(folder.path(), "libneedy.so.1", 1, &[&gone]);
    fs::remove_file(gone).unwrap();
    let error = which(&["libneedy.so.1"], folder.path()).unwrap_err();
    assert_eq!(error.status(), status::BAD_DRIVER);
    assert!(error.to_string().contains("libgone.so.1"), "{error}");
}

#[test]
fn a_broken_library_gives_way_to_an_older_one_that_works() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libmixed.so.2"), "not a library").unwrap();
    library(folder.path(), "libmixed.so.1", 1, &[]);
    assert_eq!(which(&["libmixed.so.2", "libmixed.so.1"], folder.path()).unwrap(), 1);
}

#[test]
fn a_library_that_is_loaded_already_wins_over_a_newer_one() {
    let folder = tempfile::tempdir().unwrap();
    library(folder.path(), "libtwice.so.1", 1, &[]);
    library(folder.path(), "libtwice.so.2", 2, &[]);
    assert_eq!(which(&["libtwice.so.1"], folder.path()).unwrap(), 1);
    assert_eq!(which(&["libtwice.so.2", "libtwice.so.1"], folder.path()).unwrap(), 1);
}
