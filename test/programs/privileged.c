// privileged prints its effective user. With MS PROGRAM, it first works for MS and then runs PROGRAM in its own place.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv) {
  if (argc == 1) return printf("%d\n", geteuid()) < 0;
  // A large environment keeps the exec at its start, where a stop costs it its privilege.
  static char *environment[20000];
  for (unsigned i = 0; i + 1 < sizeof environment / sizeof *environment; i++) environment[i] = "A=b";
  spin(atoi(argv[1]));
  execve(argv[2], argv + 2, environment);
  return 1;
}
