# Features, licences, partitions and reservations. n1 and n2 have "old", n3 and n4 "new", and n2 and n3 "fast".
nodes() { srun "$@" hostname | sort | paste -sd ' '; }
t 'nodes -N 2 -C new'
t 'nodes -C "old&fast"'
t 'nodes -N 4 -C "old|new"'
t 'nodes -N 2 -C "[old|new]" -w n3'
t 'nodes -N 2 -C "[old|new]" -x n4'
t 'nodes -C "fast&[old|new]" -x n2'
t 'salloc -Q -N 4 srun -N 2 -n 2 -C new hostname | sort'
submit A -w n1,n3 -N 2 --exclusive --wrap 'gate go'
running "$A"
submit B -N 2 -C '[old|new]' -o out --wrap 'echo "$SLURM_JOB_NODELIST"'
submit C -N 2 -C 'old|new' --wrap true
accounted "$C"
t 'squeue -h -j $B -o "%T %f"'
touch go
accounted "$B"
t 'grep -c -x -F -e "n[1-2]" -e "n[3-4]" out'
t 'sacct -X -n -P -j $A,$B,$C -C "old|new" -o JobID | ids'
t 'srun -L matlab:2 printenv SLURM_JOB_LICENSES'
t 'srun -p side printenv SLURM_JOB_PARTITION SLURMD_NODENAME'
trap 'scancel --me; scontrol delete ReservationName=course' EXIT
scontrol create reservation ReservationName=course StartTime=now Duration=60 Nodes=n3 Users="$ME" >/dev/null
t 'srun --reservation=course printenv SLURM_JOB_RESERVATION SLURMD_NODENAME'
submit D -J d -H --reservation=course --wrap true
submit E -J e -H -p side --wrap true
submit F -J f -H --wrap true
t 'scancel -R course; squeue -h -t PD -S j -o %j'
t 'scancel -p side; squeue -h -t PD -S j -o %j'
