//! The `.note.dlopen` from which packaging tools learn what a plugin opens at run time.
//!
//! The format is the UAPI group's "dlopen() metadata for ELF files". The `dlopen-note` crate writes
//! it too, but needs a newer Rust than Tenon does.

/// Declares that the plugin needs one of these libraries, the most preferred first.
///
/// The priority is `recommended`: without the library the plugin loads and says `NO_DRIVER`.
#[macro_export]
macro_rules! dlopen_note {
    (feature: $feature:literal, description: $text:literal, sonames: [$first:literal $(, $rest:literal)*]) => {
        const _: () = {
            const JSON: &str = concat!(
                r#"[{"soname":[""#, $first, $(r#"",""#, $rest,)* r#""],"feature":""#, $feature,
                r#"","description":""#, $text, r#"","priority":"recommended"}]"#, "\0"
            );

            #[used]
            #[unsafe(link_section = ".note.dlopen")]
            static NOTE: $crate::DlopenNote<{ JSON.len().next_multiple_of(4) }> =
                $crate::DlopenNote::new(JSON);
        };
    };
}

/// An ELF note whose descriptor, with its padding, has `N` bytes.
#[derive(Debug)]
#[repr(C, align(4))]
pub struct DlopenNote<const N: usize> {
    header: [u32; 3],
    owner: [u8; 4],
    json: [u8; N],
}

impl<const N: usize> DlopenNote<N> {
    const TYPE: u32 = 0x407c_0c0a;

    /// `text` ends in a NUL.
    pub const fn new(text: &str) -> Self {
        let mut json = [0; N];
        json.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        Self { header: [4, text.len() as u32, Self::TYPE], owner: *b"FDO\0", json }
    }
}
