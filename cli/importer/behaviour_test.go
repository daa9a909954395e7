package importer

import (
	"fmt"
	"strings"
	"testing"
)

const (
	twoNodes      = "NodeName=n[1-2] CPUs=4\n"
	heldToMemory  = twoNodes + "TaskPlugin=task/cgroup\n"
	constrainsRAM = "ConstrainRAMSpace=yes"
	enforced      = twoNodes + "AccountingStorageEnforce=limits\nPriorityWeightFairshare=1\n"
	startOfDump   = "Cluster - 'lab'\nParent - 'root'\n"
	twoAccounts   = startOfDump + "Account - 'a':Fairshare=3:GrpJobs=4:GrpTRESMins=gres/gpu=90\nAccount - 'b'\n" +
		"Parent - 'a'\nUser - 'ann':DefaultAccount='b'\nParent - 'b'\nUser - 'ann'\nUser - 'bob'\n"
)

// TestWhatIsCarriedOverOrSaidToDiffer looks for says in the list at the top, and for has and lacks in what follows.
func TestWhatIsCarriedOverOrSaidToDiffer(t *testing.T) {
	const none = `default_memory = "none"`
	const partition = "PartitionName=p Nodes=ALL Default=YES "
	const tiers = twoNodes + "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n" +
		partition + "GraceTime=90\nPartitionName=top Nodes=ALL PriorityTier=9\n"
	for _, test := range []struct{ slurm, cgroup, dump, has, lacks, says string }{
		{slurm: heldToMemory + "SelectTypeParameters=CR_Core", cgroup: constrainsRAM, has: none, says: "=CR_Core"},
		{slurm: heldToMemory + "SelectTypeParameters=CR_CPU", has: none, says: "=CR_CPU"},
		{slurm: heldToMemory + "SelectType=select/linear", cgroup: constrainsRAM, has: none, says: "whole ones"},
		{slurm: heldToMemory + "DefMemPerCPU=500", cgroup: "ConstrainRAMSpace=no", has: none, says: "RAMSpace=no"},
		{slurm: heldToMemory + partition + "MaxMemPerCPU=500", lacks: "max_memory", says: "no cgroup.conf"},
		{slurm: twoNodes, cgroup: constrainsRAM, has: none},
		{slurm: twoNodes + "JobAcctGatherParams=OverMemoryKill DefMemPerCPU=500", has: `default_memory = "500M"`},
		{slurm: heldToMemory, cgroup: constrainsRAM, lacks: "default_memory", says: "fraction of the node"},
		{slurm: heldToMemory + "DefMemPerNode=900", cgroup: constrainsRAM, has: `"900M"`, says: "books more"},
		{slurm: heldToMemory + "DefMemPerCPU=1", cgroup: constrainsRAM, lacks: "default_memory", says: "at least 10M"},
		{slurm: heldToMemory + "MaxMemPerNode=900", cgroup: constrainsRAM, says: "MaxMemPerNode=900"},
		{
			slurm: heldToMemory + partition + "DefMemPerCPU=900 MaxMemPerCPU=500", cgroup: constrainsRAM,
			has: "default_memory = \"500M\"\nmax_memory = \"500M\"", says: "more CPUs",
		},
		{slurm: heldToMemory, cgroup: "ConstrainCores=no", says: "cgroup.conf, line 1: ConstrainCores=no"},
		{slurm: twoNodes + "SelectTypeParameters=CR_CPU_Memory,CR_LLN", says: "its own options lay out"},

		{slurm: twoNodes + partition + "AllowAccounts=admin", has: "closed = true", says: "--accounts FILE"},
		{slurm: twoNodes + partition + "DenyAccounts=guests", has: "closed = true", says: "DenyAccounts=guests"},
		{slurm: twoNodes + partition + "AllowAccounts=ALL AllowGroups=ALL", lacks: "closed"},
		{slurm: twoNodes + partition + "RootOnly=YES", has: `users = ["root"]`},
		{slurm: twoNodes + partition + "State=DRAIN", has: "closed = true"},
		{slurm: twoNodes + partition + "OverSubscribe=FORCE:4", says: "never CPUs"},
		{slurm: twoNodes + partition + "AllowAccounts=A", dump: twoAccounts, has: `accounts = ["a"]`, lacks: "closed"},
		{slurm: twoNodes + partition + "AllowAccounts=gone", dump: twoAccounts, has: "closed = true"},
		{slurm: twoNodes + partition + "AllowAccounts=a AllowGroups=g", dump: twoAccounts, has: "closed = true"},
		{slurm: enforced + partition, dump: twoAccounts, has: `accounts = ["a", "b"]`},
		{slurm: enforced, dump: twoAccounts, has: `accounts = ["a", "b"]`},
		{slurm: enforced + partition + "AllowGroups=g", dump: twoAccounts, lacks: "accounts =", says: "in no account"},

		{slurm: enforced, says: "anyone may submit"},
		{slurm: enforced, dump: twoAccounts, has: "shares = 1\n\n[accounts.a]", says: "budgets are left out"},
		{slurm: enforced, dump: twoAccounts, has: "shares = 3\nlimits = { running_jobs = 4 }"},
		{slurm: twoNodes, dump: twoAccounts, lacks: "running_jobs", says: "did not enforce"},
		{slurm: twoNodes, dump: twoAccounts, lacks: "shares"},
		{
			slurm: enforced + "PriorityUsageResetPeriod=MONTHLY", dump: twoAccounts,
			has: `budget = { gpu_hours = 1.5, per = "month" }`, says: "needs a finite default_time",
		},
		{
			slurm: enforced, dump: twoAccounts + "User - 'cat':DefaultAccount='a'\nParent - 'a'\nUser - 'cat'",
			says: "is not their default",
		},

		{slurm: tiers, has: "priority = 1\npreemptible = true"},
		{slurm: tiers, has: `preempt_grace = "90s"`},
		{slurm: tiers + "PartitionName=safe Nodes=ALL PreemptMode=OFF", says: "whatever its tier"},
		{slurm: twoNodes + "PreemptType=preempt/qos", lacks: "preemptible", says: "no job is preempted"},
		{slurm: twoNodes + "PriorityWeightJobSize=5", has: `order = "easy"`, says: "PriorityWeightJobSize=5"},

		{slurm: twoNodes + "JobRequeue=1", says: "JobRequeue=1"},
		{slurm: twoNodes + "JobRequeue=0", says: "unless it says --no-requeue"},
		{slurm: twoNodes + "JobCompType=jobcomp/script", says: "JobCompType=jobcomp/script"},
		{slurm: twoNodes + "SlurmdTimeout=0", says: "SlurmdTimeout=0"},
		{slurm: twoNodes + "HealthCheckProgram=/nhc", lacks: "health_command", says: "no HealthCheckInterval"},
		{slurm: twoNodes + "RebootProgram=/ipmi SlurmctldParameters=reboot_from_controller", lacks: "reboot_command"},
		{slurm: "NodeName=n1 CPUs=4", has: `names = "n1"`, lacks: "peers"},
		{slurm: "SlurmctldHost=box\nNodeName=localhost CPUs=4", has: `names = "box"`, lacks: "peers"},
		{slurm: "NodeName=n1\nNodeName=n[2-3] State=FUTURE", has: `peers = ["n1"]`, says: "State=FUTURE"},
	} {
		others := []string{"cgroup.conf", test.cgroup}
		if test.dump != "" {
			others = append(others, "accounts.cfg", test.dump)
		}
		_, text, err := imported(t, test.slurm, others...)
		top, rest, _ := strings.Cut(text, differencesFooter)
		hasTooMuch := test.lacks != "" && strings.Contains(rest, test.lacks)
		if err != nil || !strings.Contains(top, test.says) || !strings.Contains(rest, test.has) || hasTooMuch {
			t.Errorf("%+v\n%v\n%s", test, err, text)
		}
	}
}

