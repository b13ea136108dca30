// Prints the user, group and capabilities that it runs with, and works for a moment.
#include <stdio.h>
#include <string.h>

#include "spin.h"

int main(void) {
  char line[256];
  for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
    if (!strncmp(line, "Uid:", 4) || !strncmp(line, "Gid:", 4) || !strncmp(line, "Cap", 3)) fputs(line, stdout);
  spin(300);
}
