//! The first half of the gate: whether a file is a plugin at all, whatever the host.

use tenon_abi::{ENTRY_POINT, NOTE_TYPE};
use tenon_formats::plugin::{
    Bootstrap, FileError, ManifestError, RUNTIME_NOTE_TYPE, RuntimeInfo, SharedObject,
};

use crate::{Code, Reason};

/// Every plugin for LLVM's libomptarget exported one of these, until LLVM 19 linked them in.
const LLVM_ENTRY_POINTS: [&str; 3] =
    ["__tgt_rtl_number_of_devices", "__tgt_rtl_is_valid_binary", "__tgt_rtl_init_device"];

impl From<FileError> for Reason {
    fn from(error: FileError) -> Self {
        let reason = |code| Self::new(code, error.to_string());
        match error {
            FileError::Io(_) => reason(Code::Damaged),
            FileError::Dangling(_) => {
                reason(Code::NotAPlugin).advise("remove the link, or install its target")
            }
            FileError::OtherKind(_) => reason(Code::NotAPlugin),
            FileError::Unsupported(_) => reason(Code::WrongMachine),
            FileError::DebugOnly => reason(Code::DebugFile),
            FileError::Truncated { .. } | FileError::Malformed(_) => {
                reason(Code::Damaged).advise("install it again")
            }
            FileError::PastLimit { .. } => reason(Code::Damaged),
            FileError::NoteTooLarge(_) => reason(Code::BadManifest),
        }
    }
}

impl From<ManifestError> for Reason {
    fn from(error: ManifestError) -> Self {
        Self::new(Code::BadManifest, format!("has a bad manifest: {error}"))
            .advise("build it again with the manifest macro")
    }
}

/// A file's manifests, of which there is at least one, or what the file is instead.
pub fn manifests(object: &SharedObject) -> Result<Vec<Result<Bootstrap, ManifestError>>, Reason> {
    let notes = object.notes(NOTE_TYPE)?;
    if !notes.is_empty() {
        return Ok(notes.iter().map(|note| Bootstrap::parse(note)).collect());
    }
    let reason = |message: &str| Reason::new(Code::NotAPlugin, message);
    if object.has_note_section(NOTE_TYPE) {
        return Err(reason("has its manifest in a section, but outside every PT_NOTE segment")
            .advise("link it again, with the note allocated; a tool that edits program headers, such as an old patchelf, may have moved it"));
    }
    if object.exports(ENTRY_POINT)? {
        return Err(reason("exports the entry point, but has no manifest")
            .advise("add TENON_MANIFEST to its source, and keep its notes when stripping it"));
    }
    for name in LLVM_ENTRY_POINTS {
        if object.exports(name)? {
            return Err(reason("is a plugin for LLVM's old libomptarget interface (__tgt_rtl_*)")
                .advise("install a Tenon plugin for that device instead"));
        }
    }
    Err(reason("is a shared object with no Tenon manifest"))
}

/// What a file offers to plugins, if it is a runtime.
pub fn runtime_info(object: &SharedObject) -> Result<Option<RuntimeInfo>, Reason> {
    let info = object.notes(RUNTIME_NOTE_TYPE)?.first().map(|note| RuntimeInfo::parse(note));
    info.transpose()
        .map_err(|error| Reason::new(Code::BadManifest, format!("has a bad runtime note: {error}")))
}
