//! The part of a launch that both vendors treat alike.

use std::ffi::c_void;
use std::slice;

use crate::code::{self, Result, require};
use crate::{Function, Handle, Hardware, State, Work, abort, misuse};

/// The geometry of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The blocks on each axis.
    pub grid: [u32; 3],
    /// The threads on each axis of a block.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub shared: u32,
}

impl Shape {
    /// The threads in a block.
    pub fn block_threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    /// Whether no dimension is zero or past the device's limit.
    pub fn fits(&self, device: &Hardware) -> bool {
        let sizes = self.grid.into_iter().chain(self.block);
        let limits = device.max_grid.into_iter().chain(device.max_block);
        sizes.zip(limits).all(|(size, limit)| (1..=limit).contains(&size))
            && self.block_threads() <= Hardware::BLOCK_THREADS
    }
}

/// A launch's arguments, in whichever form they came.
#[derive(Debug)]
pub enum Arguments {
    /// Neither form was given.
    Absent,
    /// `kernelParams`, packed by the kernel's layout.
    Listed(Vec<u8>),
    /// The buffer in `extra`.
    Packed(Vec<u8>),
}

impl Arguments {
    /// Captures the arguments. `extra` must be in HIP's fixed order, and end with the tag `end`.
    ///
    /// # Safety
    ///
    /// `listed` and `extra` are null, or as the vendor's launch call documents them.
    pub unsafe fn capture(
        function: &Function,
        listed: *const *const c_void,
        extra: *const usize,
        end: usize,
    ) -> Result<Self> {
        require(listed.is_null() || extra.is_null(), code::INVALID_VALUE)?;
        if !listed.is_null() {
            let mut packed = vec![0; function.arguments_size()];
            for (index, param) in function.params.iter().enumerate() {
                // SAFETY: there is a pointer to a value for each of the kernel's parameters.
                let value =
                    unsafe { slice::from_raw_parts((*listed.add(index)).cast(), param.len()) };
                packed[param.clone()].copy_from_slice(value);
            }
            return Ok(Self::Listed(packed));
        }
        // SAFETY: a word is read only if the tags before it say that the list goes on.
        let word = |index| unsafe { *extra.add(index) };
        if extra.is_null() || word(0) == end {
            return Ok(Self::Absent);
        }
        require(word(0) == 1 && word(2) == 2, code::INVALID_VALUE)?;
        if word(4) != end {
            misuse!("`extra` ends with the tag {}, where this vendor's is {end}", word(4));
        }
        // SAFETY: the tag 2 is followed by a pointer to the buffer's size.
        let size = unsafe { *(word(3) as *const usize) };
        if size == 0 {
            return Ok(Self::Packed(Vec::new()));
        }
        require(word(1) != 0, code::INVALID_VALUE)?;
        // SAFETY: the tag 1 is followed by a pointer to a buffer of that size.
        Ok(Self::Packed(unsafe { slice::from_raw_parts(word(1) as _, size) }.to_vec()))
    }
}

impl State {
    /// Queues a kernel on a resolved stream, once the vendor's checks have passed.
    pub fn launch(
        &mut self,
        stream: Handle,
        function: &Function,
        shape: Shape,
        arguments: Vec<u8>,
    ) -> Result {
        require(function.context == self.streams[&stream].context, code::INVALID_HANDLE)?;
        let Some(entry) = function.entry else {
            abort(format_args!("no host build of the kernel `{}` was supplied", function.name));
        };
        self.enqueue(stream, Work::Launch { module: function.module, entry, shape, arguments })
    }
}
