# The options that make srun wait for its job, and those that say how much it tells of that.
waiting() { squeue -h -n "$1" -o '%T %r'; }
srun -J held -H touch held.ran 2>held.err &
becomes 'waiting held' 'PENDING JobHeldUser'
name H "$(squeue -h -n held -o %i)"
srun -J after -Q -d "afterok:$H" touch after.ran 2>after.err &
srun -J later -b now+1hour true &
becomes 'waiting after' 'PENDING Dependency'
becomes 'waiting later' 'PENDING BeginTime'
await grep -q queued held.err
t 'exists held.ran after.ran'
scontrol release "$H"
appears held.ran after.ran
t 'ids <held.err; wc -c <after.err'
submit A -w n2 --exclusive --wrap 'gate go'
running "$A"
refused 'srun -I -w n2 true' 'Unable to allocate resources: Requested nodes are busy'
t 'srun -v true 2>&1 | grep -c "launching StepId="'
t 'srun -V | grep -c ^slurm; srun --help | grep -c -m1 -e --ntasks-per-node'
