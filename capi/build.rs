//! Holds this crate and the version script to the functions that `tenon-capi-sys` declares.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

const CALLS: &str = "sys/src/calls";
const VERSION_SCRIPT: &str = "libtenon.map";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={CALLS}");
    println!("cargo::rerun-if-changed={VERSION_SCRIPT}");
    let (script, mut checks) = (fs::read_to_string(VERSION_SCRIPT)?, String::new());
    let list = fs::read_to_string(format!("{CALLS}/mod.rs"))?;
    for topic in list.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')) {
        let source = fs::read_to_string(format!("{CALLS}/{topic}.rs"))?;
        for name in source.lines().filter_map(declared_function) {
            if !script.contains(&format!(" {name};")) {
                println!("cargo::error={VERSION_SCRIPT} lacks {name}: run `cargo xtask generate`");
            }
            writeln!(checks, "const _: () = {{ let _ = {topic}::{name}; }};")?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("declared.rs"), checks)?)
}

fn declared_function(line: &str) -> Option<&str> {
    Some(line.trim_start().strip_prefix("pub fn ")?.split_once('(')?.0)
}
