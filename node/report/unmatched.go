package report

import "skerry/node/api"

// unmatched names the parts of the settings that apply to no node, as after a typing mistake.
func unmatched(l *problemList, view *api.ClusterView) {
	names := make([]string, len(view.Nodes))
	for i := range view.Nodes {
		names[i] = view.Nodes[i].Name
	}
	for _, what := range view.Settings.Unmatched(names) {
		l.add("", what, "correct the names in the file and run `skerry reload`, or start skerry on those nodes")
	}
}
