//! The switch by which a packager replaces the kit's GPU images, or leaves them out.

#[path = "../../build/gpu_images.rs"]
mod gpu_images;

use std::fs;
use std::path::{Path, PathBuf};

use gpu_images::{PARTS, SWITCH, folder, image, targets};

fn committed() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels/images")
}

fn chosen(value: &str) -> Result<Option<PathBuf>, String> {
    folder(Some(value.as_ref()), &committed())
}

#[test]
fn the_switch_keeps_replaces_or_omits_the_images() {
    assert_eq!(folder(None, &committed()), Ok(Some(committed())));
    assert_eq!(chosen(""), Ok(Some(committed())));
    assert_eq!(chosen("/rebuilt"), Ok(Some("/rebuilt".into())));
    assert_eq!(chosen("none"), Ok(None));
    assert!(chosen("rebuilt").unwrap_err().contains("absolute"));
}

#[test]
fn a_folder_that_is_missing_or_empty_stops_the_build() {
    let empty = tempfile::tempdir().unwrap();
    for folder in [empty.path(), &empty.path().join("missing")] {
        let error = targets(folder).unwrap_err();
        assert!(error.contains(SWITCH) && error.contains(folder.to_str().unwrap()), "{error}");
    }
}

#[test]
fn a_target_that_lacks_a_part_stops_the_build() {
    let rebuilt = tempfile::tempdir().unwrap();
    let target = rebuilt.path().join("gfx90a");
    fs::create_dir(&target).unwrap();
    fs::write(target.join("main.hsaco"), "").unwrap();
    assert_eq!(targets(rebuilt.path()), Ok(vec![target.clone()]));
    assert_eq!(image(&target, PARTS[0]), Ok(target.join("main.hsaco")));
    assert!(image(&target, PARTS[1]).unwrap_err().contains("no image called second"));
}
