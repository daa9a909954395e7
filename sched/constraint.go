package sched

import (
	"fmt"
	"slices"
	"strings"

	"skerry/job"
)

// constraint reports whether a node's features will do.
type constraint func(features []string) bool

// parseConstraint reads features joined by & (or a comma) and |, with parentheses. & binds tighter.
func parseConstraint(text string) (constraint, error) {
	if len(text) > job.MaxText {
		return nil, fmt.Errorf("--constraint is over the limit of %d characters", job.MaxText)
	}
	p := constraintParser{rest: strings.ReplaceAll(text, ",", "&")}
	c := p.either()
	if p.bad || strings.TrimSpace(p.rest) != "" {
		return nil, fmt.Errorf("--constraint=%.60q is not understood; join features with &, | and parentheses, as in \"avx512&(ib|nvme)\"", text)
	}
	return c, nil
}

type constraintParser struct {
	rest string
	bad  bool
}

func (p *constraintParser) take(symbol string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), symbol)
	return found
}

func (p *constraintParser) either() constraint {
	left := p.both()
	if !p.take("|") {
		return left
	}
	right := p.either()
	return func(f []string) bool { return left(f) || right(f) }
}

func (p *constraintParser) both() constraint {
	left := p.feature()
	if !p.take("&") {
		return left
	}
	right := p.both()
	return func(f []string) bool { return left(f) && right(f) }
}

func (p *constraintParser) feature() constraint {
	if p.take("(") {
		inner := p.either()
		p.bad = !p.take(")") || p.bad
		return inner
	}
	end := strings.IndexAny(p.rest+" ", "&|()[]*! \t")
	name := p.rest[:end]
	p.rest, p.bad = p.rest[end:], p.bad || name == ""
	return func(f []string) bool { return slices.Contains(f, name) }
}
