package config

import (
	"fmt"
	"strings"
	"testing"

	"skerry/sched"
	"skerry/topology"
)

func TestAccountsKeepTheOrderOfTheFile(t *testing.T) {
	for _, text := range []string{
		"[accounts.Vision]\nusers = 'ann'\n[accounts.robots]\nusers = 'ann'\n[accounts.zoo]\n[accounts.art]",
		"accounts = { vision = { users = 'ann' }, robots = { users = 'ann' }, zoo = {}, art = {} }",
	} {
		var names []string
		for _, account := range mustParse(t, text).Settings.Policy.Accounts {
			names = append(names, account.Name)
		}
		equal(t, "the accounts", names, []string{"vision", "robots", "zoo", "art"})
	}
}

func TestAnAccountAndItsPartitionAreRead(t *testing.T) {
	policy := mustParse(t, `
default_memory = "none"
[accounts.vision]
users  = ["ann"]
groups = "vision"
shares = 3
limits = { gpus = 8 }
budget = { gpu_hours = 2000, cpu_hours = 0.5, per = "Quarter" }
[partitions.urgent]
priority = 10
accounts = "VISION"
max_memory = "4G"
limits.groups.students.cpus = 2
`).Settings.Policy
	equal(t, "the account", policy.Accounts, []sched.Account{{
		Name:   "vision",
		Users:  []string{"ann"},
		Groups: []string{"vision"},
		Shares: 3,
		Limits: sched.Limits{GPUs: new(8)},
		Budget: &sched.Budget{CPUHours: new(0.5), GPUHours: new(2000.0), Per: sched.Quarter},
	}})
	urgent := &policy.Partitions[0]
	equal(t, "its accounts", urgent.Accounts, []string{"vision"})
	equal(t, "its limits", urgent.GroupLimits, map[string]sched.Limits{"students": {CPUs: new(2)}})
	equal(t, "the general default", policy.DefaultMemory, sched.NoMemory)
	equal(t, "its own default", policy.DefaultMemoryIn(urgent), 4*topology.GiB)
}

func TestALimitOnGPUsMayNameTypes(t *testing.T) {
	typed := []topology.Counted{{Name: "a100", Count: 2}}
	for value, want := range map[string]sched.Limits{
		`"A100:2"`:         {GPUsOfType: typed},
		`{ a100 = 2 }`:     {GPUsOfType: typed},
		`[8, "a100:2"]`:    {GPUs: new(8), GPUsOfType: typed},
		`"a100:2, 8"`:      {GPUs: new(8), GPUsOfType: typed},
		`"a100:unlimited"`: {GPUsOfType: []topology.Counted{{Name: "a100", Count: sched.NoLimit}}},
	} {
		equal(t, value, mustParse(t, "[limits]\ngpus = "+value).Settings.Policy.Limits, want)
	}
}

func TestBadAccountsAndTermsAreRefusedWithTheirRemedy(t *testing.T) {
	var tooMany strings.Builder
	for i := range maxAccounts {
		fmt.Fprintf(&tooMany, "[accounts.a%d]\n", i)
	}
	mustParse(t, tooMany.String())
	const account = "[accounts.vision]\n"
	for text, want := range map[string]string{
		tooMany.String() + account:                                 "over the limit of 1000",
		account + "[accounts.VISION]":                              "given twice",
		"[accounts.root]":                                          "another name",
		account + "shares = 0":                                     "line 2: shares",
		account + "budget = 2000":                                  "must be a table",
		account + "budget = { gpu_hours = 2000 }":                  "and per",
		account + "budget = { per = 'month' }":                     "needs gpu_hours or cpu_hours",
		account + "budget = { gpu_hours = nan, per = 'month' }":    "not a number of hours",
		account + "budget = { gpu_hours = 1, per = 'week' }":       "not one of",
		account + "[partitions.p]\naccounts = 'vison'":             "the nearest is vision",
		"[partitions.p]\nusers = []":                               "nobody may use partition p",
		"[partitions.p]\ndefault_memory = 4":                       `with its unit`,
		"[partitions.p]\ndefault_memory = '2G'\nmax_memory = '1G'": "over max_memory",
		"[partitions.p.limits.ann]\ncpus = 1":                      "[partitions.p.limits.users.NAME]",
		"[limits]\ngpus = [1, 2]":                                  "an earlier item",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %v, want %q", text, err, want)
		}
	}
}

func TestContradictionsAreFound(t *testing.T) {
	const budget = "[accounts.a]\nusers = 'ann'\nbudget = { cpu_hours = 1, per = 'year' }\n"
	const other = "[accounts.b]\nusers = 'bob'\n"
	const timed = "[partitions.q]\ndefault = true\nmax_time = '1h'"
	for text, want := range map[string]string{
		budget: "needs a finite default_time, and there is none in partition main",
		budget + "[partitions.main]\nmax_time = '1h'":                          "",
		budget + other + "[partitions.p]\naccounts = 'b'":                      "account a may use no partition",
		budget + other + "[partitions.p]\naccounts = 'b'\n" + timed:            "",
		"[accounts.a]\n[partitions.p]\naccounts = 'a'":                         "nobody may use partition p",
		"[partitions.p]\nnodes = 'n1'\nmin_nodes = 2":                          "no job fits in partition p",
		"[partitions.p]\nmin_nodes = 2\nlimits.nodes_per_job = 1":              "nobody may use partition p",
		"[scheduling]\norder = 'easy'\n" + other + "shares = 2":                "shares have no effect",
		"[partitions.p]\nmin_nodes = 2\n[limits]\nnodes_per_job = 'unlimited'": "",
	} {
		found := mustParse(t, text).Settings.Contradictions()
		if (len(found) == 0) != (want == "") || !strings.Contains(fmt.Sprint(found), want) {
			t.Errorf("%q gives %v, want %q", text, found, want)
		}
	}
}
