//! Prints the gate's verdicts, as text and as JSON.

use serde_json::{Value, json};
use tenon_loader::{Candidate, Code, Gate, Reason};

use crate::Exit;
use crate::output::{self, BAD, GOOD, Inert, NOTE, outln};

fn word(candidate: &Candidate) -> &'static str {
    match candidate {
        it if it.is_accepted() => "accepted",
        it if it.is_refused() => "refused",
        _ => "skipped",
    }
}

/// The verdict and the plugin on one line; under it the reason, and what to do.
pub fn print(candidate: &Candidate) {
    let (word, plugin) = (word(candidate), Inert(candidate));
    match &candidate.verdict {
        Ok(abi) => outln!("{GOOD}{word}{GOOD:#} {plugin}, ABI {abi}"),
        Err(reason) => {
            let style = if candidate.is_refused() { BAD } else { NOTE };
            outln!("{style}{word}{style:#}  {plugin}");
            print_reason(reason);
        }
    }
}

pub fn print_reason(reason: &Reason) {
    for line in [&reason.message].into_iter().chain(&reason.advice) {
        outln!("  {}", Inert(line));
    }
}

pub fn reason_json(reason: &Reason) -> Value {
    json!({ "code": reason.code.name(), "message": reason.to_string() })
}

pub fn candidate_json(candidate: &Candidate) -> Value {
    json!({
        "path": candidate.source.path().map(|path| path.to_string_lossy()),
        "name": candidate.name,
        "version": candidate.version.as_ref().map(ToString::to_string),
        "verdict": word(candidate),
        "agreed_abi": candidate.verdict.as_ref().ok().map(ToString::to_string),
        "reason": candidate.verdict.as_ref().err().map(reason_json),
    })
}

/// The whole output of `check` and `list`, and the exit status. `errors` are the paths that could
/// not be read.
pub fn report(
    gate: &Gate,
    candidates: &[Candidate],
    warnings: &[String],
    errors: &[String],
    json: bool,
) -> anyhow::Result<Exit> {
    warnings.iter().for_each(output::warn);
    if json {
        output::json(&json!({
            "schema": 1,
            "host_abi": gate.host.runtime.abi.to_string(),
            "plugins": candidates.iter().map(candidate_json).collect::<Value>(),
            "warnings": warnings,
            "errors": errors,
        }))?;
    } else {
        candidates.iter().for_each(print);
    }
    Ok(finish(candidates.iter().any(Candidate::is_refused), errors))
}

/// Prints the errors. They outrank a fault, since what was not read may hold another.
pub fn finish(has_fault: bool, errors: &[String]) -> Exit {
    errors.iter().for_each(output::error);
    match errors {
        [] if has_fault => Exit::Bad,
        [] => Exit::Good,
        _ => Exit::Usage,
    }
}

/// Whether a candidate was passed over for this kind of reason.
pub fn has_code(candidate: &Candidate, code: Code) -> bool {
    candidate.verdict.as_ref().is_err_and(|reason| reason.code == code)
}
