package topology

import "strings"

// Spelling finds the node that a user means by a name, whatever its case and with or without its domain. It maps each
// node's own name, and that name in lower case, to the node's own name.
type Spelling map[string]string

// NewSpelling makes the Spelling of these nodes.
func NewSpelling(nodes []string) Spelling {
	s := make(Spelling, len(nodes))
	for _, node := range nodes {
		s[strings.ToLower(node)] = node
	}
	// The exact names come last, so that two nodes whose names differ only in case can both be found.
	for _, node := range nodes {
		s[node] = node
	}
	return s
}

// Find returns the node's own name. An exact match comes before one that ignores case.
func (s Spelling) Find(name string) (node string, found bool) {
	name = ShortName(name)
	if exact, ok := s[name]; ok {
		return exact, true
	}
	node, found = s[strings.ToLower(name)]
	return node, found
}

// Respell returns a copy of names in which each known node has its own name. The others stay as they are.
func (s Spelling) Respell(names []string) []string {
	if len(names) == 0 {
		return names // A nil list stays nil, since an empty one may mean "no node" where nil means "not given".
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
