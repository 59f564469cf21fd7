//! Queueing work that borrows.

use std::cell::Cell;
use std::marker::PhantomData;

use crate::engine::{Handle, stream};
use crate::unwind::{Contained, contain};
use crate::{Args, Kernel, Params, Plain, Result, Shape, Slice, Strided};

/// Queues work on a stream, in order. All that the work uses is borrowed for `'env`.
#[derive(Debug)]
pub struct Queue<'env> {
    stream: Handle,
    /// Invariant, so that `'env` cannot be shortened to admit a brief borrow.
    env: PhantomData<fn(Cell<&'env ()>)>,
}

impl<'env> Queue<'env> {
    pub(crate) fn new(stream: Handle) -> Self {
        Self { stream, env: PhantomData }
    }

    /// Queues [`Slice::write`].
    pub fn write<T: Plain>(&self, to: impl Into<Slice<'env, T>>, from: &'env [T]) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { to.into().upload(self.stream, from) }
    }

    /// Queues [`Slice::read`].
    pub fn read<T: Plain>(&self, from: impl Into<Slice<'env, T>>, to: &'env mut [T]) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { from.into().download(self.stream, to) }
    }

    /// Queues [`Slice::copy_from`].
    pub fn copy<T: Plain>(
        &self,
        to: impl Into<Slice<'env, T>>,
        from: impl Into<Slice<'env, T>>,
    ) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { to.into().copy(self.stream, from.into()) }
    }

    /// Queues [`Slice::copy_from_peer`]. The stream is of either device.
    pub fn copy_peer<T: Plain>(
        &self,
        to: impl Into<Slice<'env, T>>,
        from: impl Into<Slice<'env, T>>,
    ) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { to.into().copy_peer(self.stream, from.into()) }
    }

    /// Queues [`Slice::write_strided`].
    pub fn write_strided<T: Plain>(
        &self,
        to: impl Into<Slice<'env, T>>,
        from: &'env [T],
        layout: Strided,
    ) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { layout.upload(self.stream, to.into(), from) }
    }

    /// Queues [`Slice::read_strided`].
    pub fn read_strided<T: Plain>(
        &self,
        from: impl Into<Slice<'env, T>>,
        to: &'env mut [T],
        layout: Strided,
    ) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { layout.download(self.stream, from.into(), to) }
    }

    /// Queues [`Slice::copy_strided_from`].
    pub fn copy_strided<T: Plain>(
        &self,
        to: impl Into<Slice<'env, T>>,
        from: impl Into<Slice<'env, T>>,
        layout: Strided,
    ) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { layout.copy(self.stream, to.into(), from.into()) }
    }

    /// Queues [`Slice::fill_pattern`]. The pattern is read before this returns.
    pub fn fill_pattern<T: Plain>(
        &self,
        to: impl Into<Slice<'env, T>>,
        pattern: &[T],
    ) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { to.into().repeat(self.stream, pattern) }
    }

    /// Has a function called on the host, after the work before it and before the work after it.
    ///
    /// It may run on any thread, and inside this call. Calls to the runtime from it give
    /// `UNSUPPORTED`, and a buffer or stream that it drops is released only with its runtime. It
    /// must not wait for other work, nor call `exit`. A panic in it is reported as usual, and goes no further.
    ///
    /// It cannot borrow, because on a lost device it may be left waiting after the scope has ended.
    pub fn callback(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut function = Contained(Some(function));
        let run = move || contain(|| function.take().into_iter().for_each(|function| function()));
        stream::enqueue_callback(self.stream, run)
    }

    /// Queues [`Slice::fill_bytes`].
    pub fn fill_bytes<T: Plain>(&self, to: impl Into<Slice<'env, T>>, value: u8) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished.
        unsafe { to.into().fill(self.stream, value) }
    }

    /// Queues [`Kernel::launch`].
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`].
    #[inline]
    pub unsafe fn launch<P: Params>(
        &self,
        kernel: &'env Kernel<P>,
        shape: Shape,
        args: impl Args<P> + 'env,
    ) -> Result<()> {
        // SAFETY: `'env` lasts until the work has finished, and the caller vouches for the kernel.
        unsafe { kernel.launch_on(self.stream, shape, args) }
    }
}
