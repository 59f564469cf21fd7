// Tenon's runtime, for applications: devices, memory, streams and launches over any plugin.
// C99 or C++11. Build with `pkg-config --cflags --libs tenon`.
//
//     TENON_DECLARE_ERROR(error);
//     tenon_device *device;
//     uint32_t count;
//     if (TENON_INIT(&error) || tenon_devices(NULL, &device, 1, &count, &error))
//         fprintf(stderr, "%s\n", error.message);
//
// Unless a function says otherwise:
//
// - It may be called from any thread, at the same time as any other, and from a constructor. A call
//   that ends a handle or frees memory is the last to use it.
// - It needs `tenon_init`, and otherwise gives `TENON_UNINITIALIZED`.
// - `error` may be null, and is written only on failure. Other pointers are borrowed for the call.
// - A handle is a checked number, not the plugin's pointer. One that is stale, of another kind or
//   of another device gives `TENON_INVALID_HANDLE`, and a range outside its buffer
//   `TENON_INVALID_ARGUMENT`, before the plugin sees it.
// - A copy, fill or launch is work. On a stream it may finish after the call returns, and the
//   memory, kernel and module that it uses must last until it has. With a null stream it has
//   finished when the call returns.
// - A plugin with a driver beneath it gives `TENON_FORKED` in the child of a `fork`, and
//   `TENON_UNINITIALIZED` once exit has shut it down. One without a driver gives `TENON_FORKED`
//   only if another thread was using it at the fork. Releasing objects succeeds in each case.
//
// Written by `cargo xtask generate` from capi/sys/src and xtask/templates. Do not edit.
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include "plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Types --------------------------------------------------------------------------------------

// The kind that `tenon_memory_find` gives for a module's global. It cannot be allocated.
#define TENON_MEMORY_GLOBAL 65536

// Memory whose address is also a host pointer. It serves for kernels, fills, and either side of a
// copy. The host may touch it whenever no unfinished work uses that allocation. Since 1.2.
#define TENON_MEMORY_MANAGED 65537

// The kind that `tenon_memory_find` gives after `tenon_host_register`. Since 1.2.
#define TENON_MEMORY_REGISTERED 65538

// The kind that `tenon_memory_find` gives for a foreign range. Since 1.2.
#define TENON_MEMORY_FOREIGN 65539

// A kernel whose parameters the entry describes.
#define TENON_ENTRY_KERNEL 0

// A kernel whose parameters are all 8-byte values: as many as a launch passes.
#define TENON_ENTRY_WORD_KERNEL 1

// A global variable.
#define TENON_ENTRY_GLOBAL 2

// A plugin's life, from its init to its shutdown.
#define TENON_ACTIVITY_PLUGIN 1

// The time for which a device is open. `name` is the device's.
#define TENON_ACTIVITY_DEVICE 2

// A stream's lease.
#define TENON_ACTIVITY_STREAM 3

// The time for which a module is loaded. `length` is its image's.
#define TENON_ACTIVITY_MODULE 4

// An allocation's life: `length` bytes at `to`.
#define TENON_ACTIVITY_MEMORY 5

// A call that copies `length` bytes to the device.
#define TENON_ACTIVITY_COPY_TO_DEVICE 6

// A call that copies `length` bytes to the host.
#define TENON_ACTIVITY_COPY_TO_HOST 7

// A call that copies `length` bytes within the device.
#define TENON_ACTIVITY_COPY_ON_DEVICE 8

// A call that fills `length` bytes at `to`.
#define TENON_ACTIVITY_FILL 9

// A call that launches the kernel `name` of `module`.
#define TENON_ACTIVITY_LAUNCH 10

// A call that waits for a stream, or for an event if `stream` is null.
#define TENON_ACTIVITY_SYNC 11

// A call that copies `length` bytes from the device `peer` to `device`. Since 1.2.
#define TENON_ACTIVITY_COPY_PEER 12

// A call that queues a host function. Since 1.2.
#define TENON_ACTIVITY_CALLBACK 13

// A call that records `event` on `stream`. Since 1.2.
#define TENON_ACTIVITY_EVENT_RECORD 14

// A call that makes `stream` wait for `event`. Since 1.2.
#define TENON_ACTIVITY_EVENT_WAIT 15

// The life of a registered or foreign range: `length` bytes at `to`. Since 1.2.
#define TENON_ACTIVITY_REGISTRATION 16

// An object has been made, or a call is about to reach the plugin.
#define TENON_PHASE_BEGIN 1

// An object is ending, or a call has returned.
#define TENON_PHASE_END 2

// In place of `TENON_PHASE_BEGIN`: the object was there before the subscription.
#define TENON_PHASE_EXISTING 3

// The registered images and entries of one program or library.
typedef struct tenon_program tenon_program;

// A profiler's subscription.
typedef struct tenon_subscriber tenon_subscriber;

