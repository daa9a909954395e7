# scontrol finds a job's processes on this node, and passes a message on to the job.
script task.sh <<<'echo $$ >"pid.$SLURM_PROCID.new"; mv "pid.$SLURM_PROCID"{.new,}; exec sleep 600'
submit A -w n1 -n 2 -t 10 -o out --wrap 'srun ./task.sh'
appears pid.0 pid.1
tasks() { awk -v a="$(<pid.0)" -v b="$(<pid.1)" -v id="$A" '$1 == a || $1 == b { print $2 == id, $3, $4, $5 }' | sort; }
t 'scontrol listpids $A | sed -n 1p'
t 'scontrol listpids $A | tasks'
t 'scontrol listpids $A.0 | tasks'
t 'scontrol listpids | tasks'
t 'scontrol listpids $A | grep -c -E " batch +0 +0 *$"'
fails 'scontrol listpids $A.5'
fails 'scontrol listpids 987654'
t 'scontrol pidinfo $(<pid.1) | ids | sed -E "s/(ends at) .*/\1 WHEN/; s/is [56][0-9]{2} /is SOME /"'
fails 'scontrol pidinfo $$'
t 'scontrol notify $A the disk is full'
await grep -q 'the disk is full' out
srun -J told sh -c 'touch up; gate go' 2>err &
appears up
t 'scontrol notify $(squeue -h -n told -o %i) save your work'
await grep -q 'save your work' err
fails 'scontrol notify 987654 hello'
