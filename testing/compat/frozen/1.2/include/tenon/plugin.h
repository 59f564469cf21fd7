// Tenon's plugin ABI: the contract between an offload runtime and a device plugin. C99 or C++11.
//
// A plugin is a shared object with a manifest and one exported function, which fills a table:
//
//     TENON_MANIFEST("acme", "1.0.0", 1.0, 1.0, TENON_FORMATS("acme-binary"));
//
//     static const tenon_plugin table = {.init = init, .shutdown = shut_down, /* every slot */};
//
//     tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
//         return tenon_answer(&tenon_manifest, &table, host, plugin);
//     }
//
// Start reading at `tenon_plugin`. The handles are incomplete structs, for the plugin to define.
// `tenon explain POOL-05` shows a rule that a comment cites, and `tenon new` writes a whole plugin.
// Names that end in an underscore are private to Tenon's headers.
//
// Written by `cargo xtask generate` from abi/src and xtask/templates. Do not edit.
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Statuses and errors ------------------------------------------------------------------------

// The result of a call: `TENON_OK`, or the kind of failure. An unknown value is a failure.
typedef int32_t tenon_status;

// Why a call failed. The caller owns it and its buffer, and may pass null instead.
//
// The callee writes to it only when it fails, and changes only `vendor_code` and the buffer.
typedef struct tenon_error {
    // The size of this struct in bytes.
    uint32_t size;
    // The bytes available at `message`. May be 0.
    uint32_t capacity;
    // Receives UTF-8 text, cut to fit and ended by a NUL. May be null when `capacity` is 0.
    char *message;
    // Receives the driver's own code for the failure, or 0.
    int64_t vendor_code;
} tenon_error;

// The call succeeded.
#define TENON_OK 0

// A failure that has no status of its own: a driver's error, or a bug in the plugin.
#define TENON_FAILED 1

// An argument makes no sense: an index out of range, a struct shorter than in 1.0, a wrong
// description of a kernel.
#define TENON_INVALID_ARGUMENT 2

// An unknown flag or kind, or something that this device or ABI version cannot do.
#define TENON_UNSUPPORTED 3

// The memory is not to be had. The device stays usable.
#define TENON_OUT_OF_MEMORY 4

// Nothing has that name.
#define TENON_NOT_FOUND 5

// The two sides have no version in common.
#define TENON_VERSION_MISMATCH 6

// The vendor's driver is not installed.
#define TENON_NO_DRIVER 7

// The driver works and has no device.
#define TENON_NO_DEVICE 8

// The driver is installed, but is too old, a link stub, or broken.
#define TENON_BAD_DRIVER 9

// The bytes are empty, truncated, or in no format that the plugin loads.
#define TENON_INVALID_IMAGE 10

// The image is sound, but for another architecture. The message names both.
#define TENON_WRONG_ARCHITECTURE 11

// The grid, block, shared size or argument size was refused. Nothing ran.
#define TENON_INVALID_LAUNCH 12

// As many stream leases are out as the pool's limit allows.
#define TENON_POOL_EXHAUSTED 13

// The call would have had to wait, and was told not to.
#define TENON_WOULD_BLOCK 14

// The device has faulted, and its unfinished work has stopped. All later work on it fails;
// releasing its objects still returns.
#define TENON_DEVICE_LOST 15

// From the runtime only: it is not initialised, or the process is exiting.
#define TENON_UNINITIALIZED 100

// From the runtime only: the driver was started in the parent of this process.
#define TENON_FORKED 101

// From the runtime only: the handle is stale, of another kind, or belongs to another device.
#define TENON_INVALID_HANDLE 102

// From the runtime only: the plugin was refused by the gate, the loader or the handshake.
#define TENON_PLUGIN_REFUSED 103

// From the runtime only: a policy file cannot be read or parsed.
#define TENON_BAD_POLICY 104

// ---- Instances and host services ----------------------------------------------------------------

// A log message about a failure that no call can report.
#define TENON_LOG_ERROR 1

// A log message about something that works, but not as it should.
#define TENON_LOG_WARN 2

// A log message about a choice that the plugin made.
#define TENON_LOG_INFO 3

// A log message for the plugin's author.
#define TENON_LOG_DEBUG 4

// No vendor driver lies beneath this plugin. The host leaves it working during exit, and it must
// work in the child of a `fork` that happened while it was idle.
#define TENON_PLATFORM_DRIVERLESS 1

// One initialised copy of a plugin, which holds all of its state. Opaque to the host.
typedef struct tenon_instance tenon_instance;

// What the host does for an instance.
//
// The struct lasts only for the call to `init`, so copy it. `context` and the functions last until
// `shutdown` returns, or until `init` fails. Only the first three fields are always there: a slot
// that is null or lies past `size` is absent (VER-02).
typedef struct tenon_services {
    // The size of this struct in bytes.
    uint32_t size;
    // The major version agreed in the handshake.
    uint16_t abi_major;
    // The minor version agreed in the handshake.
    uint16_t abi_minor;
    // The first argument of each function below.
    void *context;
    // Logs one line of NUL-terminated UTF-8 at a `TENON_LOG_*` level. The host keeps no pointer and
    // does not call back into the plugin. Any thread.
    void (*log)(void *context, uint32_t level, const char *message);

    // Gives the table of the host extension called `name/revision`, or null. The host owns the
    // table, which lasts as long as `context`. Any thread.
    const void *(*get_extension)(void *context, const char *name);
} tenon_services;

// What an instance found. The same for the instance's whole life.
typedef struct tenon_platform_info {
    // In: the capacity in bytes. Out: the bytes filled.
    uint32_t size;
    // `TENON_PLATFORM_*` bits. The host ignores those that it does not know.
    uint32_t flags;
    // The driver's name and version as a person would report them: NUL-terminated UTF-8.
    char driver[256];
} tenon_platform_info;

// ---- Devices and memory -------------------------------------------------------------------------

// A device that is neither a CPU nor a GPU. The host treats an unknown kind as this.
#define TENON_DEVICE_OTHER 0

// The host's own processors.
#define TENON_DEVICE_CPU 1

// A GPU.
#define TENON_DEVICE_GPU 2

// Modules can have global variables, which `global_find` finds (IMAGE-04).
#define TENON_CAP_GLOBALS 1

// Kernels can use the address of pinned memory, and a running kernel and the host see each other's
// writes to it.
#define TENON_CAP_LIVE_PINNED 2

// A kernel that faults gives `TENON_DEVICE_LOST` and does not end the process (LAUNCH-06).
#define TENON_CAP_SURVIVES_FAULT 4

// Kernels can use any host pointer as an address.
#define TENON_CAP_HOST_POINTERS 8

// Copies, fills and launches take any of the device's memory, also what the application or an
// extension has allocated from the driver. Since 1.2, but a plugin of any minor may set it.
#define TENON_CAP_FOREIGN_RANGES 16

// Memory on the device. Its address allows arithmetic; the host must not dereference it.
#define TENON_MEMORY_DEVICE 0

// Host memory that the device copies to and from quickly. Its address is a host pointer. It may be
// ordinary memory (MEM-03).
#define TENON_MEMORY_PINNED 1

// An open device, which owns its memory, modules, streams and events. Opaque to the host.
typedef struct tenon_device tenon_device;

// What a device is, and the limits that it enforces. The same for the instance's whole life.
//
// The fields after `name` came with 1.2, and a plugin of any minor may fill them. In each, zero
// means unknown (INFO-01).
typedef struct tenon_device_info {
    // In: the capacity in bytes. Out: the bytes filled.
    uint32_t size;
    // One of `TENON_DEVICE_*`.
    uint32_t kind;
    // `TENON_CAP_*` bits. The host ignores those that it does not know.
    uint64_t capabilities;
    // The device's memory in bytes.
    uint64_t memory_size;
    // The most blocks on each axis of a grid.
    uint64_t max_grid[3];
    // The most threads on each axis of a grid: blocks times threads per block.
    uint64_t max_axis_threads[3];
    // The most threads on each axis of a block.
    uint32_t max_block[3];
    // The most threads in a block. A kernel may have a lower limit of its own.
    uint32_t max_block_threads;
    // The most dynamic shared memory for a block, in bytes. May be 0.
    uint32_t max_shared_size;
    // The most bytes of arguments for a kernel. At least 256.
    uint32_t max_args_size;
    // Every allocation, of either kind, starts at a multiple of this: a power of two, at least 8.
    uint32_t alignment;
    // How many multiprocessors or cores run blocks. At least 1.
    uint32_t compute_units;
    // The device's UUID, or all zero if it is unknown.
    uint8_t uuid[16];
    // The PCI address as in `0000:3b:00.0`, or empty if there is none. NUL-terminated.
    char pci_address[32];
    // The instruction set, such as `sm_90` or `gfx90a:xnack-`. NUL-terminated, not empty.
    char architecture[64];
    // The product's name: NUL-terminated UTF-8, not empty.
    char name[256];
    // The bytes of the largest single allocation of device memory. At most `memory_size`.
    uint64_t max_allocation_size;
    // The ticks in a second of the constant-rate clock that kernels can read.
    uint64_t timer_frequency;
    // How many threads run in lockstep: a warp, or a wavefront.
    uint32_t warp_size;
    // The most threads that one compute unit holds at a time.
    uint32_t max_resident_threads;
    // The compute units' highest clock frequency, in MHz.
    uint32_t clock_mhz;
    // The memory's highest clock frequency, in MHz.
    uint32_t memory_clock_mhz;
    // The vendor's PCI-SIG number, such as 0x10de.
    uint32_t vendor_id;
    // Zero.
    uint32_t reserved;
    // The vendor's name: NUL-terminated UTF-8.
    char vendor[64];
} tenon_device_info;

