//! `tenon-simulate DRIVER COMMAND...` runs a command over a simulated driver.

use std::env;
use std::process::{Command, ExitCode};

use tenon_sim::Driver;

fn main() -> ExitCode {
    let mut args = env::args_os().skip(1);
    let driver = match args.next().as_ref().and_then(|name| name.to_str()) {
        Some("cuda") => Some(Driver::cuda()),
        Some("hip5") => Some(Driver::hip5()),
        Some("hip6") => Some(Driver::hip6()),
        _ => None,
    };
    let Some((driver, program)) = driver.zip(args.next()) else {
        eprintln!("usage: tenon-simulate cuda|hip5|hip6 COMMAND [ARGUMENT]...");
        return ExitCode::from(2);
    };
    let simulator = driver.install();
    eprintln!("SIMULATED: this runs over a simulated {}, and on no GPU", driver.soname);
    let mut command = Command::new(&program);
    command.args(args).envs(env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
    let status = simulator.apply(&mut command).status();
    let mut journal = simulator.take_journal();
    journal.sort();
    journal.dedup();
    for line in journal {
        eprintln!("simulated driver: {line}");
    }
    match status {
        Ok(status) => status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)),
        Err(error) => {
            eprintln!("tenon-simulate: {}: {error}", program.display());
            ExitCode::from(2)
        }
    }
}
