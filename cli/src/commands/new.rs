//! `tenon new`.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use include_dir::{Dir, DirEntry, include_dir};
use tenon_formats::plugin::Bootstrap;

use crate::Exit;
use crate::output::outln;

// In a template, `dot-x` is written as `.x`, and `x.in` as `x` with its `@NAMES@` filled in: Cargo
// does not package hidden files, or a folder that has a `Cargo.toml`. The vendored files are links.
static C: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/c");
static MAKE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/c-make");
static CMAKE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/c-cmake");
static RUST: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/rust");

const MAKE_COMMANDS: &str = "\
make            # builds @LIBRARY@.so
make check      # asks whether a host would accept it; needs no device
make conform    # runs the conformance kit on it
make install    # into Tenon's plugin folder, or PLUGINDIR";

const CMAKE_COMMANDS: &str = "\
cmake -B build && cmake --build build   # builds build/@LIBRARY@.so
cmake --build build --target test       # asks whether a host would accept it; needs no device
cmake --build build --target conform    # runs the conformance kit on it
cmake --install build                   # into Tenon's plugin folder, or PLUGINDIR";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The plugin's name, and that of the folder to make
    #[arg(value_parser = plugin_name)]
    name: String,
    /// The language to write it in
    #[arg(long, value_enum)]
    lang: Language,
    /// The build system of a plugin in C [default: make]
    #[arg(long, value_enum, value_name = "SYSTEM")]
    build: Option<BuildSystem>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Language {
    C,
    Rust,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum BuildSystem {
    Make,
    Cmake,
}

/// Asks the gate's own parser, so that a name which passes here passes there.
fn plugin_name(name: &str) -> Result<String, &'static str> {
    let manifest = format!("abi = \"1.0\"\nname = {name:?}");
    let accepted = Bootstrap::parse(manifest.as_bytes()).ok().and_then(|manifest| manifest.name);
    accepted.ok_or("a plugin's name is [a-z0-9][a-z0-9-]*, in at most 32 bytes")
}

pub fn run(Args { name, lang, build }: Args) -> Result<Exit> {
    let crate_name = format!("tenon_{}", name.replace('-', "_"));
    let library = format!("lib{crate_name}");
    let (templates, commands, build, built_in): (&[_], _, _, _) = match (lang, build) {
        (Language::C, None | Some(BuildSystem::Make)) => (&[&C, &MAKE], MAKE_COMMANDS, "make", "."),
        (Language::C, Some(BuildSystem::Cmake)) => {
            (&[&C, &CMAKE], CMAKE_COMMANDS, "cmake -B build && cmake --build build", "build")
        }
        (Language::Rust, None) => (&[&RUST], "", "cargo build", "target/debug"),
        (Language::Rust, Some(_)) => bail!("--build is for C; a plugin in Rust is built by Cargo"),
    };
    let values = [
        // First, since it has names of its own to fill in.
        ("@COMMANDS@", commands),
        ("@NAME@", name.as_str()),
        ("@CRATE@", &crate_name),
        ("@LIBRARY@", &library),
        ("@VERSION@", env!("CARGO_PKG_VERSION")),
        ("@RUST_VERSION@", env!("CARGO_PKG_RUST_VERSION")),
    ];

    // This fails if anything has the name, so all that is in the folder afterwards is ours.
    fs::create_dir(&name).with_context(|| format!("cannot make the folder ./{name}"))?;
    if let Err(error) = templates.iter().try_for_each(|it| write_all(it, Path::new(&name), &values))
    {
        let _ = fs::remove_dir_all(&name);
        return Err(error).context(format!("cannot write the plugin in ./{name}"));
    }
    outln!("wrote ./{name}; its README.md says what to change. To build and check it:\n");
    outln!("  cd {name}\n  {build}\n  tenon conform {built_in}/{library}.so");
    Ok(Exit::Good)
}

fn write_all(template: &Dir<'_>, folder: &Path, values: &[(&str, &str)]) -> io::Result<()> {
    for entry in template.entries() {
        let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_prefix("dot-").map_or(name.to_string(), |rest| format!(".{rest}"));
        match (entry, name.strip_suffix(".in")) {
            (DirEntry::Dir(inner), _) => {
                fs::create_dir(folder.join(&name))?;
                write_all(inner, &folder.join(&name), values)?;
            }
            (DirEntry::File(file), None) => fs::write(folder.join(name), file.contents())?,
            (DirEntry::File(file), Some(name)) => {
                let text = String::from_utf8_lossy(file.contents()).into_owned();
                let text = values.iter().fold(text, |text, (key, value)| text.replace(key, value));
                fs::write(folder.join(name), text)?;
            }
        }
    }
    Ok(())
}
