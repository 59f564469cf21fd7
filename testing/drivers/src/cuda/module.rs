//! Modules, kernels and launches.

use std::ffi::c_void;

use tenon_sim_engine::code::{self, Code, require};
use tenon_sim_engine::{Arguments, Handle, Shape, misuse};

use super::{call, in_context};
use crate::common;
use crate::pointers::{Out, Text, TextOut};

const JIT_ERROR_LOG_BUFFER: i32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: i32 = 6;
const MAX_DYNAMIC_SHARED_SIZE_BYTES: i32 = 8;
const LAUNCH_PARAM_END: usize = 0;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const u8) -> Code {
    in_context("cuModuleLoadData", |sim, context| {
        // SAFETY: the caller passed a whole image.
        module.set(unsafe { sim.load_module(context, image) }.map_err(|refusal| refusal.code)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: *const u8,
    count: u32,
    options: *const i32,
    values: *mut usize,
) -> Code {
    in_context("cuModuleLoadDataEx", |sim, context| {
        // SAFETY: the caller passed a whole image.
        let loaded = unsafe { sim.load_module(context, image) };
        let log = loaded.as_ref().err().map_or("", |refusal| &refusal.log);
        // SAFETY: there are `count` options, and a value for each. The log's two are a buffer and its
        // capacity, which becomes the length of the text.
        unsafe {
            let value = |option| (0..count as usize).find(|&at| *options.add(at) == option);
            if let Some(buffer) = value(JIT_ERROR_LOG_BUFFER)
                && let Some(size) = value(JIT_ERROR_LOG_BUFFER_SIZE_BYTES).map(|at| values.add(at))
                && TextOut::at(*values.add(buffer)).set(*size as i32, log).is_ok()
            {
                *size = log.len().min(*size - 1);
            }
        }
        module.set(loaded.map_err(|refusal| refusal.code)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Code {
    in_context("cuModuleUnload", |sim, context| {
        if sim.module_context(module)? != context {
            misuse!("the module belongs to another context than the current one");
        }
        sim.unload_module(module)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Code {
    in_context("cuModuleGetFunction", |sim, _| {
        function.set(sim.find_function(module, &name.get()?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetGlobal_v2(
    address: Out<u64>,
    size: Out<u64>,
    module: Handle,
    name: Text,
) -> Code {
    in_context("cuModuleGetGlobal_v2", |sim, _| {
        common::find_global(sim, module, name, address, size)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<i32>, which: i32, function: Handle) -> Code {
    in_context("cuFuncGetAttribute", |sim, _| {
        value.set(common::function_attribute(sim.function(function)?, which)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, which: i32, value: i32) -> Code {
    in_context("cuFuncSetAttribute", |sim, _| {
        let context = sim.function(function)?.context;
        let allowed = value as u32 <= sim.hardware_of(context).shared_opt_in;
        require(which == MAX_DYNAMIC_SHARED_SIZE_BYTES && allowed, code::INVALID_VALUE)?;
        sim.function(function)?.max_shared = value as u32;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetParamCount(function: Handle, count: Out<usize>) -> Code {
    call("cuFuncGetParamCount", |sim| count.set(sim.function(function)?.params.len()))
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetParamInfo(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Code {
    call("cuFuncGetParamInfo", |sim| match sim.function(function)?.params.get(index) {
        Some(param) => offset.set(param.start).and(size.offer(param.len())),
        None => misuse!("the index {index} is not below the number of parameters"),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<i32>,
    function: Handle,
    threads: i32,
    shared: u64,
) -> Code {
    in_context("cuOccupancyMaxActiveBlocksPerMultiprocessor", |sim, _| {
        blocks.set(common::resident_blocks(sim, function, threads, shared)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxPotentialBlockSize(
    grid: Out<i32>,
    block: Out<i32>,
    function: Handle,
    shared_for_block: Option<extern "C" fn(i32) -> u64>,
    shared: u64,
    limit: i32,
) -> Code {
    in_context("cuOccupancyMaxPotentialBlockSize", |sim, _| {
        let most = common::suggest(sim, function, 0, limit)?.1;
        let shared = shared_for_block.map_or(shared, |size| size(most));
        let (blocks, threads) = common::suggest(sim, function, shared, limit)?;
        grid.set(blocks).and(block.set(threads))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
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
    in_context("cuLaunchKernel", |sim, current| {
        let shape =
            Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared };
        let (stream, context) = sim.resolve_stream(current, stream)?;
        require(context == current, code::INVALID_HANDLE)?;
        let function = sim.function(function)?.clone();
        let fits = shape.fits(sim.hardware_of(context)) && shared <= function.max_shared;
        require(fits, code::INVALID_VALUE)?;
        require(shape.block_threads() <= function.max_threads, code::LAUNCH_OUT_OF_RESOURCES)?;
        // SAFETY: the caller passed them as documented.
        let bytes = match unsafe { Arguments::capture(&function, listed, extra, LAUNCH_PARAM_END) }?
        {
            Arguments::Absent => {
                require(function.params.is_empty(), code::INVALID_VALUE).map(|()| Vec::new())?
            }
            Arguments::Listed(bytes) | Arguments::Packed(bytes) => bytes,
        };
        // Padding after the last parameter counts as too much.
        require(bytes.len() == function.arguments_size(), code::LAUNCH_OUT_OF_RESOURCES)?;
        sim.launch(stream, &function, shape, bytes)
    })
}
