//! Programs and their symbols.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex};

use tenon_abi::{PARAM_SHARED, PARAM_VALUE, Param, status};
use tenon_capi_client::{self as tenon, Kernel, Module};

use super::Device;
use crate::api::*;
use crate::error::{Result, error};
use crate::handle::{Contents, Owned, lock};

pub struct Program {
    pub device: Handle,
    pub module: Module,
    runtime: tenon::Device,
    /// A copy of an image whose destructors are ours to run, and otherwise empty.
    image: Box<[u8]>,
    /// Those that have been asked for. Asking again gives the same handle.
    pub symbols: Mutex<BTreeMap<(ol_symbol_kind_t, CString), Handle>>,
}

impl Program {
    /// Loads an image and runs its constructors, which NVIDIA's driver alone leaves to its caller.
    ///
    /// # Safety
    /// The image is trusted code.
    pub unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        let runtime = device.runtime()?;
        let mut kept = Vec::new();
        if device.backend == OL_PLATFORM_BACKEND_CUDA {
            kept.try_reserve_exact(image.len()).map_err(|_| {
                error!(OL_ERRC_OUT_OF_RESOURCES, "no memory for a copy of the image")
            })?;
            kept.extend(image);
        }
        // SAFETY: the caller's promise. After a failure nothing uses the module.
        let module = unsafe {
            let module = runtime.load(image)?;
            module
                .run_nvptx_constructors(runtime, &kept, 0)
                .inspect_err(|_| _ = module.unload())?;
            module
        };
        Ok(Self {
            device: device.handle,
            module,
            runtime,
            image: kept.into(),
            symbols: Mutex::default(),
        })
    }

    /// # Safety
    /// No unfinished work uses it.
    pub unsafe fn unload(&self) -> tenon::Result<()> {
        // SAFETY: the caller's promise.
        let (destructed, unloaded) = unsafe {
            (self.module.run_nvptx_destructors(self.runtime, &self.image, 0), self.module.unload())
        };
        match destructed {
            // During exit or after a fork no code can run, and releasing still succeeds.
            Err(it) if [status::UNINITIALIZED, status::FORKED].contains(&it.status) => unloaded,
            _ => destructed.and(unloaded),
        }
    }
}

pub enum Definition {
    /// A kernel that takes its arguments as one block of bytes.
    PackedKernel(Kernel),
    WordKernel(WordKernel),
    Global {
        address: u64,
        size: u64,
    },
}

pub struct Symbol {
    device: AtomicUsize,
    /// A copy of a packed kernel's handle, so that launching it takes no lock. Otherwise null.
    packed: AtomicPtr<tenon_abi::Kernel>,
    definition: Owned<Definition>,
}

impl Contents for Symbol {
    const EMPTY: Self = Self {
        device: AtomicUsize::new(0),
        packed: AtomicPtr::new(null_mut()),
        definition: Owned::EMPTY,
    };
}

impl Symbol {
    pub fn open(&self, device: Handle, definition: Definition) {
        self.device.store(device.0, Relaxed);
        let packed = if let Definition::PackedKernel(it) = definition { it.0 } else { null_mut() };
        self.packed.store(packed, Relaxed);
        self.definition.set(definition);
    }

    pub fn close(&self) {
        self.definition.take();
    }

    #[inline]
    pub fn device(&self) -> Handle {
        Handle(self.device.load(Relaxed))
    }

    #[inline]
    pub fn packed_kernel(&self) -> Option<Kernel> {
        Some(Kernel(self.packed.load(Relaxed))).filter(|kernel| !kernel.0.is_null())
    }

    /// Absent only if another thread is destroying the program.
    pub fn definition(&self) -> Option<Arc<Definition>> {
        self.definition.get()
    }
}

/// A kernel whose parameters the plugin cannot tell: that of a plugin for an ABI before 1.2, or a
/// plain C function on the host. Each 8 bytes of a launch's arguments are taken for one parameter.
pub struct WordKernel {
    module: Module,
    name: CString,
    /// By the number of words, and whether it has dynamic shared memory.
    opened: Mutex<BTreeMap<(u32, bool), Kernel>>,
}

impl WordKernel {
    /// Fails if the module has no such kernel.
    pub fn find(module: Module, name: &CStr) -> tenon::Result<Self> {
        let kernel = Self { module, name: name.into(), opened: Mutex::default() };
        match kernel.open(0, false) {
            // The kernel is there, and has parameters.
            Err(error) if error.status == status::INVALID_ARGUMENT => Ok(kernel),
            opened => opened.map(|_| kernel),
        }
    }

    pub fn open(&self, words: u32, has_shared: bool) -> tenon::Result<Kernel> {
        if let Some(&kernel) = lock(&self.opened).get(&(words, has_shared)) {
            return Ok(kernel);
        }
        let word = |index| Param { kind: PARAM_VALUE, offset: 8 * index, length: 8 };
        let shared = has_shared.then_some(Param { kind: PARAM_SHARED, offset: 0, length: 0 });
        let params: Vec<_> = (0..words).map(word).chain(shared).collect();
        let kernel = self.module.open_kernel(&self.name, &params, 8 * words, 0)?;
        Ok(*lock(&self.opened).entry((words, has_shared)).or_insert(kernel))
    }

    /// The kernel with whatever parameters it has been opened with.
    pub fn any(&self) -> Option<Kernel> {
        lock(&self.opened).values().next().copied()
    }
}
