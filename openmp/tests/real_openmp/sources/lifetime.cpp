/* C++ objects, and offloading before main, after it and in a forked child. */
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#pragma omp declare target
struct Global {
    int value;
    Global() : value(40 + ON_DEVICE) {}
    ~Global() {
        if (ON_DEVICE) puts("device object destroyed");
    }
};
Global global;

struct Shape {
    virtual int sides() { return 0; }
};
struct Square : Shape {
    int sides() override { return 4 * ON_DEVICE; }
};
#pragma omp end declare target

static int read_global() {
    int value = 0;
    TARGET(map(from : value)) value = global.value; END
    return value;
}

static struct Bracket {
    Bracket() { printf("constructor saw %d\n", read_global()); }
    ~Bracket() { printf("destructor saw %d\n", read_global()); }
} bracket;

struct Array {
    int *data, length;
    void twice() {
        TARGET(map(data[0 : length])) for (int i = 0; i < length; i++) data[i] *= 2; END
    }
};

template <typename Body> static void run(Body body) { TARGET() body(); END }

static void lambdas_reach_the_devices_copies() {
    int a[2] = {1, 2}, x = 0, *p = a;
#pragma omp target data map(a, x)
    {
        run([=] { p[0] = p[1]; });
        run([&x] { x = 3; });
        CHECK(a[0] == 1 && x == 0);
    }
    Array array{a, 2};
    array.twice();
    CHECK(a[0] == 4 && x == 3 && array.data == a);
}

/* Clang 22 gives the class's virtual table an entry of a kind of its own. */
static void an_object_made_on_the_device_has_its_virtual_functions() {
    Square on_host;
    Shape *shape = &on_host;
    int sides = shape->sides();
    TARGET(map(from : shape)) shape = new Square; END
    TARGET(is_device_ptr(shape) map(sides)) sides = shape->sides(); END
    CHECK(sides == 4);
}

static void a_forked_child_has_the_parents_data_environment() {
    int x = 1, status;
#pragma omp target enter data map(to : x)
    fflush(stdout);
    pid_t child = fork();
    x = 0;
    TARGET(map(always, from : x)) x += child ? 1 : 2; END
    if (!child) _exit(x);
    CHECK(x == 2 && waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 3);
}

/* Libomp has let a worker go by the time that it destroys this. */
struct PerThread {
    int *data = new int[2]();
    PerThread() {
#pragma omp target enter data map(to : data[0 : 2])
    }
    ~PerThread() {
        CHECK(omp_target_is_present(data, 1));
#pragma omp target exit data map(delete : data[0 : 2])
        CHECK(!omp_target_is_present(data, 1));
    }
};

static void workers_keep_their_default_device_to_the_end() {
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() != 0) {
        omp_set_default_device(1);
        thread_local PerThread object;
    }
}

int main() {
    lambdas_reach_the_devices_copies();
    an_object_made_on_the_device_has_its_virtual_functions();
    a_forked_child_has_the_parents_data_environment();
    workers_keep_their_default_device_to_the_end();
    TARGET() global.value++; END
    CHECK(global.value == 40);
}
