//! Reads a shared object as the dynamic loader sees it: by its program headers.
//!
//! Only the parts that are asked for are read, so the cost does not depend on the file's size. The
//! file is not mapped, since one that shrank meanwhile would end the process with `SIGBUS`.

use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::{LittleEndian as LE, Pod, pod};

use super::dynamic::Dynamic;
use super::{Hazard, Machine, hazards, notes};

/// Read in one go. In most files it holds the headers, the notes and the symbols.
const HEAD_SIZE: u64 = 8192;
const MAX_SEGMENTS: usize = 256;

/// Why a file cannot be read as a shared object.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The system refused to open or read it.
    #[error("cannot be read: {0}")]
    Io(io::Error),
    /// It is a symbolic link to nothing.
    #[error("is a dangling link to {}", .0.display())]
    Dangling(PathBuf),
    /// It is something else, which the text names.
    #[error("is {0}")]
    OtherKind(&'static str),
    /// It is 32-bit or big-endian, so nothing more was read.
    #[error("is built for {0}")]
    Unsupported(Machine),
    /// It holds another file's debug information, and no code.
    #[error("holds only debug information")]
    DebugOnly,
    /// It ends before its own headers say that it does.
    #[error("is truncated: it has {length} bytes, and its headers need {needed}")]
    Truncated {
        /// The file's length.
        length: u64,
        /// The least length that would do.
        needed: u64,
    },
    /// Its headers contradict themselves.
    #[error("is damaged: {0}")]
    Malformed(&'static str),
    /// It has far more of something than any linker writes.
    #[error("has more than {limit} {what}")]
    PastLimit {
        /// The most that is read.
        limit: usize,
        /// What was counted.
        what: &'static str,
    },
    /// A note of ours is longer than [`tenon_abi::MANIFEST_MAX_SIZE`].
    #[error("has a manifest of {0} bytes; the limit is {max}", max = tenon_abi::MANIFEST_MAX_SIZE)]
    NoteTooLarge(u64),
}

// Not `#[from]`, which would make the cause print twice in a chain of errors.
impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Opens a regular file. A FIFO or a device is refused unopened, so that nothing can block.
pub fn open_regular(path: &Path) -> Result<(File, Metadata), FileError> {
    let named = fs::metadata(path).map_err(|error| match fs::read_link(path) {
        Ok(target) if error.kind() == io::ErrorKind::NotFound => FileError::Dangling(target),
        _ => error.into(),
    })?;
    require_regular(&named)?;
    // The name may lead to another file by now.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let opened = file.metadata()?;
    require_regular(&opened)?;
    Ok((file, opened))
}

fn require_regular(metadata: &Metadata) -> Result<(), FileError> {
    Err(FileError::OtherKind(match metadata.file_type() {
        kind if kind.is_file() => return Ok(()),
        kind if kind.is_dir() => "a folder, not a file",
        kind if kind.is_fifo() => "a FIFO, not a regular file",
        kind if kind.is_socket() => "a socket, not a regular file",
        _ => "a device, not a regular file",
    }))
}

/// Bounds-checked reads at any offset.
#[derive(Debug)]
pub(super) struct Reader {
    file: File,
    length: u64,
    head: Vec<u8>,
}

impl Reader {
    fn new(file: File, length: u64) -> io::Result<Self> {
        let mut head = vec![0; length.min(HEAD_SIZE) as usize];
        file.read_exact_at(&mut head, 0)?;
        Ok(Self { file, length, head })
    }

    fn require(&self, offset: u64, size: u64) -> Result<(), FileError> {
        let (length, needed) = (self.length, offset.saturating_add(size));
        if size > 0 && needed > length {
            return Err(FileError::Truncated { length, needed });
        }
        Ok(())
    }

    /// The caller bounds `count`.
    pub(super) fn array<T: Pod>(&self, offset: u64, count: usize) -> Result<Vec<T>, FileError> {
        let size = count * size_of::<T>();
        self.require(offset, size as u64)?;
        let mut read = Vec::new();
        let bytes = match self.head.get(offset as usize..offset as usize + size) {
            Some(bytes) => bytes,
            None => {
                read.resize(size, 0);
                self.file.read_exact_at(&mut read, offset)?;
                &read
            }
        };
        let items = pod::slice_from_all_bytes(bytes);
        Ok(items.map_err(|()| FileError::Malformed("a table is misaligned"))?.to_vec())
    }

    pub(super) fn one<T: Pod>(&self, offset: u64) -> Result<T, FileError> {
        Ok(self.array(offset, 1)?[0])
    }

    fn header(&self) -> Result<FileHeader64<LE>, FileError> {
        match &self.head[..] {
            [] => return Err(FileError::OtherKind("empty")),
            head if head.starts_with(&elf::ELFMAG) || elf::ELFMAG.starts_with(head) => {}
            head if head
                .iter()
                .all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) =>
            {
                return Err(FileError::OtherKind("text, not an ELF shared object"));
            }
            _ => return Err(FileError::OtherKind("not an ELF file")),
        }
        let header: FileHeader64<LE> = self.one(0)?;
        let (class, order) = (header.e_ident.class, header.e_ident.data);
        if !matches!(class, elf::ELFCLASS32 | elf::ELFCLASS64)
            || !matches!(order, elf::ELFDATA2LSB | elf::ELFDATA2MSB)
        {
            return Err(FileError::Malformed("its word size or byte order is unknown"));
        }
        if (class, order) != (elf::ELFCLASS64, elf::ELFDATA2LSB) {
            return Err(FileError::Unsupported(Machine::of(&header)));
        }
        Ok(header)
    }

    /// The segments, once they and the section headers are known to lie within the file.
    fn segments(&self, header: &FileHeader64<LE>) -> Result<Vec<ProgramHeader64<LE>>, FileError> {
        let count = usize::from(header.e_phnum.get(LE));
        if usize::from(header.e_phentsize.get(LE)) != size_of::<ProgramHeader64<LE>>() {
            return Err(FileError::Malformed("its program headers have the wrong size"));
        }
        if count > MAX_SEGMENTS {
            return Err(FileError::PastLimit { limit: MAX_SEGMENTS, what: "program headers" });
        }
        // The loader ignores sections. But their table comes last, so it shows any truncation.
        if header.e_shoff.get(LE) != 0 {
            let size = u64::from(header.e_shnum.get(LE)) * u64::from(header.e_shentsize.get(LE));
            self.require(header.e_shoff.get(LE), size)?;
        }
        let segments: Vec<ProgramHeader64<LE>> = self.array(header.e_phoff.get(LE), count)?;
        for segment in segments.iter().filter(|segment| segment.p_type.get(LE) != elf::PT_NULL) {
            self.require(segment.p_offset.get(LE), segment.p_filesz.get(LE))?;
        }
        Ok(segments)
    }

    /// Empty if the file has no table of sections that can be read.
    fn sections(&self, header: &FileHeader64<LE>) -> Vec<SectionHeader64<LE>> {
        match header.e_shoff.get(LE) {
            0 => Vec::new(),
            table => self.array(table, header.e_shnum.get(LE).into()).unwrap_or_default(),
        }
    }

    /// Tools differ in what they do to a debug file's segments, but all empty its code sections.
    fn is_debug_only(&self, header: &FileHeader64<LE>) -> bool {
        self.sections(header).iter().any(|section| {
            section.sh_type.get(LE) == elf::SHT_NOBITS
                && section.sh_flags.get(LE) & u64::from(elf::SHF_EXECINSTR) != 0
        })
    }
}

