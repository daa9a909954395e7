package option

import (
	"fmt"
	"strings"
)

// Parse reads a command line on which options and operands may be mixed.
func (t Table) Parse(args []string) (settings []Setting, operands []string, err error) {
	p := parser{table: t, unread: args}
	return p.parse()
}

// ParseLeading reads options up to the first operand, and leaves the rest untouched.
func (t Table) ParseLeading(args []string) (settings []Setting, operands []string, err error) {
	p := parser{table: t, unread: args, stopAtOperand: true}
	return p.parse()
}

// NoOperands returns the error of a command that takes only options, or nil if there are no operands.
func NoOperands(operands []string) error {
	if len(operands) > 0 {
		return fmt.Errorf("unexpected argument %.40q; --help lists the options", operands[0])
	}
	return nil
}

// parser goes through one command line from left to right.
type parser struct {
	table         Table
	stopAtOperand bool
	unread        []string
	settings      []Setting
}

func (p *parser) parse() ([]Setting, []string, error) {
	var operands []string
	for len(p.unread) > 0 {
		var err error
		arg := p.next()
		switch {
		case arg == "--":
			return p.settings, append(operands, p.unread...), nil
		case strings.HasPrefix(arg, "--"):
			err = p.readLong(arg[2:])
		case strings.HasPrefix(arg, "-") && arg != "-":
			err = p.readShorts(arg[1:])
		case p.stopAtOperand:
			return p.settings, append([]string{arg}, p.unread...), nil
		default:
			operands = append(operands, arg)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return p.settings, operands, nil
}

func (p *parser) next() string {
	arg := p.unread[0]
	p.unread = p.unread[1:]
	return arg
}

// add records a use of an option. If it needs a value and none was attached, the next argument is the value.
func (p *parser) add(o *Option, value string, attached bool) error {
	if !attached && o.needsValue() {
		if len(p.unread) == 0 {
			return fmt.Errorf("%s needs a value, as in %s", o.Name(), o.Synopsis())
		}
		value = p.next()
	}
	p.settings = append(p.settings, Setting{Option: o, Text: value, Source: o.Name()})
	return nil
}

// readLong reads "NAME" or "NAME=VALUE".
func (p *parser) readLong(arg string) error {
	name, value, attached := strings.Cut(arg, "=")
	o, err := p.table.findLong(name)
	if err != nil {
		return err
	}
	if attached && o.isFlag() {
		return fmt.Errorf("%s takes no value", o.Name())
	}
	return p.add(o, value, attached)
}

// readShorts reads the letters after one dash. The first option that takes a value takes the rest of them.
func (p *parser) readShorts(letters string) error {
	for at, letter := range letters {
		o := p.table.findShort(letter)
		if o != nil && o.isFlag() {
			p.settings = append(p.settings, Setting{Option: o, Source: o.Name()})
			continue
		}
		// Flags alone, as in "squeue -all", may well be meant. Only a value or an unknown letter shows a mistake.
		if p.table.spellsLongOption(letters) {
			return p.table.missingDashError(letters)
		}
		if o == nil {
			return fmt.Errorf("invalid option -%c; --help lists the options", letter)
		}
		value := letters[at+1:]
		return p.add(o, value, value != "")
	}
	return nil
}

// spellsLongOption reports whether the letters after one dash were meant to have two, as in "-exclusive" or "-out=x".
func (t Table) spellsLongOption(letters string) bool {
	// Shorter words, such as "-pre", may be a letter and its value.
	const (
		minWholeName = 3
		minPrefix    = 4
	)
	name, _, hasValue := strings.Cut(letters, "=")
	if len(name) < minWholeName || name == "help" { // The -h of "-help" gives the help anyway.
		return false
	}
	mayBePrefix := hasValue || len(name) >= minPrefix
	for i := range t {
		for _, long := range t[i].Long {
			if long == name || mayBePrefix && strings.HasPrefix(long, name) {
				return true
			}
		}
	}
	return false
}

func (t Table) missingDashError(letters string) error {
	name, _, _ := strings.Cut(letters, "=")
	if _, err := t.findLong(name); err != nil {
		return fmt.Errorf("-%s has one dash, so it would be read letter by letter; with two, %w", name, err)
	}
	return fmt.Errorf("-%s has one dash, so it would be read letter by letter; did you mean --%[1]s?", name)
}
