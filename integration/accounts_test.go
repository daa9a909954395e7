package integration

import (
	"testing"

	"skerry/integration/lab"
)

// The lab's users have numbers for names.
const threeGroups = `
[accounts.vision]
users  = ["4001", "4004"]
shares = 3

[accounts.robots]
users  = ["4001", "4002", "4003"]
limits = { cpus = 6 }

[accounts.grant]
users  = "4005"
budget = { cpu_hours = 2, per = "year" }

[partitions.main]
default      = true
default_time = "1h"

[partitions.urgent]
priority       = 10
accounts       = "vision"
default_memory = "none"

[partitions.old]
closed = true

[limits]
max_extension = "10h"
`

func TestSeveralGroupsShareACluster(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), CPUs: 4, Tables: threeGroups})
	root := c.Host("n1")
	root.Must("chmod 777 .")
	ann := root.As(4001)
	bob := root.As(4002)
	grantee := root.As(4005)
	const waitForever = " -o /dev/null --wrap 'sleep 1000'"

	t.Run("a job gets an account", func(t *testing.T) {
		ann.In(t).Prints("srun printenv SLURM_JOB_ACCOUNT; srun -A Robots printenv SLURM_JOB_ACCOUNT", "vision\nrobots")
		bob.In(t).Refuses("sbatch -A vision --wrap true", "Invalid account", "not a member of vision", "can be robots")
		bob.In(t).Refuses("sbatch -A robot --wrap true", "the nearest is robots")
		root.As(4009).In(t).Prints("srun sh -c 'echo [$SLURM_JOB_ACCOUNT]'", "[]")
		id := ann.In(t).Submit("-H --wrap true")
		ann.In(t).Refuses("scontrol update JobId="+id+" Account=grant", "not a member")
		ann.In(t).Must("scontrol update JobId=" + id + " Account=robots")
		ann.In(t).Prints("squeue -h -o %a -A Robots -j "+id+"; scancel "+id, "robots")
		ann.In(t).Says("skerry usage --by account --account Vision", "vision")
		ann.In(t).Says("skerry usage --account vison 2>&1", "the nearest is vision")
	})

	t.Run("partitions set terms", func(t *testing.T) {
		bob.In(t).Refuses("sbatch -p urgent --wrap true", "only for account vision")
		ann.In(t).Refuses("sbatch -p old --wrap true", "closed to new jobs")
		ann.In(t).Prints("sinfo -h -o '%R %a %p'", "main up 1\nold drain 1\nurgent up 10")
		ann.In(t).Prints("salloc -Q -p urgent srun --mem=1G sh -c 'echo ${SLURM_MEM_PER_CPU-none}'", "none")
		ann.In(t).Prints("srun -p urgent sh -c 'scontrol show node $SLURMD_NODENAME' | grep -o 'AllocMem=[0-9]*'",
			"AllocMem=0")
		uncapped := ann.In(t).Submit("-p urgent -o /dev/null --wrap 'head -c 50M /dev/zero | tail'")
		ann.In(t).ComesToSay("skerry show "+uncapped+" | grep '^Memory'", "a peak of", "with no limit")
	})

	t.Run("busy accounts get their shares", func(t *testing.T) {
		root := root.In(t)
		root.Becomes("squeue -h", "")
		root.Must("scontrol update NodeName=n[1-3] State=DRAIN Reason=filling")
		for _, uid := range []int{4002, 4003, 4004} {
			root.As(uid).Submit("-a 1-20" + waitForever)
		}
		root.Must("scontrol update NodeName=n[1-3] State=RESUME")
		root.Becomes("squeue -h -t R -o %a | sort | uniq -c | xargs", "3 robots 9 vision")
		root.Says("sshare -aP -o account,user,rawshares,normshares", " vision||3|", "  vision|4004|1|0.500000")
		root.Must("scancel -u 4004")
		root.Becomes("squeue -h -t R -o %u | sort | uniq -c | xargs", "3 4002 3 4003")
		bob.In(t).ComesToSay("skerry why $(squeue -h --me -t PD -o %F)",
			"AssocGrpCpuLimit", "The limit for account robots is 6 CPUs at once, with 6 CPUs in use")
		root.Must("scancel -A robots")
	})

	t.Run("a budget outlasts the leader", func(t *testing.T) {
		grantee := grantee.In(t)
		grantee.Refuses("sbatch -n 4 --wrap true", "may take 4 CPU-hours", "has 2 CPU-hours for each year")
		grantee.Refuses("sbatch -t unlimited --wrap true", "give it a --time")
		grantee.Must("srun -n 4 -t 1 sleep 1")
		const used = "skerry usage --json | jq '.budgets[0].used'"
		grantee.Becomes("squeue -h --me", "")
		before := grantee.Must(used)
		changeLeader(c)
		grantee.Prints(used, before)
		grantee.Prints(used+" | jq '. > 0.001'", "true")

		running := grantee.Submit(waitForever)
		grantee.Reaches(running, "RUNNING")
		waiting := grantee.Submit("--wrap true")
		grantee.Says("skerry why "+waiting, "AssocGrpCPUMinutesLimit", "account grant has", "of its budget of 2")
		grantee.Refuses("scontrol update JobId="+running+" TimeLimit=+60", "account grant has", "extend it by less")
		grantee.Must("scontrol update JobId=" + running + " TimeLimit=+30")
		grantee.Refuses("scontrol update JobId="+running+" Account=", "stays in the account")
		grantee.Says("skerry usage | tr -s ' '", "grant CPU-hours 2.00 0.00 1.50 0.50 year")
		grantee.Prints("sacctmgr -nP show assoc account=grant format=user,grptresmins", "|cpu=120\n4005|")
		grantee.Must("scancel " + running)
		grantee.Reaches(waiting, "COMPLETED")
	})

	t.Run("a reservation repeats, and cuts a job without a time limit", func(t *testing.T) {
		root := root.In(t)
		ann := ann.In(t)
		const create = "scontrol create reservation ReservationName="
		root.Must(create + "class Nodes=n2 Accounts=robots Flags=WEEKLY StartTime=now+1hour Duration=30")
		root.Says("scontrol show reservation class", "Flags=WEEKLY", "Accounts=robots", "State=INACTIVE")
		root.Refuses(create+"clash Nodes=n2 Users=root Flags=DAILY StartTime=now+25hours Duration=20",
			"reservation class")
		root.Refuses(create+"typo Nodes=n1 Accounts=robot StartTime=now Duration=5", "the nearest is robots")
		ann.Refuses("sbatch --reservation=class -t 1 --wrap true", "for account robots")
		root.Must("scontrol delete ReservationName=class")

		root.Must(create + "tick Nodes=n2 Accounts=robots Flags=DAILY StartTime=now EndTime=now+2seconds")
		root.Becomes("skerry status --json | jq '.reservations[0].start[:19] + \"Z\" | fromdate > now + 40000'", "true")
		root.Must("scontrol delete ReservationName=tick")

		root.Must(create + "fix Nodes=ALL Flags=MAINT StartTime=now+90days Duration=60")
		ann.Says("sbatch --parsable -p urgent"+waitForever+" 2>&1 >id", "no time limit", "reservation fix")
		ann.Reaches(ann.Must("cat id"), "RUNNING")
		ann.Says("squeue -h -o %l -j $(<id); skerry why $(<id)", "89-23:", "to end as reservation fix begins")
		ann.Must("scontrol requeuehold $(<id)")
		ann.Becomes("squeue -h -o %l -j $(<id)", "UNLIMITED")

		root.Must(create + "nightly Nodes=ALL Flags=MAINT,DAILY StartTime=now+5hours Duration=30")
		ann.Says("sbatch -t 24:00:00 --wrap true 2>&1", "too long for the gaps that reservation nightly leaves")
	})
}
