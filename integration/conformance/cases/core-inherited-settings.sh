# What a job has without asking, and what its srun takes over from sbatch.
submit A -o a.append --open-mode=append --wrap 'echo one >x; srun -o x echo two; cat x'
submit B -o b.none --export=NONE --wrap 'echo $TMPDIR $SLURM_JOB_QOS ${HOME:+home} ${PATH:+path}'
submit C -o c.dependency -d "afterany:$A" --wrap 'echo $SLURM_JOB_DEPENDENCY'
submit D -o d.launch -w n1 --wrap 'srun printenv SLURM_LAUNCH_NODE_IPADDR | grep -cE "^[0-9.]+$"'
accounted "$A" "$B" "$C" "$D"
t 'grep . [a-d].* | ids'
t 'sacct -nX -j $A -o Start%16,End%10,Elapsed%4 | tr 0-9 n'
