package slurmtest

import (
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/node/api"
)

// This file is for the tests that keep a list of a struct's fields from missing a new one.

// Fields yields each exported field of the struct that pointer points to, with a name such as "Shape.Layout.Kind".
// It goes into the structs that have exported fields, but not through pointers or slices.
func Fields(pointer any) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		yieldFields("", reflect.ValueOf(pointer).Elem(), yield)
	}
}

func yieldFields(prefix string, value reflect.Value, yield func(string, reflect.Value) bool) (more bool) {
	for field, fieldValue := range value.Fields() {
		switch {
		case !field.IsExported():
			continue
		case hasExportedFields(field.Type):
			more = yieldFields(prefix+field.Name+".", fieldValue, yield)
		default:
			more = yield(prefix+field.Name, fieldValue)
		}
		if !more {
			return false
		}
	}
	return true
}

func hasExportedFields(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	return slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// CheckUserText fails the test for a column that prints a text of a job's request and lacks UserText.
// The request's fields with the names in except are left as they are.
func CheckUserText(t testing.TB, columns column.Fields[format.JobRow], except ...string) {
	t.Helper()
	const userText = "typed-by-a-user"
	j := sampleRunningJob()
	for name, field := range Fields(&j.Request) {
		if field.Kind() == reflect.String && !slices.Contains(except, name) {
			field.SetString(userText)
		}
	}
	formatter := &format.Formatter{Now: Noon, LoadCluster: func() *api.ClusterView { return &api.ClusterView{} }}
	for _, c := range format.MarkUserText(columns) {
		if strings.Contains(c.Text(formatter.Row(j)), userText) && !c.UserText {
			t.Errorf("the column %s prints a user's text; add it to format.MarkUserText", c.Name)
		}
	}
}
