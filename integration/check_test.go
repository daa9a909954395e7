package integration

import (
	"strings"
	"testing"

	"skerry/integration/lab"
)

// An admin imports a slurm.conf, checks each node, and starts the cluster from the result.
func TestMovingInFromSlurm(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	n1 := c.Host("n1")
	n3 := c.Host("n3")
	c.Write("work/slurm.conf",
		"ClusterName="+c.Name+"\nSlurmctldHost=n1\nNodeName=n[2-3] CPUs=1 RealMemory=500 Feature=old\n"+
			"PartitionName=short Nodes=n[2-3] Default=YES MaxTime=30 AllowAccounts=root\n"+
			"FirstJobId=5000\nSelectTypeParameters=CR_Core\nAccountingStorageEnforce=associations\n")
	c.Write("work/lab.cfg", "Cluster - '"+c.Name+"'\nParent - 'root'\nUser - 'root':Fairshare=1\n")
	n1.Refuses("skerry import missing.conf >failed.toml", "no such file")
	n1.Refuses("skerry check --file-only failed.toml", "failed.toml, line 1")
	n1.Refuses(": >empty.toml; skerry check --file-only empty.toml >&2", "empty.toml is empty")
	file := c.Path("etc/skerry.toml")
	n1.Says("rm "+file+"; skerry import --accounts lab.cfg slurm.conf 2>&1 >"+file,
		"What will behave differently", "line 6: SelectTypeParameters=CR_Core")
	check := "skerry check --state " + c.Path("state/new") + " "
	n1.Says(check+file, "7680 is free", "n[1-3] can be looked up", "no daemon listens on n[1-3]")
	if r := n1.As(4321).Run("skerry check --state /proc/state"); r.Status != 1 ||
		!strings.Contains(r.Stdout, "cannot write to /proc") ||
		!strings.Contains(r.Stdout, "run the daemon, and this check, as root") {
		t.Errorf("without root: %s", r)
	}

	c.StartDaemons()
	n1.Becomes(`sinfo -h -o '%P %l %c %m %f %t %N'`, "short* 30:00 1 500 old idle n[2-3]")
	n1.Prints("srun -C old -w n3 sh -c 'echo $(hostname) $SLURM_JOB_ID'", "n3 5000")
	n1.As(4321).Refuses("srun true", "partition short")
	leader := c.AwaitLeader("n1", 3).Leader
	c.Crash(leader)
	other := c.Other(leader)
	c.AwaitLeader(other, 1, leader)
	c.Host(other).Prints("sbatch --parsable --hold --wrap true", "5001")
	c.StartDaemon(leader)
	c.AwaitLeader(leader, 3)
	n1.Becomes(`sinfo -h -o '%t %N'`, "idle n[2-3]")
	n3.Says(check+file, "it runs with these settings", "answers on n[1-3]", "agrees with the leader's")
	n3.Says("skerry check", file, c.Path("state/n3"), "it runs with these settings")
	n3.Says("umask 077; sed s/old/new/ "+file+" >draft.toml; skerry check draft.toml",
		"copy it to "+file+" and run `skerry reload`")

	// Without its socket, the daemon is just a program that holds the port.
	finds := func(edit string, phrases ...string) {
		t.Helper()
		r := n3.Run("sed -E '" + edit + "' " + file + " >edited.toml; chmod 600 edited.toml; " +
			"SKERRY_SOCKET=none " + check + "edited.toml")
		for _, phrase := range phrases {
			if r.Status != 1 || !strings.Contains(r.Stdout+r.Stderr, phrase) {
				t.Errorf("after %s, want %q in %s", edit, phrase, r)
			}
		}
	}
	finds("", "address already in use", "remedy: stop what holds it")
	finds("s/^memory/memroy/", "edited.toml, line ", `nearest known key is "memory"`)
	finds(`s/^cpus = 1/cpus = 9999/`, "cpus = 9999, but the machine has")
	finds(`s|^cpus = 1|gpus = "/dev/absent"\nprolog = "/absent"\nmounts = "/absent"|`, "GPU /dev/absent is missing",
		"prolog /absent cannot be run", "/absent is not mounted")
	finds(`$a [limits.groups.studnets]`, `n3 knows no group "studnets", which limits.groups names`)
	finds(`s/^secret.*/secret = "`+strings.Repeat("A", 43)+`="/`, "n1 has a different secret")
	finds(`s/^peers.*/peers = "nowhere,192.0.2.1"/`, "nowhere has no address", "192.0.2.1 cannot be reached")
}
