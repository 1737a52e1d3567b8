/* Prints the mean seconds of a round trip, which every pair of PEs makes at once. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

static long ball;

static void play(long from, long to) {
    int me = shmem_my_pe();
    for (long round = from + 1; round <= to; round++) {
        if (me % 2 == 1) shmem_long_wait_until(&ball, SHMEM_CMP_GE, round);
        shmem_long_p(&ball, round, me ^ 1);
        if (me % 2 == 0) shmem_long_wait_until(&ball, SHMEM_CMP_GE, round);
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    long rounds = atol(argv[1]), warm = rounds / 10;
    shmem_init();
    play(0, warm);
    shmem_barrier_all();

    double start = now();
    play(warm, warm + rounds);
    shmem_barrier_all();
    double seconds = now() - start;

    if (ball != warm + rounds) shmem_global_exit(1);
    shmem_barrier_all();
    if (shmem_my_pe() == 0) printf("seconds %.12f\n", seconds / rounds);
    fflush(stdout);
    shmem_finalize();
    return 0;
}
