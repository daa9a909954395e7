package rest

// This file reads a request's body, and turns its fields into a command's options.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/option"
	"skerry/node/api"
)

const (
	// maxBody holds a script and an environment at their limits, with room for JSON's escapes.
	maxBody = 8 << 20
	// maxValues bounds the values in a body, each of which takes far more memory than its text.
	maxValues = 100_000
	// maxFields is about twice what a job's description has. It bounds the warnings.
	maxFields   = 256
	readTimeout = time.Minute
)

// fields is a JSON object, with its numbers as json.Number.
type fields map[string]any

// readBody reads a body that is one JSON object.
func (c *call) readBody() (fields, error) {
	// The listener's own deadline has been running while the request waited for its turn.
	if err := c.controller.SetReadDeadline(time.Now().Add(readTimeout)); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(c.request.Body, maxBody+1))
	if err != nil {
		return nil, api.Errorf(malformed, "the body cannot be read: %v", err)
	}
	if len(data) > maxBody {
		return nil, api.Errorf(tooLarge, "the body is over the limit of %d bytes; keep data in a file", maxBody)
	}
	if hasTooManyValues(data) {
		return nil, api.Errorf(tooLarge, "the body has over %d values, which is the limit; send fewer", maxValues)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var body fields
	err = decoder.Decode(&body)
	if err == nil && decoder.More() {
		err = errors.New("more follows it")
	}
	if err != nil {
		return nil, api.Errorf(malformed, "the body must be one JSON object: %v", err)
	}
	return asFields(map[string]any(body))
}

func hasTooManyValues(data []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for range maxValues {
		if _, err := decoder.Token(); err != nil {
			return false
		}
	}
	return true
}

// asFields reads an object, without the fields that are null or unset.
func asFields(value any) (fields, error) {
	object, isObject := value.(map[string]any)
	switch {
	case !isObject:
		return nil, errors.New("it must be an object")
	case len(object) > maxFields:
		return nil, fmt.Errorf("an object has over %d fields, which is the limit; send fewer", maxFields)
	}
	read := fields{}
	for name, value := range object {
		value = unwrapNumber(value)
		if value != nil {
			read[name] = value
		}
	}
	return read, nil
}

// take removes a field, and returns its value as a converter gives it. That is empty if the field asks for nothing.
func (f fields) take(name string, convert converter) (string, error) {
	value, found := f[name]
	if !found {
		return "", nil
	}
	delete(f, name)
	converted, err := convert(value)
	if err != nil && !errors.Is(err, errAsksNothing) {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return converted, nil
}

// field is a line of a table: a field's name, how to write its value, and the option or the key that takes that.
// Several lines may have the same name.
type field struct {
	name    string
	convert converter
	target  string
}

// translate gives the options for the fields that a table has, in the table's order.
func (f fields) translate(table []field) ([]option.Given, error) {
	var options []option.Given
	for _, line := range table {
		value, found := f[line.name]
		if !found {
			continue
		}
		converted, err := line.convert(value)
		switch {
		case errors.Is(err, errAsksNothing):
		case err != nil:
			return nil, fmt.Errorf("%s: %w", line.name, err)
		default:
			options = append(options, option.Given{Name: line.target, Value: converted, Source: line.name})
		}
	}
	return options, nil
}

// notIn names the fields that a table lacks, other than those with a blank value, which clients send for every field.
func (f fields) notIn(table []field) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool {
		return hasField(table, name) || isBlank(f[name])
	})
}

func hasField(table []field, name string) bool {
	return slices.ContainsFunc(table, func(line field) bool { return line.name == name })
}

func namesOf(table []field) string {
	var names []string
	for _, line := range table {
		names = append(names, line.name)
	}
	return strings.Join(slices.Compact(names), ", ")
}

// warnOfFields warns that each of the named fields has no effect.
func (c *call) warnOfFields(names []string) {
	for _, name := range names {
		name = fmt.Sprintf("%.60s", name)
		c.warnf(name, "the field %q has no effect", name)
	}
}
