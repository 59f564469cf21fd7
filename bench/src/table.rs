//! The table of results, in Markdown.

use crate::cases::{Case, Target, Unit};

pub const HEADER: &str =
    "| Work | Tenon | Peer | Its figure | Ratio | Target |\n|---|---|---|---|---|---|";

pub fn row(case: &Case, ours: Vec<f64>, theirs: Vec<f64>) -> String {
    let ratio = median_ratio(&ours, &theirs);
    let (ours, theirs) = (Summary::of(ours), Summary::of(theirs));
    let verdict = |met| if met { "met" } else { "MISSED" };
    let target = match case.target {
        Target::Ratio(most) => format!("ratio at most {most}: {}", verdict(ratio <= most)),
        Target::AtLeast(least) => format!("at least {least}x: {}", verdict(ours.median >= least)),
        Target::AtMost(most) => format!("at most {most}: {}", verdict(ours.median <= most)),
        Target::Under(most) => {
            format!("under {}: {}", case.unit.show(most), verdict(ours.median < most))
        }
        Target::None => format!("adds {}", case.unit.show(ours.median - theirs.median)),
    };
    let [ours, theirs] = [ours, theirs].map(|it| match case.unit {
        Unit::Count => case.unit.show(it.median),
        unit => format!("{} ±{:.0}%", unit.show(it.median), 100.0 * it.spread),
    });
    let ratio = if ratio.is_finite() { three_digits(ratio) } else { String::new() };
    format!("| {} | {ours} | {} | {theirs} | {} | {target} |", case.name, case.peer, ratio)
}

/// Compares each run with the peer's next one. A machine's speed may change between runs, and the
/// two sides' medians may then be from different speeds.
fn median_ratio(ours: &[f64], theirs: &[f64]) -> f64 {
    Summary::of(ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs).collect()).median
}

#[derive(Debug, PartialEq)]
struct Summary {
    median: f64,
    /// Half of the range between the quartiles, over the median.
    spread: f64,
}

impl Summary {
    fn of(mut runs: Vec<f64>) -> Self {
        runs.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| runs[(runs.len() - 1) * quarter / 4]);
        Self { median, spread: (high - low) / 2.0 / median }
    }
}

impl Unit {
    fn show(self, figure: f64) -> String {
        let (scale, unit) = match self {
            Self::Time if figure < 1e3 => (1.0, " ns"),
            Self::Time if figure < 1e6 => (1e3, " µs"),
            Self::Time => (1e6, " ms"),
            Self::Bytes => (1e6, " MB"),
            Self::Count => return format!("{figure}"),
            Self::Speedup => (1.0, "x"),
        };
        three_digits(figure / scale) + unit
    }
}

fn three_digits(number: f64) -> String {
    let decimals = (2.0 - number.abs().log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{number:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_spread() {
        assert_eq!(
            Summary::of(vec![1e9, 11.0, 10.0, 9.0, 1.0]),
            Summary { median: 10.0, spread: 0.1 }
        );
    }

    #[test]
    fn a_change_of_speed_between_two_runs_does_not_move_the_ratio() {
        assert_eq!(median_ratio(&[2.0, 2.0, 2.0, 1.0, 1.0], &[8.0, 8.0, 4.0, 4.0, 4.0]), 0.25);
    }

    #[test]
    fn a_figure_has_three_digits_in_a_fitting_unit() {
        assert_eq!(
            [59.04, 1150.0, 224.4e6].map(|ns| Unit::Time.show(ns)),
            ["59.0 ns", "1.15 µs", "224 ms"]
        );
    }
}
