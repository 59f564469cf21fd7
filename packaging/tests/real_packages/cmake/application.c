#include <stdio.h>
#include <tenon/runtime.h>

int main(void) {
    uint32_t count = 0;
    if (tenon_init(1, 0, NULL) != TENON_OK || tenon_devices("cpu", NULL, 0, &count, NULL) != TENON_OK)
        return 1;
    printf("%u CPU devices\n", count);
    return 0;
}
