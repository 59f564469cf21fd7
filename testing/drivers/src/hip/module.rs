//! Modules, kernels and launches.

use std::ffi::c_void;

use tenon_sim_engine::code::{self, Code, require};
use tenon_sim_engine::{Arguments, Handle, Shape, misuse};

use super::{call, current_context, is_version_5, on_device};
use crate::common;
use crate::pointers::{Out, Text};

const LAUNCH_PARAM_END: usize = 3;

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLoadData(module: Out<Handle>, image: *const u8) -> Code {
    on_device("hipModuleLoadData", |sim, context| {
        // SAFETY: the caller passed a whole image.
        module.set(unsafe { sim.load_module(context, image) }.map_err(|refusal| refusal.code)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleUnload(module: Handle) -> Code {
    call("hipModuleUnload", |sim| sim.unload_module(module))
}

/// It looks on the current device only, as does `hipModuleGetGlobal`.
#[unsafe(no_mangle)]
extern "C" fn hipModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Code {
    on_device("hipModuleGetFunction", |sim, context| {
        require(sim.module_context(module)? == context, code::NOT_FOUND)?;
        function.set(sim.find_function(module, &name.get()?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleGetGlobal(
    address: Out<u64>,
    size: Out<u64>,
    module: Handle,
    name: Text,
) -> Code {
    on_device("hipModuleGetGlobal", |sim, context| {
        require(sim.module_context(module)? == context, code::NOT_FOUND)?;
        common::find_global(sim, module, name, address, size)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncGetAttribute(value: Out<i32>, which: i32, function: Handle) -> Code {
    call("hipFuncGetAttribute", |sim| {
        value.set(common::function_attribute(sim.function(function)?, which)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncSetAttribute() -> Code {
    call("hipFuncSetAttribute", |_| misuse!("this takes a host stub, and no function of a module"))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<i32>,
    function: Handle,
    threads: i32,
    shared: u64,
) -> Code {
    call("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor", |sim| {
        blocks.set(common::resident_blocks(sim, function, threads, shared)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxPotentialBlockSize(
    grid: Out<i32>,
    block: Out<i32>,
    function: Handle,
    shared: u64,
    limit: i32,
) -> Code {
    call("hipModuleOccupancyMaxPotentialBlockSize", |sim| {
        let (blocks, threads) = common::suggest(sim, function, shared, limit)?;
        grid.set(blocks).and(block.set(threads))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: u32,
    stream: Handle,
    listed: *const *const c_void,
    extra: *const usize,
) -> Code {
    call("hipModuleLaunchKernel", |sim| {
        let shape =
            Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared };
        let current = current_context(sim)?;
        let (stream, context) = sim.resolve_stream(current, stream)?;
        require(context == current, code::INVALID_HANDLE)?;
        let function = sim.function(function)?.clone();
        let mut axes = shape.grid.into_iter().zip(shape.block);
        let addressable = axes.all(|(blocks, threads)| blocks.checked_mul(threads).is_some());
        require(addressable && shape.fits(sim.hardware_of(context)), code::INVALID_CONFIGURATION)?;
        require(shared <= function.max_shared, code::INVALID_VALUE)?;
        // The code that is fatal under CUDA, though here nothing has run.
        require(shape.block_threads() <= function.max_threads, code::LAUNCH_FAILED)?;
        // SAFETY: the caller passed them as documented.
        let bytes = match unsafe { Arguments::capture(&function, listed, extra, LAUNCH_PARAM_END) }?
        {
            Arguments::Absent => Vec::new(),
            Arguments::Listed(_) if is_version_5(sim) => {
                misuse!("HIP 5.2's header says that `kernelParams` is not implemented")
            }
            Arguments::Listed(bytes) | Arguments::Packed(bytes) => bytes,
        };
        let (given, needed) = (bytes.len(), function.arguments_size());
        if given < needed {
            misuse!("HIP reads {needed} bytes of arguments, and {given} were given");
        }
        if sim.settings.hip_release() >= (6, 1) {
            require(needed > 0 || given == 0, code::INVALID_VALUE)?;
        } else if let Some(offset) = function.hidden_shared_size
            && bytes.get(offset..offset + 4) != Some(&shared.to_ne_bytes())
        {
            misuse!("this HIP reads the size of shared memory from the arguments, at {offset}");
        }
        sim.launch(stream, &function, shape, bytes)
    })
}
