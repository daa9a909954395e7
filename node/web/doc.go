// Package web serves the pages, the JSON routes and the metrics, and passes Slurm's routes on.
//
// It keeps no state of the cluster, and none of who is signed in. For each request it calls the local daemon as a
// command would, as a visitor or with the token that the request carries (access.go). The routes are listed in
// routes.go. Package page turns the replies into HTML, and package chart lays out its charts.
//
// # What must hold
//
//   - A job leaves only through report.Public, unless its owner is signed in, and a view of the cluster only through
//     report.ViewForVisitors. Visitors get no field of a job that report.Job lacks, and cannot search by one.
//   - This package never names a user. It can only pass on a token, which the daemon checks.
//   - No credential is ever in a cookie or in an address that is sent. So a browser adds none by itself, whether to
//     another site's request or to one for another port of this host.
//   - Only a POST changes anything, and only one that comes from this origin.
//   - Pages cannot load the leader much: few requests are answered at once, equal reads are shared (shared.go), and
//     refreshes are spread out as they get dear (pace.go). Nothing here holds the whole queue or a whole array.
//   - A request that names a foreign host is refused (hosts.go).
package web
