package accounting

import "skerry/cli/slurm/format/column"

// sacctmgrFields is all that sacctmgr can print, for any entity. Most of them are always blank, but clients ask for
// them. Their order decides what an abbreviation means.
func sacctmgrFields(asTree bool) column.Fields[entityRow] {
	// An alias is another name for the column with the given header.
	alias := func(name, header string, width int) column.Field[entityRow] {
		text := func(row entityRow) string { return row[header] }
		return column.Field[entityRow]{Name: name, Header: header, Width: width, Text: text}
	}
	named := func(name string, width int) column.Field[entityRow] { return alias(name, name, width) }
	account := named("Account", 10)
	if asTree {
		account.Width = -20
		account.Text = func(row entityRow) string { return row[indentKey] + row["Account"] }
	}
	return column.Fields[entityRow]{
		account,
		named("Admin", 9), alias("AdminLevel", "Admin", 9),
		named("Cluster", 10), named("ControlHost", 15), named("ControlPort", 12), named("Coordinators", 20),
		alias("DefaultAccount", "Def Acct", 10), alias("DefaultQOS", "Def QOS", 9), named("DefaultWCKey", 10),
		named("Descr", 20), alias("Description", "Descr", 20),
		alias("Fairshare", "Share", 9),
		named("Flags", 20),
		named("GraceTime", 10),
		named("GrpCPUMins", 11), named("GrpCPUs", 8), named("GrpJobs", 7), named("GrpMem", 7), named("GrpNodes", 8),
		named("GrpSubmit", 9), alias("GrpSubmitJobs", "GrpSubmit", 9),
		named("GrpTRES", 13), named("GrpTRESMins", 13), named("GrpTRESRunMins", 13), named("GrpWall", 11),
		named("ID", 6),
		named("MaxCPUMins", 11), named("MaxCPUs", 8), named("MaxCPUsPU", 9),
		named("MaxJobs", 7), named("MaxJobsPA", 9), named("MaxJobsPU", 9), alias("MaxJobsPerUser", "MaxJobsPU", 9),
		named("MaxNodes", 8),
		named("MaxSubmit", 9), alias("MaxSubmitJobs", "MaxSubmit", 9),
		alias("MaxSubmitJobsPerUser", "MaxSubmitPU", 11), named("MaxSubmitPA", 11), named("MaxSubmitPU", 11),
		named("MaxTRES", 13), named("MaxTRESMins", 13), named("MaxTRESPA", 13), named("MaxTRESPU", 13),
		alias("MaxTRESPerJob", "MaxTRES", 13), named("MaxTRESPerNode", 14), alias("MaxTRESPerUser", "MaxTRESPU", 13),
		named("MaxWall", 11), alias("MaxWallDurationPerJob", "MaxWall", 11),
		named("MinTRES", 13),
		named("Name", 10),
		named("Org", 20), alias("Organization", "Org", 20),
		named("ParentName", 10), named("Partition", 10),
		named("Preempt", 10), named("PreemptExemptTime", 19), named("PreemptMode", 11), named("Priority", 10),
		named("QOS", 20), alias("QOSLevel", "QOS", 20),
		named("RPC", 5),
		named("Share", 9),
		named("Type", 8),
		named("UsageFactor", 11), named("UsageThres", 10), named("User", 10),
	}
}
