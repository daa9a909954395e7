package wire

import (
	"reflect"
	"strconv"
	"strings"
)

// FormatOf returns the oldest format that holds all of v, apart from its optional fields.
//
// A field that format 1 lacks carries a tag with the format that added it. With `format:"2"` the field must be
// honoured, so an older reader must not be given it. With `format:"2,optional"` it only describes, and may be left out.
func FormatOf(v any) int {
	needed := 1
	eachTagged(reflect.ValueOf(v), func(_ reflect.Value, format int, optional bool) {
		if !optional {
			needed = max(needed, format)
		}
	})
	return needed
}

// InFormat returns a copy of v without the fields that the format lacks.
func InFormat[T any](v *T, format int) *T {
	older := new(T)
	if err := Unmarshal(Marshal(v), older); err != nil {
		panic(err) // Whatever is encoded here can be decoded.
	}
	eachTagged(reflect.ValueOf(older), func(field reflect.Value, added int, _ bool) {
		if added > format {
			field.SetZero()
		}
	})
	return older
}

// eachTagged visits the fields within v that have a format tag and are set.
func eachTagged(v reflect.Value, visit func(field reflect.Value, format int, optional bool)) {
	switch v.Kind() {
	case reflect.Pointer:
		eachTagged(v.Elem(), visit)
	case reflect.Slice:
		if kind := v.Type().Elem().Kind(); kind != reflect.Struct && kind != reflect.Pointer {
			return // A long slice of bytes or strings is not worth a walk.
		}
		for i := range v.Len() {
			eachTagged(v.Index(i), visit)
		}
	case reflect.Map:
		if v.Type().Elem().Kind() != reflect.Struct {
			return
		}
		for key, value := range v.Seq2() { // A value in a map cannot be changed in place.
			visited := reflect.New(value.Type()).Elem()
			visited.Set(value)
			eachTagged(visited, visit)
			if !reflect.DeepEqual(visited.Interface(), value.Interface()) {
				v.SetMapIndex(key, visited)
			}
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !field.IsExported() || value.IsZero() {
				continue
			}
			number, optional := strings.CutSuffix(field.Tag.Get("format"), ",optional")
			format, err := strconv.Atoi(number)
			if tagged := err == nil; tagged {
				visit(value, format, optional)
			}
			eachTagged(value, visit)
		}
	}
}
