// Package accounting is sacct, sstat, seff, sreport, sshare and sacctmgr: the commands that say what jobs and users
// have used, and may use.
//
// Slurm answers these from its accounting database. Here they read the cluster's history, its queue and its settings,
// and none of them changes anything. All but seff print a table whose columns are chosen by name, as in
// "JobID%-20,State". The options for such tables are in table.go.
package accounting
