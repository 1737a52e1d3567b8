// Rank 0 puts 1 MiB into a window of rank 1, and completes it.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 1 << 20 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, rounds = atoi(argv[1]);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *inbox, *data = aligned_alloc(4096, BYTES);
    MPI_Win window;
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &inbox, &window);
    memset(data, 7, BYTES);
    MPI_Win_lock_all(0, window);
    double start = 0;
    for (int round = -rounds / 10; rank == 0 && round < rounds; round++) {
        if (round == 0) start = MPI_Wtime();
        MPI_Put(data, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, window);
        MPI_Win_flush(1, window);
    }
    double seconds = (MPI_Wtime() - start) / rounds;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && memcmp(inbox, data, BYTES) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("seconds %.9f\n", seconds);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
