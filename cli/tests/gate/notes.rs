//! The manifest is found however a linker has arranged the notes around it.

use tenon_test_support::Run;

use crate::fixture::*;

const PT_NOTE: u32 = 4;

fn note(owner: &[u8], kind: u32, descriptor: &[u8], alignment: usize) -> Vec<u8> {
    let mut note =
        [owner.len() as u32, descriptor.len() as u32, kind].map(u32::to_le_bytes).concat();
    for part in [owner, descriptor] {
        note.extend(part);
        note.resize(note.len().next_multiple_of(alignment), 0);
    }
    note
}

/// The offset of each program header of this type.
pub fn program_headers(file: &[u8], kind: u32) -> Vec<usize> {
    let table = u64::from_le_bytes(file[32..40].try_into().unwrap()) as usize;
    let headers = (0..usize::from(file[56])).map(|index| table + 56 * index);
    headers.filter(|&at| file[at..at + 4] == kind.to_le_bytes()).collect()
}

/// A plugin whose note segments all hold just these bytes, and which has no section headers.
fn with_segment(notes: &[u8], alignment: u64) -> Vec<u8> {
    let mut file = noted(&[]);
    file.resize(file.len().next_multiple_of(64), 0);
    let (offset, size) = (file.len() as u64, notes.len() as u64);
    for header in program_headers(&file, PT_NOTE) {
        for (field, value) in [(8, offset), (32, size), (48, alignment)] {
            file[header + field..][..8].copy_from_slice(&value.to_le_bytes());
        }
    }
    file[40..48].fill(0);
    [&file, notes].concat()
}

#[test]
fn the_manifest_is_found_after_any_two_notes_and_gaps() {
    let (here, text) = (Scratch::new(), manifest(&[]));
    // Each with the alignment of its section.
    let others = [
        (note(b"GNU\0", 5, &[7; 16], 8), 8),
        (note(b"GNU\0", 3, &[7; 20], 4), 4),
        (note(b"stapsdt\0", 3, &[7; 9], 8), 8),
        (note(b"Zeros\0", 1, &[0, 0, 0, 0, 7], 4), 4),
        (note(b"", 9, &[7; 8], 4), 4),
        (note(b"FDO\0", 0xcafe1a7e, b"{}", 4), 512),
    ];
    let mut count = 0;
    for ours in [4, 8].map(|to| (note(b"Tenon\0", 1, text.as_bytes(), to), to)) {
        for (first, second) in others.iter().flat_map(|a| others.iter().map(move |b| (a, b))) {
            let mut segment = Vec::new();
            for (bytes, alignment) in [first, second, &ours, first] {
                segment.resize(segment.len().next_multiple_of(*alignment), 0);
                segment.extend(bytes);
            }
            for stated in [4, 8] {
                here.write(format!("plugins/{count}.so"), with_segment(&segment, stated));
                count += 1;
            }
        }
    }
    let files = (0..count).map(|index| format!("plugins/{index}.so"));
    let checked = here.tenon("check").args(files).run().success();
    assert_eq!(checked.stdout.matches("accepted").count(), count);
}

#[test]
fn a_manifest_inside_another_note_is_not_one() {
    let inner = note(b"Tenon\0", 1, manifest(&[]).as_bytes(), 4);
    let file = with_segment(&note(b"Other\0", 1, &inner, 4), 4);
    assert_says(Scratch::new().judge(file, ""), &["refused not-a-plugin", "has no manifest"]);
}

#[test]
fn a_manifest_outside_every_note_segment_is_said_to_be_there() {
    let mut file = plugin(&[]);
    for header in program_headers(&file, PT_NOTE) {
        file[header..header + 4].fill(0);
    }
    assert_says(Scratch::new().judge(file, ""), &["not-a-plugin", "outside every PT_NOTE segment"]);
}
