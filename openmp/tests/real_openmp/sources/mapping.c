/* The rules of the map clause. */
#include "check.h"

static void device_memory_is_separate(void) {
    int to = 1, from = 1, both = 1, seen = 0;
    TARGET(map(to : to) map(from : from, seen) map(both)) {
        seen = to;
        to = from = 2;
        both++;
    } END
    CHECK(seen == 1 && to == 1 && from == 2 && both == 2 && !PRESENT(&both));
}

static void only_the_first_and_last_reference_copy(void) {
    int a[2] = {1, 1};
#pragma omp target enter data map(to : a)
    a[0] = 5;
#pragma omp target enter data map(to : a)
    TARGET(map(a)) a[1] = a[0] + 1; END
    CHECK(a[1] == 1);
#pragma omp target exit data map(from : a)
    CHECK(a[1] == 1 && PRESENT(a));
#pragma omp target exit data map(from : a)
    CHECK(a[0] == 1 && a[1] == 2 && !PRESENT(a));
}

static void always_copies_and_delete_drops_every_reference(void) {
    int a[2] = {1, 1};
#pragma omp target enter data map(alloc : a)
#pragma omp target enter data map(alloc : a)
    TARGET(map(always, present, tofrom : a)) a[1] = a[0] + 1; END
    CHECK(a[1] == 2);
#pragma omp target exit data map(delete : a)
    CHECK(!PRESENT(a));
#pragma omp target exit data map(from : a)
#pragma omp target update from(a)
    CHECK(a[1] == 2);
}

static void a_held_reference_outlasts_delete(void) {
    int x = 1;
#pragma omp target data map(ompx_hold, tofrom : x)
    {
#pragma omp target exit data map(delete : x)
        CHECK(PRESENT(&x));
        TARGET(map(present, alloc : x)) x = 2; END
    }
    CHECK(x == 2 && !PRESENT(&x));
}

static void a_pointer_finds_the_section_that_it_is_the_base_of(void) {
    int a[10] = {0}, *base = a, *inside = a + 5, unmapped, *stray = &unmapped, *seen = 0;
#pragma omp target data map(a[4 : 4])
    {
        TARGET(map(from : seen)) {
            base[4] = inside[0] = 1;
            seen = stray;
        } END
        TARGET() a[6] = 1; END
        CHECK(!a[4] && !a[5] && !a[6] && !PRESENT(a) && PRESENT(a + 7) && !PRESENT(a + 8));
    }
    CHECK(a[4] && a[5] && a[6] && seen == stray);
}

static void members_are_copied_alone_and_stay_aligned(void) {
    struct { char before; char first; _Alignas(64) double last; int after; } s = {1, 2, 3, 4};
    size_t misalignment = 1;
    TARGET(map(to : s.first) map(from : s.last, misalignment)) {
        s.last = s.first++;
        volatile size_t address = (size_t)&s.last;
        misalignment = address % 64;
    } END
    CHECK(s.before == 1 && s.first == 2 && s.last == 2 && s.after == 4 && !misalignment);
}

struct list { int value; int *data; struct list *next; };

static void attached_pointers_keep_each_sides_value(void) {
    int data[4] = {1, 2, 3, 4};
    struct list tail = {2, data, 0}, head = {1, 0, &tail};
#pragma omp target enter data map(to : head)
#pragma omp target enter data map(to : head.next[0 : 1])
#pragma omp target enter data map(to : tail.data[1 : 2])
    head.value = 10;
#pragma omp target update to(head, tail)
    TARGET() head.next->value = head.next->data[2] += head.value; END
    CHECK(data[2] == 3);
#pragma omp target update from(head, tail)
    CHECK(head.next == &tail && tail.data == data && tail.value == 13);
#pragma omp target exit data map(from : tail.data[1 : 2])
#pragma omp target exit data map(release : head.next[0 : 1])
#pragma omp target exit data map(from : head)
    CHECK(data[2] == 13 && head.next == &tail && !PRESENT(&head) && !PRESENT(&tail));
}

/* Each round's targets get the device addresses of the round before. */
static void a_pointer_that_a_region_changed_is_attached_to_each_new_target(void) {
    int x[2] = {1, 2}, seen = 0;
    struct { int *p; } s = {x};
#pragma omp target data map(to : s)
    for (int round = 0; round < 3; round++) {
        TARGET(map(s.p[0 : 2]) map(from : seen)) seen = *s.p++; END
        CHECK(seen == 1);
    }
}

static void an_attached_pointer_that_becomes_null_is_null_on_the_device(void) {
    int x[2] = {1, 2}, is_null = 0;
    struct { int n, *p; } s = {2, x};
#pragma omp target data map(to : s)
    {
        TARGET(map(s.p[0 : s.n])) s.p[0]++; END
        s.p = NULL, s.n = 0;
        TARGET(map(s.p[0 : s.n]) map(from : is_null)) is_null = !s.p; END
    }
    CHECK(x[0] == 2 && is_null);

    s.p = x;
#pragma omp target data map(s) map(s.p[0 : 2])
    for (int round = 0; round < 3; round++) {
        s.p = round == 1 ? NULL : x;
        int n = s.p ? 2 : 0;
        TARGET(map(s.p[0 : n])) for (int i = 0; i < n; i++) s.p[i]++; END
    }
    CHECK(x[0] == 4);
}

