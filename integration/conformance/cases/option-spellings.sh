# Rarer spellings that Slurm takes, and what tools read of its answers.
submit A -H -J turm -n 20 --wrap true
t 'squeue -h -j $A -O "jobid:###x###,name:###x###" | ids'
t 'squeue -h -j $A -o %D'
t 'scontrol update jobid=$A comment x; job $A Comment'
submit B -H --nodes=-4 --wrap true
t 'job $B JobState'
submit C -H --gres=foo:0 --wrap true
t 'job $C JobState'
t 'scontrol show hostnames "r[0,1]_k[2-3]_b[4,5]" | paste -sd " "'
t 'scontrol show hostnames "r[0,1]_k[2-3]" | paste -sd " "'
t 'scontrol show hostnames "a[0,1]b[2-3]c[4,5]d[6,7]" | paste -sd " "'
t 'scontrol show config | grep -o -E "^(Slurmd?User|MaxTasksPerNode|JobAcctGatherFrequency|PropagateResourceLimits(Except)?) " | sort'
in_force() { sed -n '/defined options/,/end of defined options/p' | grep -E 'defined|job-name|ntasks'; }
t 'sbatch -vv -H -J fit -n 2 --wrap true 2>&1 | in_force'
t 'salloc -vv -J fit -n 2 true 2>&1 | in_force'
t 'srun -v -J fit -n 2 true 2>&1 | in_force'
