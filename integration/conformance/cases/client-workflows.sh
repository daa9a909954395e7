# What Snakemake, Nextflow, Parsl, Toil and batchtools run.
submit A --job-name 5f3a-uuid --output 'log-%j' --export=ALL --comment rule_a -p main -t 5 --mem 500 --ntasks=1 --cpus-per-task=2 --requeue \
	-D "$PWD" --wrap='srun -n1 --cpu-bind=q --cpus-per-task=2 sh -c "echo in step" && echo "echo fed" | srun -n1 sh -s'
script next.sh <<'END'
#SBATCH -J nf-task
#SBATCH -o next.log
#SBATCH --no-requeue
#SBATCH --signal B:USR2@30
#SBATCH -c 2
#SBATCH -t 00:10:00
#SBATCH --mem 1024M
gate go
END
name B "$(sbatch next.sh | sed -nE 's/^Submitted batch job ([0-9]+)$/\1/p')"
submit C -J toil_job --signal=B:INT@30 --export=ALL,A=1 --mem=100 --cpus-per-task=1 --time=0:130 -o toil.out -e toil.err --wrap 'exit 3'
submit D -H --array=1-2 --partition="main" --mem-per-cpu=100 --wrap true
running "$B"
accounted "$A" "$C"
t 'grep -v "cpu binding" log-$A' # A Slurm without a task plugin remarks on it.
t 'sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State --starttime $(date -d -1day +%FT%H:00) --endtime now --name 5f3a-uuid -j $A | ids'
t 'squeue --format="%i|%T" --states=all --noheader --name 5f3a-uuid -j $A | ids'
t 'sacct -j $A -n -X -o nodelist%-256 | tr 1-4 N'
t 'sacct -j $A.0 --format=Reason --noheader'
t 'sacct -j $A --parsable2 --noheader --format=JobID,JobName,Comment,NNodes,NCPUS,ReqMem | ids'
t 'sinfo -o %P'
t 'scontrol show config | grep -cE "^(MinJobAge += 300 sec|MaxArraySize += [0-9]+)$"'
t 'scontrol show partition | keys MaxTime MaxNodes TotalCPUs TotalNodes TRES'
t 'sacct -nu $ME -o Account%256 >/dev/null && sacctmgr -n -s list user $ME format=account%256 >/dev/null && sshare -U --format Account%256 --noheader >/dev/null'
t 'squeue --noheader -o "%i %t" -t all -p main -u $ME -j $A,$B,$C | ids | sort'
t 'sacct -X --noheader --format=jobid,state%20 --job $A,$C | ids -12'
t 'squeue --noheader --format="%i %t" --job $B,$C | ids'
t 'sacct -n -j $C --format JobIDRaw,State,ExitCode -P -S $(date -d -1day +%m/%d/%y) -E $(date -d +2day +%m/%d/%y) | ids'
t 'job $C JobState ExitCode TimeLimit'
t 'sinfo -a -o "%P %G %l %p %c %m"'
t 'squeue --user=$ME --states=PD,CF,RF,RH,RQ,SE --noheader --format=%i -r | ids | sort'
t 'squeue --user=$ME --states=R,S,CG,RS,SI,SO,ST --noheader --format=%i -r | ids'
t 'scancel ${D}_1 $B --clusters=all'