// A file on the search path, and what the gate made of it. Its text lasts until the last
// `tenon_shutdown`.
typedef struct tenon_plugin_info {
    // In: the capacity in bytes. Out: the bytes filled.
    uint32_t size;
    // The agreed major version, or 0 if the file was not accepted.
    uint16_t abi_major;
    // The agreed minor version.
    uint16_t abi_minor;
    // The file.
    const char *path;
    // The manifest's name, or empty if it could not be read.
    const char *name;
    // The manifest's version, or empty if it could not be read.
    const char *version;
    // Why the file was refused or skipped, or null if it was accepted.
    const char *reason;
    // The image formats that the manifest lists, separated by spaces. Since 1.2.
    const char *formats;
} tenon_plugin_info;

// A device image.
typedef struct tenon_image {
    // Its first byte.
    const void *start;
    // One past its last byte.
    const void *end;
} tenon_image;

// Ties a host address to a symbol of a program's images.
typedef struct tenon_entry {
    // What the host knows the entry by. Not null, and never dereferenced.
    const void *address;
    // The symbol, NUL-terminated.
    const char *name;
    // The bytes of a global, or of the packed arguments for `TENON_ENTRY_KERNEL`; otherwise 0.
    uint64_t length;
    // One of `TENON_ENTRY_*`.
    uint32_t kind;
    // For `TENON_ENTRY_KERNEL`, how many parameters there are; otherwise 0.
    uint32_t param_count;
    // For `TENON_ENTRY_KERNEL`, the parameters. May be null when there are none.
    const tenon_param *params;
} tenon_entry;

// What a program or library registers.
typedef struct tenon_program_desc {
    // The size of this struct in bytes.
    uint32_t size;
    // None is defined; any bit gives `TENON_UNSUPPORTED`.
    uint32_t flags;
    // The same code, built for different devices.
    const struct tenon_image *images;
    // The entries. May be null when there are none.
    const struct tenon_entry *entries;
    // How many images there are.
    uint32_t image_count;
    // How many entries there are.
    uint32_t entry_count;
    // `sizeof(tenon_image)`.
    uint32_t image_stride;
    // `sizeof(tenon_entry)`.
    uint32_t entry_stride;
    // `sizeof(tenon_param)`.
    uint32_t param_stride;
    // Zero.
    uint32_t reserved;
} tenon_program_desc;

// What a subscriber is told. It lasts for the callback alone, and a field that does not apply is 0.
typedef struct tenon_activity {
    // The size of this struct in bytes.
    uint32_t size;
    // One of `TENON_ACTIVITY_*`. Ignore those that you do not know.
    uint32_t kind;
    // One of `TENON_PHASE_*`.
    uint32_t phase;
    // At the end of a call, its result.
    tenon_status status;
    // The same at the beginning and the end, and different from that of any other of its kind on
    // the device in between.
    uint64_t id;
    // The time, in nanoseconds of `CLOCK_MONOTONIC`.
    uint64_t time;
    // The plugin's name.
    const char *plugin;
    // The name of the plugin, device or kernel, or empty.
    const char *name;
    // The device.
    tenon_device *device;
    // The stream; null for blocking work.
    tenon_stream *stream;
    // The module.
    tenon_module *module;
    // The address written.
    uint64_t to;
    // The address read.
    uint64_t from;
    // A number of bytes.
    uint64_t length;
    // The launch.
    const tenon_launch_desc *launch;
    // The event. Since 1.2.
    tenon_event *event;
    // The device that a peer copy reads. Since 1.2.
    tenon_device *peer;
    // What the thread last gave to `tenon_label_set`, or empty. Since 1.2.
    const char *label;
} tenon_activity;

// Told of each activity, on the thread where it happens, so possibly on several at once. No lock is
// held: it may call the runtime.
typedef void (*tenon_activity_fn)(void *context, const struct tenon_activity *activity);

// ---- Starting and stopping the runtime ----------------------------------------------------------

// Gives the version that this library provides. Either pointer may be null. Needs no init.
extern void tenon_version(uint16_t *major, uint16_t *minor);

// Gives a status's name in static storage, such as "POOL_EXHAUSTED", or "UNKNOWN". Needs no
// init.
extern const char *tenon_status_name(tenon_status status);

// Starts the runtime for a caller that targets version `major.minor`, or counts one more user
// of it. It reads manifests and policy, and loads no plugin.
//
// A version that this library does not provide gives `TENON_VERSION_MISMATCH`, and a policy
// that cannot be read `TENON_BAD_POLICY`. A failure is not counted.
extern tenon_status tenon_init(uint16_t major, uint16_t minor, tenon_error *error);

// Balances one `tenon_init`. The last waits for queued work, frees everything on every device
// and shuts the plugins down. Programs and subscribers stay.
//
// One too many gives `TENON_UNINITIALIZED`. The last gives `TENON_WOULD_BLOCK` if it is made
// from inside another call, or if another thread stays in a call for 2 s while work runs. It is
// still counted then: that plugin is left running, and the next last shutdown tries again. A
// plugin's failure to close a device is returned too. In a forked child it does not wait for
// the parent's work.
extern tenon_status tenon_shutdown(tenon_error *error);

// Gives the number of files on the search path, accepted or not. It loads none.
extern tenon_status tenon_plugin_count(uint32_t *count, tenon_error *error);

