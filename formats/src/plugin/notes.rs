//! Finds Tenon's notes among those of a segment or a section.
//!
//! A note is padded to 4 or to 8 bytes, as its section says. But mold puts both kinds in one
//! segment, with gaps between them, and the section headers may be gone. So the segment's stated
//! alignment is ignored: zeros are skipped, and where they may be either padding or data, both
//! readings are followed. A wrong reading soon runs past the end, and is dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::NoteHeader64;
use tenon_abi::{MANIFEST_MAX_SIZE, NOTE_OWNER};

use super::file::{FileError, Reader};

const HEADER_SIZE: u64 = size_of::<NoteHeader64<LE>>() as u64;
const MAX_NOTES: usize = 1024;
/// One for each major version is allowed; this bounds the text that one file can have parsed.
const MAX_OUR_NOTES: usize = 16;
/// A gap is skipped in steps of at most this many words, each of which counts as a note.
const GAP_WORDS: u64 = 64;

/// The descriptors of the notes in these parts of the file that have Tenon's name and this type.
pub(super) fn find(
    reader: &Reader,
    parts: impl Iterator<Item = Range<u64>>,
    kind: u32,
) -> Result<Vec<Vec<u8>>, FileError> {
    // By offset, since segments may overlap and then show one note twice.
    let mut found = BTreeMap::new();
    let mut steps = 0;
    for Range { start, end } in parts {
        let mut starts = BTreeSet::from([start]);
        while let Some(at) = starts.pop_first().filter(|at| at + HEADER_SIZE <= end) {
            steps += 1;
            if steps > MAX_NOTES {
                return Err(FileError::PastLimit { limit: MAX_NOTES, what: "notes" });
            }
            let note = Note { reader, at, end, header: reader.one(at)? };
            if note.is_ours(kind)? && !found.contains_key(&at) {
                if found.len() == MAX_OUR_NOTES {
                    return Err(FileError::PastLimit { limit: MAX_OUR_NOTES, what: "manifests" });
                }
                found.insert(at, note.text()?);
            }
            starts.extend(note.possible_successors()?.into_iter().flatten());
        }
    }
    Ok(found.into_values().collect())
}

/// What may be a note, at an offset in a part of the file that ends at `end`.
struct Note<'a> {
    reader: &'a Reader,
    at: u64,
    end: u64,
    header: NoteHeader64<LE>,
}

impl Note<'_> {
    fn length(&self) -> u64 {
        self.header.n_descsz.get(LE).into()
    }

    /// Where the descriptor begins if the note is padded to 4 bytes.
    fn after_name(&self) -> u64 {
        self.at + HEADER_SIZE + u64::from(self.header.n_namesz.get(LE)).next_multiple_of(4)
    }

    /// Whether the name may have 4 more bytes of padding, to make up a multiple of 8.
    fn may_be_padded_to_8(&self) -> Result<bool, FileError> {
        let next = self.after_name();
        Ok((next - self.at) % 8 == 4
            && next + 4 <= self.end
            && self.reader.one::<[u8; 4]>(next)? == [0; 4])
    }

    fn is_ours(&self, kind: u32) -> Result<bool, FileError> {
        let size = NOTE_OWNER.len() + 1;
        Ok(self.header.n_type.get(LE) == kind
            && self.header.n_namesz.get(LE) as usize == size
            && self.after_name() <= self.end
            && self.reader.array::<u8>(self.at + HEADER_SIZE, size)?.strip_suffix(&[0])
                == Some(NOTE_OWNER.as_bytes()))
    }

    /// The descriptor of a note of ours. It is text, so zeros before it are padding.
    fn text(&self) -> Result<Vec<u8>, FileError> {
        let (unpadded, length) = (self.after_name(), self.length());
        let is_padded = self.may_be_padded_to_8()? && unpadded + 4 + length <= self.end;
        let start = if is_padded { unpadded + 4 } else { unpadded };
        if start + length > self.end {
            return Err(FileError::Malformed("a note runs past the end of its segment"));
        }
        if length > MANIFEST_MAX_SIZE.into() {
            return Err(FileError::NoteTooLarge(length));
        }
        self.reader.array(start, length as usize)
    }

    fn possible_successors(&self) -> Result<[Option<u64>; 3], FileError> {
        let next = self.after_name() + self.length().next_multiple_of(4);
        let next_if_padded = self.may_be_padded_to_8()?.then_some(next + 4);
        if self.header.n_namesz.get(LE) != 0 {
            return Ok([Some(next), next_if_padded, None]);
        }
        // It is a gap, or a note with no name. A long gap is skipped up to its last two words,
        // which could begin such a note.
        let words: Vec<[u8; 4]> =
            self.reader.array(self.at, GAP_WORDS.min((self.end - self.at) / 4) as usize)?;
        Ok(match words.iter().take_while(|&&word| word == [0; 4]).count() as u64 {
            zeros @ 3.. => [Some(self.at + 4 * (zeros - 2)), None, None],
            _ => [Some(next), next_if_padded, Some(self.at + 4)],
        })
    }
}
