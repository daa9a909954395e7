package topology

import (
	"slices"
	"testing"
)

func TestRespell(t *testing.T) {
	s := NewSpelling([]string{"GPU3", "n1", "node", "Node"})
	got := s.Respell([]string{"gpu3", "Gpu3.lab.org", "N1", "node", "Node", "other.lab.org"})
	if want := []string{"GPU3", "GPU3", "n1", "node", "Node", "other.lab.org"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if s.Respell(nil) != nil {
		t.Error("no list became an empty one, which in a table means no node")
	}
}
