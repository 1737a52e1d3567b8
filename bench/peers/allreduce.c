/* Prints the mean seconds of an MPI_Allreduce of 16 MiB of floats. The argument is the number to time. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEN = 4 << 20 };
static float input[LEN], output[LEN];

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int rounds = atoi(argv[1]), me, count;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    for (int i = 0; i < LEN; i++) input[i] = i % 1000 + me;

    double start = 0;
    for (int round = -1; round < rounds; round++) {
        if (round == 0) start = MPI_Wtime();
        MPI_Allreduce(input, output, LEN, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    double seconds = MPI_Wtime() - start;

    for (int i = 0; i < LEN; i++)
        if (output[i] != i % 1000 * count + count * (count - 1) / 2) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 0) printf("seconds %.9f\n", seconds / rounds);
    MPI_Finalize();
    return 0;
}
