//! An open device: the plugin's own, and all that the SDK keeps for it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tenon_abi::{PoolStats, Version, status};

use crate::blocking::{self, Spares};
use crate::error::contain;
use crate::live::{Kind, Live};
use crate::pool::{Pool, Source};
use crate::{Device, DeviceInfo, Error, MemoryKind, Result};

/// What a `tenon_device *` points to.
pub(crate) struct Open<D: Device> {
    pub(crate) info: DeviceInfo,
    /// The version as which the device behaves (VER-08).
    pub(crate) agreed: Version,
    lost: AtomicBool,
    live: Live,
    // Fields are dropped in order: the streams before their device.
    pub(crate) pool: Pool<D::Stream>,
    spares: Spares<D::Stream>,
    pub(crate) device: D,
}

/// What a `tenon_kernel *` points to.
pub(crate) struct Described<K> {
    pub(crate) args_size: u32,
    pub(crate) kernel: K,
}

/// What a `tenon_event *` points to.
pub(crate) struct Tracked<E> {
    pub(crate) timed: bool,
    pub(crate) recorded: AtomicBool,
    pub(crate) event: E,
}

/// Gives even an empty object an address of its own.
#[repr(C)]
struct Boxed<T>(T, u8);

impl<D: Device> Source<D::Stream> for D {
    fn create(&self) -> Result<D::Stream> {
        self.create_stream()
    }

    #[inline]
    fn is_idle(&self, stream: &D::Stream) -> Result<bool> {
        self.query_stream(stream)
    }
}

impl<D: Device> Open<D> {
    pub(crate) fn new(device: D, info: DeviceInfo, agreed: Version, stream_limit: u32) -> Self {
        let (pool, spares) = (Pool::new(stream_limit), Spares::new());
        Self { info, agreed, lost: AtomicBool::new(false), live: Live::new(), pool, spares, device }
    }

    /// Makes a call that a lost device refuses, and remembers if the call finds it lost.
    #[inline]
    pub(crate) fn unless_lost<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.lost.load(Relaxed) {
            return Err(Error::new(status::DEVICE_LOST, "the device was lost to an earlier fault"));
        }
        call().inspect_err(|error| {
            if error.status() == status::DEVICE_LOST {
                self.lost.store(true, Relaxed);
            }
        })
    }

    /// Queues work on a stream, or with none, finishes it.
    #[inline]
    pub(crate) fn submit(
        &self,
        stream: Option<&D::Stream>,
        work: impl FnOnce(&D::Stream) -> Result<()>,
    ) -> Result<()> {
        match stream.or_else(|| self.device.immediate_stream()) {
            Some(stream) => work(stream),
            None => self.spares.with(
                || self.device.create_stream(),
                |spare| work(spare).and_then(|()| self.device.sync_stream(spare)),
            ),
        }
    }

    pub(crate) fn stats(&self) -> PoolStats {
        let immediate = self.device.immediate_stream().is_some();
        PoolStats {
            blocking_streams: self.spares.count(),
            blocking_limit: if immediate { 0 } else { blocking::LIMIT },
            ..self.pool.stats()
        }
    }

    pub(crate) fn allocate(&self, kind: MemoryKind, length: u64) -> Result<u64> {
        let address = self.device.allocate(kind, length)?;
        self.live.insert(kind.into(), address, length);
        Ok(address)
    }

    /// # Safety
    ///
    /// No unfinished work uses the allocation.
    pub(crate) unsafe fn free(&self, kind: MemoryKind, address: u64) -> Result<()> {
        let length = self.forget(kind.into(), address)?;
        // SAFETY: it was live until just now, and the caller vouches that it is unused.
        unless_already_lost(unsafe { self.device.free(kind, address, length) })
    }

    /// Makes a handle that points to `object`. Its type is the device's own for that kind.
    pub(crate) fn keep<T, H>(&self, kind: Kind, object: T) -> *mut H {
        let handle = Box::into_raw(Box::new(Boxed(object, 0)));
        self.live.insert(kind, handle.expose_provenance() as u64, 0);
        handle.cast()
    }

    /// Drops the object behind a handle from [`keep`](Self::keep).
    ///
    /// # Safety
    ///
    /// Nothing else is using the object.
    pub(crate) unsafe fn discard<H>(&self, kind: Kind, handle: *mut H) -> Result<()> {
        let address = handle.addr() as u64;
        let length = self.forget(kind, address)?;
        // SAFETY: it was live until just now, and the caller vouches that it is unused.
        unsafe { self.end(kind, address, length) }
    }

    /// Waits for all work and ends every object, whatever fails. Gives the first failure.
    pub(crate) fn close(mut self) -> Result<()> {
        let mut result = Ok(());
        for stream in self.pool.streams() {
            result = result.and(unless_already_lost(contain(|| self.device.sync_stream(&stream))));
        }
        for (kind, address, length) in self.live.drain() {
            // SAFETY: the object was live, its work has finished, and the host makes no other call.
            let ended = contain(|| unsafe { self.end(kind, address, length) });
            result = result.and(unless_already_lost(ended));
        }
        result
    }

    fn forget(&self, kind: Kind, address: u64) -> Result<u64> {
        self.live.remove(kind, address).ok_or_else(|| {
            let message = format!("{address:#x} is no live {kind:?} of this device");
            Error::new(status::INVALID_ARGUMENT, message)
        })
    }

    /// # Safety
    ///
    /// The object has just left the live set, and nothing is using it.
    unsafe fn end(&self, kind: Kind, address: u64, length: u64) -> Result<()> {
        unsafe fn unbox<T>(address: u64) -> Result<()> {
            let boxed = std::ptr::with_exposed_provenance_mut::<Boxed<T>>(address as usize);
            // SAFETY: `keep` made this box.
            drop(unsafe { Box::from_raw(boxed) });
            Ok(())
        }
        // SAFETY: each kind is kept with the type named here.
        unsafe {
            match kind {
                Kind::Kernel => unbox::<Described<D::Kernel>>(address),
                Kind::Module => unbox::<D::Module>(address),
                Kind::Event => unbox::<Tracked<D::Event>>(address),
                Kind::DeviceMemory => self.device.free(MemoryKind::Device, address, length),
                Kind::PinnedMemory => self.device.free(MemoryKind::Pinned, address, length),
            }
        }
    }
}

/// Releasing what a lost device held is no further failure.
fn unless_already_lost(result: Result<()>) -> Result<()> {
    result.or_else(|error| if error.status() == status::DEVICE_LOST { Ok(()) } else { Err(error) })
}
