/* Integrates 4 / (1 + x^2) from 0 to 1, with the strips dealt out among the ranks. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
	const int strips = 1000000;
	int rank, ranks;
	double part = 0, pi;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int i = rank; i < strips; i += ranks) {
		double x = (i + 0.5) / strips;
		part += 4 / (1 + x * x) / strips;
	}
	MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d ranks make pi %.8f\n", ranks, pi);
	return MPI_Finalize();
}
