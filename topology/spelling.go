package topology

import "strings"

// Spelling finds the node that a name stands for. A name matches whatever its case, and with or without its domain.
type Spelling map[string]string

// NewSpelling knows these nodes. Of two that differ only in case, each keeps its exact name.
func NewSpelling(nodes []string) Spelling {
	s := make(Spelling, len(nodes))
	for _, node := range nodes {
		s[strings.ToLower(node)] = node
	}
	for _, node := range nodes {
		s[node] = node
	}
	return s
}

// Find returns the node's own name.
func (s Spelling) Find(name string) (node string, found bool) {
	name = ShortName(name)
	node, found = s[name]
	if found {
		return node, true
	}
	node, found = s[strings.ToLower(name)]
	return node, found
}

// Respell returns a copy of names in which each known node has its own name. The others stay as they are.
func (s Spelling) Respell(names []string) []string {
	if len(names) == 0 {
		return names
	}
	respelled := make([]string, len(names))
	for i, name := range names {
		respelled[i] = name
		if node, found := s.Find(name); found {
			respelled[i] = node
		}
	}
	return respelled
}