// Describes a file on the search path, without loading it. Set `info->size` first.
extern tenon_status tenon_plugin_describe(uint32_t index,
                                          tenon_plugin_info *info,
                                          tenon_error *error);

// ---- Finding and opening devices ----------------------------------------------------------------

// Gives the devices of the plugin called `plugin`, loading no other; or, if that is null, of
// every plugin that works. `*count` receives how many there are, and `devices` the first
// `capacity` of them. A device has one handle until the last shutdown, and needs no release.
//
// It never succeeds with no device: the error says what is wrong with each plugin.
extern tenon_status tenon_devices(const char *plugin,
                                  tenon_device **devices,
                                  uint32_t capacity,
                                  uint32_t *count,
                                  tenon_error *error);

// As `tenon_devices`, for the devices that can load an image. Only the plugins whose manifests
// list the image's format are loaded.
extern tenon_status tenon_image_devices(const void *image,
                                        uint64_t length,
                                        tenon_device **devices,
                                        uint32_t capacity,
                                        uint32_t *count,
                                        tenon_error *error);

// Says whether a device could load an image, without opening the device. Of several images that
// it accepts, the one with the highest `*rank` suits it best.
extern tenon_status tenon_image_check(tenon_device *device,
                                      const void *image,
                                      uint64_t length,
                                      uint32_t *rank,
                                      tenon_error *error);

// Describes a device, without opening it. Set `info->size` first.
extern tenon_status tenon_device_describe(tenon_device *device,
                                          tenon_device_info *info,
                                          tenon_error *error);

// Gives the name of a device's plugin, which lasts until the last shutdown, and describes its
// driver. Either pointer may be null. Set `info->size` first.
extern tenon_status tenon_device_platform(tenon_device *device,
                                          const char **plugin,
                                          tenon_platform_info *info,
                                          tenon_error *error);

// Opens a device now, with these options. Without this call a device is opened at its first
// use, with a limit of 32 streams. It stays open until the last shutdown.
//
// Null options accept the device however it is opened. Otherwise, one that is open with other
// options gives `TENON_INVALID_ARGUMENT`.
extern tenon_status tenon_device_open(tenon_device *device,
                                      const tenon_device_options *options,
                                      tenon_error *error);

// Gives the counters of a device's stream pool. Set `stats->size` first.
extern tenon_status tenon_device_pool_stats(tenon_device *device,
                                            tenon_pool_stats *stats,
                                            tenon_error *error);

// Sets `*offered` to 1 if the device's plugin offers the extension `name/revision`, and to 0 if
// not, without opening the device. For a standard extension, such as `TENON_PEER_COPY`, this
// tells whether the plugin does the work or the runtime's fallback does.
extern tenon_status tenon_device_has_extension(tenon_device *device,
                                               const char *name,
                                               uint32_t *offered,
                                               tenon_error *error);

// Gives one of a device's `TENON_LIMIT_*` settings. A plugin without `TENON_DEVICE_LIMITS`, or
// a driver without that limit, gives `TENON_UNSUPPORTED`.
extern tenon_status tenon_device_limit_get(tenon_device *device,
                                           uint32_t limit,
                                           uint64_t *value,
                                           tenon_error *error);

// Sets a limit, which `tenon_device_limit_get` then gives as at least `value`. It may wait for
// the device's work. If the driver refuses, the old value stands.
extern tenon_status tenon_device_limit_set(tenon_device *device,
                                           uint32_t limit,
                                           uint64_t value,
                                           tenon_error *error);

// Gives the table of the plugin's extension `name/revision`, and the plugin's own handle of the
// device, which is what the table's calls take. Both last until the last shutdown.
//
// A plugin without the extension gives `TENON_UNSUPPORTED`.
extern tenon_status tenon_device_extension(tenon_device *device,
                                           const char *name,
                                           const void **table,
                                           void **plugin_device,
                                           tenon_error *error);

// Gives the vendor's API (one of `TENON_NATIVE_*`), device and context, through the extension
// `native-handles/1`. Device addresses are then the vendor's pointers.
extern tenon_status tenon_device_native(tenon_device *device,
                                        uint32_t *api,
                                        uint64_t *native_device,
                                        uint64_t *native_context,
                                        tenon_error *error);

// ---- Allocating and registering memory ----------------------------------------------------------

// Allocates `TENON_MEMORY_DEVICE`, `TENON_MEMORY_PINNED` or, since 1.2, `TENON_MEMORY_MANAGED`,
// not cleared. The address allows arithmetic. A length of 0 gives the address 0. No flag is
// defined.
//
// Managed memory gives `TENON_UNSUPPORTED` on a plugin without `TENON_MANAGED_MEMORY`.
extern tenon_status tenon_memory_alloc(tenon_device *device,
                                       uint32_t kind,
                                       uint64_t length,
                                       uint32_t flags,
                                       uint64_t *address,
                                       tenon_error *error);

// Frees an allocation of any kind that no unfinished work uses. Freeing 0 succeeds.
//
// An address that is not the start of a live allocation gives `TENON_INVALID_HANDLE`.
extern tenon_status tenon_memory_free(tenon_device *device, uint64_t address, tenon_error *error);

