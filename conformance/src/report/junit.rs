//! A report as JUnit XML: one suite for each rule group, and one for the verdict.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Entry, Outcome, Report, Verdict};

struct Case<'a> {
    suite: &'a str,
    name: &'a str,
    seconds: f64,
    /// The element that says that it did not pass, if any.
    mark: Option<&'static str>,
    kind: String,
    message: &'a str,
    details: String,
    output: &'a str,
}

/// Writes `report` as one XML document.
pub fn write(report: &Report, out: impl Write) -> io::Result<()> {
    let mut cases: Vec<_> = report.checks.iter().map(check).collect();
    cases.push(verdict(report));
    let mut suites: Vec<&str> = Vec::new();
    for case in &cases {
        if !suites.contains(&case.suite) {
            suites.push(case.suite);
        }
    }

    let mut xml = Writer::new_with_indent(out, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let all = totals("tenon conform", &cases.iter().collect::<Vec<_>>());
    element(&mut xml, "testsuites", &all).write_inner_content(|xml| {
        suites.iter().try_for_each(|&name| {
            let cases: Vec<_> = cases.iter().filter(|case| case.suite == name).collect();
            suite(xml, report, name, &cases)
        })
    })?;
    xml.get_mut().write_all(b"\n")?;
    xml.get_mut().flush()
}

fn check(entry: &Entry) -> Case<'_> {
    let outcome = entry.finding.outcome;
    let mut details = format!("{}\n", entry.title);
    let rule = entry.finding.rule.as_deref().map(|rule| ("rule", rule));
    let rerun = entry.rerun.as_deref().map(|line| ("rerun", line));
    for (label, text) in rule.into_iter().chain(entry.facts()).chain(rerun) {
        details += &format!("{label}: {text}\n");
    }
    details.extend(entry.finding.calls.iter().map(|call| format!("call: {call}\n")));
    Case {
        suite: entry.group(),
        name: entry.id,
        seconds: entry.seconds,
        mark: match outcome {
            Outcome::Pass | Outcome::Warn => None,
            Outcome::Fail => Some("failure"),
            Outcome::Crash | Outcome::Timeout => Some("error"),
            Outcome::Skip | Outcome::Waived => Some("skipped"),
        },
        kind: outcome.to_string(),
        message: match &entry.waiver {
            Some(waiver) if outcome == Outcome::Waived => &waiver.reason,
            _ => &entry.finding.message,
        },
        details,
        output: &entry.output,
    }
}

/// Without this case, a refused plugin or a run with no device would show as all green.
fn verdict(report: &Report) -> Case<'_> {
    let message = report.reason.as_ref().map_or("", |reason| &reason.message);
    Case {
        suite: "verdict",
        name: "verdict",
        seconds: 0.0,
        mark: match report.verdict {
            Verdict::Conformant | Verdict::ConformantWithWaivers => None,
            Verdict::Nonconformant => Some("failure"),
            Verdict::Incomplete if report.passed_as_filtered() => Some("skipped"),
            Verdict::Incomplete => Some("error"),
        },
        kind: report.verdict.to_string(),
        message,
        details: message.to_owned(),
        output: "",
    }
}

fn suite<W: Write>(
    xml: &mut Writer<W>,
    report: &Report,
    name: &str,
    cases: &[&Case],
) -> io::Result<()> {
    element(xml, "testsuite", &totals(name, cases)).write_inner_content(|xml| {
        xml.create_element("properties").write_inner_content(|xml| {
            for (name, value) in properties(report) {
                element(xml, "property", &[("name", name.into()), ("value", value)])
                    .write_empty()?;
            }
            Ok(())
        })?;
        cases.iter().try_for_each(|case| test_case(xml, case))
    })?;
    Ok(())
}

fn test_case<W: Write>(xml: &mut Writer<W>, case: &Case) -> io::Result<()> {
    let attributes = [
        ("name", case.name.to_owned()),
        ("classname", format!("tenon.{}", case.suite)),
        ("time", format!("{:.3}", case.seconds)),
    ];
    element(xml, "testcase", &attributes).write_inner_content(|xml| {
        let details = printable(&format!("{}: {}", case.kind, case.details));
        let details = BytesText::new(&details);
        let about = [("message", case.message.to_owned()), ("type", case.kind.clone())];
        match case.mark {
            Some("skipped") => element(xml, "skipped", &about[..1]).write_text_content(details)?,
            Some(mark) => element(xml, mark, &about).write_text_content(details)?,
            None => xml.create_element("system-out").write_text_content(details)?,
        };
        if !case.output.is_empty() {
            let output = printable(case.output);
            xml.create_element("system-err").write_text_content(BytesText::new(&output))?;
        }
        Ok(())
    })?;
    Ok(())
}

fn totals(name: &str, cases: &[&Case]) -> [(&'static str, String); 6] {
    let count = |mark| cases.iter().filter(|case| case.mark == Some(mark)).count().to_string();
    [
        ("name", name.to_owned()),
        ("tests", cases.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
        ("time", format!("{:.3}", cases.iter().map(|case| case.seconds).sum::<f64>())),
    ]
}

fn properties(report: &Report) -> impl Iterator<Item = (&'static str, String)> {
    let (plugin, device) = (&report.plugin, report.device.as_ref());
    let devices = report.devices.iter().map(|it| format!("{}: {}", it.index, it.coverage));
    let properties = [
        ("verdict", Some(report.verdict.to_string())),
        ("plugin.name", plugin.name.clone()),
        ("plugin.version", plugin.version.clone()),
        ("plugin.path", plugin.path.clone()),
        ("plugin.sha256", plugin.sha256.clone()),
        ("kit.version", Some(report.kit.version.to_owned())),
        ("kit.abi", Some(report.kit.abi.clone())),
        ("driver", report.driver.clone()),
        ("device.index", device.map(|device| device.index.to_string())),
        ("device.name", device.map(|device| device.name.clone())),
        ("device.architecture", device.map(|device| device.architecture.clone())),
        ("devices", Some(devices.collect::<Vec<_>>().join(", "))),
        ("seed", Some(report.seed.to_string())),
        ("filter", (!report.filter.is_empty()).then(|| report.filter.join(","))),
    ];
    properties.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

fn element<'a, W>(
    xml: &'a mut Writer<W>,
    name: &'static str,
    attributes: &[(&str, String)],
) -> quick_xml::ElementWriter<'a, W> {
    attributes.iter().fold(xml.create_element(name), |element, (key, value)| {
        element.with_attribute((*key, printable(value).as_str()))
    })
}

/// Spells out the characters that XML cannot hold, even as references.
fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => printable.push(c),
            _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => {
                printable.extend(c.escape_default());
            }
            _ => printable.push(c),
        }
    }
    printable
}
