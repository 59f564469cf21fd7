//! Each kernel's name with its packed arguments. The C sources say what the kernels do.

use std::ffi::CString;

use tenon_abi::{PARAM_POINTER, PARAM_SHARED, PARAM_VALUE, Param};

/// Enough to open a kernel and to launch it once.
#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    pub name: CString,
    pub params: Vec<Param>,
    /// Laid out as a C struct, with its padding at the end.
    pub args: Vec<u8>,
    alignment: usize,
}

impl Invocation {
    /// A kernel with no parameters so far.
    pub fn named(name: &str) -> Self {
        let name = CString::new(name).expect("the kit's names have no NUL");
        Self { name, params: Vec::new(), args: Vec::new(), alignment: 1 }
    }

    fn push(mut self, kind: u32, bytes: &[u8], alignment: usize) -> Self {
        let end = self.params.last().map_or(0, |last| (last.offset + last.length) as usize);
        let offset = end.next_multiple_of(alignment);
        self.params.push(Param { kind, offset: offset as u32, length: bytes.len() as u32 });
        self.alignment = self.alignment.max(alignment);
        self.args.resize(offset, 0);
        self.args.extend_from_slice(bytes);
        self.args.resize(self.args.len().next_multiple_of(self.alignment), 0);
        self
    }

    /// Leaves out the padding after the last parameter, as a host may.
    pub fn unpadded(mut self) -> Self {
        let ends = self.params.iter().map(|param| (param.offset + param.length) as usize);
        self.args.truncate(ends.max().unwrap_or(0));
        self
    }

    fn pointer(self, address: u64) -> Self {
        self.push(PARAM_POINTER, &address.to_le_bytes(), 8)
    }

    /// The low `length` bytes of `value`.
    fn scalar(self, value: impl Into<u64>, length: usize) -> Self {
        self.push(PARAM_VALUE, &value.into().to_le_bytes()[..length], length)
    }
}

pub(crate) fn nothing() -> Invocation {
    Invocation::named("kit_nothing")
}

pub(crate) fn store(out: u64, value: u16) -> Invocation {
    Invocation::named("kit_store").pointer(out).scalar(value, 2)
}

/// The function that copies `words`, 8 bytes to a parameter, to `out`.
pub(crate) fn function(out: u64, words: &[u8]) -> Invocation {
    let call = Invocation::named(&format!("kit_words_{}", 1 + words.len() / 8)).pointer(out);
    words.chunks(8).fold(call, |call, word| call.push(PARAM_VALUE, word, 8))
}

/// What `kit_store` adds to its value in the second module.
pub(crate) const SECOND_STORE_ADDS: u32 = 0x20000;

/// One step of `kit_mix`: each word becomes `word * factor + term`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub factor: u32,
    pub term: u32,
}

impl Step {
    /// Does to `bytes` what the kernel does.
    pub fn apply(self, bytes: &mut [u8]) {
        for word in bytes.chunks_exact_mut(4) {
            let old = u32::from_le_bytes([word[0], word[1], word[2], word[3]]);
            let new = old.wrapping_mul(self.factor).wrapping_add(self.term);
            word.copy_from_slice(&new.to_le_bytes());
        }
    }
}

pub(crate) fn mix(to: u64, from: u64, step: Step, words: u64) -> Invocation {
    let call = Invocation::named("kit_mix").pointer(to).pointer(from);
    call.scalar(step.factor, 4).scalar(step.term, 4).scalar(words, 8)
}

pub(crate) fn count(counts: u64, threads: u64, grid: [u64; 3], block: [u32; 3]) -> Invocation {
    let call = Invocation::named("kit_count").pointer(counts).scalar(threads, 8);
    let call = grid.into_iter().fold(call, |call, blocks| call.scalar(blocks, 8));
    block.into_iter().fold(call, |call, threads| call.scalar(threads, 4))
}

/// The lengths of the values that `kit_scalars` takes, in order.
pub(crate) const SCALAR_LENGTHS: [usize; 8] = [1, 8, 2, 4, 1, 1, 4, 2];

pub(crate) fn scalars(out: u64, values: [u64; 8]) -> Invocation {
    let value = |call: Invocation, index: usize| call.scalar(values[index], SCALAR_LENGTHS[index]);
    (6..8).fold((0..6).fold(Invocation::named("kit_scalars"), value).pointer(out), value)
}

/// The lengths of the value and the four fields that `kit_struct` takes, in order.
pub(crate) const RECORD_LENGTHS: [usize; 5] = [1, 1, 8, 2, 4];

pub(crate) fn record(out: u64, values: [u64; 5]) -> Invocation {
    let value = |call: Invocation, index: usize| call.scalar(values[index], RECORD_LENGTHS[index]);
    let fields = (1..5).fold(Invocation::named(""), value);
    value(Invocation::named("kit_struct"), 0).push(PARAM_VALUE, &fields.args, 8).pointer(out)
}

/// Stores `value` at `address`, and at the address that lies at `stored`.
pub(crate) fn follow(value: u32, address: u64, stored: u64) -> Invocation {
    let link = Invocation::named("").scalar(value, 4).scalar(address, 8);
    Invocation::named("kit_follow").push(PARAM_VALUE, &link.args, 8).pointer(stored)
}

/// The sizes for which there may be a `kit_args_N`, largest first.
pub(crate) const ARGS_SIZES: [u32; 4] = [32768, 4096, 1024, 256];

pub(crate) fn args(out: u64, payload: &[u8]) -> Invocation {
    let name = format!("kit_args_{}", payload.len() + 8);
    Invocation::named(&name).pointer(out).push(PARAM_VALUE, payload, 8)
}

pub(crate) fn shared(kept: u64, size: u32) -> Invocation {
    let mut call = Invocation::named("kit_shared").pointer(kept).scalar(size, 4);
    call.params.push(Param { kind: PARAM_SHARED, offset: 0, length: 0 });
    call
}

pub(crate) fn wait(flags: u64, looks: u64) -> Invocation {
    Invocation::named("kit_wait").pointer(flags).scalar(looks, 8)
}

pub(crate) fn fault() -> Invocation {
    Invocation::named("kit_fault").scalar(1u32, 4)
}

pub(crate) fn bump(index: u32) -> Invocation {
    Invocation::named("kit_bump").scalar(index, 4)
}

/// How many blocks `kit_sample` counts at most.
pub(crate) const SAMPLES: u64 = 64;

pub(crate) fn sample(counts: u64, blocks: u64, shift: u32) -> Invocation {
    Invocation::named("kit_sample").pointer(counts).scalar(blocks, 8).scalar(shift, 4)
}

pub(crate) fn odd(out: u64, bytes: &[u8; 13]) -> Invocation {
    let parts = [&bytes[..1], &bytes[1..4], &bytes[4..]];
    let call = Invocation::named("kit_odd").pointer(out);
    parts.into_iter().fold(call, |call, part| call.push(PARAM_VALUE, part, 1))
}

pub(crate) fn many(out: u64, bytes: &[u8; 15]) -> Invocation {
    let call = Invocation::named("kit_many").pointer(out);
    bytes.iter().fold(call, |call, &byte| call.scalar(byte, 1))
}

/// The lengths for which there may be a `kit_names_N`, longest first.
pub(crate) const NAME_LENGTHS: [usize; 2] = [1000, 200];

/// The name of a kernel or a global that has this length, and this last letter.
pub(crate) fn long_name(length: usize, last: char) -> String {
    format!("kit_name_{}{last}", "x".repeat(length - 10))
}

pub(crate) fn long_named(name: &str, out: u64) -> Invocation {
    Invocation::named(name).pointer(out)
}
