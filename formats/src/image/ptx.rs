//! Reads the declarations at the top level of PTX text, and skips the bodies of functions.

use std::iter::Peekable;

use super::contents::text;
use super::{Contents, Global, Kernel, Param, Sm, Target};

/// Every architecture aligns the start of a kernel's parameters to this, and some to no more.
const PARAM_SPACE_ALIGNMENT: u64 = 16;

pub(super) fn is_ptx(bytes: &[u8]) -> bool {
    Tokens(bytes).next() == Some(b".version")
}

pub(super) fn target(bytes: &[u8]) -> Target {
    // The text starts `.version 8.1 .target sm_90, debug`, with the options in any order.
    let mut tokens = Tokens(bytes).skip(1).skip_while(|token| *token != b".target").skip(1);
    while let Some(option) = tokens.next() {
        if let Some(sm) = str::from_utf8(option).ok().and_then(Sm::parse) {
            return Target::Sm(sm);
        }
        if tokens.next() != Some(b",") {
            break;
        }
    }
    Target::Unknown
}

pub(super) fn contents(bytes: &[u8]) -> Option<Contents> {
    let mut parser = Parser(Tokens(bytes).peekable());
    let (mut kernels, mut globals) = (Vec::new(), Vec::new());
    let mut external = false;
    while let Some(token) = parser.0.next() {
        match token {
            b".entry" => kernels.extend(parser.entry()?),
            b".global" | b".const" if !external => parser.variables(&mut globals)?,
            b"{" | b"(" => parser.skip_group()?,
            b"}" | b")" => return None,
            _ => {}
        }
        external = token == b".extern";
    }
    Some(Contents::new(kernels, globals))
}

/// Directives, names, numbers, strings and single marks, up to the first NUL.
struct Tokens<'a>(&'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            let rest = self.0.trim_ascii_start();
            let until = |from: usize, ends: fn(&[u8]) -> bool| {
                (from..rest.len()).find(|&at| rest[at] == 0 || ends(&rest[at..]))
            };
            let (end, is_token) = match rest {
                [] | [0, ..] => return None,
                [b'#', ..] | [b'/', b'/', ..] => (until(1, |at| at[0] == b'\n'), false),
                [b'/', b'*', ..] => (until(2, |at| at.starts_with(b"*/")).map(|at| at + 2), false),
                [b'"', ..] => (until(1, |at| matches!(at[0], b'"' | b'\n')).map(|at| at + 1), true),
                [first, ..] if *first == b'.' || is_word(*first) => {
                    (until(1, |at| !is_word(at[0])), true)
                }
                _ => (Some(1), true),
            };
            let token;
            (token, self.0) = rest.split_at(end.unwrap_or(rest.len()).min(rest.len()));
            if token.contains(&0) {
                self.0 = &[];
            } else if is_token {
                return Some(token);
            }
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

/// What the directives before a name say.
struct Type {
    /// `None` for a texture or another type of which PTX hides the size.
    size: Option<u64>,
    alignment: u64,
}

/// Each method gives `None` for text that it does not understand.
struct Parser<'a>(Peekable<Tokens<'a>>);

