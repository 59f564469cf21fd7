//! One call into a plugin as a line of text, for the kit's and the runtime's call traces.
//!
//! ```text
//! memory_alloc(device=0x55d0c8, kind=0, length=64, flags=0) -> OK, address=0x7f1040
//! ```
//!
//! A [`Record`] is plain data, so it can be made for every call, kept in shared memory, and
//! formatted only if it is wanted.

mod info;

use std::ffi::{c_char, c_void};
use std::fmt;

use tenon_abi::{
    DeviceOptions, ENTRY_POINT, Error, KernelDesc, LaunchDesc, Status, parameter_names, status,
};

use info::Info;

const MOST_ARGUMENTS: usize = 12;

/// How an argument is shown. These are numbers and not an enum, so that any bytes are a `Record`.
mod kind {
    pub const NUMBER: u8 = 1;
    pub const POINTER: u8 = 2;
    pub const TEXT: u8 = 3;
    pub const OPTIONS: u8 = 4;
    pub const KERNEL: u8 = 5;
    pub const LAUNCH: u8 = 6;
    pub const OUT_U32: u8 = 7;
    pub const OUT_U64: u8 = 8;
    pub const OUT_I64: u8 = 9;
    pub const OUT_HANDLE: u8 = 10;
    pub const OUT_PLATFORM_INFO: u8 = 11;
    pub const OUT_DEVICE_INFO: u8 = 12;
    pub const OUT_MEMORY_INFO: u8 = 13;
    pub const OUT_KERNEL_INFO: u8 = 14;
    pub const OUT_POOL_STATS: u8 = 15;
}

/// A call, with its result once it has returned.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    slot: [u8; 32],
    kinds: [u8; MOST_ARGUMENTS],
    words: [u64; MOST_ARGUMENTS],
    /// The fields of the one struct that a slot may take.
    fields: [u64; 9],
    /// The start of the one name that a slot may take, and that name's length.
    text: ([u8; 48], usize),
    /// The one struct that a slot may fill.
    info: Info,
    status: Status,
    returned: u8,
}

impl Record {
    /// Notes a call that is about to be made, given its arguments but for `error` as a tuple.
    ///
    /// # Safety
    ///
    /// Each name ends in a NUL, and each sized struct is as long as it states.
    pub unsafe fn new(slot: &str, arguments: impl Arguments) -> Self {
        let mut record = Self {
            slot: cut(slot.as_bytes()),
            kinds: [0; MOST_ARGUMENTS],
            words: [0; MOST_ARGUMENTS],
            fields: [0; 9],
            text: ([0; 48], 0),
            info: Info::EMPTY,
            status: status::OK,
            returned: 0,
        };
        // SAFETY: the caller makes the same promise.
        unsafe { arguments.note(&mut record) };
        record
    }

    /// Notes the result, and after a success the numbers, handles and struct that the call gave.
    ///
    /// # Safety
    ///
    /// The call's outputs are still there. It is called once.
    pub unsafe fn finish(&mut self, status: Status) {
        (self.status, self.returned) = (status, 1);
        for (&kind, word) in self.kinds.iter().zip(&mut self.words) {
            if kind >= kind::OUT_U32 && status == status::OK && *word != 0 {
                let output = std::ptr::with_exposed_provenance::<u64>(*word as usize);
                // SAFETY: the caller vouches for the output, whose type `kind` tells.
                unsafe {
                    match kind {
                        kind::OUT_U32 => *word = (*output.cast::<u32>()).into(),
                        kind::OUT_PLATFORM_INFO.. => self.info.note_contents(output.cast()),
                        _ => *word = *output,
                    }
                }
            }
        }
    }

    /// The slot that was called.
    pub fn slot(&self) -> &str {
        let name = self.slot.split(|&byte| byte == 0).next().unwrap_or_default();
        str::from_utf8(name).unwrap_or("?")
    }

    /// Whether [`finish`](Self::finish) has been called.
    pub fn has_returned(&self) -> bool {
        self.returned != 0
    }

