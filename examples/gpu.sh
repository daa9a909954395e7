#!/bin/bash
# Two tasks on one node, each with a GPU of its own: sbatch gpu.sh
#SBATCH --nodes=1
#SBATCH --ntasks=2
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=2
#SBATCH --time=5
#SBATCH --output=gpu.out
set -euo pipefail

# Your program goes in place of printenv. CUDA reads this variable by itself.
srun --label printenv CUDA_VISIBLE_DEVICES
