// Exits with status 7 at once, as do its child and grandchild. The next generation works for 200 ms.
#include <unistd.h>

#include "spin.h"

REAL void orphaned(void) { spin(200); }

int main(void) {
  for (int generation = 0; generation < 3; generation++)
    if (fork()) return 7;
  sleep(1);
  orphaned();
}
