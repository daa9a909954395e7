#!/bin/bash
# Work that outlasts its time limit: sbatch checkpoint.sh [ROUNDS]
# A minute before the limit it saves its place, and queues itself again.
# To see that sooner: scancel --batch --signal=USR1 JOB
#SBATCH --time=5
#SBATCH --signal=B:USR1@60
#SBATCH --mem=100M
#SBATCH --output=checkpoint.out
#SBATCH --open-mode=append
set -euo pipefail

rounds=${1:-600} saved=checkpoint-$SLURM_JOB_ID round=0 warned=false
trap 'warned=true' USR1
if [[ -e $saved ]]; then round=$(<"$saved"); fi
echo "run ${SLURM_RESTART_COUNT:-0} starts at round $round"

while ((round < rounds)); do
	sleep 1 # One round of your work. The trap runs only once it is over.
	round=$((round + 1))
	if $warned; then
		# Renamed into place, so that a kill cannot leave half a checkpoint.
		echo "$round" >"$saved.new"
		mv "$saved.new" "$saved"
		scontrol requeue "$SLURM_JOB_ID"
		exit
	fi
done
rm -f "$saved"
echo "finished $round rounds"
