//! Keeps the start and the end of output that may never stop.

use std::collections::VecDeque;

/// How many bytes are kept at each end.
const KEPT: usize = 16 << 10;

#[derive(Debug, Default)]
pub(super) struct Transcript {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Transcript {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(KEPT);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn into_text(self) -> String {
        let mut bytes = self.head;
        if self.dropped > 0 {
            bytes.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        bytes.extend(self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_straddles_the_two_ends_stays_whole() {
        let text = format!("{}é.", "a".repeat(KEPT - 1));
        let mut transcript = Transcript::default();
        transcript.push(text.as_bytes());
        assert_eq!(transcript.into_text(), text);
    }

    #[test]
    fn long_output_loses_its_middle_and_says_how_much() {
        let mut transcript = Transcript::default();
        for part in ["a".repeat(KEPT), "b".repeat(70_000), "c".repeat(KEPT)] {
            part.as_bytes().chunks(999).for_each(|chunk| transcript.push(chunk));
        }
        let expected =
            format!("{}\n[70000 bytes left out]\n{}", "a".repeat(KEPT), "c".repeat(KEPT));
        assert_eq!(transcript.into_text(), expected);
    }
}
