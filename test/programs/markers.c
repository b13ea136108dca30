/* Writes markers in the way that its first argument names. What each way must yield stands in the tests. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../../include/skink.h"

static double now(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

#define SPINNER(name)                                            \
    __attribute__((noinline)) void name(double ms) {             \
        for (ms += now(CLOCK_THREAD_CPUTIME_ID); now(CLOCK_THREAD_CPUTIME_ID) < ms;) \
            for (volatile int i = 0; i < 50000; i++) __asm__ volatile("" ::"r"(#name)); \
    }
SPINNER(inside)
SPINNER(outside)

static void *worker(void *name) {
    pthread_setname_np(pthread_self(), name);
    skink_begin(NULL, "endless", name);
    outside(100);
    usleep(100000);
    return NULL;
}

static void tour(void) {
    pthread_t threads[2];
    char text[2000] = "x";
    errno = EDOM;
    skink_mark("Setup", "start", "caf\xc3\xa9 \xff");
    if (errno != EDOM) exit(3);
    for (int i = 0; i < 600; i++) strcat(text, "\xe2\x82\xac");
    skink_mark(NULL, "long", text);
    pthread_create(&threads[0], NULL, worker, "first");
    pthread_create(&threads[1], NULL, worker, "second");
    for (int i = 0; i < 5; i++) {
        skink_counter("depth", i * 1.5);
        outside(20);
        SKINK_INTERVAL("Network", "request", "GET /");
        inside(20);
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    usleep(20000);
}

static void family(char *self) {
    skink_interval whole = skink_begin(NULL, "parent", NULL);
    if (fork() == 0) {
        skink_end(whole);
        skink_mark(NULL, "child", NULL);
        execl(self, self, "once", (char *)NULL);
    }
    wait(NULL);
    usleep(50000);
    skink_end(whole);
}

static volatile sig_atomic_t handled;

static void on_alarm(int signal) {
    (void)signal;
    skink_mark(NULL, "handler", "in a signal handler");
    handled++;
}

static void *flood(void *count) {
    for (long i = 0; i < (long)count; i++) skink_mark(NULL, "flood", "some text");
    return NULL;
}

/* Prints how many markers it wrote. */
static void storm(long each) {
    struct itimerval often = {{0, 200}, {0, 200}}, never = {{0, 0}, {0, 0}};
    pthread_t other;
    sigset_t alarm;
    SKINK_INTERVAL(NULL, "storm", NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    pthread_create(&other, NULL, flood, (void *)each);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &often, NULL);
    flood((void *)each);
    pthread_join(other, NULL);
    setitimer(ITIMER_REAL, &never, NULL);
    printf("%ld\n", 2 * each + handled + 1);
}

static void steer(void) {
    skink_pause();
    for (int i = 0; i < 10; i++) {
        skink_mark(NULL, "hidden", NULL);
        outside(10);
        skink_resume();
        skink_mark(NULL, "shown", NULL);
        inside(10);
        skink_pause();
    }
}

/* Runs until its input ends, and says whenever a recorder comes or goes. */
static void serve(void) {
    char byte;
    skink_begin(NULL, "life", NULL);
    fcntl(0, F_SETFL, O_NONBLOCK);
    for (int i = 0, was = -1; read(0, &byte, 1) != 0; i++) {
        if (skink_marking() != was) {
            puts((was = skink_marking()) ? "marking" : "idle");
            fflush(stdout);
        }
        skink_counter("ticks", i);
        SKINK_INTERVAL(NULL, "tick", NULL);
        usleep(2000);
    }
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "once")) skink_mark(NULL, "once", NULL);
    if (!strcmp(way, "tour")) tour();
    if (!strcmp(way, "family")) family(argv[0]);
    if (!strcmp(way, "storm")) storm(atol(argv[2]));
    if (!strcmp(way, "steer")) steer();
    if (!strcmp(way, "serve")) serve();
    if (!strcmp(way, "save")) {
        skink_mark(NULL, "before", NULL);
        skink_save();
        serve();
    }
    if (!strcmp(way, "window")) {
        skink_interval whole = {0, 0};
        for (int i = 0; i < 200; i++) {
            if (i == 10) whole = skink_begin(NULL, "whole", NULL);
            if (i == 0) skink_counter("early", 7), skink_mark(NULL, "early", NULL);
            SKINK_INTERVAL(NULL, "tick", NULL);
            usleep(10000);
        }
        skink_end(whole);
        usleep(100000);
    }
    if (!strcmp(way, "small-files")) {
        struct rlimit small = {4096, 4096};
        setrlimit(RLIMIT_FSIZE, &small);
        skink_mark(NULL, "once", NULL);
        return skink_marking();
    }
    return 0;
}
