// Package testfields guards code that lists the fields of a struct by hand.
//
// A [Rule] says what such code does with every field, and names the exceptions. [Rule.Check] tries each field in
// turn, so a field that is added to the struct fails the test until someone has decided where it belongs.
package testfields

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// Rule is something that holds for every field within a T, at any depth, apart from the exceptions.
// A field is named by its path, such as "Request.SharedShape.Tasks". Lists and pointers add nothing to a path.
type Rule[T any] struct {
	// Base makes the value that each trial starts from. If it is nil, that is the zero value.
	Base func() *T
	// Change changes one field, or reports false if the rule says nothing of such fields. If it is nil,
	// the function [Change] is used.
	Change func(field reflect.Value) bool
	// Holds judges two values that differ only in the changed field.
	Holds func(before, after *T) bool
	// Exceptions lists the fields for which the rule must not hold. A struct's path stands for all its fields.
	Exceptions []string
	// Decide tells whoever added a field what to do about it.
	Decide string
}

// Check fails the test for each field that breaks the rule, and for each exception that is not needed.
func (r Rule[T]) Check(t testing.TB) {
	t.Helper()
	needed := map[string]bool{}
	for _, path := range paths(reflect.TypeFor[T](), nil) {
		holds, tried := r.try(path)
		if !tried || holds {
			continue
		}
		name := strings.Join(path, ".")
		exception := slices.IndexFunc(r.Exceptions, func(exception string) bool {
			return name == exception || strings.HasPrefix(name, exception+".")
		})
		if exception < 0 {
			t.Errorf("%s.%s: %s", reflect.TypeFor[T](), name, r.Decide)
			continue
		}
		needed[r.Exceptions[exception]] = true
	}
	for _, exception := range r.Exceptions {
		if !needed[exception] {
			t.Errorf("%s is listed as an exception, but it follows the rule or no longer exists", exception)
		}
	}
}

// try changes one field and asks whether the rule holds.
func (r Rule[T]) try(path []string) (holds, tried bool) {
	base := r.Base
	if base == nil {
		base = func() *T { return new(T) }
	}
	change := r.Change
	if change == nil {
		change = Change
	}
	before := base()
	after := base()
	reach(reflect.ValueOf(before), path)
	if !change(reach(reflect.ValueOf(after), path)) {
		return false, false
	}
	return r.Holds(before, after), true
}

// Change gives a field another value, and always reports true. It adds "x" to a text and 1 to a number.
func Change(field reflect.Value) bool {
	moment, isTime := field.Interface().(time.Time)
	switch {
	case isTime:
		field.Set(reflect.ValueOf(moment.Add(time.Hour)))
	case field.CanInt():
		field.SetInt(field.Int() + 1)
	case field.CanUint():
		field.SetUint(field.Uint() + 1)
	case field.CanFloat():
		field.SetFloat(field.Float() + 1)
	case field.Kind() == reflect.String:
		field.SetString(field.String() + "x")
	case field.Kind() == reflect.Bool:
		field.SetBool(!field.Bool())
	case field.Kind() == reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		Change(field.Elem())
	case field.Kind() == reflect.Slice:
		field.Set(reflect.Append(field, reflect.Zero(field.Type().Elem())))
		Change(field.Index(field.Len() - 1))
	default:
		panic("testfields cannot change a " + field.Type().String())
	}
	return true
}

// paths lists the exported fields within a type that hold no fields of their own. It does not enter one of the
// enclosing structs again, so a type may refer to itself.
func paths(of reflect.Type, enclosing []reflect.Type) [][]string {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || of == reflect.TypeFor[time.Time]() {
		return [][]string{nil}
	}
	if slices.Contains(enclosing, of) {
		return nil
	}
	var all [][]string
	for field := range of.Fields() {
		if !field.IsExported() {
			continue
		}
		for _, rest := range paths(field.Type, append(enclosing, of)) {
			all = append(all, append([]string{field.Name}, rest...))
		}
	}
	return all
}

// reach finds the field at a path.
func reach(v reflect.Value, path []string) reflect.Value {
	for _, name := range path {
		v = innermost(v).FieldByName(name)
	}
	return v
}

// innermost follows pointers and first elements. On the way it gives nil pointers a target and empty lists an element.
func innermost(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return innermost(v.Elem())
	case reflect.Slice:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		return innermost(v.Index(0))
	}
	return v
}

// SetText returns a Change that puts a text in each field that can hold one, and passes over the others.
func SetText(text string) func(reflect.Value) bool {
	return func(field reflect.Value) bool {
		target := innermost(field)
		if target.Kind() == reflect.String {
			target.SetString(text)
		}
		return target.Kind() == reflect.String
	}
}

// SetNumber returns a Change that puts a number in each field of a signed integer, and passes over the others.
func SetNumber(number int64) func(reflect.Value) bool {
	return func(field reflect.Value) bool {
		target := innermost(field)
		if target.CanInt() {
			target.SetInt(number)
		}
		return target.CanInt()
	}
}