impl Parser<'_> {
    fn eat(&mut self, token: &[u8]) -> bool {
        self.0.next_if_eq(&token).is_some()
    }

    fn number(&mut self) -> Option<u64> {
        let digits = str::from_utf8(self.0.next()?).ok()?.trim_end_matches('U');
        let (digits, radix) = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&digits[2..], 16),
            [b'0', b'b' | b'B', ..] => (&digits[2..], 2),
            [b'0', ..] => (digits, 8),
            _ => (digits, 10),
        };
        u64::from_str_radix(digits, radix).ok()
    }

    /// Skips to the end of the braces or parentheses that have just been opened.
    fn skip_group(&mut self) -> Option<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            match self.0.next()? {
                b"{" | b"(" => depth += 1,
                b"}" | b")" => depth -= 1,
                _ => {}
            }
        }
        Some(())
    }

    /// Reads what follows `.entry`. A declaration without a body is no kernel.
    fn entry(&mut self) -> Option<Option<Kernel>> {
        let name = text(self.0.next()?);
        let mut kernel = Kernel { name, params: Some(Vec::new()), ..Kernel::default() };
        if self.eat(b"(") && !self.eat(b")") {
            self.params(&mut kernel)?;
        }
        loop {
            match self.0.next()? {
                directive @ (b".maxntid" | b".reqntid") => {
                    let block = self.block()?;
                    kernel.max_threads = block.into_iter().try_fold(1, u32::checked_mul);
                    if directive == b".reqntid" {
                        kernel.required_block = Some(block);
                    }
                }
                b".pragma" => _ = self.0.find(|token| *token == b";")?,
                b";" => return Some(None),
                b"{" => return self.skip_group().map(|()| Some(kernel)),
                _ => {}
            }
        }
    }

    /// Reads the threads on one, two or three axes.
    fn block(&mut self) -> Option<[u32; 3]> {
        let mut block = [1; 3];
        for threads in &mut block {
            *threads = self.number()?.try_into().ok()?;
            if !self.eat(b",") {
                return Some(block);
            }
        }
        None
    }

    fn params(&mut self, kernel: &mut Kernel) -> Option<()> {
        let mut end = 0_u64;
        loop {
            self.eat(b".param").then_some(())?;
            let element = self.element()?;
            self.0.next()?;
            match (self.array_of(element.size)?, &mut kernel.params) {
                (Some(size), Some(params)) => {
                    let offset = end.checked_next_multiple_of(element.alignment)?;
                    end = offset.checked_add(size)?;
                    u32::try_from(end).ok()?;
                    params.push(Param { offset: offset as u32, size: size as u32 });
                }
                _ => kernel.params = None,
            }
            kernel.over_aligned |= element.alignment > PARAM_SPACE_ALIGNMENT;
            if !self.eat(b",") {
                return self.eat(b")").then_some(());
            }
        }
    }

    /// Reads what follows `.global` or `.const`, leaving out variables whose size is not stated.
    fn variables(&mut self, globals: &mut Vec<Global>) -> Option<()> {
        let element = self.element()?;
        loop {
            let name = text(self.0.next()?);
            globals.extend(self.array_of(element.size)?.map(|size| Global { name, size }));
            loop {
                match self.0.next()? {
                    b"{" | b"(" => self.skip_group()?,
                    b"," => break,
                    b";" => return Some(()),
                    _ => {}
                }
            }
        }
    }

    fn element(&mut self) -> Option<Type> {
        let (mut scalar, mut lanes, mut alignment, mut pointer) = (None, 1, 1, false);
        while let Some(directive) = self.0.next_if(|token| token.starts_with(b".")) {
            match &directive[1..] {
                b"ptr" => pointer = true,
                // After `.ptr` this is the alignment of what is pointed to.
                b"align" if pointer => _ = self.number()?,
                b"align" => alignment = self.number()?,
                b"attribute" => self.eat(b"(").then(|| self.skip_group())??,
                b"v2" => lanes = 2,
                b"v4" => lanes = 4,
                b"b8" | b"s8" | b"u8" => scalar = Some(1),
                b"b16" | b"s16" | b"u16" | b"f16" => scalar = Some(2),
                b"b32" | b"s32" | b"u32" | b"f32" | b"f16x2" => scalar = Some(4),
                b"b64" | b"s64" | b"u64" | b"f64" => scalar = Some(8),
                b"b128" => scalar = Some(16),
                _ => {}
            }
        }
        let size = scalar.map(|scalar| scalar * lanes);
        Some(Type { size, alignment: alignment.max(size.unwrap_or(1)) })
    }

    /// Multiplies a size by the dimensions that follow a name.
    fn array_of(&mut self, mut size: Option<u64>) -> Option<Option<u64>> {
        while self.eat(b"[") {
            if self.eat(b"]") {
                size = None;
                continue;
            }
            let count = self.number()?;
            size = size.and_then(|size| size.checked_mul(count));
            self.eat(b"]").then_some(())?;
        }
        Some(size)
    }
}
