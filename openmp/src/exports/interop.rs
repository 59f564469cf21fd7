//! `interop`, which hands out the vendor's own device, context and stream.
//!
//! For a device with no such runtime, as the specification provides, the object is
//! `omp_interop_none`, and what is left of the directive is its dependences.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Mutex;
use std::{mem, ptr};

use tenon_abi::native::{NATIVE_CUDA, NATIVE_HIP, NATIVE_OPENCL};
use tenon_abi::status;
use tenon_capi_client::{self as client, Stream, call, call_for};
use tenon_capi_sys as sys;

use super::{FAILURE, SUCCESS};
use crate::clang::{self, Ident};
use crate::device::Device;
use crate::libomp::{self, Dependence};
use crate::once::lock;
use crate::report::{fatal, warn};
use crate::select;
use crate::source::Place;

/// `omp_interop_rc_t`
const NO_VALUE: c_int = 1;
const EMPTY: c_int = -1;
const OUT_OF_RANGE: c_int = -2;
const TYPE_INT: c_int = -3;
const TYPE_POINTER: c_int = -4;
const TYPE_STRING: c_int = -5;
const OTHER: c_int = -6;

/// The name and C type of each `omp_interop_property_t`, which count down from -1.
const PROPERTIES: [(&CStr, &CStr); 9] = [
    (c"fr_id", c"int"),
    (c"fr_name", c"const char *"),
    (c"vendor", c"int"),
    (c"vendor_name", c"const char *"),
    (c"device_num", c"int"),
    (c"platform", c"void *"),
    (c"device", c"void *"),
    (c"device_context", c"void *"),
    (c"targetsync", c"void *"),
];

type Callback = unsafe extern "C" fn(*const Interop, *mut c_void);