static int *rows[2], *global_pointer;

static void arrays_of_pointers_and_global_pointers_attach(void) {
    int a[2] = {1, 2}, b[2] = {3, 4}, **matrix = rows;
    rows[0] = global_pointer = a, rows[1] = b;
#pragma omp target data map(matrix[0 : 2])
    {
#pragma omp target data map(matrix[0][0 : 2])
#pragma omp target data map(matrix[1][0 : 2])
        {
            TARGET() matrix[0][1] = matrix[1][1]; END
            CHECK(a[1] == 2);
        }
    }
    TARGET(map(global_pointer[0 : 2])) global_pointer[0] = 9; END
    CHECK(a[0] == 9 && a[1] == 4 && rows[0] == a && !PRESENT(&global_pointer));
}

static void device_pointers_and_addresses_are_handed_out(void) {
    int a[4] = {0}, x = 0, *p = a, *host_x = &x, other, *absent = &other;
#pragma omp target data map(p[1 : 2], x)
#pragma omp target data use_device_addr(x) use_device_ptr(absent)
    {
        int *device_x = &x, *second = p + 1;
        CHECK(device_x == omp_get_mapped_ptr(host_x, 0) && device_x != host_x && absent == &other);
#pragma omp target data use_device_ptr(second)
        {
            CHECK(second == omp_get_mapped_ptr(a + 1, 0));
            TARGET(is_device_ptr(second, device_x)) *second = *device_x = 7; END
        }
        CHECK(a[1] == 0);
    }
    CHECK(a[1] == 7 && x == 7);
}

static void private_copies_leave_the_host_and_mappings_alone(void) {
    double big[300] = {[299] = 2}, scalar = 3, scratch[2] = {4, 4}, sum = 0;
#pragma omp target data map(big)
    for (int round = 0; round < 2; round++) {
        TARGET(firstprivate(big, scalar) private(scratch) map(sum)) {
            sum += scratch[0] = big[299]++ + scalar++;
        } END
    }
    CHECK(sum == 10 && big[299] == 2 && scalar == 3 && scratch[0] == 4);
}

struct vector { int length; int *data; };
struct pair { struct vector left; int tag; };
#pragma omp declare mapper(struct vector v) map(v, v.data[0 : v.length])
#pragma omp declare mapper(nested : struct pair p) map(p.left, p.tag)

static void mappers_nest_and_apply_to_updates(void) {
    int data[2] = {1, 2};
    struct pair p = {{2, data}, 5};
    TARGET(map(mapper(nested), tofrom : p)) p.left.data[1] = p.tag++; END
    CHECK(data[1] == 5 && p.tag == 6 && p.left.data == data && !PRESENT(data) && !PRESENT(&p));

    struct vector v = {2, data};
#pragma omp target enter data map(to : v)
#pragma omp target enter data map(to : v)
    data[0] = 7;
#pragma omp target update to(v)
    TARGET() v.data[1] = v.data[0] + 1; END
    CHECK(data[1] == 5);
#pragma omp target update from(v)
    CHECK(data[1] == 8 && v.data == data);
#pragma omp target exit data map(delete : v)
    CHECK(!PRESENT(&v) && !PRESENT(data));
}

/* The mapper's code numbers components in 16 bits. */
static void the_last_member_may_be_a_section(void) {
    int data[2] = {0, 0};
    struct { int first, b[4]; struct vector v[2]; } s = {1, {0}, {{1, data}, {1, data + 1}}};
    TARGET(map(s.first, s.b[1 : 3])) s.b[3] = s.first; END
    CHECK(s.b[3] == 1);
#pragma omp target enter data map(to : s.first, s.v[0 : 2])
    TARGET(map(s.first, s.v[0 : 2])) s.v[1].data[0] = 2; END
    CHECK(data[1] == 0);
#pragma omp target exit data map(from : s.first, s.v[0 : 2])
    CHECK(data[1] == 2 && !PRESENT(&s.first) && !PRESENT(&s.v[1]) && !PRESENT(data + 1));
}

static void a_mapper_may_have_more_components_than_it_can_number(void) {
    enum { COUNT = 23000 };
    static int data[COUNT];
    struct vector *all = calloc(COUNT, sizeof *all);
    for (int i = 0; i < COUNT; i++) all[i] = (struct vector){1, data + i};
    TARGET(map(all[0 : COUNT])) for (int i = 0; i < COUNT; i++) all[i].data[0] = i; END
    for (int i = 0; i < COUNT; i++) CHECK(data[i] == i && all[i].data == data + i);
    CHECK(!PRESENT(all) && !PRESENT(data + COUNT - 1));
    free(all);
}

