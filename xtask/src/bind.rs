//! Turns Rust source files into C declarations with cbindgen.
//!
//! Types become `tenon_snake_case` and constants `TENON_CONSTANT`, in comments too. A struct whose
//! field is `_opaque`, or which is not `repr(C)`, becomes an incomplete struct.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use anyhow::{Context, Result};
use cbindgen::ir::Literal;
use cbindgen::{Bindings, Builder, Config, DocumentationStyle, Language, Style};
use heck::ToSnakeCase;

use crate::text::{read, wrap};

/// The C name of each public type and constant of some source files.
#[derive(Debug, Default)]
pub struct Names(BTreeMap<String, String>);

impl Names {
    /// Collects the names that `files`, given from the root of the checkout, declare.
    pub fn of(files: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut names = Self::default();
        for file in files {
            for (keyword, name) in read(file.as_ref())?.lines().filter_map(declared) {
                let in_c = match keyword {
                    "const" => format!("TENON_{name}"),
                    _ => format!("tenon_{}", name.to_snake_case()),
                };
                names.0.insert(name.to_owned(), in_c);
            }
        }
        Ok(names)
    }

    /// Adds the names of other files.
    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend(other.0.clone());
        self
    }

    /// Respells the names that stand in backticks, among them families such as `CAP_*`.
    pub fn respell(&self, text: &str) -> String {
        let text = text.replace("[`", "`").replace("`]", "`");
        let respell = |code: &str| match (self.0.get(code), code.strip_suffix('*')) {
            (Some(in_c), _) => in_c.clone(),
            (None, Some(family)) if family.ends_with('_') && self.has_family(family) => {
                format!("TENON_{code}")
            }
            _ => code.to_owned(),
        };
        let pieces = text.split('`').enumerate();
        let pieces = pieces.map(|(at, text)| if at % 2 == 1 { respell(text) } else { text.into() });
        pieces.collect::<Vec<_>>().join("`")
    }

    fn has_family(&self, prefix: &str) -> bool {
        self.0.keys().any(|name| name.starts_with(prefix))
    }

    /// Runs cbindgen on one file, so that a header can keep the grouping of the source.
    pub fn bind(&self, file: &str) -> Result<Bindings> {
        let source = read(file)?;
        let mut strings = BTreeMap::new();
        let mut prepared = tempfile::Builder::new().suffix(".rs").tempfile()?;
        prepared.write_all(self.prepare(&source, &mut strings).as_bytes())?;

        let mut config = Config {
            language: Language::C,
            style: Style::Both,
            no_includes: true,
            usize_is_size_t: true,
            tab_width: 4,
            documentation_style: DocumentationStyle::C99,
            ..Config::default()
        };
        config.export.rename = self.0.clone().into_iter().collect();
        config.export.include = source.lines().filter_map(declared).map(|d| d.1.into()).collect();
        let builder = Builder::new().with_config(config).with_src(prepared.path());
        let mut bindings = builder.generate().with_context(|| file.to_owned())?;
        for constant in &mut bindings.constants {
            if let Some(text) = strings.remove(constant.path.name()) {
                constant.value = Literal::Expr(text);
            }
        }
        Ok(bindings)
    }

    /// Rewrites what cbindgen would get wrong. It drops string constants, so those get a number
    /// here, and their text goes to `strings`.
    fn prepare(&self, source: &str, strings: &mut BTreeMap<String, String>) -> String {
        let lines: Vec<_> = source.lines().collect();
        let is_comment = |line: &str| line.trim_start().starts_with("///");
        let mut prepared: Vec<String> = Vec::new();
        for run in lines.chunk_by(|a, b| is_comment(a) && is_comment(b)) {
            let line = run[0];
            if is_comment(line) {
                let text: Vec<_> = run.iter().map(|line| &line.trim_start()[3..]).collect();
                let text: Vec<_> = text.iter().map(|t| t.strip_prefix(' ').unwrap_or(t)).collect();
                let width = if line.starts_with(' ') { 93 } else { 97 };
                let wrapped = wrap(&self.respell(&text.join("\n")), width);
                prepared.extend(wrapped.lines().map(|line| format!("/// {line}")));
            } else if let (Some(("const", name)), Some(quote)) = (declared(line), line.find('"')) {
                strings.insert(name.to_owned(), line[quote..].trim_end_matches(';').to_owned());
                prepared.push(format!("pub const {name}: u32 = 0;"));
            } else {
                if line.trim_start().starts_with("_opaque:")
                    && let Some(repr) = prepared.iter().rposition(|line| line == "#[repr(C)]")
                {
                    prepared.remove(repr);
                }
                // C's function pointers may all be null, but cbindgen cannot see through this name.
                prepared.push(line.replace("Option<HostFn>", "HostFn"));
            }
        }
        prepared.join("\n")
    }
}

/// The keyword and the name of the public type or constant that an unindented line declares.
fn declared(line: &str) -> Option<(&str, &str)> {
    let (keyword, rest) = line.strip_prefix("pub ")?.split_once(' ')?;
    let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    let is_item = ["const", "struct", "type"].contains(&keyword) && name != "fn";
    is_item.then_some((keyword, name))
}

/// The declarations as C text, under a heading.
pub fn section(title: &str, bindings: &Bindings) -> Result<String> {
    let mut bytes = Vec::new();
    bindings.write(&mut bytes);
    let mut text = format!("// {:-<97}\n", format!("---- {title} "));
    let mut previous = "";
    for line in std::str::from_utf8(&bytes)?.trim().lines().map(str::trim_end) {
        // cbindgen sets fields close, and a table of commented slots is hard to read that way.
        let starts_comment = line.trim_start().starts_with("//") && previous.ends_with(");");
        if previous.is_empty() && text.ends_with("-\n") || starts_comment {
            text.push('\n');
        }
        text.extend([line, "\n"]);
        previous = line;
    }
    Ok(text)
}

/// Fills each `@NAME@` of a file in `xtask/templates`.
pub fn fill(template: &str, values: &[(&str, &str)]) -> Result<String> {
    let path = crate::text::root().join("xtask/templates").join(template);
    let mut text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    for (name, value) in values {
        let placeholder = format!("@{name}@");
        anyhow::ensure!(text.contains(&placeholder), "{template} has no {placeholder}");
        text = text.replace(&placeholder, value.trim_end());
    }
    Ok(text)
}
