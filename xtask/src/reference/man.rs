//! The reference as man pages: `libtenon(3)`, and one for each topic with the types that it needs.

use roff::{Inline, Roff, bold, roman};
use tenon_formats::snapshot::Item;

use super::prose::{Block, blocks};
use super::{Reference, code, fields};
use crate::describe::Declaration;
use crate::runtime_api::Part;
use crate::text::File;

/// The columns that an 80-column terminal leaves for code.
const WIDTH: usize = 70;

pub fn pages(reference: &Reference<'_>) -> Vec<File> {
    let topics = reference.api.topics.iter().map(|it| topic(reference, it));
    [overview(reference)].into_iter().chain(topics).collect()
}

fn overview(reference: &Reference<'_>) -> File {
    let mut page = Page::new("libtenon", "libtenon", "offload runtime for GPUs and CPUs");
    page.section("DESCRIPTION").prose(&reference.header.introduction);
    page.section("FUNCTIONS");
    for Part { name, title, declarations, .. } in &reference.api.topics {
        page.term(&format!("libtenon-{name}(3)"), &format!("{title}: {}.", names(declarations)));
    }
    page.section("ERRORS");
    for it in reference.plugin.declarations().filter(|it| it.name == "tenon_error") {
        page.ty(it);
    }
    page.subsection("Statuses");
    for status in reference.statuses() {
        page.term(&status.name, &status.comment);
    }
    page.section("MACROS");
    for section in &reference.header.sections {
        page.subsection(&section.title).prose(&section.introduction);
        for helper in &section.helpers {
            page.term(&helper.forms.join(", "), &helper.comment);
        }
    }
    page.section("SEE ALSO").prose("`tenon`(1)");
    page.finish()
}

fn topic(reference: &Reference<'_>, Part { name, title, declarations, .. }: &Part) -> File {
    let summary = title[..1].to_lowercase() + &title[1..];
    let mut page = Page::new(&format!("libtenon-{name}"), &names(declarations), &summary);
    page.prose("Compile and link with `pkg-config --cflags --libs tenon`.");
    page.section("DESCRIPTION");
    page.prose("`libtenon`(3) has the rules that hold for every function, and the statuses.");
    for function in declarations {
        page.subsection(&function.name).code(&code(function, WIDTH)).prose(&function.comment);
        page.prose(&format!("Symbol version `TENON_{}`.", reference.since(function)));
    }
    let (constants, types): (Vec<_>, Vec<_>) = (reference.needed_by(declarations).into_iter())
        .partition(|it| matches!(it.item, Item::Constant { .. }));
    if !types.is_empty() {
        page.section("TYPES");
    }
    for it in types {
        page.ty(it);
    }
    if !constants.is_empty() {
        page.section("CONSTANTS");
    }
    for constant in constants {
        page.term(&constant.name, &constant.comment);
    }
    page.section("SEE ALSO").prose("`libtenon`(3)");
    page.finish()
}

fn names(functions: &[Declaration]) -> String {
    functions.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ")
}

struct Page {
    name: String,
    roff: Roff,
    /// Whether nothing has followed the last heading, so that no paragraph break is due.
    after_heading: bool,
}

impl Page {
    /// `capi/build.mk` reads `names` from the line after `.SH NAME`, and links each to the page.
    fn new(name: &str, names: &str, summary: &str) -> Self {
        let mut page = Self { name: name.into(), roff: Roff::new(), after_heading: false };
        page.roff.control(r#"\""#, "Written by `cargo xtask generate`. Do not edit.".split(' '));
        page.roff.control("TH", [&*name.to_uppercase(), "3", r#""""#, "Tenon", "Tenon's C API"]);
        // Identifiers are long, and must not be hyphenated or spread out. `.EE` restores `HY`.
        page.roff.control("nr", ["HY", "0"]).control("nh", []).control("ad", ["l"]);
        page.section("NAME").roff.text([roman(format!("{names} - {summary}"))]);
        page.section("SYNOPSIS").code("#include <tenon/runtime.h>");
        page
    }

    fn section(&mut self, title: &str) -> &mut Self {
        self.heading("SH", title)
    }

    fn subsection(&mut self, title: &str) -> &mut Self {
        self.heading("SS", title)
    }

    fn heading(&mut self, request: &str, title: &str) -> &mut Self {
        self.roff.control(request, [title]);
        self.after_heading = true;
        self
    }

    fn paragraph(&mut self) -> &mut Roff {
        if !std::mem::take(&mut self.after_heading) {
            self.roff.control("PP", []);
        }
        &mut self.roff
    }

    fn code(&mut self, code: &str) -> &mut Self {
        self.paragraph().control("EX", []).text([roman(code)]).control("EE", []);
        self
    }

    fn prose(&mut self, comment: &str) -> &mut Self {
        for block in blocks(comment) {
            match block {
                Block::Paragraph(text) => _ = self.paragraph().text(inlines(&text)),
                Block::ListItem(text) => {
                    self.roff.control("IP", [r"\(bu", "2"]).text(inlines(&text));
                }
                Block::Code(code) => _ = self.code(&code),
            }
        }
        self
    }

    fn term(&mut self, term: &str, meaning: &str) {
        let meaning = inlines(&super::one_line(meaning));
        self.roff.control("TP", []).text([bold(term)]).text(meaning);
        self.after_heading = false;
    }

    fn ty(&mut self, it: &Declaration) {
        self.subsection(&it.name);
        if !matches!(it.item, Item::Struct(_)) {
            self.code(&code(it, WIDTH));
        }
        self.prose(&it.comment);
        for (field, comment) in fields(it) {
            self.term(&field, comment);
        }
    }

    fn finish(self) -> File {
        File::new(format!("capi/man/{}.3", self.name), self.roff.render())
    }
}

/// Sets what stands in backticks in bold.
fn inlines(text: &str) -> Vec<Inline> {
    let pieces = text.split('`').enumerate();
    pieces.map(|(at, piece)| if at % 2 == 1 { bold(piece) } else { roman(piece) }).collect()
}
