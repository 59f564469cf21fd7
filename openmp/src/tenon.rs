//! The calls that we make to `libtenon.so.1`. All of them block, and a failure is its message.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, null_mut};

use tenon_abi::{self as abi, LaunchDesc, Status};
use tenon_capi_sys as sys;

pub type Result<T> = std::result::Result<T, String>;

/// The version of the C API that these calls need.
const TARGET: (u16, u16) = (1, 0);

#[inline]
fn call(function: impl FnOnce(*mut abi::Error) -> Status) -> Result<()> {
    const CAPACITY: usize = 1024;
    let mut buffer = [MaybeUninit::<c_char>::uninit(); CAPACITY];
    buffer[0].write(0);
    let message = buffer.as_mut_ptr().cast();
    let mut error = abi::Error { capacity: CAPACITY as u32, message, ..Default::default() };
    match function(&raw mut error) {
        abi::status::OK => Ok(()),
        // SAFETY: the buffer holds a NUL, ours or the runtime's, and nothing unwritten before it.
        _ => Err(unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned()),
    }
}

macro_rules! handle {
    ($name:ident($raw:ty)) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name(*mut $raw);
        // SAFETY: it is a number that the runtime checks, on any thread.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
    };
}

handle!(Device(abi::Device));
handle!(Program(sys::Program));
handle!(Module(abi::Module));
handle!(Kernel(abi::Kernel));

/// Starts the runtime, for good, and gives the CPU plugin's devices. No other plugin is loaded.
pub fn cpu_devices() -> Result<Vec<Device>> {
    const MOST: usize = 256;
    // SAFETY: it takes only the error.
    call(|error| unsafe { sys::tenon_init(TARGET.0, TARGET.1, error) })?;
    let (mut handles, mut count) = ([null_mut(); MOST], 0);
    // SAFETY: the array has the stated capacity.
    call(|error| unsafe {
        sys::tenon_devices(c"cpu".as_ptr(), handles.as_mut_ptr(), MOST as u32, &mut count, error)
    })?;
    Ok(handles.into_iter().take(count as usize).map(Device).collect())
}

/// A plain function, called once with these words as its arguments.
#[inline]
fn single_call(words: &[u64]) -> LaunchDesc {
    LaunchDesc {
        grid: [1; 3],
        block: [1; 3],
        args: words.as_ptr().cast(),
        args_size: size_of_val(words) as _,
        ..Default::default()
    }
}

impl Device {
    pub fn raw(self) -> *mut c_void {
        self.0.cast()
    }

    pub fn describe(self) -> Result<abi::DeviceInfo> {
        let mut info = abi::DeviceInfo::default();
        // SAFETY: `info` has the size that it states.
        call(|error| unsafe { sys::tenon_device_describe(self.0, &mut info, error) })?;
        Ok(info)
    }

    pub fn allocate(self, kind: u32, length: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the output is writable.
        call(|error| unsafe {
            sys::tenon_memory_alloc(self.0, kind, length as u64, 0, &mut address, error)
        })?;
        Ok(address)
    }

    /// # Safety
    /// Nothing uses the allocation any more.
    pub unsafe fn free(self, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_memory_free(self.0, address, error) })
    }

    /// The kind of memory, if a range lies in one of the device's allocations or globals.
    pub fn kind_of(self, address: u64, length: usize) -> Option<u32> {
        let (mut kind, mut start, mut size) = (0, 0, 0);
        // SAFETY: each output is writable.
        let status = unsafe {
            sys::tenon_memory_find(self.0, address, &mut kind, &mut start, &mut size, null_mut())
        };
        (status == abi::status::OK && length as u64 <= start + size - address).then_some(kind)
    }

    /// # Safety
    /// The host range is readable.
    #[inline]
    pub unsafe fn upload(self, to: u64, from: usize, length: usize) -> Result<()> {
        // SAFETY: the caller's promise; the runtime checks the device's range.
        call(|error| unsafe {
            sys::tenon_copy_to_device(self.0, null_mut(), to, from as _, length as u64, error)
        })
    }

    /// # Safety
    /// The host range is writable.
    #[inline]
    pub unsafe fn download(self, to: usize, from: u64, length: usize) -> Result<()> {
        // SAFETY: the caller's promise; the runtime checks the device's range.
        call(|error| unsafe {
            sys::tenon_copy_to_host(self.0, null_mut(), to as _, from, length as u64, error)
        })
    }

    pub fn read_word(self, from: u64) -> Result<u64> {
        let mut word = 0_u64;
        // SAFETY: the word is ours.
        unsafe { self.download(&raw mut word as usize, from, size_of::<u64>()) }?;
        Ok(word)
    }

    pub fn write_word(self, to: u64, word: u64) -> Result<()> {
        // SAFETY: the word is ours.
        unsafe { self.upload(to, &raw const word as usize, size_of::<u64>()) }
    }

    pub fn copy_within(self, to: u64, from: u64, length: usize) -> Result<()> {
        // SAFETY: the runtime checks both ranges.
        call(|error| unsafe {
            sys::tenon_copy_on_device(self.0, null_mut(), to, from, length as u64, error)
        })
    }

    pub fn fill(self, to: u64, value: u8, length: usize) -> Result<()> {
        // SAFETY: the runtime checks the range.
        call(|error| unsafe {
            sys::tenon_fill(self.0, null_mut(), to, value, length as u64, error)
        })
    }

    /// Runs the kernel that is registered at a host address, loading its image if need be.
    ///
    /// # Safety
    /// The words are the arguments that the kernel expects.
    #[inline]
    pub unsafe fn launch(self, entry: *const c_void, words: &[u64]) -> Result<()> {
        let desc = single_call(words);
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_entry_launch(self.0, null_mut(), entry, &desc, error) })
    }
}

