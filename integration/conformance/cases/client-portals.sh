# What Open OnDemand, batchspawner, ReFrame, AiiDA and reportseff run.
SEP=$'\x1f'
name A "$(sbatch --parsable <<'END'
#!/bin/bash
#SBATCH --job-name="spawner-jupyterhub"
#SBATCH --output=hub_%j.log
#SBATCH --export=PATH,HOME
#SBATCH --get-user-env=L
#SBATCH --nodelist=n2
#SBATCH --time=0:10:0
#SBATCH --hint=nomultithread
srun gate go
END
)"
name B "$(sbatch --parsable -H --no-requeue -D "$PWD" --mail-type BEGIN,END -J ood -i /dev/null -o o -e e -p main --begin 2037-01-01T00:00:00 \
	-t 01:00:00 -n 2 -d "afterany:$A" --export NONE <<<$'#!/bin/bash\ntrue')"
running "$A"
fields=$(printf "%s:$SEP," JobID BatchHost MinCpus NumCPUs MinTmpDisk NumNodes Dependency Feature GroupID OverSubscribe Sockets Cores Name Comment \
	ArrayTaskID TimeLimit MinMemory ReqNodes NodeList Command Contiguous QOS Partition StateCompact State Reservation Licenses CoreSpec Nice \
	SchedNodes WorkDir tres-alloc tres-per-node)
t 'squeue -h -j $A -o "%T %B"'
t 'squeue --all --states=all --noconvert -O "$fields" -j $A,$B -S i | tr "$SEP" "|" | ids'
t 'sinfo -aho %F/%C'
t 'sinfo -ahNO nodehost:10,gres:10,statelong'
t 'sinfo -ho "%c %n %f" | sort'
t 'scontrol show part -o | keys PartitionName Default State'
t 'sacctmgr -nP show users withassoc format=account,qos where user=$ME >/dev/null'
t 'srun --version | grep -cE "slurm(-wlm)? [0-9]+\.[0-9]+\.[0-9]+"'
t 'srun -n1 --test-only true 2>&1 | grep -o "partition main"'
t 'scontrol -a show -o nodes | grep NodeName=n2 | keys NodeName Partitions ActiveFeatures State'
t 'squeue -h -j $A -o "%i|%T|%N|%r" | ids'
t 'SLURM_TIME_FORMAT=standard squeue --noheader -o "%i^^^%t^^^%r^^^%B^^^%D^^^%C^^^%R^^^%P^^^%l^^^%S^^^%j^^^%V" --jobs=$A,$A | ids | dates'
t 'squeue --noheader --jobs=99999999,99999999'
touch go
accounted "$A"
t 'SLURM_TIME_FORMAT=%s sacct -S $(date -d -1day +%F) -P -j $A -o jobid,state,exitcode,end,nodelist | ids | sed -E "s/[0-9]{10}/EPOCH/"'
t 'sacct -P --delimiter "$SEP" -n --units G --allocations -o JobID,ReqMem,ReqCPUS,Timelimit,State -j $A | tr "$SEP" "|" | ids'
t 'sacct --parsable -n --delimiter="^|^" --format=JobID,AllocCPUS,NTasks,State --jobs $A | ids'
t 'sacct --parsable --jobs=$A --format=$(sacct --helpformat | xargs | tr " " ,), | wc -l'
