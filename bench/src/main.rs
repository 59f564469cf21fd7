//! Measures Tenon beside its peers: `tenon-bench PREFIX [WORD]`, which `make bench` runs.
//!
//! Each figure comes from a client process. The two sides of a case run in turn, so that whatever
//! else the machine is doing falls on both.

mod cases;
mod clients;
mod offload;
mod table;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use tenon_test_support::Run;

const ROUNDS: usize = 9;

fn main() -> ExitCode {
    let mut args = std::env::args().skip(1);
    let (Some(prefix), word) = (args.next().map(PathBuf::from), args.next().unwrap_or_default())
    else {
        eprintln!("usage: tenon-bench PREFIX [WORD]");
        return ExitCode::from(2);
    };
    let clients = clients::Clients::build(&prefix);
    let mut cases = cases::all(&clients);
    cases.extend(offload::cases(&clients));
    cases.retain(|case| case.name.to_lowercase().contains(&word.to_lowercase()));
    if cases.is_empty() {
        eprintln!("tenon-bench: no case has {word:?} in its name");
        return ExitCode::from(2);
    }

    println!("Medians of {ROUNDS} runs a side, each with half of the range between its quartiles.");
    println!(
        "Figures on the do-nothing driver are overhead, not GPU timings.\n\n{}",
        table::HEADER
    );
    for mut case in cases {
        let runs = (0..ROUNDS).map(|_| (figure(&mut case.ours), figure(&mut case.theirs)));
        let (ours, theirs) = runs.unzip();
        println!("{}", table::row(&case, ours, theirs));
    }
    ExitCode::SUCCESS
}

fn figure(client: &mut Command) -> f64 {
    let finished = client.run().success();
    finished.stdout.trim().parse().unwrap_or_else(|_| panic!("no figure from {finished}"))
}