    fn write_value(&self, f: &mut fmt::Formatter<'_>, name: &str, index: usize) -> fmt::Result {
        let (word, [flags, a, b, c, d, e, g, h, i]) = (self.words[index], self.fields);
        let (text, length) = &self.text;
        let text = text[..text.len().min(*length)].escape_ascii();
        let more = if *length > self.text.0.len() { "..." } else { "" };
        match self.kinds[index] {
            kind::POINTER | kind::OUT_HANDLE if word == 0 => f.write_str("null"),
            kind::POINTER | kind::OUT_HANDLE => write!(f, "{word:#x}"),
            kind::TEXT => write!(f, "\"{text}\"{more}"),
            kind::OPTIONS => write!(f, "{{flags={flags}, stream_limit={a}}}"),
            kind::KERNEL => write!(
                f,
                "{{flags={flags}, name=\"{text}\"{more}, param_count={a}, args_size={b}}}"
            ),
            kind::LAUNCH => write!(
                f,
                "{{flags={flags}, grid={a}x{b}x{c}, block={d}x{e}x{g}, shared_size={h}, args_size={i}}}"
            ),
            kind::OUT_I64 => write!(f, "{}", word as i64),
            kind @ kind::OUT_PLATFORM_INFO.. => self.info.write(f, kind),
            _ if matches!(name, "to" | "from" | "address") => write!(f, "{word:#x}"),
            _ => write!(f, "{word}"),
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slot = self.slot();
        let write = |f: &mut fmt::Formatter<'_>, separator: &str, index: usize| {
            let name = match slot {
                ENTRY_POINT => ["host", "plugin"].into_iter().nth(index),
                _ => parameter_names(slot).nth(index),
            };
            let name = name.unwrap_or_default();
            write!(f, "{separator}{name}{}", if name.is_empty() { "" } else { "=" })?;
            self.write_value(f, name, index)
        };
        let arguments = || (0..MOST_ARGUMENTS).filter(|&index| self.kinds[index] != 0);
        let is_output = |&index: &usize| self.kinds[index] >= kind::OUT_U32;

        write!(f, "{slot}(")?;
        for index in arguments().filter(|index| !is_output(index)) {
            write(f, if index == 0 { "" } else { ", " }, index)?;
        }
        match status::name(self.status) {
            _ if !self.has_returned() => return f.write_str(") has not returned"),
            Some(name) => write!(f, ") -> {name}")?,
            None => write!(f, ") -> unknown status {}", self.status)?,
        }
        let mut outputs = arguments().filter(is_output).filter(|_| self.status == status::OK);
        outputs.try_for_each(|index| write(f, ", ", index))
    }
}

fn cut<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let (mut start, length) = ([0; N], bytes.len().min(N));
    start[..length].copy_from_slice(&bytes[..length]);
    start
}

/// One argument of a slot.
pub trait Argument: Copy {
    /// Gives how to show it and its bits, and copies what it points to into `record`.
    ///
    /// # Safety
    ///
    /// As for [`Record::new`].
    unsafe fn note(self, record: &mut Record) -> (u8, u64);
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Argument for $type {
            unsafe fn note(self, _: &mut Record) -> (u8, u64) {
                (kind::NUMBER, self.into())
            }
        }
    )*};
}
numbers!(u8 u32 u64);

/// The type tells what a pointer is. Comparing sizes cannot, and naming every type in an `impl`
/// would leave out those of extensions.
fn is<T: 'static, U: 'static>() -> bool {
    std::any::TypeId::of::<T>() == std::any::TypeId::of::<U>()
}

impl<T: 'static> Argument for *mut T {
    unsafe fn note(self, record: &mut Record) -> (u8, u64) {
        if let Some(kind) = info::kind_of::<T>().filter(|_| !self.is_null()) {
            // SAFETY: the caller vouches for each sized struct.
            unsafe { record.info.note_capacity(self.cast()) };
            return (kind, self.expose_provenance() as u64);
        }
        let kind = match () {
            () if is::<T, u32>() => kind::OUT_U32,
            () if is::<T, u64>() => kind::OUT_U64,
            () if is::<T, i64>() => kind::OUT_I64,
            () if std::any::type_name::<T>().starts_with('*') => kind::OUT_HANDLE,
            () => kind::POINTER,
        };
        (kind, self.expose_provenance() as u64)
    }
}

