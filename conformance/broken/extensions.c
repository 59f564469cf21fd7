// The tables of extensions.

#include "broken.h"

const void *slot_get_extension(tenon_instance *instance, const char *name) {
    bool known = FAULT("ver.unknown-extension", "ignores-an-extensions-revision") &&
                 strncmp(name, "native-handles/", 15) == 0;
    return known ? instance : NULL;
}
