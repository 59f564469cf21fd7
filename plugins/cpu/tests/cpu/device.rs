//! An open CPU device, through the raw table.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU8;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, slice};

use tenon_plugin_cpu::Cpu;
use tenon_sdk::abi::{self, Status, status};
use tenon_test_support::Cc;

/// Calls a slot with a null `error`, and gives its status.
macro_rules! call {
    ($session:expr, $slot:ident($($arg:expr),*)) => {
        // SAFETY: the tests pass live handles and valid pointers.
        unsafe { $session.table.$slot.unwrap()($($arg,)* std::ptr::null_mut()) }
    };
}
pub(crate) use call;

pub struct Device {
    pub table: abi::Plugin,
    pub instance: *mut abi::Instance,
    pub handle: *mut abi::Device,
    _turn: Option<MutexGuard<'static, ()>>,
}

pub struct Offered<T> {
    pub table: T,
}

/// The tests count the process's threads and descriptors, so they take turns.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Device {
    pub fn open() -> Self {
        Self::with(Some(take_turn()))
    }

    /// For a test that has taken its turn already, and for its threads and children.
    pub fn open_in_turn() -> Self {
        Self::with(None)
    }

    fn with(_turn: Option<MutexGuard<'static, ()>>) -> Self {
        let mut it =
            Self { table: Default::default(), instance: null_mut(), handle: null_mut(), _turn };
        let host = abi::Host { abi_major: 1, abi_minor: 2, ..Default::default() };
        let services = abi::Services { abi_major: 1, abi_minor: 2, ..Default::default() };
        // SAFETY: both structs are whole.
        assert_eq!(unsafe { tenon_sdk::register::<Cpu>(&host, &mut it.table) }, status::OK);
        assert_eq!(call!(it, init(&services, 0, &mut it.instance)), status::OK);
        let options = abi::DeviceOptions { stream_limit: 1 << 20, ..Default::default() };
        assert_eq!(call!(it, device_open(it.instance, 3, &options, &mut it.handle)), status::OK);
        it
    }

    pub fn load(&self, image: &[u8]) -> Result<*mut abi::Module, Status> {
        let (start, length) = (image.as_ptr().cast(), image.len() as u64);
        output(|module| call!(self, module_load(self.handle, start, length, 0, module)))
    }

    /// Opens a kernel of `count` 8-byte parameters.
    pub fn kernel(
        &self,
        module: *mut abi::Module,
        name: &CStr,
        count: u32,
    ) -> Result<*mut abi::Kernel, Status> {
        let param = |index| abi::Param { kind: abi::PARAM_VALUE, offset: 8 * index, length: 8 };
        let params: Vec<_> = (0..count).map(param).collect();
        let desc = abi::KernelDesc {
            name: name.as_ptr(),
            params: params.as_ptr(),
            param_count: count,
            param_stride: size_of::<abi::Param>() as u32,
            args_size: 8 * count,
            ..Default::default()
        };
        output(|kernel| call!(self, kernel_open(self.handle, module, &desc, kernel)))
    }

    pub fn global(&self, module: *mut abi::Module, name: &CStr) -> Result<&[u8], Status> {
        let (mut address, mut length) = (0, 0);
        match call!(
            self,
            global_find(self.handle, module, name.as_ptr(), &mut address, &mut length)
        ) {
            status::OK => {
                // SAFETY: on this device an address is a pointer.
                Ok(unsafe { slice::from_raw_parts(address as *const u8, length as usize) })
            }
            failure => Err(failure),
        }
    }

    pub fn stream(&self) -> *mut abi::Stream {
        output(|stream| call!(self, stream_acquire(self.handle, 0, stream))).unwrap()
    }

    /// The table of an extension, in the form that `call!` takes.
    pub fn extension<T: abi::Extension + Copy>(&self) -> Offered<T> {
        // SAFETY: the instance is live, and the name stands for this type.
        let table = unsafe {
            self.table.get_extension.unwrap()(self.instance, T::NAME.as_ptr()).cast::<T>().as_ref()
        };
        Offered { table: *table.expect("it is offered") }
    }

    pub fn event(&self, flags: u32) -> *mut abi::Event {
        output(|event| call!(self, event_create(self.handle, flags, event))).unwrap()
    }

    pub fn sync(&self, stream: *mut abi::Stream) -> Status {
        call!(self, stream_sync(self.handle, stream))
    }

    /// Queues a small task, which sets a byte to 1.
    pub fn touch(&self, stream: *mut abi::Stream, byte: &AtomicU8) -> Status {
        call!(self, fill(self.handle, stream, byte.as_ptr() as u64, 1, 1))
    }

    /// A kernel that sets its argument, an `AtomicU8`, to 1 and returns once that is 2.
    pub fn gate_kernel(&self) -> *mut abi::Kernel {
        let source = "#include <unistd.h>
            void gate(_Atomic char *state) {
                char closed = 0;
                __atomic_compare_exchange_n((char *)state, &closed, 1, 0, 5, 5);
                while (*state != 2) usleep(200);
            }";
        self.kernel(self.load(&image(Cc::c(), "k.c", source)).unwrap(), c"gate", 1).unwrap()
    }

    pub fn launch(
        &self,
        stream: *mut abi::Stream,
        kernel: *mut abi::Kernel,
        blocks: u64,
        args: &[u64],
    ) -> Status {
        let desc = abi::LaunchDesc {
            grid: [blocks, 1, 1],
            block: [1; 3],
            args: args.as_ptr().cast(),
            args_size: size_of_val(args) as u32,
            ..Default::default()
        };
        call!(self, launch(self.handle, stream, kernel, &desc))
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        call!(self, device_close(self.handle));
        call!(self, shutdown(self.instance));
    }
}

fn output<T>(call: impl FnOnce(*mut *mut T) -> Status) -> Result<*mut T, Status> {
    let mut handle = null_mut();
    match call(&mut handle) {
        status::OK => Ok(handle),
        failure => Err(failure),
    }
}

/// Compiles `source`, in the language that `file`'s extension names, to a shared object.
pub fn image(compiler: Cc, file: &str, source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let built =
        compiler.source(folder.path().join(file), source).shared(folder.path().join("k.so"));
    fs::read(built).unwrap()
}