// Gives the `TENON_MEMORY_*` kind, the start and the length of the range that holds an address:
// an allocation, a global found earlier, or a registered or foreign range. Any of the three may
// be null. `TENON_NOT_FOUND` if there is none.
extern tenon_status tenon_memory_find(tenon_device *device,
                                      uint64_t address,
                                      uint32_t *kind,
                                      uint64_t *start,
                                      uint64_t *length,
                                      tenon_error *error);

// Gives a device's free and total memory now. Set `info->size` first. Since 1.1: a plugin for
// 1.0 gives `TENON_UNSUPPORTED`.
extern tenon_status tenon_device_memory_info(tenon_device *device,
                                             tenon_memory_info *info,
                                             tenon_error *error);

// Pins readable and writable host memory, so that the device copies it quickly. No flag is
// defined. Without `TENON_HOST_MEMORY` the range is only recorded, and copies of it work as
// before.
//
// A length of 0, or an overlap with this device's pinned, managed or registered memory, gives
// `TENON_INVALID_ARGUMENT`. Several devices may register one range. Their ranges must be the
// same or disjoint: a GPU driver pins memory once for the whole process, so any other overlap
// with memory that it has pinned, for another device or for the application, may be refused
// too.
extern tenon_status tenon_host_register(tenon_device *device,
                                        void *start,
                                        uint64_t length,
                                        uint32_t flags,
                                        tenon_error *error);

// Ends a registration that no unfinished work uses. Do so before freeing the memory.
//
// A pointer that is not the start of a registration gives `TENON_INVALID_HANDLE`.
extern tenon_status tenon_host_unregister(tenon_device *device, void *start, tenon_error *error);

// Gives the address by which the device's kernels reach a byte of its pinned, registered or
// managed memory. It need not equal `host`. Copies and fills take it only if the plugin offers
// `TENON_HOST_MEMORY`.
//
// Without `TENON_HOST_MEMORY` it is `host` itself if kernels can use that, and otherwise the
// call gives `TENON_UNSUPPORTED`.
extern tenon_status tenon_host_device_address(tenon_device *device,
                                              const void *host,
                                              uint64_t *address,
                                              tenon_error *error);

// Tells the runtime of device memory that it did not allocate, such as `cudaMalloc`'s. Copies,
// fills and launches then take the range as they take an allocation. The caller still owns it.
//
// A device without `TENON_CAP_FOREIGN_RANGES` gives `TENON_UNSUPPORTED`. An address or a length
// of 0, or an overlap with a range that the device has, gives `TENON_INVALID_ARGUMENT`.
extern tenon_status tenon_foreign_range_add(tenon_device *device,
                                            uint64_t address,
                                            uint64_t length,
                                            tenon_error *error);

// Withdraws a foreign range that no unfinished work uses. Do so before freeing the memory.
//
// An address that is not the start of a foreign range gives `TENON_INVALID_HANDLE`.
extern tenon_status tenon_foreign_range_remove(tenon_device *device,
                                               uint64_t address,
                                               tenon_error *error);

// ---- Copies and fills ---------------------------------------------------------------------------

// Copies from host memory, which stays unchanged until the work has finished, to a range of one
// allocation or global.
extern tenon_status tenon_copy_to_device(tenon_device *device,
                                         tenon_stream *stream,
                                         uint64_t to,
                                         const void *from,
                                         uint64_t length,
                                         tenon_error *error);

// Copies from a range of one allocation or global to host memory.
extern tenon_status tenon_copy_to_host(tenon_device *device,
                                       tenon_stream *stream,
                                       void *to,
                                       uint64_t from,
                                       uint64_t length,
                                       tenon_error *error);

// Copies between two ranges of one device. Ranges that overlap give `TENON_INVALID_ARGUMENT`.
extern tenon_status tenon_copy_on_device(tenon_device *device,
                                         tenon_stream *stream,
                                         uint64_t to,
                                         uint64_t from,
                                         uint64_t length,
                                         tenon_error *error);

// Copies between any two devices, also of different plugins. The stream is null or of either
// device, and the copy is ordered on that stream alone. With one device twice, it is
// `tenon_copy_on_device`.
//
// Without `TENON_PEER_COPY`, and between plugins, it waits for the stream and copies through
// the host before it returns.
extern tenon_status tenon_copy_peer(tenon_stream *stream,
                                    tenon_device *to_device,
                                    uint64_t to,
                                    tenon_device *from_device,
                                    uint64_t from,
                                    uint64_t length,
                                    tenon_error *error);

// Copies rows and slices to, from or within a device. The pitch of an axis whose extent is 1 is
// ignored. A byte that would be both read and written gives `TENON_INVALID_ARGUMENT`.
//
// Without `TENON_STRIDED_COPY` each row is a copy of its own, so a failure may leave some
// queued.
extern tenon_status tenon_copy_strided(tenon_device *device,
                                       tenon_stream *stream,
                                       const tenon_strided_desc *desc,
                                       tenon_error *error);

