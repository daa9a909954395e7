//go:build long

package bench

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"

	"skerry/integration/lab"
)

// Slurm gets every advantage: no scheduling delays, no cgroups, little logging and a host for its controller.
const slurmConf = `ClusterName=lab
SlurmctldHost=ctl
SlurmUser=root
StateSaveLocation=LAB/state/ctl
SlurmdSpoolDir=LAB/state/%n
SlurmctldLogFile=LAB/log/slurmctld.log
SlurmdLogFile=LAB/log/%n.log
SlurmctldDebug=error
SlurmdDebug=error
MailProg=/bin/true
ReturnToService=2
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=2000
MaxArraySize=100001
MaxJobCount=200000
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=ctl
NodeName=n[1-4] Sockets=1 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
`

const slurmdbdConf = `DbdHost=ctl
SlurmUser=root
LogFile=LAB/log/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
`

// startSlurm returns n1 of a Slurm cluster like skerry's, or nil if Slurm is not installed.
func startSlurm(b *testing.B) *lab.Host {
	for _, program := range []string{"slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd"} {
		if _, err := exec.LookPath(program); err != nil {
			b.Logf("no %s, so Slurm is not measured; on Debian, run: scripts/packages slurm", program)
			return nil
		}
	}
	n := lab.NewNetwork(b, "ctl", "n1", "n2", "n3", "n4")
	n.Env = append(n.Env, "SLURM_CONF="+n.Path("etc/slurm.conf"))
	for name, text := range map[string]string{
		"slurm.conf": slurmConf, "slurmdbd.conf": slurmdbdConf, "cgroup.conf": "CgroupPlugin=cgroup/v1\n",
		"munge.key": rand.Text() + rand.Text(),
	} {
		n.Write("etc/"+name, strings.ReplaceAll(text, "LAB", n.Dir))
	}
	start := func(h *lab.Host, script string) { h.Must("{ " + script + "; } </dev/null >>../log/start.log 2>&1") }
	ctl := n.Host("ctl")
	ctl.Must("chmod 600 ../etc/slurmdbd.conf ../etc/munge.key")
	for _, h := range n.Hosts() {
		start(h, "mkdir /run/munge ../state/"+h.Name+"; munged --force --num-threads=4 --seed-file=/run/munge/seed "+
			"--log-file=/run/munge/log --key-file="+n.Path("etc/munge.key"))
	}
	database := " --no-defaults --user=root --datadir=" + n.Path("state/db")
	start(ctl, "mariadb-install-db"+database+"; setsid -f mariadbd"+database+
		" --skip-grant-tables --bind-address=127.0.0.1 --socket=/run/db.sock --innodb-buffer-pool-size=256M")
	ctl.Becomes("mariadb --no-defaults -S /run/db.sock -N -e 'SELECT 1'", "1")
	start(ctl, "slurmdbd")
	ctl.Becomes("sacctmgr -n list cluster", "")
	start(ctl, "slurmctld")
	ctl.Becomes("sinfo -h -o %P", "main*")
	for _, h := range n.Hosts()[1:] {
		start(h, "slurmd")
	}
	ctl.Becomes("sinfo -h -r -t idle -o %D", "4")
	return n.Host("n1")
}
