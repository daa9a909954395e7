package config

// This file reads the tables within [accounts].

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"skerry/sched"
)

const (
	maxShares      = 1_000_000
	maxBudgetHours = 1e9
)

// readAccounts keeps the order of the file, which decides the default account of a user who has several.
// Names match in any case, as in Slurm, so they are kept in lower case.
func readAccounts(parent *table) []sched.Account {
	keys := parent.keys()
	if len(keys) > maxAccounts {
		parent.fail("", "there are %d accounts, over the limit of %d; merge some", len(keys), maxAccounts)
		parent.knownKeys = keys
		return nil
	}
	slices.SortFunc(keys, func(a, b string) int {
		return cmp.Compare(parent.doc.places[joinPath(parent.pathOf(a))], parent.doc.places[joinPath(parent.pathOf(b))])
	})
	var accounts []sched.Account
	for _, key := range keys {
		account := readAccount(parent.subtable(key), strings.ToLower(key))
		isRepeat := slices.ContainsFunc(accounts, func(a sched.Account) bool { return a.Name == account.Name })
		switch err := CheckName(key); {
		case err != nil:
			parent.fail(key, "%v", err)
		case isRepeat:
			parent.fail(key, "the account %s is given twice, since names match in any case; keep one", account.Name)
		case account.Name == "root":
			parent.fail(key, "Slurm's reports call the whole cluster root; give the account another name")
		}
		accounts = append(accounts, account)
	}
	return accounts
}

func readAccount(t *table, name string) sched.Account {
	parseShares := func(text string) (int, error) { return parseIntBetween(text, 1, maxShares) }
	return sched.Account{
		Name:   name,
		Users:  t.words("users", splitWords),
		Groups: t.words("groups", splitWords),
		Shares: valueOr(readValue(t, "shares", parseShares), 1),
		Limits: readLimits(t.subtable("limits")),
		Budget: readBudget(t),
	}
}

// readBudget returns nil for an account that has none.
func readBudget(account *table) *sched.Budget {
	t := account.subtable("budget")
	budget := &sched.Budget{
		CPUHours: readValue(t, "cpu_hours", parseHours),
		GPUHours: readValue(t, "gpu_hours", parseHours),
		Per:      readChoice(t, "per", sched.Month, sched.Quarter, sched.Year),
	}
	if t.values == nil {
		return nil
	}
	hasHours := t.has("cpu_hours") || t.has("gpu_hours")
	if !hasHours || !t.has("per") {
		t.fail("", `a budget needs gpu_hours or cpu_hours, and per, as in budget = { gpu_hours = 2000, per = "month" }`)
	}
	return budget
}

func parseHours(text string) (float64, error) {
	hours, err := strconv.ParseFloat(text, 64)
	if isInRange := hours >= 0 && hours <= maxBudgetHours; err != nil || !isInRange {
		return 0, fmt.Errorf("%q is not a number of hours from 0 to %.0f", text, maxBudgetHours)
	}
	return hours, nil
}

// readAccountNames reads a list of accounts, each of which must be declared.
func readAccountNames(t *table, key string, declared []sched.Account) []string {
	policy := sched.Policy{Accounts: declared}
	return t.words(key, func(text string) ([]string, error) {
		names, _ := splitWords(strings.ToLower(text))
		for _, name := range names {
			if err := policy.CheckAccount(name); err != nil {
				return nil, fmt.Errorf("%w; correct it, or add a table [accounts.%.40s]", err, name)
			}
		}
		return names, nil
	})
}
