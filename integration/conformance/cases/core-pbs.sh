# sbatch reads #PBS lines, which beat #SBATCH lines.
script torque.sh <<'END'
#PBS -N legacy
#PBS -l nodes=2:ppn=4,walltime=01:30:00
#PBS -l mem=2gb
#PBS -q main
#PBS -o pbs.out
#PBS -m ae -M someone@example.org
#PBS -h
true
END
script pro.sh <<'END'
#PBS -N chosen
#SBATCH -J beaten
#PBS -l select=2:ncpus=4:mpiprocs=2
#PBS -J 1-3
true
END
submit A torque.sh
submit B -H pro.sh
submit C -H --ignore-pbs torque.sh
t 'job $A JobName Partition NumTasks NumCPUs TimeLimit MinMemoryNode StdOut MailUser Reason'
t 'job $B JobName NumTasks NumCPUs CPUs/Task ArrayTaskId'
t 'job $C JobName NumTasks'
