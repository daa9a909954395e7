# The options that say when a step ends.
set -m # Otherwise the shell has its background jobs ignore SIGINT.
script task.sh <<'END'
trap 'touch "got.$1"' INT
touch "ready.$1"
while :; do sleep 0.1; done
END
srun -X ./task.sh twice &
appears ready.twice
kill -INT $!
appears got.twice
t 'squeue -h -o %T'
while kill -INT $! 2>/dev/null; do sleep 0.2; done
t 'wait $! || echo "srun failed"'
srun --quit-on-interrupt sh -c 'touch ready.once; exec sleep 600' &
appears ready.once
kill -INT $!
t 'wait $! || echo "srun failed"'
script first.sh <<<'[[ $SLURM_PROCID != 0 ]] || exit "$1"; exec sleep 600'
t 'srun -n 2 -W 1 ./first.sh 0 || echo "srun failed"'
t 'srun -n 2 -K ./first.sh 3 || echo "srun failed"'
becomes 'squeue -h' ''
