# srun's own job gets the warning of --signal.
script task.sh <<'END'
trap 'echo warned; exit 0' USR1
while :; do sleep 0.1; done
END
t 'srun -t 1 --signal=USR1@58 ./task.sh'
