/*
 * fault: an MPI program in which one rank goes wrong while the others wait for it.
 *
 *   fault RANK abort|crash|quit|spawn
 *
 * The rank calls MPI_Abort with code 7, dies of SIGSEGV, exits with 0 and no
 * MPI_Finalize, or asks for MPI_Comm_spawn. Just before, it prints
 * "fault at SECONDS" by the real-time clock.
 */
#define _POSIX_C_SOURCE 200809L

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank;

    if (argc != 3)
        return 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == atoi(argv[1])) {
        struct timespec now;

        clock_gettime(CLOCK_REALTIME, &now);
        printf("fault at %lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
        fflush(stdout);
        if (strcmp(argv[2], "abort") == 0)
            MPI_Abort(MPI_COMM_WORLD, 7);
        if (strcmp(argv[2], "crash") == 0) {
            signal(SIGSEGV, SIG_DFL); /* Some libraries turn it into an exit. */
            raise(SIGSEGV);
        }
        if (strcmp(argv[2], "spawn") == 0) {
            MPI_Comm child;

            MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
        }
        _exit(0);
    }
    for (;;)
        pause();
}