/// A whole, 64-bit, little-endian ELF shared object for any processor.
#[derive(Debug)]
pub struct SharedObject {
    reader: Reader,
    header: FileHeader64<LE>,
    segments: Vec<ProgramHeader64<LE>>,
    dynamic: Dynamic,
}

impl SharedObject {
    /// Reads the headers, and checks that the file holds all that they describe.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let (file, metadata) = open_regular(path)?;
        let reader = Reader::new(file, metadata.len())?;
        let header = reader.header()?;
        const PROGRAM: &str = "a program, not a shared object";
        match header.e_type.get(LE) {
            elf::ET_DYN => {}
            elf::ET_EXEC => return Err(FileError::OtherKind(PROGRAM)),
            elf::ET_REL => return Err(FileError::OtherKind("an object file, not yet linked")),
            _ => return Err(FileError::OtherKind("an ELF file, but not a shared object")),
        }
        let (dynamic, segments) = reader
            .segments(&header)
            .and_then(|segments| Ok((Dynamic::read(&reader, &segments)?, segments)))
            .map_err(|e| if reader.is_debug_only(&header) { FileError::DebugOnly } else { e })?;
        if dynamic.is_program {
            return Err(FileError::OtherKind(PROGRAM));
        }
        Ok(Self { reader, header, segments, dynamic })
    }

    /// The processor that it was built for.
    pub fn machine(&self) -> Machine {
        Machine::of(&self.header)
    }

    /// Whether `dlsym` would find a function of this name in the file itself.
    pub fn exports(&self, name: &str) -> Result<bool, FileError> {
        self.dynamic.exports(&self.reader, name)
    }

    /// The descriptors of the notes in its note segments that have Tenon as their owner and this
    /// type.
    pub fn notes(&self, kind: u32) -> Result<Vec<Vec<u8>>, FileError> {
        let segments = self.segments.iter().filter(|it| it.p_type.get(LE) == elf::PT_NOTE);
        let parts = segments.map(|it| range(it.p_offset.get(LE), it.p_filesz.get(LE)));
        notes::find(&self.reader, parts, kind)
    }

    /// Whether a section has such a note. That explains a file whose segments have none.
    pub fn has_note_section(&self, kind: u32) -> bool {
        let sections = self.reader.sections(&self.header);
        let sections = sections.iter().filter(|it| it.sh_type.get(LE) == elf::SHT_NOTE);
        let parts = sections.map(|it| range(it.sh_offset.get(LE), it.sh_size.get(LE)));
        let parts = parts.filter(|part| part.start < part.end && part.end <= self.reader.length);
        notes::find(&self.reader, parts, kind).is_ok_and(|found| !found.is_empty())
    }

    /// Why a dynamic loader other than this machine's, or under another policy, may refuse it.
    pub fn hazards(&self) -> Result<Vec<Hazard>, FileError> {
        hazards::find(&self.reader, self.header.e_machine.get(LE), &self.segments, &self.dynamic)
    }
}

/// An empty part may state any offset.
fn range(offset: u64, size: u64) -> Range<u64> {
    if size == 0 { 0..0 } else { offset..offset.saturating_add(size) }
}
