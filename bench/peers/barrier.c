/* Prints the mean seconds that one shmem_barrier_all takes. The argument is the number to time. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

static long inbox;

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    long rounds = atol(argv[1]);
    shmem_init();
    int me = shmem_my_pe(), count = shmem_n_pes();
    for (long round = 0; round < rounds / 10; round++) shmem_barrier_all();

    double start = now();
    for (long round = 0; round < rounds; round++) shmem_barrier_all();
    double seconds = now() - start;

    shmem_long_p(&inbox, me + 1, (me + 1) % count);
    shmem_barrier_all();
    if (inbox != (me + count - 1) % count + 1) shmem_global_exit(1);
    shmem_barrier_all();
    if (me == 0) printf("seconds %.12f\n", seconds / rounds);
    fflush(stdout);
    shmem_finalize();
    return 0;
}
