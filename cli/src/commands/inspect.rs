//! `tenon inspect`: what a plugin, a runtime or a program says about itself.

mod program;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tenon_abi::{ENTRY_POINT, Version};
use tenon_formats::plugin::{Bootstrap, SharedObject};
use tenon_loader::{Code, Machine, Reason, RuntimeInfo};

use crate::output::{self, Inert, outln};
use crate::{Exit, plugins, verdicts};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A plugin, libtenon.so, or a program or library that clang built for OpenMP offloading
    file: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

enum Subject {
    Plugin { machine: Machine, has_entry_point: bool, notes: Vec<Bootstrap> },
    Runtime(Machine, RuntimeInfo),
    Program(program::Report),
}

pub fn run(Args { file, json }: Args) -> anyhow::Result<Exit> {
    plugins::require_readable(&file)?;
    let mut subject = read(&file);
    if let Err(reason @ Reason { code: Code::NotAPlugin, .. }) = &subject
        && let Some(report) = program::read(&file, reason)?
    {
        subject = report.map(Subject::Program);
    }
    if json {
        let mut document = match &subject {
            Ok(subject) => subject.json(),
            Err(reason) => json!({ "kind": null, "reason": verdicts::reason_json(reason) }),
        };
        document["schema"] = 1.into();
        document["path"] = file.to_string_lossy().into();
        output::json(&document)?;
    } else {
        outln!("{}", Inert(file.display()));
        subject.as_ref().map_or_else(verdicts::print_reason, Subject::print);
    }
    Ok(if subject.is_ok() { Exit::Good } else { Exit::Bad })
}

fn read(file: &Path) -> Result<Subject, Reason> {
    let object = SharedObject::open(file)?;
    let machine = object.machine();
    if let Some(runtime) = tenon_loader::runtime_info(&object)? {
        return Ok(Subject::Runtime(machine, runtime));
    }
    let notes = tenon_loader::manifests(&object)?.into_iter().collect::<Result<Vec<_>, _>>()?;
    // Another major may have other keys.
    for note in notes.iter().filter(|note| note.abi.major == Version::CURRENT.major) {
        note.manifest.clone()?;
    }
    Ok(Subject::Plugin { machine, has_entry_point: object.exports(ENTRY_POINT)?, notes })
}

impl Subject {
    fn print(&self) {
        match self {
            Self::Plugin { machine, has_entry_point, notes } => {
                field("kind", format_args!("plugin for {machine}"));
                field("entry point", if *has_entry_point { ENTRY_POINT } else { "missing" });
                notes.iter().for_each(print_note);
            }
            Self::Runtime(machine, runtime) => {
                field("kind", format_args!("runtime for {machine}"));
                field("abi", runtime.abi);
                print_layouts(&runtime.layouts);
                list("extensions", &runtime.extensions);
            }
            Self::Program(report) => report.print(),
        }
    }

    fn json(&self) -> Value {
        match self {
            Self::Plugin { machine, has_entry_point, notes } => json!({
                "kind": "plugin",
                "machine": machine.to_string(),
                "entry_point": has_entry_point,
                "manifests": notes.iter().map(note_json).collect::<Value>(),
            }),
            Self::Runtime(machine, runtime) => json!({
                "kind": "runtime",
                "machine": machine.to_string(),
                "abi": runtime.abi.to_string(),
                "layouts": layouts_json(&runtime.layouts),
                "extensions": runtime.extensions,
            }),
            Self::Program(report) => json!(report),
        }
    }
}

fn print_note(note: &Bootstrap) {
    outln!();
    note.name.iter().for_each(|name| field("name", name));
    note.version.iter().for_each(|version| field("version", version));
    field("abi", note.abi);
    if let Ok(manifest) = &note.manifest {
        field("abi-min", manifest.abi_min);
        print_layouts(&manifest.layouts);
        list("formats", &manifest.formats);
        list("needs", &manifest.needs);
    }
}

fn print_layouts(layouts: &BTreeMap<Version, String>) {
    let pairs = layouts.iter().map(|(version, fingerprint)| format!("{version} = {fingerprint}"));
    list("layouts", &pairs.collect::<Vec<_>>());
}

fn list(label: &str, items: &[String]) {
    field(label, if items.is_empty() { "none".into() } else { items.join(", ") });
}

fn field(label: &str, value: impl Display) {
    outln!("  {label:<12} {}", Inert(value));
}

fn note_json(note: &Bootstrap) -> Value {
    let manifest = note.manifest.as_ref().ok();
    json!({
        "name": note.name,
        "version": note.version.as_ref().map(ToString::to_string),
        "abi": note.abi.to_string(),
        "abi_min": manifest.map(|it| it.abi_min.to_string()),
        "layouts": manifest.map(|it| layouts_json(&it.layouts)),
        "formats": manifest.map(|it| &it.formats),
        "needs": manifest.map(|it| &it.needs),
    })
}

fn layouts_json(layouts: &BTreeMap<Version, String>) -> Value {
    layouts.iter().map(|(version, fingerprint)| (version.to_string(), &**fingerprint)).collect()
}
