package leader

import (
	"reflect"
	"strings"
	"testing"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/topology"
)

// eachText visits every string in a value, giving lists one element and pointers a target on the way.
func eachText(v reflect.Value, path string, visit func(path string, text reflect.Value)) {
	switch kind := v.Kind(); {
	case !v.CanSet():
	case kind == reflect.String:
		visit(path, v)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			eachText(v.Field(i), path+"."+v.Type().Field(i).Name, visit)
		}
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		eachText(v.Index(0), path, visit)
		v.SetZero()
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		eachText(v.Elem(), path, visit)
		v.SetZero()
	}
}

// A request is in every user's listings, so a field that is added to it needs a bound too.
func TestEveryTextOfARequestIsBounded(t *testing.T) {
	var r job.Request
	eachText(reflect.ValueOf(&r).Elem(), "Request", func(path string, text reflect.Value) {
		text.SetString(strings.Repeat("x", job.MaxText))
		if err := checkRequest(&r); err != nil {
			t.Errorf("%s is refused at the limit: %v", path, err)
		}
		text.SetString(strings.Repeat("x", 4*job.MaxText))
		if checkRequest(&r) == nil && len(wire.Marshal(r)) > 2*job.MaxText {
			t.Errorf("%s is kept past the limit", path)
		}
		text.SetZero()
	})
	for _, list := range []*[]string{&r.Shape.Nodes, &r.Shape.Exclude} {
		*list = make([]string, topology.MaxHosts+1)
		if checkRequest(&r) == nil {
			t.Error("a list of nodes is kept past the limit")
		}
		*list = nil
	}
}
