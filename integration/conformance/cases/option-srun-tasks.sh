# How many tasks srun starts, and what it tells them of their layout.
count() { srun "$@" printenv SLURM_PROCID | wc -l; }
t 'count -N 1 -c 2 --exclusive'
t 'count -N 2 -c 3 --exclusive'
t 'count -N 1 --exclusive'
t 'count -N 1 -c 2'
t 'count -N 1 -c 2 --mincpus=6'
t 'count -N 1 -n 1 -c 2 --exclusive'
t 'count -N 2 --ntasks-per-node=3'
t 'salloc -Q -N 1 -c 2 --exclusive srun printenv SLURM_PROCID | wc -l'
t 'salloc -Q -N 1 -c 4 srun -c 2 printenv SLURM_PROCID | wc -l'
t 'salloc -Q -N 1 -n 2 --exclusive srun -c 2 printenv SLURM_PROCID | wc -l'
t 'salloc -Q -w "n[1-2]" -n 10 --ntasks-per-node=5 srun -n 4 -m block,pack hostname | uniq -c'
one() { srun "$@" sh -c '[ "$SLURM_PROCID" != 0 ] || env'; }
for how in block:cyclic '*:cyclic' cyclic:block:fcyclic block,pack plane=2; do
	t "one -N 2 -n 4 -m '$how' | vars SLURM_DISTRIBUTION"
done
t 'salloc -Q -m cyclic:block printenv SLURM_DISTRIBUTION'
t 'salloc -Q -m cyclic:block srun printenv SLURM_DISTRIBUTION'
malformed 'srun -m block:junk true'
t 'one -n 2 --ntasks-per-core=1 --ntasks-per-socket=2 | vars SLURM_NTASKS SLURM_NTASKS_PER_CORE SLURM_NTASKS_PER_SOCKET'
t 'one -c 2 --threads-per-core=1 --sockets-per-node=1 | vars SLURM_THREADS_PER_CORE SLURM_CPUS_ON_NODE'
t 'one -n 1 -B 1:1:1 | vars SLURM_THREADS_PER_CORE SLURM_CPUS_ON_NODE'
t 'one -c 2 --hint=nomultithread | vars SLURM_CPUS_ON_NODE'
t 'one --tres-per-task=cpu=3 | vars SLURM_CPUS_PER_TASK SLURM_CPUS_ON_NODE'
t 'one -w n3 | vars SLURM_TOPOLOGY_ADDR SLURM_TOPOLOGY_ADDR_PATTERN'
script job.sh <<'END'
srun -E -N 1 -n 1 printenv SLURM_NNODES SLURM_NTASKS SLURM_STEP_NUM_NODES
srun -N 1 -n 1 printenv SLURM_NNODES SLURM_NTASKS
END
t 'salloc -Q -N 3 -n 6 -O ./job.sh'
script steps.sh <<'END'
srun -J step -n 1 --ntasks-per-node=1 -m plane=2 --threads-per-core=1 -O env |
	grep -E '^SLURM_(JOB_NAME|NTASKS_PER_NODE|DIST_PLANESIZE|THREADS_PER_CORE|OVERCOMMIT)=' | sort
srun -n 1 printenv SLURM_JOB_NAME
END
t 'salloc -Q -J job -N 1 -n 4 ./steps.sh'
t 'salloc -Q -N 1 -n 4 srun -n 1 --whole printenv SLURM_CPUS_ON_NODE'
t 'salloc -Q -w "n[2-4]" -N 3 srun -N 1 -n 1 -r 2 hostname'
t 'salloc -Q -N 2 -n 4 srun --external-launcher -N 2 -n 2 printenv SLURM_CPUS_ON_NODE | wc -l'
