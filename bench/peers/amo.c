/* Prints the mean seconds in which every PE makes one fetch-add to a counter on PE 0. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

static long counter;

static void play(long from, long to) {
    for (long round = from, last = -1; round < to; round++) {
        long ticket = shmem_long_atomic_fetch_add(&counter, 1, 0);
        if (ticket <= last) shmem_global_exit(1);
        last = ticket;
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

    if (shmem_my_pe() == 0 && counter != shmem_n_pes() * (warm + rounds)) shmem_global_exit(1);
    shmem_barrier_all();
    if (shmem_my_pe() == 0) printf("seconds %.12f\n", seconds / rounds);
    fflush(stdout);
    shmem_finalize();
    return 0;
}
