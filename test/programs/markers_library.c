/* Built three times: as a library, as a second unit of the program, and with MAIN as the program. It is C11 and C++11. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "../../include/skink.h"

#ifdef __cplusplus
extern "C"
#endif
void *mark(void *);

#ifndef MAIN
void *mark(void *unused) {
    SKINK_INTERVAL("Test", "call", "text");
    skink_counter("calls", 1);
    return unused;
}
#else
/* It fails if its modules leave more than one file open between them. */
int main(int argc, char **argv) {
    pthread_t threads[4];
    int files = 0;
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, mark, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 3 && argc > 1; i++) {
        void *library = dlopen(argv[1], RTLD_NOW), *(*function)(void *);
        if (!library) return 2;
        *(void **)&function = dlsym(library, "mark");
        function(NULL);
        dlclose(library);
    }
    skink_mark(NULL, "end", NULL);
    for (int fd = 63; fd < 70; fd++) {
        char path[32];
        FILE *file;
        snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
        if ((file = fopen(path, "r")) != NULL) files++, fclose(file);
    }
    return files > 1;
}
#endif
