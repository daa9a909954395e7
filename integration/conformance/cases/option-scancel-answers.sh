# What scancel asks and says, and how it takes jobs that are over or never were.
submit A --wrap true
submit B -H -a 1-3 --wrap true
submit C -J two -n 2 --wrap 'for i in 0 1; do srun -n 1 --exact --mem=100M sh -c "touch up.\$SLURM_STEP_ID; gate go" & done; gate go'
finish "$A"
appears up.0 up.1
named() { sed -E "s/([ =])$A\b/\1A/g; s/([ =])$B(\b|_)/\1B\2/g; s/([ =])$C\b/\1C/g"; }
t 'scancel $A 2>&1'
t 'scancel -Q $A 2>&1'
refused 'scancel -s USR1 $A' 'Kill job error on job id'
refused 'scancel -s KILL $A' 'Kill job error on job id'
t 'scancel -Q -s USR1 $A 2>&1'
t 'scancel -v $A 2>&1 | grep -o -E "Terminating job [0-9]+|Kill job error on job id [0-9]+: Job/step already completing or completed" | named'
t 'scancel -Q ${B}_4 2>&1'
refused 'scancel -s USR1 ${B}_4' 'Invalid job id specified'
malformed 'scancel $C.7' 'Invalid job id specified'
t 'scancel -v -n nothing 2>&1 | grep -o "No active jobs match ALL job filters"'
t 'scancel -v -s CONT $C 2>&1 | named'
t 'printf "n\ny\n" | scancel -i $C.0 $C.1 | named; echo'
becomes 'squeue -h -s -j $C -o %i | grep -v batch | ids' 'C.0'
t 'printf "maybe\nn\n" | scancel -i $C | named; echo'
t 'echo y | scancel -i ${B}_2 | named; echo'
t 'squeue -h -r -j $B -o %i | ids'
t 'scancel -v $C 2>&1 | grep -o -E "Terminating job [0-9]+" | named'
