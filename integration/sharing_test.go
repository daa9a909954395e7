package integration

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// changeLeader kills the leader's daemon, and starts it again once another leads.
func changeLeader(c *lab.Cluster) {
	old := c.AwaitLeader("n1", 3).Leader
	c.Signal(old, syscall.SIGKILL)
	c.AwaitLeader(c.Other(old), 3, old)
	c.StartDaemon(old)
	c.Host(old).Becomes("sinfo -h -N -r -o %N | sort -u | wc -l", fmt.Sprint(len(c.Hosts())))
}

func TestSharing(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), CPUs: 4, Tables: `
[partitions.main]
default = true
[partitions.spare]
preemptible = true
[partitions.small]
limits = { cpus = 1 }
[scheduling]
preempt_grace = "3s"
[limits]
max_extension = "30m"
queued_jobs = 3
[limits.users.4002]
queued_jobs = "unlimited"
[limits.groups.4100]
memory = "3G"`})

	t.Run("reservations", func(t *testing.T) {
		root := cancelAllJobs(t, c)
		ann := root.As(4001)
		bob := root.As(65534)
		ann.Refuses("scontrol create reservation Nodes=n1 StartTime=now Duration=10 Flags=MAINT", "denied")
		root.Prints("scontrol create reservation ReservationName=fix Nodes=ALL StartTime=now+2hours Duration=60 "+
			"Flags=MAINT", "Reservation created: fix")
		root.Refuses("scontrol create reservation Nodes=n3 StartTime=now Duration=30 Users=nobody,nobdy",
			`knows no user "nobdy"`)
		root.Refuses("scontrol create reservation Nodes=n3 StartTime=now Duration=30 Groups=studnets",
			`knows no group "studnets"`)
		root.Must("scontrol create reservation ReservationName=class Nodes=n3 StartTime=now Duration=30 " +
			"Users=$(id -u nobody)")
		long := ann.Submit("-t 3:00:00 --wrap true")
		waitsFor(ann, long, "ReqNodeNotAvail, Reserved for maintenance")
		changeLeader(c)

		ann.Says("skerry why "+long, "reservation fix", "It would start now with --time=1:5")
		ann.Says("skerry status", "Reservation fix: n[1-3] for maintenance", "Reservation class: n3 for nobody")
		ann.Says("scontrol show reservation class", "Nodes=n3", "Users=nobody", "State=ACTIVE")
		ann.Refuses("sbatch --reservation=class --wrap true", "class", "4001")
		bob.Prints("srun --reservation=class hostname", "n3")
		outsider := ann.Submit("-w n3 -t 5 --wrap true")
		ann.Says("skerry why "+outsider, "Reservation class holds n3")
		root.Must("scontrol update ReservationName=class Nodes=n2")
		ann.Reaches(outsider, "COMPLETED")
		root.Must("scontrol delete ReservationName=fix; scontrol delete ReservationName=class")
		ann.Reaches(long, "COMPLETED")
	})

	t.Run("preemption", func(t *testing.T) {
		root := cancelAllJobs(t, c)
		ann := root.As(4001)
		bob := root.As(4002)
		c.Write("work/soak", "#!/bin/bash\ntrap 'echo warned' USR1\ntrap '' TERM\necho run ${SLURM_RESTART_COUNT:-0}\n"+
			"until [ -e stop ]; do sleep 0.1; done 2>/dev/null")
		again := bob.Submit("-p spare -w n1 -c4 --signal=B:USR1 --open-mode=append -o again.out soak")
		once := bob.Submit("-p spare -w n2 -c4 --no-requeue" + forever)
		spared := bob.Submit("-p spare -w n3 -c2" + forever)
		root.Becomes("cat again.out; squeue -h -t R | wc -l", "run 0\n3")

		// Stopping the third job would not make room, since an ordinary job holds the rest of its node.
		root.Reaches(ann.Submit("-w n3 -c2"+forever), "RUNNING")
		waitsFor(root, ann.Submit("-w n3 -c4 --wrap true"), "Resources")
		urgent := ann.Submit("-w n1 --wrap 'gate done'")
		root.Says("until skerry status >status.txt; grep -q preempted status.txt; do :; done; cat status.txt",
			"job "+again+" is being preempted for job "+urgent)
		changeLeader(c)
		root.Reaches(urgent, "RUNNING")
		root.Says("skerry why "+again, "preempted")
		ann.Must("touch done")
		root.Becomes("grep -e ^run -e ^warned again.out | xargs", "run 0 warned run 1")
		root.Prints("sacct -DXnP -o State -j "+again, "PREEMPTED\nRUNNING")

		ann.Must("srun -w n2 true")
		root.Reaches(once, "PREEMPTED")
		root.Says("skerry why "+once, "preempted")
		root.Reaches(spared, "RUNNING")
		root.Must("touch stop")
	})

	t.Run("limits for a user, a group and a partition", func(t *testing.T) {
		root := cancelAllJobs(t, c)
		const four = "for i in 1 2 3 4; do sbatch -Q --hold --wrap true; done"
		root.As(4001).Refuses(four, "may have 3 waiting jobs")
		root.As(4002).Must(four)
		member := root.As(4003, 4100)
		member.Refuses("sbatch --mem=4G --wrap true", "4G", "3G")
		root.Reaches(member.Submit("--mem=2G"+forever), "RUNNING")
		second := member.Submit("--mem=2G --wrap true")
		waitsFor(root, second, "QOSMaxMemoryPerUser")
		member.Says("skerry why "+second, "3G")
		member.Says("skerry status", "QOSMaxMemoryPerUser")
		root.Reaches(root.As(4004).Submit("-p small"+forever), "RUNNING")
		waitsFor(root, root.As(4004).Submit("-p small --wrap true"), "QOSMaxCpuPerUserLimit")
	})

	t.Run("an owner extends a job, within the bound and unless that delays another", func(t *testing.T) {
		ann := cancelAllJobs(t, c).As(4001)
		id := ann.Submit("-w n1 -t 60" + forever)
		ann.Reaches(id, "RUNNING")
		extend := "scontrol update JobId=" + id + " TimeLimit="
		ann.Prints(extend+"+20; squeue -h -o %l -j "+id, "1:20:00")
		ann.Refuses(extend+"+20", "by 10:00 more")
		next := ann.As(4002).Submit("-w n1 --exclusive -t 5 --wrap true")
		waitsFor(ann, next, "Resources")
		ann.Refuses(extend+"+5", "job "+next)
	})

	t.Run("usage", func(t *testing.T) {
		root := cancelAllJobs(t, c)
		id := root.As(4005).Submit("-A '=1+1' -c3 --mem=2G --wrap 'sleep 2'")
		root.Reaches(id, "COMPLETED")
		var report struct {
			Rows []struct {
				Name     string
				CPUHours float64 `json:"cpu_hours"`
				GiBHours float64 `json:"memory_gib_hours"`
			}
		}
		text := root.Must("skerry usage --json -u 4005")
		if err := json.Unmarshal([]byte(text), &report); err != nil || len(report.Rows) != 1 {
			t.Fatal(err, text)
		}
		r := report.Rows[0]
		if r.Name != "4005" || r.CPUHours*3600 < 6 || fmt.Sprintf("%.2f", r.CPUHours/r.GiBHours) != "1.50" {
			t.Errorf("got %+v, want 3 CPUs and 2 GiB for at least 2 s", r)
		}
		root.Says("skerry usage --csv --by account", "\n'=1+1,1,")
		root.Says("skerry usage --csv -u 4005 --by user,group --by partition,gpu,month",
			"user,group,partition,gpu,month,jobs,", "\n'4005,'4005,main,,20")
		root.Prints("sreport -nP -t seconds cluster AccountUtilizationByUser start=now-1hour end=now+1hour "+
			"users=4005 format=Login,Used | tail -1",
			fmt.Sprintf("4005|%.0f", report.Rows[0].CPUHours*3600))
		root.Says("sreport cluster Utilization start=now-1hour end=now", "Cluster Utilization", "Allocate", "Reported")
	})
}
