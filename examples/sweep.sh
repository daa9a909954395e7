#!/bin/bash
# One job for each of six settings, at most three at a time: sbatch sweep.sh
#SBATCH --array=0-5%3
#SBATCH --mem=100M
#SBATCH --time=5
#SBATCH --output=sweep-%a.out
set -euo pipefail

rates=(0.01 0.03 0.1 0.3 0.5 0.9)
rate=${rates[SLURM_ARRAY_TASK_ID]}

# Your program goes here. This one takes ten steps down the parabola x^2.
awk -v rate="$rate" 'BEGIN {
	x = 1
	for (i = 0; i < 10; i++) x -= rate * 2 * x
	printf "rate %s loss %.6f\n", rate, x * x
}'
