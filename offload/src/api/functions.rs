//! The functions.

/// Gives `$then!` each function: its name, that of its form with a code location, the function in
/// `calls` that does its work, and its parameters. All return an `ol_result_t`.
macro_rules! functions {
    ($then:ident) => {
        $then! {
            olInit, olInitWithCodeLoc => lifecycle::init();
            olShutDown, olShutDownWithCodeLoc => lifecycle::shut_down();
            olIterateDevices, olIterateDevicesWithCodeLoc => platform::iterate_devices(
                callback: ol_device_iterate_cb_t, data: *mut c_void,
            );
            olGetPlatformInfo, olGetPlatformInfoWithCodeLoc => platform::info(
                platform: ol_platform_handle_t, name: ol_platform_info_t, size: usize,
                value: *mut c_void,
            );
            olGetPlatformInfoSize, olGetPlatformInfoSizeWithCodeLoc => platform::info_size(
                platform: ol_platform_handle_t, name: ol_platform_info_t, size: *mut usize,
            );
            olGetDeviceInfo, olGetDeviceInfoWithCodeLoc => device::info(
                device: ol_device_handle_t, name: ol_device_info_t, size: usize, value: *mut c_void,
            );
            olGetDeviceInfoSize, olGetDeviceInfoSizeWithCodeLoc => device::info_size(
                device: ol_device_handle_t, name: ol_device_info_t, size: *mut usize,
            );
            olMemAlloc, olMemAllocWithCodeLoc => memory::allocate(
                device: ol_device_handle_t, kind: ol_alloc_type_t, size: usize,
                allocation: *mut *mut c_void,
            );
            olMemFree, olMemFreeWithCodeLoc => memory::free(address: *mut c_void);
            olGetMemInfo, olGetMemInfoWithCodeLoc => memory::info(
                pointer: *const c_void, name: ol_mem_info_t, size: usize, value: *mut c_void,
            );
            olGetMemInfoSize, olGetMemInfoSizeWithCodeLoc => memory::info_size(
                pointer: *const c_void, name: ol_mem_info_t, size: *mut usize,
            );
            olMemRegister, olMemRegisterWithCodeLoc => memory::register(
                device: ol_device_handle_t, pointer: *mut c_void, size: usize,
                flags: ol_memory_register_flags_t, pinned: *mut *mut c_void,
            );
            olMemUnregister, olMemUnregisterWithCodeLoc => memory::unregister(
                device: ol_device_handle_t, pointer: *mut c_void,
            );
            olMemcpy, olMemcpyWithCodeLoc => copy::copy(
                queue: ol_queue_handle_t, to: *mut c_void, to_device: ol_device_handle_t,
                from: *const c_void, from_device: ol_device_handle_t, size: usize,
            );
            olMemFill, olMemFillWithCodeLoc => copy::fill(
                queue: ol_queue_handle_t, to: *mut c_void, pattern_size: usize,
                pattern: *const c_void, size: usize,
            );
            olCreateQueue, olCreateQueueWithCodeLoc => queue::create(
                device: ol_device_handle_t, queue: *mut ol_queue_handle_t,
            );
            olDestroyQueue, olDestroyQueueWithCodeLoc => queue::destroy(queue: ol_queue_handle_t);
            olSyncQueue, olSyncQueueWithCodeLoc => queue::sync(queue: ol_queue_handle_t);
            olGetQueueInfo, olGetQueueInfoWithCodeLoc => queue::info(
                queue: ol_queue_handle_t, name: ol_queue_info_t, size: usize, value: *mut c_void,
            );
            olGetQueueInfoSize, olGetQueueInfoSizeWithCodeLoc => queue::info_size(
                queue: ol_queue_handle_t, name: ol_queue_info_t, size: *mut usize,
            );
            olLaunchHostFunction, olLaunchHostFunctionWithCodeLoc => queue::launch_host_function(
                queue: ol_queue_handle_t, function: ol_host_function_cb_t, data: *mut c_void,
            );
            olCreateEvent, olCreateEventWithCodeLoc => event::create(
                queue: ol_queue_handle_t, event: *mut ol_event_handle_t,
            );
            olDestroyEvent, olDestroyEventWithCodeLoc => event::destroy(event: ol_event_handle_t);
            olSyncEvent, olSyncEventWithCodeLoc => event::sync(event: ol_event_handle_t);
            olWaitEvents, olWaitEventsWithCodeLoc => event::wait(
                queue: ol_queue_handle_t, events: *mut ol_event_handle_t, count: usize,
            );
            olGetEventInfo, olGetEventInfoWithCodeLoc => event::info(
                event: ol_event_handle_t, name: ol_event_info_t, size: usize, value: *mut c_void,
            );
            olGetEventInfoSize, olGetEventInfoSizeWithCodeLoc => event::info_size(
                event: ol_event_handle_t, name: ol_event_info_t, size: *mut usize,
            );
            olCreateProgram, olCreateProgramWithCodeLoc => program::create(
                device: ol_device_handle_t, image: *const c_void, size: usize,
                program: *mut ol_program_handle_t,
            );
            olDestroyProgram, olDestroyProgramWithCodeLoc => program::destroy(
                program: ol_program_handle_t,
            );
            olIsValidBinary, olIsValidBinaryWithCodeLoc => program::is_valid(
                device: ol_device_handle_t, image: *const c_void, size: usize, valid: *mut bool,
            );
            olGetSymbol, olGetSymbolWithCodeLoc => program::symbol(
                program: ol_program_handle_t, name: *const c_char, kind: ol_symbol_kind_t,
                symbol: *mut ol_symbol_handle_t,
            );
            olGetSymbolInfo, olGetSymbolInfoWithCodeLoc => program::symbol_info(
                symbol: ol_symbol_handle_t, name: ol_symbol_info_t, size: usize, value: *mut c_void,
            );
            olGetSymbolInfoSize, olGetSymbolInfoSizeWithCodeLoc => program::symbol_info_size(
                symbol: ol_symbol_handle_t, name: ol_symbol_info_t, size: *mut usize,
            );
            olCalculateOptimalOccupancy, olCalculateOptimalOccupancyWithCodeLoc => launch::occupancy(
                device: ol_device_handle_t, kernel: ol_symbol_handle_t, shared_size: usize,
                group_size: *mut usize,
            );
            olLaunchKernel, olLaunchKernelWithCodeLoc => launch::launch(
                queue: ol_queue_handle_t, device: ol_device_handle_t, kernel: ol_symbol_handle_t,
                arguments: *const c_void, arguments_size: usize,
                shape: *const ol_kernel_launch_size_args_t,
            );
        }
    };
}
pub(crate) use functions;
