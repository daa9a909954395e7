package report

import (
	"strings"
	"testing"

	"skerry/node/api"
	"skerry/node/config"
)

func TestATableThatMatchesNoNodeIsAProblem(t *testing.T) {
	view := &api.ClusterView{Nodes: make([]api.Node, 1)}
	view.Nodes[0].Name = "GPU3"
	view.Settings.Nodes = []config.NodeTable{{}, {Names: []string{"gpu3"}}, {Names: []string{"gpu33"}}}
	var l problemList
	l.addUnmatchedSettings(view)
	if len(l) != 1 || !strings.Contains(l[0].What, `table 3, for "gpu33"`) || l[0].Remedy == "" {
		t.Errorf("got %+v", l)
	}
}