/// What an `omp_interop_t` points to.
struct Interop {
    device: &'static Device,
    /// OpenMP's number and name for the foreign runtime, and for its vendor.
    runtime: (isize, &'static CStr),
    vendor: (isize, &'static CStr),
    native_device: u64,
    native_context: u64,
    /// For `targetsync`: a lease, and the vendor's stream behind it.
    stream: Option<(Stream, u64)>,
    /// To be called when the stream has next been waited for.
    callbacks: Mutex<Vec<(Callback, usize)>>,
}

enum Value {
    Number(isize),
    Text(&'static CStr),
    /// It may be read as a pointer or as a number, since some vendors' handles are numbers.
    Handle(u64),
}

impl Interop {
    fn new(device: &'static Device, with_stream: bool) -> client::Result<Option<Box<Self>>> {
        let (mut api, mut native_device, mut native_context) = (0, 0, 0);
        // SAFETY: the outputs are writable.
        let asked = call(|error| unsafe {
            sys::tenon_device_native(
                device.handle.0,
                &mut api,
                &mut native_device,
                &mut native_context,
                error,
            )
        });
        let (runtime, vendor) = match (asked, api) {
            (Err(error), _) if error.status != status::UNSUPPORTED => return Err(error),
            (Ok(()), NATIVE_CUDA) => ((1, c"cuda"), (11, c"nvidia")),
            (Ok(()), NATIVE_OPENCL) => ((3, c"opencl"), (0, c"unknown")),
            (Ok(()), NATIVE_HIP) => ((5, c"hip"), (1, c"amd")),
            _ => return Ok(None),
        };
        let lease = || {
            let stream = device.handle.acquire(0)?;
            // SAFETY: the output is writable, and the lease is ours alone.
            unsafe {
                call_for(|native, error| sys::tenon_stream_native(stream.0, native, error))
                    .map(|native| (stream, native))
                    .inspect_err(|_| _ = stream.release())
            }
        };
        let (stream, callbacks) = (with_stream.then(lease).transpose()?, Mutex::default());
        Ok(Some(Box::new(Self {
            device,
            runtime,
            vendor,
            native_device,
            native_context,
            stream,
            callbacks,
        })))
    }

    /// Waits for what the program has queued on the vendor's stream.
    fn wait(&self) {
        if let Some(Err(error)) = self.stream.map(|(stream, _)| stream.sync()) {
            let why = self.device.failed(error);
            if self.device.gone().is_none() {
                fatal(format_args!(
                    "an interop stream of device {} failed: {why}",
                    self.device.number
                ));
            }
        }
        let callbacks = mem::take(&mut *lock(&self.callbacks));
        for (callback, data) in callbacks {
            // SAFETY: the program gave the two together.
            unsafe { callback(self, data as *mut c_void) };
        }
    }

    fn property(&self, property: c_int) -> Result<Value, c_int> {
        let name = describe(property).ok_or(OUT_OF_RANGE)?.0;
        Ok(match name.to_bytes() {
            b"fr_id" => Value::Number(self.runtime.0),
            b"fr_name" => Value::Text(self.runtime.1),
            b"vendor" => Value::Number(self.vendor.0),
            b"vendor_name" => Value::Text(self.vendor.1),
            b"device_num" => Value::Number(self.device.number as isize),
            b"device" => Value::Handle(self.native_device),
            b"device_context" if self.native_context != 0 => Value::Handle(self.native_context),
            b"targetsync" => Value::Handle(self.stream.ok_or(NO_VALUE)?.1),
            _ => return Err(NO_VALUE),
        })
    }
}

fn describe(property: c_int) -> Option<(&'static CStr, &'static CStr)> {
    PROPERTIES.get(usize::try_from(!property).ok()?).copied()
}

fn make(place: Option<&Ident>, device: i64, with_stream: bool) -> Option<Box<Interop>> {
    let (place, device) = (Place(place), select::for_construct(device, Place(place))?);
    let made = Interop::new(device, with_stream).map_err(|error| device.failed(error));
    made.map_err(|why| warn(format_args!("{place}cannot make an interop object: {why}"))).ok()?
}

fn end(object: &Interop) {
    object.wait();
    // SAFETY: the lease was the object's alone. It ends whatever the call returns.
    _ = object.stream.map(|(stream, _)| unsafe { stream.release() });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_init(
    place: Option<&Ident>,
    _thread: i32,
    object: *mut Option<Box<Interop>>,
    kind: i32,
    device: i32,
    count: u32,
    dependences: *const Dependence,
) {
    const TARGETSYNC: i32 = 2;
    // SAFETY: the compiler made the list, and passes the program's variable.
    unsafe {
        libomp::wait_for(clang::array(dependences, count as usize));
        object.write(make(place, device.into(), kind == TARGETSYNC));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_use(
    _place: Option<&Ident>,
    _thread: i32,
    object: &Option<Box<Interop>>,
    _device: i32,
    count: u32,
    dependences: *const Dependence,
) {
    // SAFETY: the compiler made the list.
    libomp::wait_for(unsafe { clang::array(dependences, count as usize) });
    object.iter().for_each(|object| object.wait());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_destroy(
    _place: Option<&Ident>,
    _thread: i32,
    object: &mut Option<Box<Interop>>,
    _device: i32,
    count: u32,
    dependences: *const Dependence,
) {
    // SAFETY: the compiler made the list.
    libomp::wait_for(unsafe { clang::array(dependences, count as usize) });
    object.take().iter().for_each(|object| end(object));
}

/// What the entry points for OpenMP 6.0 take in place of a thread and a list of dependences.
#[repr(C)]
struct Context {
    version: u32,
    flags: u32,
    thread: i32,
}

#[repr(C)]
struct Dependences {
    counts: [u32; 2],
    lists: [*const Dependence; 2],
}

/// # Safety
/// The lists have the stated lengths.
unsafe fn wait_for(dependences: Option<&Dependences>) {
    for (&list, count) in dependences.iter().flat_map(|it| it.lists.iter().zip(it.counts)) {
        // SAFETY: the caller's promise.
        libomp::wait_for(unsafe { clang::array(list, count as usize) });
    }
}

/// A device has one foreign runtime, so the program's preferences change nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_get(
    place: Option<&Ident>,
    kind: i32,
    device: i64,
    _preference_count: i32,
    _preferences: *const c_void,
    context: &Context,
    dependences: Option<&Dependences>,
) -> Option<Box<Interop>> {
    const TARGETSYNC: i32 = 1;
    const IMPLICIT: u32 = 1;
    // SAFETY: the compiler made the lists.
    unsafe { wait_for(dependences) };
    if context.flags & IMPLICIT != 0 {
        warn("__tgt_interop_get: an implicit object, for `dispatch`, is not supported");
        return None;
    }
    make(place, device, kind == TARGETSYNC)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_use60(
    _place: Option<&Ident>,
    object: Option<&Interop>,
    _context: *const Context,
    dependences: Option<&Dependences>,
) -> c_int {
    // SAFETY: the compiler made the lists.
    unsafe { wait_for(dependences) };
    object.map(Interop::wait).map_or(FAILURE, |()| SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_release(
    _place: Option<&Ident>,
    object: Option<Box<Interop>>,
    _context: *const Context,
    dependences: Option<&Dependences>,
) -> c_int {
    // SAFETY: the compiler made the lists.
    unsafe { wait_for(dependences) };
    object.as_deref().map(end).map_or(FAILURE, |()| SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn ompx_interop_add_completion_callback(
    object: Option<&Interop>,
    callback: Option<Callback>,
    data: usize,
) -> c_int {
    let Some((object, callback)) = object.zip(callback) else { return OTHER };
    lock(&object.callbacks).push((callback, data));
    SUCCESS
}

/// Reads a property as the type that `convert` accepts, and gives 0 if it cannot.
fn get(
    object: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
    convert: fn(&Value) -> Option<usize>,
) -> usize {
    let found =
        object.ok_or(EMPTY).and_then(|object| object.property(property)).and_then(|value| {
            convert(&value).ok_or(match value {
                Value::Number(_) => TYPE_INT,
                Value::Text(_) => TYPE_STRING,
                Value::Handle(_) => TYPE_POINTER,
            })
        });
    if let Some(code) = code {
        *code = found.err().unwrap_or(SUCCESS);
    }
    found.unwrap_or(0)
}

macro_rules! getters {
    ($($name:ident: $($pattern:pat => $word:expr),*;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(object: Option<&Interop>, property: c_int, code: Option<&mut c_int>) -> usize {
            get(object, property, code, |value| match *value {
                $($pattern => Some($word as usize),)*
                _ => None,
            })
        }
    )*};
}

getters! {
    omp_get_interop_int: Value::Number(number) => number, Value::Handle(handle) => handle;
    omp_get_interop_ptr: Value::Handle(handle) => handle;
    omp_get_interop_str: Value::Text(text) => text.as_ptr();
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_name(_object: *const Interop, property: c_int) -> *const c_char {
    describe(property).map_or(ptr::null(), |(name, _)| name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_type_desc(_object: *const Interop, property: c_int) -> *const c_char {
    describe(property).map_or(ptr::null(), |(_, c_type)| c_type.as_ptr())
}