// Sets each byte of a range of one allocation or global to `value`.
extern tenon_status tenon_fill(tenon_device *device,
                               tenon_stream *stream,
                               uint64_t to,
                               uint8_t value,
                               uint64_t length,
                               tenon_error *error);

// Fills a range with copies of a pattern of any length, which is captured before the call
// returns. An empty pattern, or a `length` that is no multiple of it, gives
// `TENON_INVALID_ARGUMENT`.
//
// Without `TENON_PATTERN_FILL` it may wait for the stream.
extern tenon_status tenon_fill_pattern(tenon_device *device,
                                       tenon_stream *stream,
                                       uint64_t to,
                                       const void *pattern,
                                       uint64_t pattern_length,
                                       uint64_t length,
                                       tenon_error *error);

// ---- Modules, kernels and launches --------------------------------------------------------------

// Loads an image, which may be overwritten once the call returns. No flag is defined.
extern tenon_status tenon_module_load(tenon_device *device,
                                      const void *image,
                                      uint64_t length,
                                      uint32_t flags,
                                      tenon_module **module,
                                      tenon_error *error);

// Unloads a module that no unfinished work uses, and closes its kernels.
extern tenon_status tenon_module_unload(tenon_module *module, tenon_error *error);

// Finds a module's global variable, which can then be copied to and from.
extern tenon_status tenon_global_find(tenon_module *module,
                                      const char *name,
                                      uint64_t *address,
                                      uint64_t *length,
                                      tenon_error *error);

// Opens a module's kernel, given its name and parameters.
//
// With `TENON_KERNEL_PACKED_ARGS`, since 1.2, the parameters come from the image instead. A
// plugin for an earlier version, or an image that does not tell them, gives
// `TENON_UNSUPPORTED`.
extern tenon_status tenon_kernel_open(tenon_module *module,
                                      const tenon_kernel_desc *desc,
                                      tenon_kernel **kernel,
                                      tenon_error *error);

// Closes a kernel that no unfinished work uses.
extern tenon_status tenon_kernel_close(tenon_kernel *kernel, tenon_error *error);

// Gives a kernel's own limits, and the block size that suits it when each block has
// `shared_size` bytes of dynamic shared memory. Set `info->size` first. Since 1.1: a plugin for
// 1.0 gives `TENON_UNSUPPORTED`.
//
// A `shared_size` past the kernel's limit gives `TENON_INVALID_ARGUMENT`.
extern tenon_status tenon_kernel_describe(tenon_kernel *kernel,
                                          uint32_t shared_size,
                                          tenon_kernel_info *info,
                                          tenon_error *error);

// Launches a kernel. The arguments are captured before the call returns.
//
// Unless the device has `TENON_CAP_HOST_POINTERS`, a `TENON_PARAM_POINTER` argument that is
// neither 0 nor in (or just past) an allocation or a global gives `TENON_INVALID_ARGUMENT`.
extern tenon_status tenon_launch(tenon_kernel *kernel,
                                 tenon_stream *stream,
                                 const tenon_launch_desc *desc,
                                 tenon_error *error);

// ---- Streams and events -------------------------------------------------------------------------

// Leases an idle stream from the device's pool. `flags` is 0 or `TENON_ACQUIRE_NO_WAIT`.
//
// Gives `TENON_POOL_EXHAUSTED` when as many leases are out as the limit allows.
extern tenon_status tenon_stream_acquire(tenon_device *device,
                                         uint32_t flags,
                                         tenon_stream **stream,
                                         tenon_error *error);

// Ends a lease. Work still queued completes.
extern tenon_status tenon_stream_release(tenon_stream *stream, tenon_error *error);

// Sets `*done` to 1 if the stream's work has finished, and to 0 if not.
//
// It never blocks, with one exception: if the system refuses every thread, a plugin that runs
// work on the host's threads, such as the CPU plugin, runs the queued work in the query.
extern tenon_status tenon_stream_query(tenon_stream *stream, uint32_t *done, tenon_error *error);

// Waits for the stream's work.
extern tenon_status tenon_stream_sync(tenon_stream *stream, tenon_error *error);

// Makes later work on the stream wait for the latest record of an event of the same device.
extern tenon_status tenon_stream_wait_event(tenon_stream *stream,
                                            tenon_event *event,
                                            tenon_error *error);

// Calls `function(data)` once, on any thread, after the stream's earlier work and before its
// later work. It is never called if this call fails, and may not be if the device is lost.
//
// The function must not wait for other work, nor call `exit`. In it, init, shutdown and any
// call on a device give `TENON_UNSUPPORTED`. Without `TENON_HOST_CALLBACK` this call waits for
// the stream, and calls the function before it returns.
extern tenon_status tenon_stream_callback(tenon_stream *stream,
                                          tenon_host_fn function,
                                          void *data,
                                          tenon_error *error);

// Gives the vendor's stream, for as long as the lease lasts, through `native-handles/1`.
extern tenon_status tenon_stream_native(tenon_stream *stream,
                                        uint64_t *native_stream,
                                        tenon_error *error);

