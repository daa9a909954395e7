package wire

import (
	"bytes"
	"reflect"
	"testing"
	"time"
)

type inner struct {
	Old     string `json:"old,omitzero"`
	Note    string `json:"note,omitzero" format:"2,optional"`
	Binding bool   `json:"binding,omitzero" format:"3"`
}

type outer struct {
	List []*inner  `json:"list,omitzero"`
	At   time.Time `json:"at,omitzero"`
}

func TestOnlyFieldsThatMustBeHonouredRaiseTheFormat(t *testing.T) {
	for want, value := range map[int]inner{1: {Old: "a", Note: "b"}, 3: {Binding: true}} {
		if got := FormatOf(outer{List: []*inner{nil, &value}}); got != want {
			t.Errorf("%+v needs format %d, want %d", value, got, want)
		}
	}
}

func TestAnOlderFormatGetsACopyWithoutNewerFields(t *testing.T) {
	whole := inner{Old: "a", Note: "b", Binding: true}
	original := &outer{List: []*inner{new(whole)}}
	for format, want := range map[int]inner{1: {Old: "a"}, 2: {Old: "a", Note: "b"}, 3: whole} {
		if got := *InFormat(original, format).List[0]; !reflect.DeepEqual(got, want) {
			t.Errorf("format %d has %+v, want %+v", format, got, want)
		}
	}
	if *original.List[0] != whole {
		t.Errorf("the original became %+v", *original.List[0])
	}
}

func TestEveryTimeCanBeEncoded(t *testing.T) {
	for _, at := range []time.Time{
		time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC),
		time.Date(-5, 1, 1, 0, 0, 0, 0, time.UTC),
		time.Date(2030, 1, 1, 0, 0, 0, 0, time.FixedZone("", 24*3600)),
	} {
		var frame bytes.Buffer
		var whole, framed outer
		if err := Write(&frame, outer{At: at}); err != nil {
			t.Fatal(err)
		}
		if err := Read(&frame, 1<<10, &framed); err != nil || !framed.At.Equal(at) {
			t.Errorf("in a frame, %v became %v (%v)", at, framed.At, err)
		}
		if err := Unmarshal(Marshal(outer{At: at}), &whole); err != nil || !whole.At.Equal(at) {
			t.Errorf("%v became %v (%v)", at, whole.At, err)
		}
	}
}