impl Program {
    /// Records images, and the host address and name of each of their kernels.
    ///
    /// # Safety
    /// The images last until the program is unregistered and no call on it is running.
    pub unsafe fn register(images: &[&[u8]], kernels: &[(usize, &CStr)]) -> Result<Self> {
        let image = |bytes: &&[u8]| {
            let range = bytes.as_ptr_range();
            sys::Image { start: range.start.cast(), end: range.end.cast() }
        };
        let entry = |&(address, name): &(usize, &CStr)| sys::Entry {
            address: address as _,
            name: name.as_ptr(),
            length: 0,
            kind: sys::ENTRY_WORD_KERNEL,
            param_count: 0,
            params: ptr::null(),
        };
        let images: Vec<_> = images.iter().map(image).collect();
        let entries: Vec<_> = kernels.iter().map(entry).collect();
        let desc = sys::ProgramDesc {
            size: size_of::<sys::ProgramDesc>() as u32,
            flags: 0,
            images: images.as_ptr(),
            entries: entries.as_ptr(),
            image_count: images.len() as u32,
            entry_count: entries.len() as u32,
            image_stride: size_of::<sys::Image>() as u32,
            entry_stride: size_of::<sys::Entry>() as u32,
            param_stride: size_of::<abi::Param>() as u32,
            reserved: 0,
        };
        let mut program = null_mut();
        // SAFETY: the tables are as described, and the caller promises the images.
        call(|error| unsafe { sys::tenon_program_register(&desc, &mut program, error) })?;
        Ok(Self(program))
    }

    pub fn unregister(self) -> Result<()> {
        // SAFETY: the runtime checks the handle.
        call(|error| unsafe { sys::tenon_program_unregister(self.0, error) })
    }

    /// The program's module on a device, and the index of the image that it came from.
    pub fn load(self, device: Device) -> Result<(Module, usize)> {
        let (mut module, mut image) = (null_mut(), 0);
        // SAFETY: the outputs are writable.
        call(|error| unsafe {
            sys::tenon_program_load(self.0, device.0, &mut module, &mut image, error)
        })?;
        Ok((Module(module), image as usize))
    }
}

impl Module {
    pub fn id(self) -> u64 {
        self.0.addr() as u64
    }

    /// A global's address and size.
    pub fn global(self, name: &CStr) -> Result<(u64, u64)> {
        let (mut address, mut length) = (0, 0);
        // SAFETY: the outputs are writable.
        call(|error| unsafe {
            sys::tenon_global_find(self.0, name.as_ptr(), &mut address, &mut length, error)
        })?;
        Ok((address, length))
    }

    /// Opens a kernel that has no parameters. It lasts as long as the module.
    pub fn procedure(self, name: &CStr) -> Result<Kernel> {
        let desc = abi::KernelDesc {
            name: name.as_ptr(),
            param_stride: size_of::<abi::Param>() as u32,
            ..Default::default()
        };
        let mut kernel = null_mut();
        // SAFETY: the description is whole, and the output is writable.
        call(|error| unsafe { sys::tenon_kernel_open(self.0, &desc, &mut kernel, error) })?;
        Ok(Kernel(kernel))
    }
}

impl Kernel {
    pub fn run(self) -> Result<()> {
        // SAFETY: it was opened with no parameters.
        call(|error| unsafe { sys::tenon_launch(self.0, null_mut(), &single_call(&[]), error) })
    }
}
