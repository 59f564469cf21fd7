//! `tenon-simulate DRIVER COMMAND...` runs a command over a simulated driver or an emulated GPU.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::{env, io};

use tenon_sim::{Driver, EmulatedGpu};

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let words: Vec<_> = args.iter().map(|arg| arg.to_str().unwrap_or_default()).collect();
    let command = |first: usize| {
        let mut command = Command::new(&args[first]);
        command.args(&args[first + 1..]);
        command
    };
    match words[..] {
        ["cuda", _, ..] => simulate(Driver::cuda(), command(1)),
        ["hip5", _, ..] => simulate(Driver::hip5(), command(1)),
        ["hip6", _, ..] => simulate(Driver::hip6(), command(1)),
        ["hip7", _, ..] => simulate(Driver::hip7(), command(1)),
        ["gfx1100", "--hip", release, _, ..] => {
            let gpu = EmulatedGpu::ALL.into_iter().find(|gpu| gpu.hip() == release);
            gpu.map_or_else(usage, |gpu| emulate(gpu, command(3)))
        }
        ["gfx1100", program, ..] if !program.starts_with('-') => {
            emulate(EmulatedGpu::default(), command(1))
        }
        _ => usage(),
    }
}

fn usage() -> ExitCode {
    let releases = EmulatedGpu::ALL.map(EmulatedGpu::hip).join("|");
    eprintln!("usage: tenon-simulate cuda|hip5|hip6|hip7 COMMAND [ARGUMENT]...");
    eprintln!("       tenon-simulate gfx1100 [--hip {releases}] COMMAND [ARGUMENT]...");
    ExitCode::from(2)
}

fn simulate(driver: Driver, mut command: Command) -> ExitCode {
    let simulator = driver.install();
    eprintln!("SIMULATED: this runs over a simulated {}, and on no GPU", driver.soname);
    command.envs(env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
    let status = simulator.apply(&mut command).status();
    let mut journal = simulator.take_journal();
    journal.sort();
    journal.dedup();
    for line in journal {
        eprintln!("simulated driver: {line}");
    }
    match status {
        Ok(status) => status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)),
        Err(error) => cannot_run(&command, &error),
    }
}

fn emulate(gpu: EmulatedGpu, mut command: Command) -> ExitCode {
    gpu.apply(&mut command);
    eprintln!(
        "EMULATED: this runs on AMD's HIP {} over an emulated gfx1100, and on no GPU",
        gpu.hip()
    );
    let error = command.exec();
    cannot_run(&command, &error)
}

fn cannot_run(command: &Command, error: &io::Error) -> ExitCode {
    eprintln!("tenon-simulate: {}: {error}", command.get_program().display());
    ExitCode::from(2)
}
