//! Random programs over several streams and threads, compared with running their work in order.

mod intent;
mod machine;
mod program;
mod reference;

use std::time::{Duration, Instant};

use intent::{Intent, Random, STREAMS};
use machine::Kernels;
use program::Program;

use super::pace::Pace;
use crate::check::{Check, Checked, Stop};
use crate::subject::Subject;

checks! {
    "stream.random-programs" ["STREAM-06"] random_programs:
        "Random programs over several streams and threads leave the bytes that a model does.";
}

const PROGRAMS: usize = 48;
const INTENTS: usize = 48;
/// A race need not show on every run of a program.
const TRIES: usize = 3;
/// Past this, report the shortest failure so far rather than risk the check's time limit.
const SHRINKING: Duration = Duration::from_secs(10);

fn random_programs(plugin: &Subject) -> Checked {
    let device = plugin.open(STREAMS as u32)?;
    let kit = device.kit()?;
    let (kernels, pace) = (Kernels::new(&kit)?, Pace::new(plugin));
    let seed = plugin.setup().seed;
    let mut random = Random(seed);
    for _ in (0..PROGRAMS).take_while(|_| pace.has_time_for("every random program")) {
        let intents: Vec<_> = (0..INTENTS).map(|_| random.intent()).collect();
        let program = Program::new(&intents);
        if let Err(fault) = compare(&kernels, &program) {
            let before = program.steps.len();
            let (program, Fault { expected, actual }) = shrink(&kernels, intents, fault);
            let calls = format!("{} calls, shrunk from {before}", program.steps.len());
            return Err(Stop::broken(
                expected,
                format!("{actual}\nseed {seed}, {calls}:{program}"),
            ));
        }
    }
    Ok(())
}

/// Where a program and the model part.
struct Fault {
    expected: String,
    actual: String,
}

fn compare(kernels: &Kernels, program: &Program) -> Result<(), Fault> {
    let host = reference::Host::new(program);
    host.compare(program, &machine::run(kernels, program, &host)?)
}

fn shrink(kernels: &Kernels, intents: Vec<Intent>, mut fault: Fault) -> (Program, Fault) {
    let started = Instant::now();
    let intents = intent::shrink(intents, |fewer| {
        let program = Program::new(fewer);
        let tries = (0..TRIES).take_while(|_| started.elapsed() < SHRINKING);
        let found = tries.filter_map(|_| compare(kernels, &program).err()).next();
        found.map(|found| fault = found).is_some()
    });
    (Program::new(&intents), fault)
}
