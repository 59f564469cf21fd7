//! Modules, kernels and launches.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use tenon_abi::{Device, Kernel, KernelDesc, KernelInfo, LaunchDesc, Module, Stream};
use tenon_runtime::engine::launch;
use tenon_runtime::engine::module::{self, Signature};

use crate::boundary::{
    array, borrow_sized, bytes, export, handle, offer, pointer, read_sized, required, text,
    write_sized,
};

export! {
    fn tenon_module_load(
        device: *mut Device,
        image: *const c_void,
        length: u64,
        flags: u32,
        module: *mut *mut Module,
    ) {
        let (out, image) = (required(module, "module")?, bytes(image, length, "image")?);
        out.write(pointer(module::load(handle(device), image, flags)?));
        Ok(())
    }

    fn tenon_module_unload(module: *mut Module) {
        module::unload(handle(module))
    }

    fn tenon_global_find(module: *mut Module, name: *const c_char, address: *mut u64, length: *mut u64) {
        let address = required(address, "address")?;
        let global = module::find_global(handle(module), text(name, "name")?)?;
        address.write(global.0);
        offer(length, global.1);
        Ok(())
    }

    fn tenon_kernel_open(module: *mut Module, desc: *const KernelDesc, kernel: *mut *mut Kernel) {
        let (out, desc) = (required(kernel, "kernel")?, read_sized(desc, "desc")?);
        let params = array(desc.params, desc.param_count, desc.param_stride, "desc->params")?;
        let signature = Signature { params: &params, args_size: desc.args_size };
        let name = text(desc.name, "desc->name")?;
        out.write(pointer(module::open_kernel(handle(module), name, signature, desc.flags)?));
        Ok(())
    }

    fn tenon_kernel_close(kernel: *mut Kernel) {
        module::close_kernel(handle(kernel))
    }

    fn tenon_kernel_describe(kernel: *mut Kernel, shared_size: u32, info: *mut KernelInfo) {
        write_sized(info, &module::describe_kernel(handle(kernel), shared_size)?, "info")
    }

    fn tenon_launch(kernel: *mut Kernel, stream: *mut Stream, desc: *const LaunchDesc) {
        let mut copy = MaybeUninit::uninit();
        let desc = borrow_sized(desc, &mut copy, "desc")?;
        launch::launch(handle(kernel), handle(stream), desc)
    }
}