func TestMistakesInADumpNameTheirLine(t *testing.T) {
	for dump, want := range map[string]string{
		"":                                     "has no Cluster line",
		"Cluster|Account|User":                 "line 1: \"Cluster|Account|User\" is not a line of a dump",
		"Parent - 'root'":                      "line 1: Parent: a dump has one Cluster line",
		"Cluster - 'other'":                    `the dump is of "other"`,
		startOfDump + "Parent - 'a'":           "line 3: Parent: no Account line above",
		startOfDump + "Account - 'root'":       "defined twice",
		startOfDump + "User - 'ann bob'":       "is not a name",
		startOfDump + "User - ann:Comment='":   "a quotation is not closed",
		startOfDump + "User - ann:MaxJobs":     `"MaxJobs" is not KEY=VALUE`,
		startOfDump + "User - ann:MaxJobs=few": `line 3: MaxJobs: "few" is not a whole number`,
		startOfDump + "User - a:GrpTRES=cpu=x": `"cpu=x" is not NAME=NUMBER`,

		startOfDump + numbered("Account - a%d\n", maxAccounts+1): "over 1000 accounts",
	} {
		_, _, err := imported(t, enforced+"ClusterName=lab", "accounts.cfg", dump)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", dump, err, want)
		}
	}
}

func TestTheDeepestTreeOfAccountsGivesAFileThatLoads(t *testing.T) {
	dump := startOfDump + numbered("Account - a%d:GrpJobs=9\nParent - a%[1]d\nUser - u%[1]d\n", maxAccounts)
	file, _, err := imported(t, enforced, "accounts.cfg", dump)
	if err != nil || len(file.Settings.Policy.Accounts) != maxAccounts {
		t.Error(err)
	}
}

func TestTheTerminalGetsAFewSettingsOfEachDifference(t *testing.T) {
	d := &difference{what: "it differs"}
	for i := range 5 {
		d.settings = append(d.settings, &setting{key: "Weight", value: fmt.Sprint(i), location: "here"})
	}
	if got := summarize([]*difference{d}); !strings.Contains(got, "Weight=2\n    and 2 more\n") {
		t.Error(got)
	}
}