// How to open a device.
typedef struct tenon_device_options {
    // The size of this struct in bytes.
    uint32_t size;
    // None is defined; any bit gives `TENON_UNSUPPORTED`.
    uint32_t flags;
    // The most streams that the pool may hold (POOL-03). Zero gives `TENON_INVALID_ARGUMENT`.
    uint32_t stream_limit;
    // Zero.
    uint32_t reserved;
} tenon_device_options;

// How much device memory there is at one instant (MEM-06). Since 1.1.
typedef struct tenon_memory_info {
    // In: the capacity in bytes. Out: the bytes filled.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // The bytes that no process is using. At most `total_size`. It is an estimate: others may
    // allocate meanwhile, and the bytes need not be in one piece.
    uint64_t free_size;
    // The bytes in use and free together: at least 1, and at most the device's `memory_size`.
    uint64_t total_size;
} tenon_memory_info;

// ---- Modules, kernels and launches --------------------------------------------------------------

// A parameter whose bytes are passed as they are.
#define TENON_PARAM_VALUE 0

// An 8-byte address: 0, or within or just past an allocation or a global; with
// `TENON_CAP_HOST_POINTERS`, any pointer. A host describes a parameter that it knows to be an
// address as this kind. A kernel may also follow an address that it finds in a struct or in memory,
// so a plugin whose driver must be told of those declares all of the device's allocations.
#define TENON_PARAM_POINTER 1

// The block's dynamic shared memory, for targets that pass it as a parameter; the others ignore it.
// It takes no bytes, so its `offset` and `length` are 0. A kernel has at most one.
#define TENON_PARAM_SHARED 2

// Makes `kernel_open` take the parameters from the image, so that the host can pass the arguments
// as one block of bytes whose layout it does not know (KERNEL-04). `param_count` and `args_size`
// are then 0. An image that does not tell the layout gives `TENON_UNSUPPORTED`. Since 1.2.
#define TENON_KERNEL_PACKED_ARGS 1

// A module's kernel, opened with a description of its parameters. Opaque to the host.
typedef struct tenon_kernel tenon_kernel;

// An image loaded on a device, with its own globals. Opaque to the host.
typedef struct tenon_module tenon_module;

// One parameter of a kernel, and where it lies in the packed arguments.
//
// It has no `size` of its own: it stands in an array, whose stride tells how far it has grown.
typedef struct tenon_param {
    // One of `TENON_PARAM_*`; any other gives `TENON_UNSUPPORTED`.
    uint32_t kind;
    // Where the argument starts, in bytes: as in a C struct of the kernel's parameters.
    uint32_t offset;
    // The bytes that the argument takes.
    uint32_t length;
} tenon_param;

// Names a kernel and describes its parameters.
typedef struct tenon_kernel_desc {
    // The size of this struct in bytes.
    uint32_t size;
    // 0 or `TENON_KERNEL_PACKED_ARGS`; any other bit gives `TENON_UNSUPPORTED`.
    uint32_t flags;
    // The kernel's symbol, NUL-terminated.
    const char *name;
    // The parameters in the kernel's order. Their bytes ascend and do not overlap. May be null when
    // there are none.
    const struct tenon_param *params;
    // How many parameters there are.
    uint32_t param_count;
    // The bytes from one parameter to the next: a multiple of 4, and at least 12.
    uint32_t param_stride;
    // The size of the packed arguments. It may include padding after the last parameter, which the
    // plugin leaves out if its driver demands that.
    uint32_t args_size;
    // Zero.
    uint32_t reserved;
} tenon_kernel_desc;

// A kernel's own limits (KERNEL-01), which are the same for as long as it is open, and a block size
// that suits it (KERNEL-02). Since 1.1.
typedef struct tenon_kernel_info {
    // In: the capacity in bytes. Out: the bytes filled.
    uint32_t size;
    // The most threads in a block of this kernel: at least 1, and at most the device's limit.
    uint32_t max_block_threads;
    // The most dynamic shared memory for a block of this kernel, in bytes: at most the device's
    // limit. May be 0.
    uint32_t max_shared_size;
    // The threads in a block that should keep the device busiest. A block of this many along axis 0
    // is within every limit. For a kernel with a `required_block`, it is that block's threads.
    uint32_t suggested_block_threads;
    // The threads on each axis of the one block with which the kernel can be launched (KERNEL-03).
    // All zero if there is no such demand, or it is unknown. Since 1.2, but a plugin of 1.1 may
    // fill it.
    uint32_t required_block[3];
    // Zero.
    uint32_t reserved;
} tenon_kernel_info;

// The shape and the arguments of one launch.
typedef struct tenon_launch_desc {
    // The size of this struct in bytes.
    uint32_t size;
    // None is defined; any bit gives `TENON_UNSUPPORTED`.
    uint32_t flags;
    // The blocks on each axis; 1 on an unused axis. The grid has fewer than 2^64 threads in all.
    uint64_t grid[3];
    // The threads on each axis of a block; 1 on an unused axis.
    uint32_t block[3];
    // The dynamic shared memory for each block, in bytes.
    uint32_t shared_size;
    // The packed arguments, at any alignment. May be null when `args_size` is 0.
    const void *args;
    // The bytes at `args`: the `args_size` that the kernel was opened with. With
    // `TENON_KERNEL_PACKED_ARGS`, any size from the end of its last parameter up to
    // `max_args_size`.
    uint32_t args_size;
    // Zero.
    uint32_t reserved;
} tenon_launch_desc;

// ---- Streams and events -------------------------------------------------------------------------

// Makes `event_create` give an event that notes when each record finishes, for `event_elapsed`.
// Recording it may cost more. Since 1.1.
#define TENON_EVENT_TIMING 1

// Makes `stream_acquire` give `TENON_WOULD_BLOCK` instead of waiting for a released stream to
// drain.
#define TENON_ACQUIRE_NO_WAIT 1

// A point in a stream that other streams of the device, or the host, can wait for. Opaque to the
// host.
typedef struct tenon_event tenon_event;

// A queue of work that runs in order, leased from a device's pool. Opaque to the host.
//
// A stream has the same handle each time it is leased.
typedef struct tenon_stream tenon_stream;

// The counters of a device's stream pool, all taken at one instant (POOL-08).
typedef struct tenon_pool_stats {
    // In: the capacity in bytes. Out: the bytes filled.
    uint32_t size;
    // The `stream_limit` that the device was opened with.
    uint32_t limit;
    // The pool's streams, made or being made, whether leased or not. At most `limit`.
    uint32_t streams;
    // The leases that are out, and the calls to `stream_acquire` that wait. At most `limit`.
    uint32_t leased;
    // The streams that were released busy, and that the pool has not yet seen idle.
    uint32_t draining;
    // The streams that are ready to be leased.
    uint32_t idle;
    // The streams that serve blocking calls. They are not among `streams` (POOL-07).
    uint32_t blocking_streams;
    // The plugin's own bound on `blocking_streams`. May be 0.
    uint32_t blocking_limit;
} tenon_pool_stats;

// ---- The plugin's table -------------------------------------------------------------------------

// The bytes of the plugin's table that ABI 1.0 requires.
#define TENON_PLUGIN_SIZE_1_0 280

// The bytes of the plugin's table that ABI 1.1 requires.
#define TENON_PLUGIN_SIZE_1_1 304

// The bytes of the plugin's table that ABI 1.2 requires. It added no slot.
#define TENON_PLUGIN_SIZE_1_2 304