static void strided_updates_copy_exactly_their_elements(void) {
    int m[6][8] = {0};
    volatile int three = 3; /* A length that is not a constant is described differently. */
#pragma omp target data map(alloc : m)
    {
        TARGET() for (int i = 0; i < 48; i++) m[i / 8][i % 8] = i + 1; END
#pragma omp target update from(m[0 : 2 : 4][1 : three : 2])
#pragma omp target update from(m[1 : 2][6 : 2])
    }
    for (int i = 0; i < 48; i++) {
        int row = i / 8, column = i % 8;
        int copied = row % 4 == 0 ? column % 2 && column < 7 : row < 3 && column >= 6;
        CHECK(m[row][column] == (copied ? i + 1 : 0));
    }
/* Earlier compilers describe neither of these. */
#if __clang_major__ >= 22
    int a[8] = {0};
    struct { int before[3]; int m[4][4]; } s = {0};
#pragma omp target data map(alloc : a, s)
    {
        TARGET() for (int i = 0; i < 16; i++) a[i % 8] = s.m[i / 4][i % 4] = 1; END
#pragma omp target update from(a[1 : three : 3], s.m[1 : 2][1 : 2 : 2])
    }
    for (int i = 0; i < 8; i++) CHECK(a[i] == (i % 3 == 1));
    for (int i = 0; i < 16; i++) CHECK(s.m[i / 4][i % 4] == (i > 4 && i < 12 && i % 2));
#endif
}

int counter = 3, linked[2] = {1, 2};
#pragma omp declare target to(counter) link(linked)

static int bump(void) { return counter += linked[1]; }
#pragma omp declare target to(bump)

static void each_device_has_its_own_globals(void) {
    int seen = 0;
    counter = 100;
    CHECK(PRESENT(&counter) && !PRESENT(linked));
    TARGET(map(linked, counter)) linked[0] = bump(); END
    CHECK(linked[0] == 5 && counter == 100);
#pragma omp target exit data map(delete : counter)
#pragma omp target update to(counter) device(1)
    TARGET(device(1) map(seen) map(to : linked)) seen = bump(); END
    CHECK(seen == 102);
#pragma omp target update from(counter)
    CHECK(counter == 5);
}

#if __clang_major__ >= 19
int where(void) { return ON_DEVICE; }
#pragma omp declare target to(where) indirect

static void a_function_pointer_reaches_the_devices_version(void) {
    int (*volatile opaque)(void) = where, (*function)(void) = opaque, seen = 0;
    TARGET(map(seen)) seen = function(); END
    CHECK(seen && !function());
}
#endif

static void nowait_constructs_follow_their_dependences(void) {
    int a[2] = {1, 0}, b = 0;
#pragma omp target enter data map(to : a, b) nowait depend(out : a)
#pragma omp target nowait depend(inout : a) map(alloc : a, b)
    a[1] = b = a[0] + ON_DEVICE;
#pragma omp target update from(b) nowait depend(inout : a)
#pragma omp target exit data map(from : a) map(delete : b) nowait depend(inout : a)
#pragma omp taskwait
    CHECK(a[1] == 2 && b == 2 && !PRESENT(a));
}

static void teams_and_threads_run_in_a_region(void) {
    long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 1000; i++) sum += i * ON_DEVICE;
    CHECK(sum == 499500);
}

static void many_threads_map_common_and_own_data(void) {
    int common[64], results[8][4] = {0};
    for (int i = 0; i < 64; i++) common[i] = i;
#pragma omp parallel for num_threads(8)
    for (int thread = 0; thread < 8; thread++) {
        int *own = results[thread];
        for (int round = 0; round < 500; round++) {
            TARGET(device(round % 2) map(to : common) map(own[0 : 4])) own[3] += common[63]; END
        }
    }
    for (int thread = 0; thread < 8; thread++) CHECK(results[thread][3] == 63 * 500);
    CHECK(!PRESENT(common));
}

int main(void) {
    device_memory_is_separate();
    only_the_first_and_last_reference_copy();
    always_copies_and_delete_drops_every_reference();
    a_held_reference_outlasts_delete();
    a_pointer_finds_the_section_that_it_is_the_base_of();
    members_are_copied_alone_and_stay_aligned();
    attached_pointers_keep_each_sides_value();
    a_pointer_that_a_region_changed_is_attached_to_each_new_target();
    an_attached_pointer_that_becomes_null_is_null_on_the_device();
    arrays_of_pointers_and_global_pointers_attach();
    device_pointers_and_addresses_are_handed_out();
    private_copies_leave_the_host_and_mappings_alone();
    mappers_nest_and_apply_to_updates();
    the_last_member_may_be_a_section();
    a_mapper_may_have_more_components_than_it_can_number();
    strided_updates_copy_exactly_their_elements();
    each_device_has_its_own_globals();
#if __clang_major__ >= 19
    a_function_pointer_reaches_the_devices_version();
#endif
    nowait_constructs_follow_their_dependences();
    teams_and_threads_run_in_a_region();
    many_threads_map_common_and_own_data();
}
