package sched

import (
	"fmt"
	"slices"
	"strings"

	"skerry/job"
)

// constraint reports whether a node's features will do.
type constraint func(features []string) bool

// parseConstraint reads --constraint: features joined by & (or a comma) and |, with parentheses. & binds tighter.
func parseConstraint(text string) (constraint, error) {
	if len(text) > job.MaxText {
		return nil, fmt.Errorf("--constraint is over the limit of %d characters", job.MaxText)
	}
	p := constraintParser{rest: strings.ReplaceAll(text, ",", "&")}
	parsed := p.parseOr()
	if p.failed || strings.TrimSpace(p.rest) != "" {
		return nil, fmt.Errorf("--constraint=%.60q is not understood; "+
			`join features with &, | and parentheses, as in "avx512&(ib|nvme)"`, text)
	}
	return parsed, nil
}

// constraintParser parses by recursive descent. After a mistake it goes on, and its result is not used.
type constraintParser struct {
	rest   string
	failed bool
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
	return func(features []string) bool { return left(features) || right(features) }
}

func (p *constraintParser) parseAnd() constraint {
	left := p.parseOperand()
	if !p.skip("&") {
		return left
	}
	right := p.parseAnd()
	return func(features []string) bool { return left(features) && right(features) }
}

// parseOperand reads one feature, or a constraint in parentheses.
func (p *constraintParser) parseOperand() constraint {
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
	return func(features []string) bool { return slices.Contains(features, name) }
}
