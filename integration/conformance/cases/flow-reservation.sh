# A reservation is made, shown, used, changed and deleted.
trap 'scontrol delete ReservationName=course 2>/dev/null' EXIT
t 'scontrol show reservations'
t 'scontrol create reservation ReservationName=course StartTime=now Duration=60 Nodes=n[3-4] Users=$ME'
t 'scontrol show res course | keys ReservationName Duration Nodes NodeCnt CoreCnt Flags State'
t 'sinfo -T | dates'
becomes 'sinfo -h -n n4 -o "%t %T"' 'resv reserved'
t 'scontrol show node n4 | keys State'
submit A --reservation=course -N 2 -t 5 -o out --wrap 'echo $SLURM_JOB_NODELIST'
finish "$A"
t 'cat out'
t 'scontrol update ReservationName=course Duration=2:00:00 Nodes=n4'
t 'scontrol -o show reservation | keys Duration Nodes'
t 'scontrol delete ReservationName=course'
fails 'scontrol show reservation course'
fails 'sbatch --reservation=course --wrap true'
