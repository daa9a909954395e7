package accounting

import (
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/sched"
)

// The layout of the transcript is that of Slurm 22.05 with the same accounts, users and limits.
func TestAccountsAreListedInSlurmsLayout(t *testing.T) {
	file, err := config.Parse("sample", []byte(`
cluster = "lab"
[accounts.vision]
users  = ["ada", "bob"]
shares = 3
limits = { cpus = 64, gpus = [8, "a100:2"], running_jobs = 10, queued_jobs = 100 }
budget = { gpu_hours = 2000, per = "quarter" }
[accounts.robots]
users = "ada"
`))
	if err != nil {
		t.Fatal(err)
	}
	d := startDaemon(t)
	d.Reply(string(api.Cluster), api.ClusterView{Now: slurmtest.Noon, Settings: file.Settings})
	d.Reply(string(api.Shares), []sched.Standing{
		{User: "ada", UID: 1000, Account: "vision", Usage: 600},
		{User: "bob", UID: 1001, Account: "vision", Usage: 200},
		{User: "bob", UID: 1001, Usage: 5000}, // This is from before bob had an account.
		{User: "eve", UID: 1002, Usage: 200},
	})
	d.Reply(string(api.Budgets), []sched.BudgetUse{{
		Account:  "vision",
		Budget:   *file.Settings.Policy.Accounts[0].Budget,
		Used:     sched.Hours{GPU: 10},
		Promised: sched.Hours{GPU: 2},
	}})
	d.CheckTranscript(t, "testdata/accounts.txt", *update)
}
