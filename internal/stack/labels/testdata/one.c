#include "../../../../include/skink.h"

void work(void);

void one(void) {
    SKINK_LABEL_IN("Kind", "One");
    work();
}
