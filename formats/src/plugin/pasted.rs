//! Characters that come with text pasted from a web page or a document, and look like others.

/// Names the first such character in a line, counted from 1, and says what to do. It is meant to
/// end a message about a fault in that line, and is empty if the line has none before its comment.
pub fn pasted_character(text: &[u8], line: usize) -> String {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let text = text.split(|&byte| byte == b'\n').nth(line.saturating_sub(1)).unwrap_or_default();
    let describe = |(character, column): (char, usize)| {
        let (name, advice) = match character {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", "type a plain space"),
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
                ("an invisible character", "delete it")
            }
            '\u{2018}'..='\u{201f}' => ("a curly quote", "type a straight one"),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a dash", "type a plain hyphen"),
            _ if character.is_whitespace() && !character.is_ascii() => {
                ("a typographic space", "type a plain space")
            }
            _ => return None,
        };
        Some(format!("; column {column} is {name} (U+{:04X}): {advice}", u32::from(character)))
    };
    let mut open_quote = None;
    let is_before_comment = |&character: &char| {
        match (open_quote, character) {
            (None, '#') => return false,
            (None, '"' | '\'') => open_quote = Some(character),
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
        true
    };
    let text = String::from_utf8_lossy(text);
    text.chars().take_while(is_before_comment).zip(1..).find_map(describe).unwrap_or_default()
}