// A plugin's calls. Every field of the agreed version is required (VER-04).
//
// Unless a slot says otherwise:
//
// - **Threads.** It may be called from any thread, and at the same time as any other call, on the
//   same handles too (INIT-06). A call that ends a handle is the last to use it. A call may come
//   from a library's constructor, so the caller may hold the dynamic loader's lock.
// - **Ownership.** Pointers are borrowed for the call alone. Only `error` may be null.
// - **Failure.** A call that fails has changed nothing, and its outputs mean nothing. A call that
//   ends a handle ends it whatever it returns.
// - **Trust.** The host passes only live handles of the same device, and ranges within live memory.
//
// A copy, fill or launch is *work*. On a stream it may finish after the call returns, and the
// memory, kernel and module that it uses must last until it has. With a null stream it is
// *blocking*: finished when the call returns, and unordered with the streams (POOL-07). Once a
// blocking call has returned, with any status, its work never touches the caller's memory.
//
// Work that is unordered and uses the same bytes leaves unspecified values there, and harms nothing
// else.
//
// A query never blocks, with one exception: a plugin that runs work on the host's threads, and that
// the system refuses every thread, runs the queued work in the query (STREAM-03).
typedef struct tenon_plugin {
    // In: the capacity in bytes. Out: the bytes filled.
    uint32_t size;
    // The agreed major version.
    uint16_t abi_major;
    // The agreed minor version: the lower of the host's and the plugin's.
    uint16_t abi_minor;
    // The manifest's `name` (LOAD-03): NUL-terminated, in static storage.
    const char *name;
    // The manifest's `version` (LOAD-03): NUL-terminated, in static storage.
    const char *version;
    // Starts the driver and makes an instance, which the host ends with `shutdown`. It opens no
    // device (INIT-02). No flag is defined.
    //
    // `TENON_NO_DRIVER`, `TENON_NO_DEVICE` and `TENON_BAD_DRIVER` say why there is nothing to use
    // (INIT-01). A failure leaves nothing behind (INIT-04). Any thread; instances are independent
    // (INIT-05).
    tenon_status (*init)(const tenon_services *services,
                         uint32_t flags,
                         tenon_instance **instance,
                         tenon_error *error);

    // Ends an instance and its threads. The host has closed its devices.
    //
    // The handle is invalid afterwards, also on failure. Any thread, or an exit handler (INIT-07).
    tenon_status (*shutdown)(tenon_instance *instance, tenon_error *error);

    // Gives the table of the extension called `name/revision`, or null if there is none (VER-05).
    //
    // The plugin owns the table, which lasts until `shutdown`. It cannot fail. Any thread.
    const void *(*get_extension)(tenon_instance *instance, const char *name);

    // Describes the driver in `*info`, which the host owns and has zeroed but for its `size`.
    //
    // A failure changes nothing. Any thread.
    tenon_status (*platform_info)(tenon_instance *instance,
                                  tenon_platform_info *info,
                                  tenon_error *error);

    // Gives the number of devices: at least 1, and the same for the instance's whole life.
    //
    // A failure changes nothing. Any thread.
    tenon_status (*device_count)(tenon_instance *instance, uint32_t *count, tenon_error *error);

    // Describes a device, without opening it, in `*info`, which the host owns and has zeroed but
    // for its `size`.
    //
    // An index past the count gives `TENON_INVALID_ARGUMENT`. Any thread.
    tenon_status (*device_info)(tenon_instance *instance,
                                uint32_t index,
                                tenon_device_info *info,
                                tenon_error *error);

    // Says whether a device could load an image, without opening the device or running the image.
    // Of several images that it accepts, the one with the highest `*rank` suits it best.
    //
    // Fails with `TENON_INVALID_IMAGE` or `TENON_WRONG_ARCHITECTURE` (IMAGE-02), or
    // `TENON_INVALID_ARGUMENT` for an index past the count. The image is borrowed, has any
    // alignment, and may be null when `length` is 0. Any thread.
    tenon_status (*image_check)(tenon_instance *instance,
                                uint32_t index,
                                const void *image,
                                uint64_t length,
                                uint32_t *rank,
                                tenon_error *error);

    // Opens a device, with an empty stream pool (POOL-01). The host ends it with `device_close`.
    // One index may be open several times, and the handles share no objects.
    //
    // An index past the count gives `TENON_INVALID_ARGUMENT`. A failure leaves nothing behind. Any
    // thread.
    tenon_status (*device_open)(tenon_instance *instance,
                                uint32_t index,
                                const tenon_device_options *options,
                                tenon_device **device,
                                tenon_error *error);

    // Waits for the device's work, then frees it and all that it still holds (INIT-08).
    //
    // Its handles and addresses are invalid afterwards, also on failure. Any thread, once no other
    // call is using the device.
    tenon_status (*device_close)(tenon_device *device, tenon_error *error);

    // Allocates memory of a `TENON_MEMORY_*` kind, not cleared, which the host ends with
    // `memory_free`. A length of 0 gives the address 0 (MEM-01). No flag is defined.
    //
    // After `TENON_OUT_OF_MEMORY` the device is still usable (MEM-02). Any thread.
    tenon_status (*memory_alloc)(tenon_device *device,
                                 uint32_t kind,
                                 uint64_t length,
                                 uint32_t flags,
                                 uint64_t *address,
                                 tenon_error *error);

    // Frees an allocation that no unfinished work uses, given the kind that it was made with.
    // Freeing the address 0 succeeds (MEM-01). It may wait for the device's other work.
    //
    // The address is invalid afterwards, also on failure. Any thread.
    tenon_status (*memory_free)(tenon_device *device,
                                uint32_t kind,
                                uint64_t address,
                                tenon_error *error);

    // Copies from host memory, pinned or not, to device memory or a global (MEM-03). The source
    // stays borrowed until the work has finished, and the host leaves it unchanged; work that is
    // ordered before the copy may write a pinned source (STREAM-09). A length of 0 succeeds
    // whatever the addresses are (MEM-01).
    //
    // A failure queues nothing and leaves the stream usable. Any thread.
    tenon_status (*copy_to_device)(tenon_device *device,
                                   tenon_stream *stream,
                                   uint64_t to,
                                   const void *from,
                                   uint64_t length,
                                   tenon_error *error);

    // Copies from device memory or a global to host memory, pinned or not (MEM-03). The destination
    // stays borrowed until the work has finished. A length of 0 succeeds whatever the addresses are
    // (MEM-01).
    //
    // A failure queues nothing and leaves the stream usable. Any thread.
    tenon_status (*copy_to_host)(tenon_device *device,
                                 tenon_stream *stream,
                                 void *to,
                                 uint64_t from,
                                 uint64_t length,
                                 tenon_error *error);

    // Copies between two ranges of device memory or globals that do not overlap (MEM-03). Both last
    // until the work has finished. A length of 0 succeeds whatever the addresses are (MEM-01).
    //
    // A failure queues nothing and leaves the stream usable. Any thread.
    tenon_status (*copy_on_device)(tenon_device *device,
                                   tenon_stream *stream,
                                   uint64_t to,
                                   uint64_t from,
                                   uint64_t length,
                                   tenon_error *error);

    // Sets each byte of a range of device memory or a global to `value` (MEM-03). The range lasts
    // until the work has finished. A length of 0 succeeds whatever the address is (MEM-01).
    //
    // A failure queues nothing and leaves the stream usable. Any thread.
    tenon_status (*fill)(tenon_device *device,
                         tenon_stream *stream,
                         uint64_t to,
                         uint8_t value,
                         uint64_t length,
                         tenon_error *error);

    // Loads an image as a module, which the host ends with `module_unload`. The image has any
    // alignment and no terminator, and may be overwritten once the call returns (IMAGE-01). No flag
    // is defined.
    //
    // Fails as `image_check` does, and with a compiler's log as the message if there is one. A
    // failure leaves nothing behind. Any thread.
    tenon_status (*module_load)(tenon_device *device,
                                const void *image,
                                uint64_t length,
                                uint32_t flags,
                                tenon_module **module,
                                tenon_error *error);

    // Unloads a module. The host has closed its kernels, and no unfinished work uses it.
    //
    // The handle and its globals' addresses are invalid afterwards, also on failure. Any thread.
    tenon_status (*module_unload)(tenon_device *device, tenon_module *module, tenon_error *error);

    // Finds a global variable of a module. The module owns its memory (IMAGE-04).
    //
    // An unknown name gives `TENON_NOT_FOUND`, as does every name without `TENON_CAP_GLOBALS`. Any
    // thread.
    tenon_status (*global_find)(tenon_device *device,
                                tenon_module *module,
                                const char *name,
                                uint64_t *address,
                                uint64_t *length,
                                tenon_error *error);

    // Opens a kernel, which the host ends with `kernel_close`. One name may be open several times.
    //
    // An unknown name gives `TENON_NOT_FOUND` (IMAGE-03). A description that is malformed, is
    // larger than `max_args_size`, or differs from what the image tells gives
    // `TENON_INVALID_ARGUMENT`. The one flag is `TENON_KERNEL_PACKED_ARGS`, which an instance that
    // was agreed below 1.2 does not know (VER-08). A failure leaves the module usable. Any thread.
    tenon_status (*kernel_open)(tenon_device *device,
                                tenon_module *module,
                                const tenon_kernel_desc *desc,
                                tenon_kernel **kernel,
                                tenon_error *error);

    // Closes a kernel that no unfinished work uses.
    //
    // The handle is invalid afterwards, also on failure. Any thread.
    tenon_status (*kernel_close)(tenon_device *device, tenon_kernel *kernel, tenon_error *error);

    // Runs every thread of a grid once (LAUNCH-01). The arguments are captured before the call
    // returns (LAUNCH-03); the memory that they point to lasts until the work has finished.
    //
    // A zero dimension, anything past a limit, or a wrong `args_size` gives `TENON_INVALID_LAUNCH`
    // (LAUNCH-02). Then nothing has run, and the stream is still usable (LAUNCH-05). Any thread.
    tenon_status (*launch)(tenon_device *device,
                           tenon_stream *stream,
                           tenon_kernel *kernel,
                           const tenon_launch_desc *desc,
                           tenon_error *error);

    // Leases an idle stream to the caller alone, until `stream_release` (POOL-02). If the pool is
    // full and its free streams are all still draining, waits for the first to become idle
    // (POOL-06); with the flag `TENON_ACQUIRE_NO_WAIT` it gives `TENON_WOULD_BLOCK` instead.
    //
    // Gives `TENON_POOL_EXHAUSTED` exactly when `limit` leases are out (POOL-04). A failure takes
    // no lease. Any thread.
    tenon_status (*stream_acquire)(tenon_device *device,
                                   uint32_t flags,
                                   tenon_stream **stream,
                                   tenon_error *error);

    // Ends a lease. Work still queued completes, and the stream is not leased again until then
    // (POOL-05).
    //
    // The handle is invalid afterwards, also on failure. Any thread.
    tenon_status (*stream_release)(tenon_device *device, tenon_stream *stream, tenon_error *error);

    // Puts the pool's counters in `*stats`, which the host owns and has zeroed but for its `size`.
    //
    // It never waits for work, and a failure changes nothing. Any thread.
    tenon_status (*pool_stats)(tenon_device *device, tenon_pool_stats *stats, tenon_error *error);

    // Sets `*done` to 1 if all that was queued on the stream before this call has finished, and to
    // 0 if not. It never blocks, and a host that only polls sees the work finish (STREAM-03).
    //
    // The only failure of earlier work that it can report is `TENON_DEVICE_LOST` (STREAM-04). Any
    // thread.
    tenon_status (*stream_query)(tenon_device *device,
                                 tenon_stream *stream,
                                 uint32_t *done,
                                 tenon_error *error);

    // Waits for all that was queued on the stream before this call. Its results are then visible to
    // the host and on every stream (STREAM-03). The lease goes on.
    //
    // The only failure of earlier work that it can report is `TENON_DEVICE_LOST` (STREAM-04). After
    // any other failure, the work may still be running. Any thread.
    tenon_status (*stream_sync)(tenon_device *device, tenon_stream *stream, tenon_error *error);

    // Makes later work on the stream wait for the event's latest record. Recording or destroying
    // the event afterwards does not change the wait (STREAM-02).
    //
    // A failure queues nothing and leaves the stream usable. Any thread.
    tenon_status (*stream_wait_event)(tenon_device *device,
                                      tenon_stream *stream,
                                      tenon_event *event,
                                      tenon_error *error);

    // Makes an event, which the host ends with `event_destroy`. It is complete until it is first
    // recorded (STREAM-02). The one flag is `TENON_EVENT_TIMING`, which an instance that was agreed
    // at 1.0 does not know (VER-08).
    //
    // A failure leaves nothing behind. Any thread.
    tenon_status (*event_create)(tenon_device *device,
                                 uint32_t flags,
                                 tenon_event **event,
                                 tenon_error *error);

    // Destroys an event, which may still be pending. Waits already queued are unaffected.
    //
    // The handle is invalid afterwards, also on failure. Any thread.
    tenon_status (*event_destroy)(tenon_device *device, tenon_event *event, tenon_error *error);

    // Makes the event stand for all that is queued on the stream so far, in place of any earlier
    // record, finished or not. The record outlasts the stream's lease (POOL-05).
    //
    // After a failure the earlier record stands. Any thread.
    tenon_status (*event_record)(tenon_device *device,
                                 tenon_stream *stream,
                                 tenon_event *event,
                                 tenon_error *error);

    // Sets `*done` to 1 if the event's latest record has finished, and to 0 if not. It never
    // blocks, and a host that only polls sees the work finish (STREAM-03).
    //
    // The only failure of earlier work that it can report is `TENON_DEVICE_LOST` (STREAM-04). Any
    // thread.
    tenon_status (*event_query)(tenon_device *device,
                                tenon_event *event,
                                uint32_t *done,
                                tenon_error *error);

    // Waits for the event's latest record. The results of the work before it are then visible to
    // the host and on every stream.
    //
    // The only failure of earlier work that it can report is `TENON_DEVICE_LOST` (STREAM-04). After
    // any other failure, the work may still be running. Any thread.
    tenon_status (*event_sync)(tenon_device *device, tenon_event *event, tenon_error *error);

    // Gives the time from when the latest record of `start` finished to when that of `end` did, on
    // whichever streams. It is negative if `end` came first (STREAM-07). It never blocks. Since
    // 1.1.
    //
    // An event that was made without `TENON_EVENT_TIMING`, or was never recorded, gives
    // `TENON_INVALID_ARGUMENT`. Otherwise one that is still pending gives `TENON_WOULD_BLOCK`
    // (STREAM-08). A failure changes nothing. Any thread.
    tenon_status (*event_elapsed)(tenon_device *device,
                                  tenon_event *start,
                                  tenon_event *end,
                                  int64_t *nanoseconds,
                                  tenon_error *error);

    // Puts the device's free and total memory in `*info`, which the host owns and has zeroed but
    // for its `size` (MEM-06). Since 1.1.
    //
    // A failure changes nothing. Any thread.
    tenon_status (*memory_info)(tenon_device *device, tenon_memory_info *info, tenon_error *error);

    // Describes a kernel in `*info`, which the host owns and has zeroed but for its `size`. The
    // suggestion is for blocks with `shared_size` bytes of dynamic shared memory; the limits do not
    // depend on that. Since 1.1.
    //
    // A `shared_size` past the kernel's limit gives `TENON_INVALID_ARGUMENT` (KERNEL-02). A failure
    // changes nothing. Any thread.
    tenon_status (*kernel_info)(tenon_device *device,
                                tenon_kernel *kernel,
                                uint32_t shared_size,
                                tenon_kernel_info *info,
                                tenon_error *error);
} tenon_plugin;

