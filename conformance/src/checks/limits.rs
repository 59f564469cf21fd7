//! KERNEL: a kernel's own limits, and the block size that is suggested for it.

use tenon_abi::KernelInfo;
use tenon_abi::status::{INVALID_ARGUMENT, INVALID_LAUNCH};

use super::expect::{expect, expect_eq, expect_ok, expect_status};
use crate::check::{Check, Checked};
use crate::kernels::{Part, calls};
use crate::subject::{Call, Device, Kernel, Shape, Subject};

checks! {
    "kernel.limits" ["KERNEL-01"] kernel_limits:
        "A kernel's limits are within the device's; a launch at them runs, and none past them.";
    "kernel.suggested-block" ["KERNEL-02"] suggested_block:
        "The suggested block can be launched, with no shared memory and with the most.";
}

/// A CPU may allow far more, which would take too long to run.
const MOST_THREADS: u32 = 1 << 20;
const MOST_SHARED: u32 = 16 << 20;

fn one_block(threads: u32, shared: u32) -> Shape {
    Shape { block: [threads, 1, 1], shared, ..Shape::ONE }
}

/// Gives `body` the kit's kernel that takes shared memory, and a way to run it.
fn with_kernel(
    plugin: &Subject,
    body: impl FnOnce(&Device, &Kernel, &dyn Fn(Shape) -> Call) -> Checked,
) -> Checked {
    let device = plugin.open(1)?;
    let (module, kept) = (device.load(Part::Main)?, device.buffer(&[0; 4])?);
    let call = calls::shared(kept.address, 0);
    let kernel = module.kernel(&call)?;
    body(&device, &kernel, &|shape| device.blocking().launch(&kernel, shape, &call.args))
}

fn kernel_limits(plugin: &Subject) -> Checked {
    with_kernel(plugin, |device, kernel, run| {
        let limits = |info: KernelInfo| (info.max_block_threads, info.max_shared_size);
        let (threads, shared) = limits(kernel.info(0)?);
        let (most_threads, most_shared) =
            (device.info.max_block_threads, device.info.max_shared_size);
        let expected = format!("a kernel's limit of threads to be from 1 to {most_threads}");
        expect((1..=most_threads).contains(&threads), expected, threads)?;
        let expected = format!("a kernel's limit of shared memory to be at most {most_shared}");
        expect(shared <= most_shared, expected, shared)?;
        let what = "the limits, when asked with the most shared memory,";
        expect_eq(limits(kernel.info(shared)?), (threads, shared), what)?;

        let at = device.fit(one_block(threads.min(MOST_THREADS), shared.min(MOST_SHARED)));
        expect_ok(run(at), format_args!("a launch of {at}, within the kernel's limits,"))?;
        let past = [
            threads.checked_add(1).map(|threads| one_block(threads, 0)),
            shared.checked_add(1).map(|shared| one_block(1, shared)),
        ];
        for shape in past.into_iter().flatten() {
            let what = format!("{shape}, past the kernel's limits");
            expect_status(run(shape), INVALID_LAUNCH, what)?;
        }
        Ok(())
    })
}

fn suggested_block(plugin: &Subject) -> Checked {
    with_kernel(plugin, |_, kernel, run| {
        let most = kernel.info(0)?.max_shared_size;
        for shared in [0, most.min(MOST_SHARED)] {
            let shape = one_block(kernel.info(shared)?.suggested_block_threads, shared);
            expect_ok(run(shape), format_args!("a launch of {shape}, as suggested,"))?;
        }
        for shared in [most.saturating_add(1), u32::MAX].into_iter().filter(|&size| size > most) {
            let what = format!("kernel_info with {shared} bytes of shared memory");
            expect_status(kernel.info(shared), INVALID_ARGUMENT, what)?;
        }
        Ok(())
    })
}
