#!/bin/bash
# Four MPI ranks on two nodes, started both ways: sbatch mpi.sh
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=5
#SBATCH --output=mpi.out
set -euo pipefail

mpicc -o pi pi.c
srun ./pi
mpirun ./pi
