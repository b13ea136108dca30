// The linker takes this unit from an archive.
#include "shared.h"

static OUTLINE int helper(int x) { return lib::cascade<3>(x) + 1; }

int archived(int x) { return lib::mix(helper(x), helper(x + 1)); }
