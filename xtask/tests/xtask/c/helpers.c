// Tests of the inline helpers of tenon/plugin.h.

#include <tenon/plugin.h>

#include "expect.h"

TENON_MANIFEST("acme", "2.3.4", 1.0, 1.0, TENON_FORMATS("ptx"));

static tenon_status shut_down(tenon_instance *instance, tenon_error *error) {
    (void)instance, (void)error;
    return TENON_OK;
}

static const tenon_plugin table = {.shutdown = shut_down};

static void a_newer_host_gets_only_the_agreed_table(void) {
    struct {
        tenon_plugin plugin;
        uint64_t later;
    } room = {{.size = sizeof room}, 77};
    tenon_host host = {sizeof host, 1, 65535};
    EXPECT(tenon_answer(&tenon_manifest, &table, &host, &room.plugin) == TENON_OK);
    EXPECT(room.plugin.size == 280 && room.plugin.abi_major == 1 && room.plugin.abi_minor == 0);
    EXPECT(!strcmp(room.plugin.name, "acme") && !strcmp(room.plugin.version, "2.3.4"));
    EXPECT(room.plugin.shutdown == shut_down && room.later == 77);
}

static void an_unservable_offer_is_refused_untouched(void) {
    const tenon_identity newer = {"acme", "2.3.4", "1.12", "1.10"};
    tenon_host host = {sizeof host, 1, 0}, other_major = {sizeof host, 2, 0};
    tenon_plugin plugin = {.size = sizeof plugin}, small = {.size = 272};
    EXPECT(tenon_answer(&tenon_manifest, &table, &other_major, &plugin) == TENON_VERSION_MISMATCH);
    EXPECT(tenon_answer(&newer, &table, &host, &plugin) == TENON_VERSION_MISMATCH);
    EXPECT(tenon_answer(&tenon_manifest, &table, &host, &small) == TENON_VERSION_MISMATCH);
    EXPECT(tenon_answer(&tenon_manifest, &table, NULL, &plugin) == TENON_INVALID_ARGUMENT);
    EXPECT(!plugin.name && !small.name && small.size == 272);
}

static void a_message_is_cut_between_characters(void) {
    // The characters take 1, 2, 3 and 4 bytes.
    static const size_t kept[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 10};
    for (uint32_t capacity = 1; capacity <= 12; capacity++) {
        char buffer[16];
        tenon_error error = {sizeof error, capacity, memset(buffer, '#', sizeof buffer), 5};
        EXPECT(tenon_fail(&error, TENON_NOT_FOUND, "a%s", "é€𝄞") == TENON_NOT_FOUND);
        EXPECT(strlen(buffer) == kept[capacity - 1] && buffer[capacity] == '#');
        EXPECT(error.vendor_code == 0);
    }
}

static void an_error_needs_no_buffer(void) {
    tenon_error bare = {sizeof bare, 0, NULL, 0}, short_one = {8, 0, NULL, 0};
    EXPECT(tenon_fail(NULL, TENON_FAILED, "why") == TENON_FAILED);
    EXPECT(tenon_fail_vendor(&bare, TENON_FAILED, -7, "why") == TENON_FAILED);
    EXPECT(tenon_fail_vendor(&short_one, TENON_FAILED, -7, "why") == TENON_FAILED);
    EXPECT(bare.vendor_code == -7 && short_one.vendor_code == 0);
}

static void a_shorter_struct_reads_as_zero_past_its_end(void) {
    tenon_services theirs = {.size = 12, .abi_minor = 7, .context = &theirs}, ours;
    EXPECT(tenon_read_services(&ours, &theirs, NULL) == TENON_OK);
    EXPECT(ours.size == 8 && ours.abi_minor == 7 && !ours.context);
    theirs.size = 4;
    EXPECT(tenon_read_services(&ours, &theirs, NULL) == TENON_INVALID_ARGUMENT);
}

static void a_longer_struct_is_written_only_as_far_as_known(void) {
    struct {
        tenon_pool_stats stats;
        uint32_t later;
    } theirs = {{.size = sizeof theirs}, 77};
    tenon_pool_stats ours = {.limit = 3}, too_short = {.size = 28};
    EXPECT(tenon_write_pool_stats(&theirs.stats, &ours, NULL) == TENON_OK);
    EXPECT(theirs.stats.size == sizeof ours && theirs.stats.limit == 3 && theirs.later == 77);
    EXPECT(tenon_write_pool_stats(&too_short, &ours, NULL) == TENON_INVALID_ARGUMENT);
    EXPECT(too_short.size == 28 && too_short.limit == 0);
}

int main(int argc, char **argv) {
    CASE(a_newer_host_gets_only_the_agreed_table);
    CASE(an_unservable_offer_is_refused_untouched);
    CASE(a_message_is_cut_between_characters);
    CASE(an_error_needs_no_buffer);
    CASE(a_shorter_struct_reads_as_zero_past_its_end);
    CASE(a_longer_struct_is_written_only_as_far_as_known);
    return 2;
}