// ---- The handshake ------------------------------------------------------------------------------

// The major version of this ABI. Different majors have only the bootstrap in common.
#define TENON_ABI_MAJOR 1

// The newest minor version described here.
#define TENON_ABI_MINOR 2

// The owner of the ELF note that holds a plugin's manifest.
#define TENON_NOTE_OWNER "Tenon"

// The type of the ELF note that holds a plugin's manifest.
#define TENON_NOTE_TYPE 1

// The most bytes that a manifest may have.
#define TENON_MANIFEST_MAX_SIZE 16384

// The name of the one symbol that a plugin exports.
#define TENON_ENTRY_POINT "tenon_plugin_register"

// The host's offer in the handshake.
typedef struct tenon_host {
    // The size of this struct in bytes.
    uint32_t size;
    // The major version that the host offers.
    uint16_t abi_major;
    // The highest minor version that the host offers.
    uint16_t abi_minor;
} tenon_host;

// The type of `tenon_plugin_register`, the one symbol that a plugin exports.
//
// The host zeroes `*plugin` and puts its capacity in `size`. The plugin writes no further, and sets
// `size` to the bytes it filled and `abi_minor` to the lower of the two minors. It refuses another
// major, a minor below its `abi-min`, or a capacity too small for that minor, with
// `TENON_VERSION_MISMATCH` (VER-03). It keeps neither pointer, starts no thread and calls no driver
// (LOAD-01). Any thread, any number of times.
typedef tenon_status (*tenon_register_fn)(const struct tenon_host *host, tenon_plugin *plugin);

// ---- Extension: native-handles/1 ----------------------------------------------------------------

// The name under which `get_extension` gives `tenon_native_handles`.
#define TENON_NATIVE_HANDLES "native-handles/1"

// The CUDA driver API: a `CUdevice`, a `CUcontext`, `CUstream`s and `CUdeviceptr`s.
#define TENON_NATIVE_CUDA 1

// HIP: a device number, no context, `hipStream_t`s and device pointers.
#define TENON_NATIVE_HIP 2

// OpenCL: a `cl_device_id`, a `cl_context`, `cl_command_queue`s and SVM pointers.
#define TENON_NATIVE_OPENCL 3

// The table of the `native-handles/1` extension.
//
// A plugin that offers it promises that its addresses are the vendor's pointers. The plugin still
// owns every handle: the application may use one, but must not destroy it.
typedef struct tenon_native_handles {
    // The size of this struct in bytes.
    uint32_t size;
    // One of `TENON_NATIVE_*`, which says what the handles are.
    uint32_t api;
    // Gives the vendor's device and its context, or 0 where the API has none. They last until
    // `device_close`.
    //
    // A failure changes nothing. Any thread.
    tenon_status (*device_handles)(tenon_device *device,
                                   uint64_t *native_device,
                                   uint64_t *native_context,
                                   tenon_error *error);

    // Gives the vendor's stream, for as long as the lease lasts. What the application queues on it
    // runs in order with the stream's work, and `stream_sync` and `event_record` cover it.
    // `stream_query` and the pool may overlook it until one of those has been called, so call one
    // before `stream_release`.
    //
    // A failure changes nothing. Any thread.
    tenon_status (*stream_handle)(tenon_device *device,
                                  tenon_stream *stream,
                                  uint64_t *native_stream,
                                  tenon_error *error);
} tenon_native_handles;

// ---- Extension: host-memory/1 -------------------------------------------------------------------

// The name under which a plugin's `get_extension` gives `tenon_host_memory`.
#define TENON_HOST_MEMORY "host-memory/1"

