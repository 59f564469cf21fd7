//! Bounds the depth of a TOML document before it is parsed.
//!
//! The `toml` crate limits brackets and the parts of a key separately, and the two multiply: 12 KiB
//! of dotted keys in inline tables make a tree 6,000 deep, which overflows the stack when dropped.

use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// The most open brackets and dots on the way to a value, or in a table's header.
pub const MAX_NESTING: usize = 32;

/// A document nests more than [`MAX_NESTING`] deep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is nested more than {MAX_NESTING} deep")]
pub struct TooDeep {
    /// The byte at which it passes the limit.
    pub offset: usize,
}

/// Call this before giving text to the `toml` crate. It judges nothing but the depth.
pub fn check_nesting(text: &str) -> Result<(), TooDeep> {
    // For each open bracket, what closes it and the depth just inside.
    let mut open: Vec<(TokenKind, usize)> = Vec::new();
    let mut depth = 0;
    for token in Source::new(text).lex() {
        match (token.kind(), open.last().copied()) {
            (TokenKind::LeftSquareBracket, _) => {
                depth += 1;
                open.push((TokenKind::RightSquareBracket, depth));
            }
            (TokenKind::LeftCurlyBracket, _) => {
                depth += 1;
                open.push((TokenKind::RightCurlyBracket, depth));
            }
            (TokenKind::Dot, _) => depth += 1,
            (TokenKind::Comma, Some((_, inside))) => depth = inside,
            // Only the right one: the parser goes on after a fault, and is still inside.
            (kind, Some((closer, inside))) if kind == closer => {
                depth = inside - 1;
                open.pop();
            }
            (TokenKind::Newline, None) => depth = 0,
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(TooDeep { offset: token.span().start() });
        }
    }
    Ok(())
}
