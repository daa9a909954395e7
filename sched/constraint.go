package sched

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"skerry/job"
)

// maxAlternatives bounds the features in a constraint's brackets, for each of which a job's nodes are searched.
const maxAlternatives = 64

// alternatives is a set of the places in a constraint's brackets, with a bit for each.
type alternatives uint64

const anyAlternative alternatives = math.MaxUint64

// constraint says under which alternatives a node's features will do. Without brackets, that is all or none.
type constraint func(features []string) alternatives

// parseConstraint reads --constraint: features joined by & (or a comma) and |, with parentheses. & binds tighter.
// One part may be as [a|b], of which all of a job's nodes must have the same one. The count is of those, or zero.
func parseConstraint(text string) (parsed constraint, count int, err error) {
	if len(text) > job.MaxText {
		return nil, 0, fmt.Errorf("--constraint is over the limit of %d characters", job.MaxText)
	}
	p := constraintParser{rest: strings.ReplaceAll(text, ",", "&")}
	parsed = p.parseOr()
	if p.alternatives > maxAlternatives {
		return nil, 0, fmt.Errorf("--constraint has over %d features in its brackets; name fewer", maxAlternatives)
	}
	if p.failed || strings.TrimSpace(p.rest) != "" {
		return nil, 0, fmt.Errorf("--constraint=%.60q is not understood; join features with &, |, parentheses "+
			`and at most one [a|b], as in "avx512&(ib|nvme)"`, text)
	}
	return parsed, p.alternatives, nil
}

// Accepting returns a test for the nodes that have the features of a step's --constraint. Brackets mean any of theirs.
func (c *Cluster) Accepting(text string) (accepts func(node string) bool, err error) {
	parsed, _, err := parseConstraint(text)
	return func(node string) bool {
		n, known := c.byName[node]
		return known && parsed(c.nodes[n].Features) != 0
	}, err
}

// constraintParser parses by recursive descent. After a mistake it goes on, and its result is not used.
type constraintParser struct {
	rest         string
	failed       bool
	hasBrackets  bool
	alternatives int
}

// skip consumes a symbol if that comes next, and any spaces before it in any case.
func (p *constraintParser) skip(symbol string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), symbol)
	return found
}

func (p *constraintParser) parseOr() constraint {
	left := p.parseAnd()
	if !p.skip("|") {
		return left
	}
	right := p.parseOr()
	return func(features []string) alternatives { return left(features) | right(features) }
}

func (p *constraintParser) parseAnd() constraint {
	left := p.parseOperand()
	if !p.skip("&") {
		return left
	}
	right := p.parseAnd()
	return func(features []string) alternatives { return left(features) & right(features) }
}

// parseBrackets reads what follows a "[".
func (p *constraintParser) parseBrackets() constraint {
	if p.hasBrackets {
		p.failed = true
	}
	p.hasBrackets = true
	choices := []constraint{p.parseOperand()}
	for p.skip("|") {
		choices = append(choices, p.parseOperand())
	}
	if !p.skip("]") {
		p.failed = true
	}
	p.alternatives = len(choices)
	return func(features []string) (met alternatives) {
		for i, choice := range choices {
			met |= choice(features) & (1 << i)
		}
		return met
	}
}

// parseOperand reads one feature, a constraint in parentheses, or the alternatives in brackets.
func (p *constraintParser) parseOperand() constraint {
	if p.skip("[") {
		return p.parseBrackets()
	}
	if p.skip("(") {
		inner := p.parseOr()
		if !p.skip(")") {
			p.failed = true
		}
		return inner
	}
	// Slurm's other operators end a name too, and are then refused as left over.
	end := strings.IndexAny(p.rest+" ", "&|()[]*! \t")
	name := p.rest[:end]
	p.rest = p.rest[end:]
	if name == "" {
		p.failed = true
	}
	return func(features []string) alternatives {
		if slices.Contains(features, name) {
			return anyAlternative
		}
		return 0
	}
}
