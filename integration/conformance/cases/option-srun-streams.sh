# Where srun's streams go, and what its tasks inherit.
script both.sh <<<'echo "out $SLURM_PROCID"; echo "err $SLURM_PROCID" >&2'
t 'srun -n 2 -o out.%t -e err.%t ./both.sh; grep . out.* err.*'
t 'srun -n 2 -e 1 -o 1 ./both.sh 2>&1 | sort'
t 'srun -o log --open-mode=append echo a; srun -o log --open-mode=append echo b; cat log'
t 'srun -o log --open-mode=truncate echo c; cat log'
srun -u sh -c 'printf prompt; gate go' >unbuffered &
await grep -q prompt unbuffered
touch go
wait
t 'srun --mpi=none env | grep -c ^PMI'
t 'srun --mpi=list 2>&1 | grep -c -w -E "none|pmi2"'
t 'srun --mpi=pmi2 -n 2 sh -c "echo \${PMI_RANK:-\$PMI_ID}" | sort'
t '(ulimit -S -n 321; ulimit -S -s 4321; srun --propagate=STACK sh -c "ulimit -s; ulimit -n" | grep -E "321")'
t '(ulimit -S -n 321; srun --propagate=NONE sh -c "ulimit -n" | grep -c 321)'
t 'srun --cpu-bind=none env | vars SLURM_CPU_BIND_TYPE SLURM_CPU_BIND_VERBOSE'
t 'srun --cpu-bind=verbose,cores env | vars SLURM_CPU_BIND_TYPE SLURM_CPU_BIND_VERBOSE'
mkdir real
ln -s real link
t '(cd link && srun printenv PWD)'
t '(cd link && sbatch -Q -W -o ../batch.out --wrap "printenv PWD SLURM_SUBMIT_DIR"; cat ../batch.out)'
