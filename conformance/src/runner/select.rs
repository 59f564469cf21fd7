//! Finds the checks that a user's words name.

use super::Error;
use crate::check::Check;
use crate::waivers::{self, Scope, Waiver};
use crate::{checks, report, rules};

const SEE_THE_LIST: &str = "`tenon conform --list` shows them all";

/// The checks that any of these ids of checks, groups or rules name, or all if there are none.
pub fn select(filter: &[String]) -> Result<Vec<&'static Check>, Error> {
    if let Some(word) = filter.iter().find(|word| !checks::all().any(|check| names(word, check))) {
        return Err(Error::Filter(match known_id(word) {
            Some(id) => unchecked(id),
            None => format!("`{word}` is not a check, a group or a rule; {SEE_THE_LIST}"),
        }));
    }
    let chosen = |check: &&Check| filter.is_empty() || filter.iter().any(|w| names(w, check));
    Ok(checks::all().filter(chosen).collect())
}

fn names(word: &str, check: &Check) -> bool {
    let mut ids =
        [check.id, report::group(check.rules[0])].into_iter().chain(check.rules.iter().copied());
    ids.any(|id| id.eq_ignore_ascii_case(word.trim()))
}

/// The id of the rule or the group that `word` names.
fn known_id(word: &str) -> Option<&'static str> {
    let group = || rules::find_group(word.trim()).map(|group| &*group.id);
    rules::find(word).map(|rule| &*rule.id).or_else(group)
}

fn unchecked(id: &str) -> String {
    format!("the kit has no check of {id}; `tenon explain {id}` says how it is tested")
}

/// Refuses a waiver that could never apply, which would otherwise stay in its file for ever.
pub(super) fn validate(waivers: &[Waiver]) -> Result<(), waivers::Error> {
    let useless = |waiver: &&Waiver| {
        !checks::all().any(|check| concerns(&waiver.scope, check.id, check.rules))
    };
    let Some(Waiver { scope, line, .. }) = waivers.iter().find(useless) else { return Ok(()) };
    let message = match scope {
        Scope::Rule(id) if rules::find(id).is_some() => unchecked(id),
        Scope::Check(id) if rules::find(id).is_some() => {
            format!("`{}` is a rule: use `rule =`", id.to_uppercase())
        }
        _ => format!("there is no {scope}; {SEE_THE_LIST}"),
    };
    Err(waivers::Error { line: *line, message })
}

/// Whether a waiver names this check, or one of these rules.
pub(super) fn concerns(scope: &Scope, check: &str, rules: &[&str]) -> bool {
    match scope {
        Scope::Check(id) => id == check,
        Scope::Rule(id) => rules.contains(&id.as_str()),
    }
}
