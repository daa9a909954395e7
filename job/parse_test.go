package job

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func refusesAll[V any](t *testing.T, parse func(string) (V, error), texts ...string) {
	t.Helper()
	for _, text := range texts {
		if got, err := parse(text); err == nil {
			t.Errorf("%q was read as %v; want an error", text, got)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90":       90 * time.Minute,
		"10:30":    630 * time.Second,
		"0:3600":   time.Hour,
		"36:00:00": 36 * time.Hour,
		"2-12":     60 * time.Hour,
		"1-02:30":  1590 * time.Minute,
		"1-0:0:1":  day + time.Second,
		"1h30m":    90 * time.Minute,
		"2d":       2 * day,
		"0":        Unlimited,
		"INFINITE": Unlimited,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	refusesAll(t, ParseDuration,
		"", "soon", "1:2:3:4", "1-2-3", "-5", "1.5", "1:", "99999999999999999", "40000-0", "1d-1h")
}

func TestPrintedDurationsCanBeReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(1, int64(maxDuration/time.Second)).Draw(t, "seconds")) * time.Second
		if got, err := ParseDuration(FormatDuration(want)); err != nil || got != want {
			t.Fatalf("%v became %s, and then %v, %v", want, FormatDuration(want), got, err)
		}
	})
}

func FuzzParseDuration(f *testing.F) {
	f.Add("1-02:03:04")
	f.Add("2d3h")
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil && d != Unlimited && (d <= 0 || d > maxDuration) {
			t.Errorf("ParseDuration(%q) = %v", text, d)
		}
	})
}

func TestParseArray(t *testing.T) {
	for text, want := range map[string]string{
		"1-9:2%4": "[1-9:2%4]",
		"5,1-3,2": "[1-3,5]",
		"0-99999": "[0-99999]",
		"7":       "[7]",
		"0-10:4":  "[0-8:4]",
	} {
		if a, err := ParseArray(text); err != nil || a.label() != want {
			t.Errorf("ParseArray(%q) = %v, %v; want %s", text, a, err, want)
		}
	}
	refusesAll(t, ParseArray, "", "a", "3-1", "-1", "1-5:0", "1-5%", "1-5%-1", "1,,2", "0-1000000", "4000001")
}

func TestIndexesAreASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfNDistinct(rapid.IntRange(0, 30), 1, -1, rapid.ID).Draw(t, "indexes")
		set := IndexesOf(slices.Clone(all))
		for _, gone := range rapid.SliceOf(rapid.IntRange(0, 30)).Draw(t, "removed") {
			if set.Has(gone) != slices.Contains(all, gone) {
				t.Fatalf("%v and %v disagree on %d", set, all, gone)
			}
			set = set.Without(gone)
			all = slices.DeleteFunc(all, func(i int) bool { return i == gone })
		}
		slices.Sort(all)
		read, _ := ParseIndexes(set.String()) // The empty set has no spelling, and reads as nil.
		if !slices.Equal(slices.Collect(read.All()), all) || set.Len() != len(all) {
			t.Fatalf("%v is not %v", set, all)
		}
	})
}

func FuzzParseArray(f *testing.F) {
	f.Add("1-9:2,20%4")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseArray(text)
		if err != nil {
			return
		}
		again, err := ParseArray(strings.Trim(a.label(), "[]"))
		if err != nil || !reflect.DeepEqual(a, again) || a.Count > MaxArraySize || a.Max > MaxArrayIndex {
			t.Errorf("%q is %+v, but %s is %+v, %v", text, a, a.label(), again, err)
		}
	})
}

func TestParseRefs(t *testing.T) {
	refs, err := ParseRefs("7,7_3 7_[1-4,9%2],7.0,7_3.batch,8_*")
	var got []string
	for _, ref := range refs {
		got = append(got, ref.String())
	}
	if want := "7 7_3 7_[1-4,9] 7.0 7_3.batch 8"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
	refusesAll(t, ParseRef, "", "banana", "-7", "7_", "7.", "7.x", "7+1", "99999999999999999999")
}

func FuzzParseRef(f *testing.F) {
	f.Add("7_[1-4%2].batch")
	f.Fuzz(func(t *testing.T, text string) {
		ref, err := ParseRef(text)
		if err != nil {
			return
		}
		if again, err := ParseRef(ref.String()); err != nil || !reflect.DeepEqual(ref, again) {
			t.Errorf("%q is %v, which is %v, %v", text, ref, again, err)
		}
	})
}

func TestParseDependency(t *testing.T) {
	for text, want := range map[string]string{
		"afterok:7:8_2,singleton": "afterok:7,afterok:8_2,singleton",
		"after:7+30?afternotok:8": "after:7+30?afternotok:8",
		"7":                       "afterany:7",
		"AfterOK:7,8":             "afterok:7,afterok:8",
		"":                        "",
		"0":                       "",
	} {
		if d, err := ParseDependency(text); err != nil || outstanding(d) != want {
			t.Errorf("ParseDependency(%q) = %s, %v; want %s", text, &d, err, want)
		}
	}
	refusesAll(t, ParseDependency, "afterok", "afterok:", "before:7", "afterok:7+5", "afterok:7.0", "7,8?9",
		"singleton:7", "afterok"+strings.Repeat(":1", MaxConditions+1))
}

func outstanding(d Dependency) string { return strings.ReplaceAll(d.String(), "(unfulfilled)", "") }

func FuzzParseDependency(f *testing.F) {
	f.Add("after:7+30:8_[1-3]?singleton")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDependency(text)
		if err != nil {
			return
		}
		again, err := ParseDependency(outstanding(d))
		if err != nil || !reflect.DeepEqual(d.Conditions, again.Conditions) {
			t.Errorf("%q is %s, which is %s, %v", text, &d, &again, err)
		}
	})
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		`größe "日本" \n`: `größe "日本" \n`,
		"a\x1b[2J\n":    `a\x1b[2J\n`, "\u009b\xff": `\u009b\xff`, "\u202egpj": `\u202egpj`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q; want %q", text, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		got := Printable(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestCheckRefusesIndexesThatParsingCannotMake(t *testing.T) {
	for _, set := range []Indexes{
		{{First: 1, Last: 1, Step: math.MaxInt}}, // Stepping past its end would wrap round to negative indexes.
		{{First: 1, Last: 4, Step: 2}},
		{{First: 2, Last: 3, Step: 1}, {First: 3, Last: 4, Step: 1}},
		{{First: 0, Last: MaxArraySize, Step: 1}},
	} {
		if set.Check() == nil {
			t.Errorf("%#v was accepted", set)
		}
	}
	if err := IndexesOf([]int{0, 1, 5, MaxArrayIndex}).Check(); err != nil {
		t.Error(err)
	}
}
