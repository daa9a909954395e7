#!/bin/bash
# Three stages, each waiting for the one before. This script only submits them: ./pipeline.sh
# If a stage fails, those after it are cancelled.
# shellcheck disable=SC2016 # The variables in single quotes are the jobs' to expand.
set -euo pipefail

mkdir -p pipeline
cd pipeline
submit() { sbatch --parsable --mem=100M --time=5 --output=%x-%j.out "$@"; }

split=$(submit --job-name=split --wrap 'seq 4000 >numbers && split -d -a 1 -l 1000 numbers part')
count=$(submit --job-name=count --dependency="afterok:$split" --array=0-3 \
	--wrap 'grep -c 7 part$SLURM_ARRAY_TASK_ID >count$SLURM_ARRAY_TASK_ID')
total=$(submit --job-name=total --dependency="afterok:$count" \
	--wrap 'cat count? | awk "{ n += \$1 } END { print n }" >total')

echo "Job $total will write to pipeline/total how many numbers up to 4000 have a 7."