// The table of the `host-memory/1` extension, which pins memory that the host already has, and lets
// the device address pinned memory.
typedef struct tenon_host_memory {
    // The size of this struct in bytes.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // Pins a range of readable and writable host memory, at any alignment, and leaves its bytes as
    // they are (PIN-01). The host ends that with `host_unregister`, or `device_close` does. No flag
    // is defined.
    //
    // The range is not empty, and overlaps none that this device has registered or allocated,
    // though it may share a page with one. The same range may be registered with several devices of
    // the instance (PIN-03). Memory that the driver has pinned in any other way may give
    // `TENON_INVALID_ARGUMENT`. A failure changes nothing. Any thread.
    tenon_status (*host_register)(tenon_device *device,
                                  void *start,
                                  uint64_t length,
                                  uint32_t flags,
                                  tenon_error *error);

    // Ends the registration that begins at `start`, which no unfinished work uses. It may wait for
    // the device's other work.
    //
    // The range is unregistered afterwards, also on failure. Any thread.
    tenon_status (*host_unregister)(tenon_device *device, void *start, tenon_error *error);

    // Gives the device's address for a byte of its pinned or registered memory, which need not
    // equal the host's. It allows arithmetic within that range, and serves in kernels, copies and
    // fills as device memory does, until the range is freed or unregistered (PIN-02).
    //
    // A failure changes nothing. Any thread.
    tenon_status (*device_address)(tenon_device *device,
                                   const void *host,
                                   uint64_t *address,
                                   tenon_error *error);
} tenon_host_memory;

// ---- Extension: peer-copy/1 ---------------------------------------------------------------------

// The name under which a plugin's `get_extension` gives `tenon_peer_copy`.
#define TENON_PEER_COPY "peer-copy/1"

// The table of the `peer-copy/1` extension, which copies between the devices of one instance.
typedef struct tenon_peer_copy {
    // The size of this struct in bytes.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // Copies from memory or a global of one open device to that of another, which may have the same
    // index (PEER-01). `device` is either of the two, and owns `stream`. The copy is work on that
    // stream, and has no order with any other (PEER-02). A length of 0 succeeds whatever the
    // addresses are.
    //
    // `TENON_DEVICE_LOST` speaks only of `device`: if the other is lost, the status is
    // `TENON_FAILED`. A failure queues nothing and leaves the stream usable. Any thread.
    tenon_status (*copy_peer)(tenon_device *device,
                              tenon_stream *stream,
                              tenon_device *to_device,
                              uint64_t to,
                              tenon_device *from_device,
                              uint64_t from,
                              uint64_t length,
                              tenon_error *error);
} tenon_peer_copy;

// ---- Extension: host-callback/1 -----------------------------------------------------------------

// The name under which a plugin's `get_extension` gives `tenon_host_callback`.
#define TENON_HOST_CALLBACK "host-callback/1"

// A function that runs on the host in a stream's order. It calls neither the plugin nor its driver,
// and waits for no other work: a driver may run the callbacks of all streams in turn.
typedef void (*tenon_host_fn)(void *data);

// The table of the `host-callback/1` extension, which calls a function in a stream's order.
typedef struct tenon_host_callback {
    // The size of this struct in bytes.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // Has `function(data)` called once, after the stream's earlier work and before its later work
    // (CALLBACK-01). It counts as work until it returns (CALLBACK-02). It may run on any thread,
    // also inside this call or one that waits. The stream is never null.
    //
    // On a lost device it may never run, and it does not start once a call has given
    // `TENON_DEVICE_LOST`. A failure queues nothing and leaves the stream usable. Any thread.
    tenon_status (*callback_enqueue)(tenon_device *device,
                                     tenon_stream *stream,
                                     tenon_host_fn function,
                                     void *data,
                                     tenon_error *error);
} tenon_host_callback;

// ---- Extension: managed-memory/1 ----------------------------------------------------------------

// The name under which a plugin's `get_extension` gives `tenon_managed_memory`.
#define TENON_MANAGED_MEMORY "managed-memory/1"

// The table of the `managed-memory/1` extension, whose memory the host and the device both address.
typedef struct tenon_managed_memory {
    // The size of this struct in bytes.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // Allocates memory, not cleared, whose address is both a host pointer and a device address. The
    // host may touch it whenever no unfinished work uses it (MANAGED-01), and ends it with
    // `managed_free`, or `device_close` does. A length of 0 gives the address 0 (MANAGED-02). No
    // flag is defined.
    //
    // After `TENON_OUT_OF_MEMORY` the device is still usable. Any thread.
    tenon_status (*managed_alloc)(tenon_device *device,
                                  uint64_t length,
                                  uint32_t flags,
                                  uint64_t *address,
                                  tenon_error *error);

    // Frees a managed allocation that no unfinished work uses. Freeing the address 0 succeeds. It
    // may wait for the device's other work.
    //
    // The address is invalid afterwards, also on failure. Any thread.
    tenon_status (*managed_free)(tenon_device *device, uint64_t address, tenon_error *error);
} tenon_managed_memory;

// ---- Extension: strided-copy/1 ------------------------------------------------------------------

// The name under which a plugin's `get_extension` gives `tenon_strided_copy`.
#define TENON_STRIDED_COPY "strided-copy/1"

// From host memory, pinned or not, to device memory or a global.
#define TENON_COPY_TO_DEVICE 1

// From device memory or a global to host memory, pinned or not.
#define TENON_COPY_TO_HOST 2

// Between device memory or globals.
#define TENON_COPY_ON_DEVICE 3

// A copy in two or three dimensions. Byte `x` of row `y` of slice `z` goes to `to + x + y *
// to_pitch[0] + z * to_pitch[1]`, from the like place after `from`.
//
// On each side a row fits in `pitch[0]`, and `pitch[0] * extent[1]` is at most `pitch[1]`, also
// when there is only one row or slice. No byte is both read and written.
typedef struct tenon_strided_desc {
    // The size of this struct in bytes.
    uint32_t size;
    // None is defined; any bit gives `TENON_UNSUPPORTED`.
    uint32_t flags;
    // One of `TENON_COPY_*`; any other gives `TENON_UNSUPPORTED`.
    uint32_t direction;
    // Zero.
    uint32_t reserved;
    // The first byte to write: a device address, or a host pointer as an integer.
    uint64_t to;
    // The first byte to read: a device address, or a host pointer as an integer.
    uint64_t from;
    // The bytes in a row, the rows in a slice, and the slices.
    uint64_t extent[3];
    // The bytes from one row of the destination to the next, and from one slice to the next.
    uint64_t to_pitch[2];
    // The bytes from one row of the source to the next, and from one slice to the next.
    uint64_t from_pitch[2];
} tenon_strided_desc;

// The table of the `strided-copy/1` extension, which copies in two and three dimensions.
typedef struct tenon_strided_copy {
    // The size of this struct in bytes.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // Copies the rows that `*desc` describes, at any alignment and any pitch, and touches nothing
    // between them (STRIDED-01). The memory stays borrowed until the work has finished. An extent
    // of 0 succeeds whatever the addresses and pitches are (STRIDED-02).
    //
    // A failure leaves the stream usable. If the plugin has split the copy, the part that it had
    // queued still runs. Any thread.
    tenon_status (*copy_strided)(tenon_device *device,
                                 tenon_stream *stream,
                                 const struct tenon_strided_desc *desc,
                                 tenon_error *error);
} tenon_strided_copy;

// ---- Extension: pattern-fill/1 ------------------------------------------------------------------

// The name under which a plugin's `get_extension` gives `tenon_pattern_fill`.
#define TENON_PATTERN_FILL "pattern-fill/1"

// The table of the `pattern-fill/1` extension, which fills memory with a pattern of any length.
typedef struct tenon_pattern_fill {
    // The size of this struct in bytes.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // Fills a range of device memory or a global, at any alignment, with copies of a pattern
    // (FILL-01). The pattern is not empty, and is captured before the call returns (FILL-02).
    // `length` is a multiple of `pattern_length`; a length of 0 succeeds whatever the address is.
    //
    // A failure leaves the stream usable. If the plugin has split the fill, the part that it had
    // queued still runs. Any thread.
    tenon_status (*fill_pattern)(tenon_device *device,
                                 tenon_stream *stream,
                                 uint64_t to,
                                 const void *pattern,
                                 uint64_t pattern_length,
                                 uint64_t length,
                                 tenon_error *error);
} tenon_pattern_fill;

// ---- Extension: device-limits/1 -----------------------------------------------------------------

// The name under which a plugin's `get_extension` gives `tenon_device_limits`.
#define TENON_DEVICE_LIMITS "device-limits/1"

// The bytes of stack for each thread of a kernel.
#define TENON_LIMIT_STACK_SIZE 1

// The bytes of the heap behind a kernel's `malloc`.
#define TENON_LIMIT_HEAP_SIZE 2

// The table of the `device-limits/1` extension, which sizes what a driver reserves for kernels.
//
// A limit that is unknown, or that the driver lacks, gives `TENON_UNSUPPORTED` from both slots
// (LIMIT-01). A driver may share its limits among all who have the device open.
typedef struct tenon_device_limits {
    // The size of this struct in bytes.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // Gives the value of a `TENON_LIMIT_*`.
    //
    // A failure changes nothing. Any thread.
    tenon_status (*limit_get)(tenon_device *device,
                              uint32_t limit,
                              uint64_t *value,
                              tenon_error *error);

    // Makes a `TENON_LIMIT_*` at least `value` for later launches (LIMIT-02). It may wait for the
    // device's work.
    //
    // The driver may refuse, as when the value is too large or a kernel has already used the heap.
    // The old value then stands. Any thread.
    tenon_status (*limit_set)(tenon_device *device,
                              uint32_t limit,
                              uint64_t value,
                              tenon_error *error);
} tenon_device_limits;

// ---- Extension of the host: foreign-ranges/1 ----------------------------------------------------

