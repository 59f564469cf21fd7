// What the cases share. Each runs on `device`, and ends the process if it fails.

#include <stdbool.h>
#include <stdlib.h>
#include <tenon/runtime.h>

extern tenon_device *device, *peer;
extern tenon_error error;

void expect(const char *file, int line, bool holds, const char *what);
#define CHECK(condition) expect(__FILE__, __LINE__, condition, #condition)
#define GIVES(status, function, ...) CHECK(function(__VA_ARGS__, &error) == TENON_##status)
#define OK(...) GIVES(OK, __VA_ARGS__)

bool offers(const char *extension);
uint64_t allocate(tenon_device *owner, uint32_t kind, uint64_t length);
// Waits, unless the stream is null.
void finish(tenon_stream *stream);

// These run blocking, and on a stream.
void pattern_fills(tenon_stream *stream);
void strided_copies(tenon_stream *stream);
void peer_copies(tenon_stream *stream);

void callbacks(tenon_stream *stream);
void registered_memory(void);
void managed_memory(void);
void foreign_ranges(void);
void limits(void);
void activities(tenon_stream *stream);
void plugin_info_of_either_size(void);
