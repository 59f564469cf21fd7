//! `tenon list`: every file on the search path, with its verdict.

use crate::output::{Inert, outln};
use crate::{Exit, plugins, verdicts};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also show the folders that were searched and the policy files that apply
    #[arg(short, long, conflicts_with = "json")]
    verbose: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let found = plugins::installed()?;
    if args.verbose {
        for folder in tenon_loader::Site::detect().folders {
            let absent = if folder.exists() { "" } else { " (absent)" };
            outln!("searched {}{absent}", Inert(folder.display()));
        }
        found.gate.policy.files().for_each(|file| outln!("policy   {}", Inert(file.display())));
        outln!();
    }
    verdicts::report(&found.gate, &found.candidates, &found.warnings(), &found.errors(), args.json)
}