// The name under which the host's `get_extension` gives `tenon_foreign_ranges`.
#define TENON_FOREIGN_RANGES "foreign-ranges/1"

// The table of the host's `foreign-ranges/1` extension. With it, an extension of the plugin's own
// tells the host of device memory that it has allocated, so that the host accepts it in copies,
// fills and launches.
//
// `context` is that of `tenon_services`, and `device` is the plugin's own handle. Neither slot
// calls back into the plugin.
typedef struct tenon_foreign_ranges {
    // The size of this struct in bytes.
    uint32_t size;
    // Zero.
    uint32_t reserved;
    // Tells the host of a range, until `range_remove` or `device_close`. The host never frees it.
    //
    // A device without `TENON_CAP_FOREIGN_RANGES` gives `TENON_UNSUPPORTED`. A range that is empty,
    // starts at 0, wraps around or overlaps one that the host knows gives `TENON_INVALID_ARGUMENT`,
    // as does a device that is not open. A failure changes nothing. Any thread.
    tenon_status (*range_add)(void *context,
                              tenon_device *device,
                              uint64_t address,
                              uint64_t length,
                              tenon_error *error);

    // Withdraws the range that starts at `address`, which no unfinished work uses.
    //
    // Any other address gives `TENON_INVALID_ARGUMENT`. A failure changes nothing. Any thread.
    tenon_status (*range_remove)(void *context,
                                 tenon_device *device,
                                 uint64_t address,
                                 tenon_error *error);
} tenon_foreign_ranges;

// ---- The manifest -------------------------------------------------------------------------------

// A hash of each version's core types and constants. A host agrees to a version only if it has the
// same one.
#define TENON_FINGERPRINT_1_0 "8814f346bffa9781"
#define TENON_FINGERPRINT_1_1 "88d64eb5d5212e8c"
#define TENON_FINGERPRINT_1_2 "3da7ba71703f7399"

// Writes the manifest, defines `tenon_manifest` for `tenon_answer`, and declares the entry point as
// exported and unmangled. Use it once, at file scope, in the file that defines the entry point.
//
// `name` and `version` are string literals. `abi` is the newest ABI version that the plugin serves
// and `abi_min` the oldest, both bare, as in 1.0. State them outright, so that a build with newer
// headers does not claim slots that the plugin lacks. `keys` is a `TENON_FORMATS`, and after it,
// with no comma, a `TENON_NEEDS` if there are any needs.
#define TENON_MANIFEST(name, version, abi, abi_min, keys)                                          \
    TENON_NOTE_("name = \"" name "\"\nversion = \"" version "\"\n"                                 \
                "abi = \"" TENON_TEXT_(abi) "\"\nabi-min = \"" TENON_TEXT_(abi_min) "\"\n"         \
                "layouts = { " TENON_LAYOUTS_ " }\n" keys);                                        \
    __attribute__((unused)) static const tenon_identity tenon_manifest = {                         \
        name, version, TENON_TEXT_(abi), TENON_TEXT_(abi_min)};                                    \
    TENON_EXTERN_ __attribute__((visibility("default"))) tenon_status tenon_plugin_register(       \
        const tenon_host *host, tenon_plugin *plugin)

// The image formats that the plugin loads, as string literals.
#define TENON_FORMATS(...) "formats = [" TENON_TEXT_(__VA_ARGS__) "]\n"

// The host extensions that the plugin cannot run without, as string literals.
#define TENON_NEEDS(...) "needs = [" TENON_TEXT_(__VA_ARGS__) "]\n"

// What `TENON_MANIFEST` stated. It never crosses the ABI.
typedef struct tenon_identity {
    const char *name;
    const char *version;
    const char *abi;
    const char *abi_min;
} tenon_identity;

#define TENON_TEXT_(...) #__VA_ARGS__
#define TENON_LAYOUTS_ \
    "\"1.0\" = \"" TENON_FINGERPRINT_1_0 "\"" ", " \
    "\"1.1\" = \"" TENON_FINGERPRINT_1_1 "\"" ", " \
    "\"1.2\" = \"" TENON_FINGERPRINT_1_2 "\""

#ifdef __cplusplus
#define TENON_EXTERN_ extern "C"
#else
#define TENON_EXTERN_ extern
#endif

// Left alone, GCC and clang's AddressSanitizer each align the note to 32, where no reader finds it.
#ifdef __clang__
#define TENON_UNSANITIZED_ __attribute__((no_sanitize("address")))
#else
#define TENON_UNSANITIZED_
#endif
#define TENON_NOTE_(text)                                                                          \
    TENON_UNSANITIZED_ __attribute__((used, section(".note.tenon"), aligned(4))) static const      \
    struct {                                                                                       \
        uint32_t owner_size, text_size, type;                                                      \
        char owner[8], toml[(sizeof(text) + 3) / 4 * 4];                                           \
    } tenon_note_ = {sizeof(TENON_NOTE_OWNER), sizeof(text) - 1, TENON_NOTE_TYPE,                  \
                     TENON_NOTE_OWNER, text}

// ---- Helpers, which are compiled into the plugin and are no part of the ABI ---------------------

// Each applies the macro `X` to the name of every slot that a version requires. Fill the table with
// one, and a slot that you forget fails the build:
//
//     #define FILL(slot) .slot = acme_##slot,
//     static const tenon_plugin table = {TENON_SLOTS_1_0(FILL)};
#define TENON_SLOTS_1_0(X) \
    X(init) X(shutdown) X(get_extension) X(platform_info) X(device_count) X(device_info) \
    X(image_check) X(device_open) X(device_close) X(memory_alloc) X(memory_free) X(copy_to_device) \
    X(copy_to_host) X(copy_on_device) X(fill) X(module_load) X(module_unload) X(global_find) \
    X(kernel_open) X(kernel_close) X(launch) X(stream_acquire) X(stream_release) X(pool_stats) \
    X(stream_query) X(stream_sync) X(stream_wait_event) X(event_create) X(event_destroy) \
    X(event_record) X(event_query) X(event_sync)
#define TENON_SLOTS_1_1(X) \
    TENON_SLOTS_1_0(X) X(event_elapsed) X(memory_info) X(kernel_info)
#define TENON_SLOTS_1_2(X) \
    TENON_SLOTS_1_1(X)

static inline uint32_t tenon_minor_(const char *version) {
    uint32_t minor = 0;
    for (; *version; version++)
        minor = *version == '.' ? 0 : minor * 10 + (uint32_t)(*version - '0');
    return minor;
}

// Does the plugin's whole half of the handshake. `table` needs only its slots: the size, the
// versions and the name come from `manifest` and from what the host offers.
static inline tenon_status tenon_answer(const tenon_identity *manifest, const tenon_plugin *table,
                                        const tenon_host *host, tenon_plugin *plugin) {
    static const uint32_t sizes[] = {TENON_PLUGIN_SIZE_1_0, TENON_PLUGIN_SIZE_1_1, TENON_PLUGIN_SIZE_1_2};
    tenon_plugin answer = *table;
    uint32_t minor = tenon_minor_(manifest->abi);
    if (!host || !plugin)
        return TENON_INVALID_ARGUMENT;
    if (host->size < 8 || host->abi_major != TENON_ABI_MAJOR)
        return TENON_VERSION_MISMATCH;
    if (host->abi_minor < minor)
        minor = host->abi_minor;
    if (minor < tenon_minor_(manifest->abi_min) || minor > TENON_ABI_MINOR ||
        plugin->size < sizes[minor])
        return TENON_VERSION_MISMATCH;
    answer.size = sizes[minor];
    answer.abi_major = TENON_ABI_MAJOR;
    answer.abi_minor = (uint16_t)minor;
    answer.name = manifest->name;
    answer.version = manifest->version;
    memcpy(plugin, &answer, answer.size);
    return TENON_OK;
}

__attribute__((format(printf, 3, 0))) static inline void
tenon_report_(tenon_error *error, int64_t vendor_code, const char *format, va_list arguments) {
    int length;
    uint32_t end, start;
    unsigned char lead;
    if (!error || error->size < 24)
        return;
    error->vendor_code = vendor_code;
    if (!error->message || error->capacity == 0)
        return;
    length = vsnprintf(error->message, error->capacity, format, arguments);
    if (length < 0)
        error->message[0] = '\0';
    if (length < 0 || (uint32_t)length < error->capacity || error->capacity == 1)
        return;
    // The message was cut, perhaps inside its last UTF-8 character.
    end = error->capacity - 1;
    for (start = end - 1; start > 0 && (error->message[start] & 0xc0) == 0x80;)
        start--;
    lead = (unsigned char)error->message[start];
    if (end - start < (lead >= 0xf0 ? 4u : lead >= 0xe0 ? 3u : lead >= 0xc0 ? 2u : 1u))
        error->message[start] = '\0';
}

// Writes a message to `error`, which may be null, and gives `status` back:
//
//     return tenon_fail(error, TENON_NOT_FOUND, "no kernel is called %s", name);
__attribute__((format(printf, 3, 4))) static inline tenon_status
tenon_fail(tenon_error *error, tenon_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tenon_report_(error, 0, format, arguments);
    va_end(arguments);
    return status;
}