impl<T: 'static> Argument for *const T {
    unsafe fn note(self, record: &mut Record) -> (u8, u64) {
        let mut note_text = |start: *const c_char| {
            // SAFETY: the caller vouches for each name.
            let text = (!start.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(start) });
            let text = text.unwrap_or_default().to_bytes();
            record.text = (cut(text), text.len());
        };
        // SAFETY: the caller vouches for each description.
        let kind = unsafe {
            if is::<T, c_char>() {
                note_text(self.cast());
                kind::TEXT
            } else if let Some(it) = whole::<T, DeviceOptions>(self) {
                record.fields[..2].copy_from_slice(&[it.flags, it.stream_limit].map(u64::from));
                kind::OPTIONS
            } else if let Some(it) = whole::<T, KernelDesc>(self) {
                note_text(it.name);
                let fields = [it.flags, it.param_count, it.args_size];
                record.fields[..3].copy_from_slice(&fields.map(u64::from));
                kind::KERNEL
            } else if let Some(it) = whole::<T, LaunchDesc>(self) {
                let ([a, b, c], [x, y, z]) = (it.grid, it.block.map(u64::from));
                let [flags, shared, args] = [it.flags, it.shared_size, it.args_size].map(u64::from);
                record.fields = [flags, a, b, c, x, y, z, shared, args];
                kind::LAUNCH
            } else {
                kind::POINTER
            }
        };
        (kind, self.addr() as u64)
    }
}

/// The sized struct at `pointer`, if it is a `U` and has all of that type's fields.
///
/// # Safety
///
/// A `U` there is as long as it states.
unsafe fn whole<T: 'static, U: Copy + 'static>(pointer: *const T) -> Option<U> {
    let is_one = is::<T, U>() && !pointer.is_null();
    // SAFETY: every sized struct starts with its size.
    unsafe {
        (is_one && *pointer.cast::<u32>() as usize >= size_of::<U>()).then(|| *pointer.cast())
    }
}

/// A function that the host gives a plugin to call back.
impl Argument for unsafe extern "C" fn(*mut c_void) {
    unsafe fn note(self, _: &mut Record) -> (u8, u64) {
        (kind::POINTER, self as usize as u64)
    }
}

/// The arguments of a slot but for `error`, as a tuple.
pub trait Arguments: Copy {
    /// Copies them into `record`.
    ///
    /// # Safety
    ///
    /// As for [`Record::new`].
    unsafe fn note(self, record: &mut Record);
}

/// A function of a plugin that takes `error` last and gives a status.
pub trait Slot: Copy {
    /// Its other parameters, as a tuple.
    type Arguments: Copy;

    /// Calls it.
    ///
    /// # Safety
    ///
    /// The arguments are as the slot demands.
    unsafe fn call(self, arguments: Self::Arguments, error: *mut Error) -> Status;
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($index:tt $type:ident)*] $next_index:tt $next:ident $($rest:tt)*) => {
        impl<$($type: Argument,)* $next: Argument> Arguments for ($($type,)* $next,) {
            unsafe fn note(self, record: &mut Record) {
                // SAFETY: the caller makes the same promise.
                let noted = unsafe { [$(self.$index.note(record),)* self.$next_index.note(record)] };
                for (index, (kind, word)) in noted.into_iter().enumerate() {
                    (record.kinds[index], record.words[index]) = (kind, word);
                }
            }
        }
        impl<$($type: Copy,)* $next: Copy> Slot
            for unsafe extern "C" fn($($type,)* $next, *mut Error) -> Status
        {
            type Arguments = ($($type,)* $next,);

            #[inline]
            unsafe fn call(self, arguments: Self::Arguments, error: *mut Error) -> Status {
                // SAFETY: the caller makes the same promise.
                unsafe { self($(arguments.$index,)* arguments.$next_index, error) }
            }
        }
        tuples!([$($index $type)* $next_index $next] $($rest)*);
    };
}
tuples!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H);

#[cfg(test)]
mod tests {
    use std::ptr::{null_mut, without_provenance_mut};

    use tenon_abi::{Device, DeviceInfo, Kernel, Module, PoolStats, Stream};

    use super::*;

    const DEVICE: *mut Device = without_provenance_mut(0xd0);