// Gives the plugin's own handle of a stream, which is what an extension's calls take.
extern tenon_status tenon_stream_plugin_handle(tenon_stream *stream,
                                               void **plugin_stream,
                                               tenon_error *error);

// Makes an event, which is complete until it is first recorded. `flags` is 0 or, since 1.1,
// `TENON_EVENT_TIMING`, for which a plugin for 1.0 gives `TENON_UNSUPPORTED`.
extern tenon_status tenon_event_create(tenon_device *device,
                                       uint32_t flags,
                                       tenon_event **event,
                                       tenon_error *error);

// Destroys an event, which may still be pending.
extern tenon_status tenon_event_destroy(tenon_event *event, tenon_error *error);

// Makes the event stand for all that is queued on the stream so far.
extern tenon_status tenon_event_record(tenon_event *event,
                                       tenon_stream *stream,
                                       tenon_error *error);

// Sets `*done` to 1 if the event's latest record has finished, and to 0 if not. It never
// blocks, with the one exception that `tenon_stream_query` has.
extern tenon_status tenon_event_query(tenon_event *event, uint32_t *done, tenon_error *error);

// Waits for the event's latest record.
extern tenon_status tenon_event_sync(tenon_event *event, tenon_error *error);

// Gives the time from when the latest record of `start` finished to when that of `end` did,
// which is negative if `end` came first. Both are of one device. It never blocks. Since 1.1: a
// plugin for 1.0 gives `TENON_UNSUPPORTED`.
//
// An event that was made without `TENON_EVENT_TIMING`, or was never recorded, gives
// `TENON_INVALID_ARGUMENT`. Otherwise one that is still pending gives `TENON_WOULD_BLOCK`.
extern tenon_status tenon_event_elapsed(tenon_event *start,
                                        tenon_event *end,
                                        int64_t *nanoseconds,
                                        tenon_error *error);

// ---- Registering images, and launching by host address ------------------------------------------

// Records a program's images and entries. It needs no init and touches no plugin.
//
// The tables and names are copied; the images' bytes stay borrowed until the program is
// unregistered. If two programs register the same address, the first one is used.
extern tenon_status tenon_program_register(const tenon_program_desc *desc,
                                           tenon_program **program,
                                           tenon_error *error);

// Forgets a program. It needs no init, and waits for no kernel.
//
// Each of its modules is unloaded once that module's own work has ended: now, or by a later
// sync, blocking launch, load or unregistration on its device.
extern tenon_status tenon_program_unregister(tenon_program *program, tenon_error *error);

// As `tenon_image_devices`, for the devices that can load any of a program's images.
extern tenon_status tenon_program_devices(tenon_program *program,
                                          tenon_device **devices,
                                          uint32_t capacity,
                                          uint32_t *count,
                                          tenon_error *error);

// Loads the image that suits the device best, unless that has been done. Using an entry does
// this too. Threads that race all get the same module, which the program owns: it and its
// kernels last until the program is unregistered or the last shutdown.
//
// `*image` receives the image's index. Either output may be null.
extern tenon_status tenon_program_load(tenon_program *program,
                                       tenon_device *device,
                                       tenon_module **module,
                                       uint32_t *image,
                                       tenon_error *error);

// Launches the kernel that is registered at a host address, as `tenon_launch` does. After a
// thread's first launch of it, this takes no lock.
//
// `TENON_NOT_FOUND` if no kernel is registered there, or the image lacks it.
extern tenon_status tenon_entry_launch(tenon_device *device,
                                       tenon_stream *stream,
                                       const void *address,
                                       const tenon_launch_desc *desc,
                                       tenon_error *error);

// Gives the device's address of the global that is registered at a host address.
//
// `TENON_NOT_FOUND` if no global is registered there, or the image lacks it;
// `TENON_INVALID_IMAGE` if its size there is not the entry's.
extern tenon_status tenon_entry_global(tenon_device *device,
                                       const void *address,
                                       uint64_t *device_address,
                                       tenon_error *error);

// ---- Subscribing a profiler ---------------------------------------------------------------------

// Subscribes to every activity. Before it returns, `callback` is told of each plugin, device,
// stream, module and allocation that exists already. It needs no init.
extern tenon_status tenon_subscribe(tenon_activity_fn callback,
                                    void *context,
                                    tenon_subscriber **subscriber,
                                    tenon_error *error);

// Ends a subscription. After `TENON_OK`, its callback is running on no other thread.
//
// `TENON_WOULD_BLOCK` means that it is ended, but that a callback has not returned within a
// second.
extern tenon_status tenon_unsubscribe(tenon_subscriber *subscriber, tenon_error *error);

// Gives the number of subscribers, `TENON_TRACE` among them, so that a caller can skip making a
// label that nobody reads. It needs no init.
extern uint32_t tenon_subscriber_count(void);

// Sets the `label` of the calling thread's activities, such as the source line that causes
// them. The text is borrowed until the thread's next label; null clears it. It needs no init.
extern void tenon_label_set(const char *text);

// ---- Helpers, which are compiled into the program -----------------------------------------------

// The oldest minor version that the program runs on. Define it to target one older than this header.
#ifndef TENON_TARGET_MINOR
#define TENON_TARGET_MINOR TENON_ABI_MINOR
#endif

