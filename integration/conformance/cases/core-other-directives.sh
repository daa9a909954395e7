# Lines for LSF, the old #SLURM marker, and slips that Slurm forgives.
script lsf.sh <<'END'
#BSUB -J lsf
#BSUB -n 2
#BSUB -W 90
#BSUB -q main
#BSUB -M 307200
END
script old.sh <<'END'
#SLURM -J old
#SBATCH -n 3 \
#SBATCH --licenses=
END
script colon.sh <<<'#SBATCH: -n 2'
submit A -H lsf.sh
submit B -H old.sh
t 'job $A JobName NumTasks TimeLimit MinMemoryCPU'
t 'job $B JobName NumTasks'
fails 'sbatch -H colon.sh'
fails 'sbatch -H -x n77 --wrap true'
fails 'squeue -w n77'
