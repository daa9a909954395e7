// Package web serves the read-only pages, the JSON routes and the metrics.
//
// It keeps no state of the cluster. For each request it calls the local daemon as any command would (source.go),
// turns the reply into the types of package report, and writes those as HTML, as JSON or as Prometheus's text.
// The routes are listed in routes.go. The pages are rendered here, charts included, from the templates in assets.
//
// # What must hold
//
//   - Nobody logs in, so nothing private may leave. Every job passes through report.Public and every view of the
//     cluster through report.ViewForVisitors. Only the methods of source call the daemon, and they see to that.
//   - No request changes anything.
//   - Visitors cannot load the leader much: few requests are answered at once, they share one overview, and at the
//     leader they all count as one user. Nothing here holds the whole queue, or all the jobs of an array.
//   - A request that names a foreign host is refused (hosts.go).
package web
