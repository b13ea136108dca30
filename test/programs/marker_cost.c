/* Prints the nanoseconds of a marker in the median burst. It rests between bursts, so that the ring never overflows. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../../include/skink.h"

enum { BURSTS = 61, EACH = 5000 };

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

static int ascending(const void *a, const void *b) { return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b); }

int main(void) {
    double times[BURSTS];
    for (int burst = 0; burst < BURSTS; burst++) {
        double start = now();
        for (int i = 0; i < EACH; i++) skink_mark("Network", "request", "GET /index.html");
        times[burst] = (now() - start) / EACH;
        usleep(20000);
    }
    qsort(times, BURSTS, sizeof *times, ascending);
    printf("marker %g\n", times[BURSTS / 2]);
}