// As `tenon_fail`, with the driver's own code for the failure.
__attribute__((format(printf, 4, 5))) static inline tenon_status
tenon_fail_vendor(tenon_error *error, tenon_status status, int64_t vendor_code, const char *format,
                  ...) {
    va_list arguments;
    va_start(arguments, format);
    tenon_report_(error, vendor_code, format, arguments);
    va_end(arguments);
    return status;
}

// Returns from the calling function if `call` fails.
#define TENON_TRY(call)                                                                            \
    do {                                                                                           \
        tenon_status tenon_status_ = (call);                                                       \
        if (tenon_status_ != TENON_OK)                                                             \
            return tenon_status_;                                                                  \
    } while (0)

static inline tenon_status tenon_copy_sized_(void *to, const void *from, uint32_t stated,
                                             uint32_t least, uint32_t known, const char *type,
                                             tenon_error *error) {
    // Rounded down, so that a size which ends inside a field cannot yield half a pointer.
    uint32_t common = stated >= known ? known : stated & ~7u;
    if (stated < least)
        return tenon_fail(error, TENON_INVALID_ARGUMENT,
                          "%s states a size of %u, and no version is shorter than %u", type,
                          (unsigned)stated, (unsigned)least);
    memcpy(to, from, common);
    memcpy(to, &common, sizeof common);
    return TENON_OK;
}

