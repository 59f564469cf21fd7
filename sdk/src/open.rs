//! An open device: the plugin's own, and all that the SDK keeps for it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use tenon_abi::{PoolStats, Version, status};

use crate::blocking::{self, Spares};
use crate::error::contain;
use crate::extension::EndRange;
use crate::heap::boxed;
use crate::launch::ArgsSize;
use crate::live::{Kind, Live};
use crate::pool::{Pool, Pooled, Source};
use crate::wait::{self, OnFailure, Unanswered};
use crate::{Device, DeviceInfo, Error, Extensions, MemoryKind, Result};

/// What a `tenon_device *` points to.
pub(crate) struct Open<D: Device> {
    pub(crate) info: DeviceInfo,
    /// The version as which the device behaves (VER-08).
    pub(crate) agreed: Version,
    extensions: Extensions<D>,
    lost: AtomicBool,
    live: Live,
    // Fields are dropped in order: the streams before their device.
    pub(crate) pool: Pool<D::Stream>,
    spares: Spares<D::Stream>,
    pub(crate) device: D,
}

/// What a `tenon_kernel *` points to.
pub(crate) struct Described<K> {
    pub(crate) args_size: ArgsSize,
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

    #[inline]
    fn reset(&self, stream: &D::Stream) -> Result<()> {
        self.reset_stream(stream)
    }
}

impl<D: Device> Open<D> {
    pub(crate) fn new(
        device: D,
        info: DeviceInfo,
        agreed: Version,
        extensions: Extensions<D>,
        stream_limit: u32,
    ) -> Self {
        Self {
            info,
            agreed,
            extensions,
            lost: AtomicBool::new(false),
            live: Live::new(),
            pool: Pool::new(stream_limit),
            spares: Spares::new(),
            device,
        }
    }

    #[inline]
    pub(crate) fn is_lost(&self) -> bool {
        self.lost.load(Acquire)
    }

    /// Makes a call that a lost device refuses, and remembers if the call finds it lost.
    #[inline]
    pub(crate) fn unless_lost<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_lost() {
            return Err(Error::new(status::DEVICE_LOST, "the device was lost to an earlier fault"));
        }
        call().inspect_err(|error| {
            if error.status() == status::DEVICE_LOST {
                self.lost.store(true, Release);
            }
        })
    }

    /// Queues work on a stream, or with none, finishes it.
    #[inline]
    pub(crate) fn submit(
        &self,
        stream: Option<&Pooled<D::Stream>>,
        on_failure: OnFailure,
        work: impl FnOnce(&D::Stream) -> Result<()>,
    ) -> Result<()> {
        if let Some(stream) = stream {
            return stream.queue(work);
        }
        match self.device.immediate_stream() {
            Some(stream) => work(stream),
            None => self.spares.with(
                || self.device.create_stream(),
                |spare| wait::run_blocking(&self.device, spare, on_failure, work),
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

    /// Adds an object that has just been made to the live set, and gives its address back. If the
    /// set cannot grow, it ends the object.
    ///
    /// # Safety
    ///
    /// The address and length are those of a new object of this kind, which nothing uses yet.
    #[inline]
    pub(crate) unsafe fn own(&self, kind: Kind, address: u64, length: u64) -> Result<u64> {
        let inserted = self.live.insert(kind, address, length);
        if inserted.is_err() {
            // SAFETY: the caller vouches for the object.
            drop(unsafe { self.end(kind, address, length) });
        }
        inserted.map(|()| address)
    }

    pub(crate) fn owns(&self, kind: Kind, address: u64) -> bool {
        self.live.contains(kind, address)
    }

    /// Frees an allocation, or nothing for the address 0.
    ///
    /// # Safety
    ///
    /// No unfinished work uses the allocation.
    #[inline]
    pub(crate) unsafe fn free(&self, kind: Kind, address: u64) -> Result<()> {
        // SAFETY: the caller vouches that it is unused.
        if address == 0 { Ok(()) } else { unsafe { self.remove(kind, address) } }
    }

    /// Makes a handle that points to `object`.
    ///
    /// # Safety
    ///
    /// `T` is the type that [`end`](Self::end) drops for this kind.
    pub(crate) unsafe fn keep<T, H>(&self, kind: Kind, object: T) -> Result<*mut H> {
        let handle = Box::into_raw(boxed(Boxed(object, 0))?);
        // SAFETY: the box is new, and the caller vouches for its type.
        unsafe { self.own(kind, handle.expose_provenance() as u64, 0) }.map(|_| handle.cast())
    }

    /// Ends the object behind a handle or a host pointer.
    ///
    /// # Safety
    ///
    /// Nothing else is using the object.
    pub(crate) unsafe fn discard<H>(&self, kind: Kind, handle: *mut H) -> Result<()> {
        // SAFETY: the caller vouches that it is unused.
        unsafe { self.remove(kind, handle.addr() as u64) }
    }

    /// Waits for all work and ends every object, whatever fails. Gives the first failure.
    ///
    /// If the driver cannot tell whether the work has ended, everything is left allocated.
    pub(crate) fn close(mut self: Box<Self>) -> Result<()> {
        let waited = self.pool.streams().try_fold(Ok(()), |first: Result<()>, stream| {
            Ok(first.and(unless_already_lost(wait::until_stopped(&self.device, stream)?)))
        });
        let mut result = match waited {
            Ok(first) => first,
            Err(Unanswered(error)) => {
                Box::leak(self);
                return Err(error);
            }
        };
        self.live.drain(|kind, address, length| {
            // SAFETY: the object was live, its work has finished, and the host makes no other call.
            let ended = unless_already_lost(contain(|| unsafe { self.end(kind, address, length) }));
            if result.is_ok() {
                result = ended;
            }
        });
        result
    }

    /// # Safety
    ///
    /// Nothing is using the object.
    #[inline]
    unsafe fn remove(&self, kind: Kind, address: u64) -> Result<()> {
        let length = self.live.remove(kind, address).ok_or_else(|| {
            Error::new(
                status::INVALID_ARGUMENT,
                format_args!("{address:#x} is no live {kind:?} of this device"),
            )
        })?;
        // SAFETY: it was live until just now, and the caller vouches that it is unused.
        unless_already_lost(unsafe { self.end(kind, address, length) })
    }

    /// # Safety
    ///
    /// The object is not in the live set, and nothing is using it.
    #[inline]
    unsafe fn end(&self, kind: Kind, address: u64, length: u64) -> Result<()> {
        unsafe fn unbox<T>(address: u64) -> Result<()> {
            let boxed = std::ptr::with_exposed_provenance_mut::<Boxed<T>>(address as usize);
            // SAFETY: `keep` made this box.
            drop(unsafe { Box::from_raw(boxed) });
            Ok(())
        }
        // SAFETY: each kind is kept with the type named here.
        unsafe {
            let with = |end: Option<EndRange<D>>| {
                end.map_or(Ok(()), |end| end(&self.device, address, length))
            };
            match kind {
                Kind::Kernel => unbox::<Described<D::Kernel>>(address),
                Kind::Module => unbox::<D::Module>(address),
                Kind::Event => unbox::<Tracked<D::Event>>(address),
                Kind::Registration => with(self.extensions.unregister),
                Kind::ManagedMemory => with(self.extensions.free_managed),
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
