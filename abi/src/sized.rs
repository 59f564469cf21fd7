//! Reading and writing structs whose size the other side chose.

/// Keeps `Growable` to this crate's structs: it cannot be named outside.
pub trait Sealed {}

/// A struct that begins with its `size`, and so may be shorter or longer on the other side.
///
/// Its `Default` is all zero but for `size`.
pub trait Growable: Copy + Default + Sealed {
    /// The fewest bytes that any version may state.
    const MIN_SIZE: u32;

    /// Reads the fields that both sides know; the rest are zero, and `size` is the bytes read.
    /// Gives `None` if `from` states less than [`Self::MIN_SIZE`].
    ///
    /// # Safety
    ///
    /// `from` is aligned, and readable for as many bytes as its `size` states, and at least 4.
    #[inline]
    unsafe fn read_from(from: *const Self) -> Option<Self> {
        // SAFETY: the caller vouches for the stated size. Every field is valid when zero.
        unsafe {
            let stated = from.cast::<u32>().read();
            if stated as usize == size_of::<Self>() {
                return Some(from.read());
            }
            let mut value = Self::default();
            copy_common(from, &raw mut value, stated).then_some(value)
        }
    }

    /// Writes the fields that both sides know, and sets `size` to the bytes written. Writes
    /// nothing and gives `false` if `to` states less than [`Self::MIN_SIZE`].
    ///
    /// # Safety
    ///
    /// `to` is aligned, and writable for as many bytes as its `size` states, and at least 4.
    unsafe fn write_to(&self, to: *mut Self) -> bool {
        // SAFETY: the caller vouches for the stated size.
        unsafe { copy_common(self, to, to.cast::<u32>().read()) }
    }
}

/// # Safety
///
/// Both pointers are valid for the lesser of `stated` and `size_of::<T>()` bytes.
unsafe fn copy_common<T: Growable>(from: *const T, to: *mut T, stated: u32) -> bool {
    if stated < T::MIN_SIZE {
        return false;
    }
    // Rounded down so that a size which ends inside a field cannot yield half a pointer.
    let common = size_of::<T>().min(stated as usize) & !(align_of::<T>() - 1);
    // SAFETY: `common` is within both structs, and covers `size`.
    unsafe {
        to.cast::<u8>().copy_from_nonoverlapping(from.cast(), common);
        to.cast::<u32>().write(common as u32);
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PoolStats, Services};

    #[test]
    fn a_shorter_struct_reads_as_zero_past_its_end() {
        let theirs = Services { size: 12, abi_minor: 7, context: 8 as _, ..Services::default() };
        // SAFETY: `theirs` is longer than it states.
        let ours = unsafe { Services::read_from(&theirs) }.unwrap();
        assert_eq!((ours.size, ours.abi_minor, ours.context.is_null()), (8, 7, true));
    }

    #[test]
    fn a_longer_struct_is_written_only_as_far_as_we_know_it() {
        let mut theirs = [u32::MAX; 10];
        theirs[0] = 40;
        let ours = PoolStats { limit: 3, ..PoolStats::default() };
        // SAFETY: `theirs` has the 40 bytes that it states.
        assert!(unsafe { ours.write_to(theirs.as_mut_ptr().cast()) });
        assert_eq!(theirs, [32, 3, 0, 0, 0, 0, 0, 0, u32::MAX, u32::MAX]);
    }

    #[test]
    fn a_struct_shorter_than_any_version_is_refused() {
        let mut theirs = PoolStats { size: 28, limit: 9, ..PoolStats::default() };
        // SAFETY: `theirs` is longer than it states.
        unsafe {
            assert!(PoolStats::read_from(&theirs).is_none());
            assert!(!PoolStats::default().write_to(&mut theirs));
        }
        assert_eq!((theirs.size, theirs.limit), (28, 9));
    }
}