// `tenon_init`, for the version that the program targets.
#define TENON_INIT(error) tenon_init(TENON_ABI_MAJOR, TENON_TARGET_MINOR, (error))

// Declares a `tenon_error` called `name`, with a buffer for its message.
#define TENON_DECLARE_ERROR(name)                                                                  \
    char name##_text_[1024] = "";                                                                  \
    tenon_error name = {sizeof(tenon_error), sizeof name##_text_, name##_text_, 0}

// A launch of the fewest blocks of `block` threads, along one axis, that have `threads` in all.
static inline tenon_launch_desc tenon_launch_covering(uint64_t threads, uint32_t block,
                                                      const void *args, uint32_t args_size) {
    tenon_launch_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.size = sizeof desc;
    desc.grid[0] = block ? threads / block + (threads % block != 0) : 0;
    desc.block[0] = block;
    desc.grid[1] = desc.grid[2] = desc.block[1] = desc.block[2] = 1;
    desc.args = args;
    desc.args_size = args_size;
    return desc;
}

// ---- Embedding images and declaring entries, with no special compiler ---------------------------
//
//     TENON_EMBED(for_cpu, "saxpy.so");
//     TENON_EMBED(for_cuda, "saxpy.ptx");
//
//     struct args { float a; uint64_t x, y, n; };
//     static const tenon_param saxpy[] = {
//         TENON_VALUE(struct args, a), TENON_POINTER(struct args, x),
//         TENON_POINTER(struct args, y), TENON_VALUE(struct args, n)};
//
//     static const tenon_image images[] = {TENON_IMAGE(for_cpu), TENON_IMAGE(for_cuda)};
//     static const tenon_entry entries[] = {TENON_KERNEL_ENTRY(saxpy, struct args)};
//     TENON_PROGRAM(program, images, entries);
//
// The kernel is then launched with `tenon_entry_launch(device, stream, saxpy, &desc, &error)`.

// Puts a file's bytes between the symbols `NAME_start` and `NAME_end`. Use it at file scope, with a
// name that is unique in the program or library. The assembler looks for `path` in the working
// folder, and in those given with `-Wa,-I`.
//
// The compiler does not know of the file, so the build must compile this source again when the file
// changes. And under link-time optimisation the assembler runs only at the link: a ThinLTO cache
// then keeps the old bytes, clang drops `-Wa,-I`, and GCC does not find the symbols in an archive.
// So in such a build, put it in a source file of its own that is compiled with `-fno-lto`, and use
// `TENON_DECLARE_EMBED` elsewhere. In CMake, `tenon_embed(TARGET NAME IMAGE)` does all of that.
#define TENON_EMBED(name, path)                                                                    \
    __asm__(".pushsection .rodata\n.balign 16\n"                                                   \
            ".globl " #name "_start, " #name "_end\n.hidden " #name "_start, " #name "_end\n"      \
            #name "_start: .incbin \"" path "\"\n" #name "_end: .byte 0\n.popsection");            \
    TENON_DECLARE_EMBED(name)

// Declares a `TENON_EMBED` that is in another source file of the same program or library.
#define TENON_DECLARE_EMBED(name)                                                                  \
    TENON_EXTERN_ __attribute__((visibility("hidden"))) const unsigned char name##_start[],        \
        name##_end[]

// The `tenon_image` of a `TENON_EMBED`.
#define TENON_IMAGE(name) {name##_start, name##_end}

// The `tenon_param` for a field of a struct of arguments. A pointer's field is a `uint64_t`.
#define TENON_VALUE(type, field) TENON_FIELD_PARAM_(TENON_PARAM_VALUE, type, field)
#define TENON_POINTER(type, field) TENON_FIELD_PARAM_(TENON_PARAM_POINTER, type, field)
#define TENON_FIELD_PARAM_(kind, type, field)                                                      \
    {kind, offsetof(type, field), sizeof(((type *)0)->field)}
// The last `tenon_param` of a kernel that uses dynamic shared memory.
#define TENON_SHARED_MEMORY {TENON_PARAM_SHARED, 0, 0}

// The `tenon_entry` of the kernel called `name`, whose arguments are a `type`. On the host, `name`
// is the array of its parameters, and that array's address stands for the kernel.
#define TENON_KERNEL_ENTRY(name, type)                                                             \
    {name, #name, sizeof(type), TENON_ENTRY_KERNEL, TENON_COUNT_(name), name}
// The same for a kernel with no parameters. On the host, `name` is any variable.
#define TENON_BARE_KERNEL_ENTRY(name) {&name, #name, 0, TENON_ENTRY_KERNEL, 0, NULL}
// The `tenon_entry` of a global that has the name and the size of the host's variable `name`.
#define TENON_GLOBAL_ENTRY(name) {&name, #name, sizeof(name), TENON_ENTRY_GLOBAL, 0, NULL}

// Defines `static tenon_program *name` from two arrays. It is registered before the ordinary
// constructors of its program or library run, and unregistered after their destructors.
#define TENON_PROGRAM(name, images, entries)                                                       \
    static tenon_program *name;                                                                    \
    __attribute__((constructor(101))) static void name##_register_(void) {                         \
        const tenon_program_desc tenon_desc_ = {                                                   \
            sizeof tenon_desc_, 0, images, entries, TENON_COUNT_(images), TENON_COUNT_(entries),   \
            sizeof(tenon_image), sizeof(tenon_entry), sizeof(tenon_param), 0};                     \
        TENON_DECLARE_ERROR(tenon_error_);                                                         \
        if (tenon_program_register(&tenon_desc_, &name, &tenon_error_) != TENON_OK)                \
            fprintf(stderr, "%s: cannot register %s: %s\n", __FILE__, #name,                       \
                    tenon_error_.message);                                                         \
    }                                                                                              \
    __attribute__((destructor(101))) static void name##_unregister_(void) {                        \
        tenon_program_unregister(name, NULL);                                                      \
    }                                                                                              \
    typedef int name##_takes_a_semicolon_

#define TENON_COUNT_(array) ((uint32_t)(sizeof(array) / sizeof *(array)))

// ---- The layout, as this compiler must see it ---------------------------------------------------

TENON_ASSERT_SIZE_(tenon_plugin_info, 48);
TENON_ASSERT_OFFSET_(tenon_plugin_info, size, 0);
TENON_ASSERT_OFFSET_(tenon_plugin_info, abi_major, 4);
TENON_ASSERT_OFFSET_(tenon_plugin_info, abi_minor, 6);
TENON_ASSERT_OFFSET_(tenon_plugin_info, path, 8);
TENON_ASSERT_OFFSET_(tenon_plugin_info, name, 16);
TENON_ASSERT_OFFSET_(tenon_plugin_info, version, 24);
TENON_ASSERT_OFFSET_(tenon_plugin_info, reason, 32);
TENON_ASSERT_OFFSET_(tenon_plugin_info, formats, 40);
TENON_ASSERT_SIZE_(tenon_image, 16);
TENON_ASSERT_OFFSET_(tenon_image, start, 0);
TENON_ASSERT_OFFSET_(tenon_image, end, 8);
TENON_ASSERT_SIZE_(tenon_entry, 40);
TENON_ASSERT_OFFSET_(tenon_entry, address, 0);
TENON_ASSERT_OFFSET_(tenon_entry, name, 8);
TENON_ASSERT_OFFSET_(tenon_entry, length, 16);
TENON_ASSERT_OFFSET_(tenon_entry, kind, 24);
TENON_ASSERT_OFFSET_(tenon_entry, param_count, 28);
TENON_ASSERT_OFFSET_(tenon_entry, params, 32);
TENON_ASSERT_SIZE_(tenon_program_desc, 48);
TENON_ASSERT_OFFSET_(tenon_program_desc, size, 0);
TENON_ASSERT_OFFSET_(tenon_program_desc, flags, 4);
TENON_ASSERT_OFFSET_(tenon_program_desc, images, 8);
TENON_ASSERT_OFFSET_(tenon_program_desc, entries, 16);
TENON_ASSERT_OFFSET_(tenon_program_desc, image_count, 24);
TENON_ASSERT_OFFSET_(tenon_program_desc, entry_count, 28);
TENON_ASSERT_OFFSET_(tenon_program_desc, image_stride, 32);
TENON_ASSERT_OFFSET_(tenon_program_desc, entry_stride, 36);
TENON_ASSERT_OFFSET_(tenon_program_desc, param_stride, 40);
TENON_ASSERT_OFFSET_(tenon_program_desc, reserved, 44);
TENON_ASSERT_SIZE_(tenon_activity, 128);
TENON_ASSERT_OFFSET_(tenon_activity, size, 0);
TENON_ASSERT_OFFSET_(tenon_activity, kind, 4);
TENON_ASSERT_OFFSET_(tenon_activity, phase, 8);
TENON_ASSERT_OFFSET_(tenon_activity, status, 12);
TENON_ASSERT_OFFSET_(tenon_activity, id, 16);
TENON_ASSERT_OFFSET_(tenon_activity, time, 24);
TENON_ASSERT_OFFSET_(tenon_activity, plugin, 32);
TENON_ASSERT_OFFSET_(tenon_activity, name, 40);
TENON_ASSERT_OFFSET_(tenon_activity, device, 48);
TENON_ASSERT_OFFSET_(tenon_activity, stream, 56);
TENON_ASSERT_OFFSET_(tenon_activity, module, 64);
TENON_ASSERT_OFFSET_(tenon_activity, to, 72);
TENON_ASSERT_OFFSET_(tenon_activity, from, 80);
TENON_ASSERT_OFFSET_(tenon_activity, length, 88);
TENON_ASSERT_OFFSET_(tenon_activity, launch, 96);
TENON_ASSERT_OFFSET_(tenon_activity, event, 104);
TENON_ASSERT_OFFSET_(tenon_activity, peer, 112);
TENON_ASSERT_OFFSET_(tenon_activity, label, 120);

#ifdef __cplusplus
}
#endif

#endif
