//! Reads a plugin or an image in pieces, so that a run can be stopped in the middle of a large one.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::Error;

const PIECE: u64 = 256 << 10;

fn copy(path: &Path, to: &mut impl Write, is_stopped: impl Fn() -> bool) -> Result<(), Error> {
    let unreadable = |error| Error::Read(path.to_owned(), error);
    // Every check reads it again, which a pipe would not allow.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(unreadable(io::Error::other("it is not a regular file")));
    }
    let file = File::open(path).map_err(unreadable)?;
    while io::copy(&mut (&file).take(PIECE), to).map_err(unreadable)? > 0 {
        if is_stopped() {
            return Err(Error::Interrupted);
        }
    }
    Ok(())
}

pub(super) fn read(path: &Path, is_stopped: impl Fn() -> bool) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    copy(path, &mut bytes, is_stopped).map(|()| bytes)
}

pub(super) fn sha256(path: &Path, is_stopped: impl Fn() -> bool) -> Result<String, Error> {
    let mut hash = Sha256::new();
    copy(path, &mut hash, is_stopped).map(|()| format!("{:x}", hash.finalize()))
}