    fn line(slot: &str, arguments: impl Arguments, status: Option<Status>) -> String {
        // SAFETY: each test passes whole structs, and outputs that outlive this.
        unsafe {
            let mut record = Record::new(slot, arguments);
            status.into_iter().for_each(|status| record.finish(status));
            record.to_string()
        }
    }

    #[test]
    fn outputs_are_shown_only_after_a_success() {
        let mut address = 0x7f00_u64;
        let arguments = (DEVICE, 1_u32, 64_u64, 0_u32, &raw mut address);
        let call = "memory_alloc(device=0xd0, kind=1, length=64, flags=0)";
        let ends = [
            (Some(status::OK), "-> OK, address=0x7f00"),
            (Some(status::OUT_OF_MEMORY), "-> OUT_OF_MEMORY"),
            (Some(-3), "-> unknown status -3"),
            (None, "has not returned"),
        ];
        for (status, end) in ends {
            assert_eq!(line("memory_alloc", arguments, status), format!("{call} {end}"));
        }
    }

    #[test]
    fn a_description_is_spelt_out_unless_it_is_cut_short() {
        let mut desc = LaunchDesc { grid: [2, 3, 4], block: [5, 6, 7], ..LaunchDesc::default() };
        let launch = |desc: *const LaunchDesc| {
            line("launch", (DEVICE, null_mut::<Stream>(), null_mut::<Kernel>(), desc), None)
        };
        assert!(launch(&desc).contains("stream=null, kernel=null, desc={flags=0, grid=2x3x4, "));
        desc.size = 8;
        assert!(launch(&desc).contains("desc=0x"));
    }

    #[test]
    fn a_struct_is_shown_as_far_as_it_was_filled_and_had_room() {
        let call = |capacity, size| {
            let mut stats = PoolStats { size: capacity, ..PoolStats::default() };
            let stats = &raw mut stats;
            // SAFETY: the struct is at least as long as its capacity.
            unsafe {
                let mut record = Record::new("pool_stats", (DEVICE, stats));
                *stats = PoolStats { size, limit: 4, streams: 2, ..*stats };
                record.finish(status::OK);
                record.to_string()
            }
        };
        let start = "pool_stats(device=0xd0) -> OK, stats=";
        assert_eq!(call(32, 12), format!("{start}{{size=12, limit=4, streams=2}}"));
        assert_eq!(call(8, 999), format!("{start}{{size=999, limit=4}}"));
    }

    #[test]
    fn a_devices_text_is_escaped_and_needs_no_terminator() {
        let mut info = DeviceInfo { max_block: [4, 5, 6], ..DeviceInfo::default() };
        (info.uuid[0], info.pci_address, info.name[0]) = (0xab, [b'p' as _; 32], b'\n' as _);
        let line = line("device_info", (DEVICE, 0_u32, &raw mut info), Some(status::OK));
        let (zeros, text) = ("0".repeat(30), "p".repeat(32));
        let end = format!(r#"uuid=ab{zeros}, pci_address="{text}", architecture="", name="\n""#);
        assert!(line.contains("max_block=4x5x6, ") && line.contains(&end), "{line}");
    }

    #[test]
    fn a_name_is_escaped_and_cut() {
        let name = std::ffi::CString::new(format!("\n{}", "k".repeat(99))).unwrap();
        let desc = KernelDesc { name: name.as_ptr(), ..KernelDesc::default() };
        let mut kernel = without_provenance_mut::<Kernel>(0xe0);
        let arguments = (DEVICE, null_mut::<Module>(), &raw const desc, &raw mut kernel);
        let line = line("kernel_open", arguments, Some(status::OK));
        assert!(line.contains(&format!("name=\"\\n{}\"...,", "k".repeat(47))), "{line}");
        assert!(line.ends_with("-> OK, kernel=0xe0"), "{line}");
    }

    #[test]
    fn only_a_standard_extensions_slot_has_named_arguments() {
        let free = line("managed_free", (DEVICE, 16_u64), Some(status::OK));
        assert_eq!(free, "managed_free(device=0xd0, address=0x10) -> OK");
        assert_eq!(line("acme", (DEVICE, 7_u32), Some(status::OK)), "acme(0xd0, 7) -> OK");
    }
}