#define TENON_READER_(function, type, least)                                                       \
    static inline tenon_status function(type *ours, const type *theirs, tenon_error *error) {      \
        memset(ours, 0, sizeof *ours);                                                             \
        return tenon_copy_sized_(ours, theirs, theirs->size, least, sizeof *ours, #type, error);   \
    }
#define TENON_WRITER_(function, type, least)                                                       \
    static inline tenon_status function(type *theirs, const type *ours, tenon_error *error) {      \
        return tenon_copy_sized_(theirs, ours, theirs->size, least, sizeof *ours, #type, error);   \
    }

// The host's copy of a struct may be shorter or longer than this header's (VER-02). These copy the
// fields that both sides know, set `size` to the bytes copied, and leave zero in what the host
// lacks. A struct shorter than in any version gives `TENON_INVALID_ARGUMENT`. The destination comes
// first:
//
//     tenon_launch_desc desc;
//     TENON_TRY(tenon_read_launch_desc(&desc, from_host, error));
//
//     tenon_platform_info info = {.driver = "acme 2.3"};
//     return tenon_write_platform_info(to_host, &info, error);
TENON_READER_(tenon_read_services, tenon_services, 8)
TENON_READER_(tenon_read_device_options, tenon_device_options, 16)
TENON_READER_(tenon_read_kernel_desc, tenon_kernel_desc, 40)
TENON_READER_(tenon_read_launch_desc, tenon_launch_desc, 64)
TENON_READER_(tenon_read_strided_desc, tenon_strided_desc, 88)
TENON_READER_(tenon_read_foreign_ranges, tenon_foreign_ranges, 24)
TENON_WRITER_(tenon_write_platform_info, tenon_platform_info, 264)
TENON_WRITER_(tenon_write_device_info, tenon_device_info, 472)
TENON_WRITER_(tenon_write_pool_stats, tenon_pool_stats, 32)
TENON_WRITER_(tenon_write_memory_info, tenon_memory_info, 24)
TENON_WRITER_(tenon_write_kernel_info, tenon_kernel_info, 16)

// ---- The layout, as this compiler must see it ---------------------------------------------------

// C99 has no static assertion, but it refuses an array of negative length.
#define TENON_ASSERT_SIZE_(type, size) typedef char type##_size_[sizeof(type) == (size) ? 1 : -1]
#define TENON_ASSERT_OFFSET_(type, field, offset)                                                  \
    typedef char type##_offset_of_##field##_[offsetof(type, field) == (offset) ? 1 : -1]

TENON_ASSERT_SIZE_(tenon_error, 24);
TENON_ASSERT_OFFSET_(tenon_error, size, 0);
TENON_ASSERT_OFFSET_(tenon_error, capacity, 4);
TENON_ASSERT_OFFSET_(tenon_error, message, 8);
TENON_ASSERT_OFFSET_(tenon_error, vendor_code, 16);
TENON_ASSERT_SIZE_(tenon_services, 32);
TENON_ASSERT_OFFSET_(tenon_services, size, 0);
TENON_ASSERT_OFFSET_(tenon_services, abi_major, 4);
TENON_ASSERT_OFFSET_(tenon_services, abi_minor, 6);
TENON_ASSERT_OFFSET_(tenon_services, context, 8);
TENON_ASSERT_OFFSET_(tenon_services, log, 16);
TENON_ASSERT_OFFSET_(tenon_services, get_extension, 24);
TENON_ASSERT_SIZE_(tenon_platform_info, 264);
TENON_ASSERT_OFFSET_(tenon_platform_info, size, 0);
TENON_ASSERT_OFFSET_(tenon_platform_info, flags, 4);
TENON_ASSERT_OFFSET_(tenon_platform_info, driver, 8);
TENON_ASSERT_SIZE_(tenon_device_info, 576);
TENON_ASSERT_OFFSET_(tenon_device_info, size, 0);
TENON_ASSERT_OFFSET_(tenon_device_info, kind, 4);
TENON_ASSERT_OFFSET_(tenon_device_info, capabilities, 8);
TENON_ASSERT_OFFSET_(tenon_device_info, memory_size, 16);
TENON_ASSERT_OFFSET_(tenon_device_info, max_grid, 24);
TENON_ASSERT_OFFSET_(tenon_device_info, max_axis_threads, 48);
TENON_ASSERT_OFFSET_(tenon_device_info, max_block, 72);
TENON_ASSERT_OFFSET_(tenon_device_info, max_block_threads, 84);
TENON_ASSERT_OFFSET_(tenon_device_info, max_shared_size, 88);
TENON_ASSERT_OFFSET_(tenon_device_info, max_args_size, 92);
TENON_ASSERT_OFFSET_(tenon_device_info, alignment, 96);
TENON_ASSERT_OFFSET_(tenon_device_info, compute_units, 100);
TENON_ASSERT_OFFSET_(tenon_device_info, uuid, 104);
TENON_ASSERT_OFFSET_(tenon_device_info, pci_address, 120);
TENON_ASSERT_OFFSET_(tenon_device_info, architecture, 152);
TENON_ASSERT_OFFSET_(tenon_device_info, name, 216);
TENON_ASSERT_OFFSET_(tenon_device_info, max_allocation_size, 472);
TENON_ASSERT_OFFSET_(tenon_device_info, timer_frequency, 480);
TENON_ASSERT_OFFSET_(tenon_device_info, warp_size, 488);
TENON_ASSERT_OFFSET_(tenon_device_info, max_resident_threads, 492);
TENON_ASSERT_OFFSET_(tenon_device_info, clock_mhz, 496);
TENON_ASSERT_OFFSET_(tenon_device_info, memory_clock_mhz, 500);
TENON_ASSERT_OFFSET_(tenon_device_info, vendor_id, 504);
TENON_ASSERT_OFFSET_(tenon_device_info, reserved, 508);
TENON_ASSERT_OFFSET_(tenon_device_info, vendor, 512);
TENON_ASSERT_SIZE_(tenon_device_options, 16);
TENON_ASSERT_OFFSET_(tenon_device_options, size, 0);
TENON_ASSERT_OFFSET_(tenon_device_options, flags, 4);
TENON_ASSERT_OFFSET_(tenon_device_options, stream_limit, 8);
TENON_ASSERT_OFFSET_(tenon_device_options, reserved, 12);
TENON_ASSERT_SIZE_(tenon_memory_info, 24);
TENON_ASSERT_OFFSET_(tenon_memory_info, size, 0);
TENON_ASSERT_OFFSET_(tenon_memory_info, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_memory_info, free_size, 8);
TENON_ASSERT_OFFSET_(tenon_memory_info, total_size, 16);
TENON_ASSERT_SIZE_(tenon_param, 12);
TENON_ASSERT_OFFSET_(tenon_param, kind, 0);
TENON_ASSERT_OFFSET_(tenon_param, offset, 4);
TENON_ASSERT_OFFSET_(tenon_param, length, 8);
TENON_ASSERT_SIZE_(tenon_kernel_desc, 40);
TENON_ASSERT_OFFSET_(tenon_kernel_desc, size, 0);
TENON_ASSERT_OFFSET_(tenon_kernel_desc, flags, 4);
TENON_ASSERT_OFFSET_(tenon_kernel_desc, name, 8);
TENON_ASSERT_OFFSET_(tenon_kernel_desc, params, 16);
TENON_ASSERT_OFFSET_(tenon_kernel_desc, param_count, 24);
TENON_ASSERT_OFFSET_(tenon_kernel_desc, param_stride, 28);
TENON_ASSERT_OFFSET_(tenon_kernel_desc, args_size, 32);
TENON_ASSERT_OFFSET_(tenon_kernel_desc, reserved, 36);
TENON_ASSERT_SIZE_(tenon_kernel_info, 32);
TENON_ASSERT_OFFSET_(tenon_kernel_info, size, 0);
TENON_ASSERT_OFFSET_(tenon_kernel_info, max_block_threads, 4);
TENON_ASSERT_OFFSET_(tenon_kernel_info, max_shared_size, 8);
TENON_ASSERT_OFFSET_(tenon_kernel_info, suggested_block_threads, 12);
TENON_ASSERT_OFFSET_(tenon_kernel_info, required_block, 16);
TENON_ASSERT_OFFSET_(tenon_kernel_info, reserved, 28);
TENON_ASSERT_SIZE_(tenon_launch_desc, 64);
TENON_ASSERT_OFFSET_(tenon_launch_desc, size, 0);
TENON_ASSERT_OFFSET_(tenon_launch_desc, flags, 4);
TENON_ASSERT_OFFSET_(tenon_launch_desc, grid, 8);
TENON_ASSERT_OFFSET_(tenon_launch_desc, block, 32);
TENON_ASSERT_OFFSET_(tenon_launch_desc, shared_size, 44);
TENON_ASSERT_OFFSET_(tenon_launch_desc, args, 48);
TENON_ASSERT_OFFSET_(tenon_launch_desc, args_size, 56);
TENON_ASSERT_OFFSET_(tenon_launch_desc, reserved, 60);
TENON_ASSERT_SIZE_(tenon_pool_stats, 32);
TENON_ASSERT_OFFSET_(tenon_pool_stats, size, 0);
TENON_ASSERT_OFFSET_(tenon_pool_stats, limit, 4);
TENON_ASSERT_OFFSET_(tenon_pool_stats, streams, 8);
TENON_ASSERT_OFFSET_(tenon_pool_stats, leased, 12);
TENON_ASSERT_OFFSET_(tenon_pool_stats, draining, 16);
TENON_ASSERT_OFFSET_(tenon_pool_stats, idle, 20);
TENON_ASSERT_OFFSET_(tenon_pool_stats, blocking_streams, 24);
TENON_ASSERT_OFFSET_(tenon_pool_stats, blocking_limit, 28);
TENON_ASSERT_SIZE_(tenon_plugin, 304);
TENON_ASSERT_OFFSET_(tenon_plugin, size, 0);
TENON_ASSERT_OFFSET_(tenon_plugin, abi_major, 4);
TENON_ASSERT_OFFSET_(tenon_plugin, abi_minor, 6);
TENON_ASSERT_OFFSET_(tenon_plugin, name, 8);
TENON_ASSERT_OFFSET_(tenon_plugin, version, 16);
TENON_ASSERT_OFFSET_(tenon_plugin, init, 24);
TENON_ASSERT_OFFSET_(tenon_plugin, shutdown, 32);
TENON_ASSERT_OFFSET_(tenon_plugin, get_extension, 40);
TENON_ASSERT_OFFSET_(tenon_plugin, platform_info, 48);
TENON_ASSERT_OFFSET_(tenon_plugin, device_count, 56);
TENON_ASSERT_OFFSET_(tenon_plugin, device_info, 64);
TENON_ASSERT_OFFSET_(tenon_plugin, image_check, 72);
TENON_ASSERT_OFFSET_(tenon_plugin, device_open, 80);
TENON_ASSERT_OFFSET_(tenon_plugin, device_close, 88);
TENON_ASSERT_OFFSET_(tenon_plugin, memory_alloc, 96);
TENON_ASSERT_OFFSET_(tenon_plugin, memory_free, 104);
TENON_ASSERT_OFFSET_(tenon_plugin, copy_to_device, 112);
TENON_ASSERT_OFFSET_(tenon_plugin, copy_to_host, 120);
TENON_ASSERT_OFFSET_(tenon_plugin, copy_on_device, 128);
TENON_ASSERT_OFFSET_(tenon_plugin, fill, 136);
TENON_ASSERT_OFFSET_(tenon_plugin, module_load, 144);
TENON_ASSERT_OFFSET_(tenon_plugin, module_unload, 152);
TENON_ASSERT_OFFSET_(tenon_plugin, global_find, 160);
TENON_ASSERT_OFFSET_(tenon_plugin, kernel_open, 168);
TENON_ASSERT_OFFSET_(tenon_plugin, kernel_close, 176);
TENON_ASSERT_OFFSET_(tenon_plugin, launch, 184);
TENON_ASSERT_OFFSET_(tenon_plugin, stream_acquire, 192);
TENON_ASSERT_OFFSET_(tenon_plugin, stream_release, 200);
TENON_ASSERT_OFFSET_(tenon_plugin, pool_stats, 208);
TENON_ASSERT_OFFSET_(tenon_plugin, stream_query, 216);
TENON_ASSERT_OFFSET_(tenon_plugin, stream_sync, 224);
TENON_ASSERT_OFFSET_(tenon_plugin, stream_wait_event, 232);
TENON_ASSERT_OFFSET_(tenon_plugin, event_create, 240);
TENON_ASSERT_OFFSET_(tenon_plugin, event_destroy, 248);
TENON_ASSERT_OFFSET_(tenon_plugin, event_record, 256);
TENON_ASSERT_OFFSET_(tenon_plugin, event_query, 264);
TENON_ASSERT_OFFSET_(tenon_plugin, event_sync, 272);
TENON_ASSERT_OFFSET_(tenon_plugin, event_elapsed, 280);
TENON_ASSERT_OFFSET_(tenon_plugin, memory_info, 288);
TENON_ASSERT_OFFSET_(tenon_plugin, kernel_info, 296);
TENON_ASSERT_SIZE_(tenon_host, 8);
TENON_ASSERT_OFFSET_(tenon_host, size, 0);
TENON_ASSERT_OFFSET_(tenon_host, abi_major, 4);
TENON_ASSERT_OFFSET_(tenon_host, abi_minor, 6);
TENON_ASSERT_SIZE_(tenon_native_handles, 24);
TENON_ASSERT_OFFSET_(tenon_native_handles, size, 0);
TENON_ASSERT_OFFSET_(tenon_native_handles, api, 4);
TENON_ASSERT_OFFSET_(tenon_native_handles, device_handles, 8);
TENON_ASSERT_OFFSET_(tenon_native_handles, stream_handle, 16);
TENON_ASSERT_SIZE_(tenon_host_memory, 32);
TENON_ASSERT_OFFSET_(tenon_host_memory, size, 0);
TENON_ASSERT_OFFSET_(tenon_host_memory, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_host_memory, host_register, 8);
TENON_ASSERT_OFFSET_(tenon_host_memory, host_unregister, 16);
TENON_ASSERT_OFFSET_(tenon_host_memory, device_address, 24);
TENON_ASSERT_SIZE_(tenon_peer_copy, 16);
TENON_ASSERT_OFFSET_(tenon_peer_copy, size, 0);
TENON_ASSERT_OFFSET_(tenon_peer_copy, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_peer_copy, copy_peer, 8);
TENON_ASSERT_SIZE_(tenon_host_callback, 16);
TENON_ASSERT_OFFSET_(tenon_host_callback, size, 0);
TENON_ASSERT_OFFSET_(tenon_host_callback, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_host_callback, callback_enqueue, 8);
TENON_ASSERT_SIZE_(tenon_managed_memory, 24);
TENON_ASSERT_OFFSET_(tenon_managed_memory, size, 0);
TENON_ASSERT_OFFSET_(tenon_managed_memory, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_managed_memory, managed_alloc, 8);
TENON_ASSERT_OFFSET_(tenon_managed_memory, managed_free, 16);
TENON_ASSERT_SIZE_(tenon_strided_desc, 88);
TENON_ASSERT_OFFSET_(tenon_strided_desc, size, 0);
TENON_ASSERT_OFFSET_(tenon_strided_desc, flags, 4);
TENON_ASSERT_OFFSET_(tenon_strided_desc, direction, 8);
TENON_ASSERT_OFFSET_(tenon_strided_desc, reserved, 12);
TENON_ASSERT_OFFSET_(tenon_strided_desc, to, 16);
TENON_ASSERT_OFFSET_(tenon_strided_desc, from, 24);
TENON_ASSERT_OFFSET_(tenon_strided_desc, extent, 32);
TENON_ASSERT_OFFSET_(tenon_strided_desc, to_pitch, 56);
TENON_ASSERT_OFFSET_(tenon_strided_desc, from_pitch, 72);
TENON_ASSERT_SIZE_(tenon_strided_copy, 16);
TENON_ASSERT_OFFSET_(tenon_strided_copy, size, 0);
TENON_ASSERT_OFFSET_(tenon_strided_copy, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_strided_copy, copy_strided, 8);
TENON_ASSERT_SIZE_(tenon_pattern_fill, 16);
TENON_ASSERT_OFFSET_(tenon_pattern_fill, size, 0);
TENON_ASSERT_OFFSET_(tenon_pattern_fill, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_pattern_fill, fill_pattern, 8);
TENON_ASSERT_SIZE_(tenon_device_limits, 24);
TENON_ASSERT_OFFSET_(tenon_device_limits, size, 0);
TENON_ASSERT_OFFSET_(tenon_device_limits, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_device_limits, limit_get, 8);
TENON_ASSERT_OFFSET_(tenon_device_limits, limit_set, 16);
TENON_ASSERT_SIZE_(tenon_foreign_ranges, 24);
TENON_ASSERT_OFFSET_(tenon_foreign_ranges, size, 0);
TENON_ASSERT_OFFSET_(tenon_foreign_ranges, reserved, 4);
TENON_ASSERT_OFFSET_(tenon_foreign_ranges, range_add, 8);
TENON_ASSERT_OFFSET_(tenon_foreign_ranges, range_remove, 16);

#ifdef __cplusplus
}
#endif

#endif
