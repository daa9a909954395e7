package topology

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"bhc[0001-0003]":      "bhc0001 bhc0002 bhc0003",
		"c[1-2]-a[9-10]":      "c1-a9 c1-a10 c2-a9 c2-a10",
		" n[1,3-4], login\tx": "n1 n3 n4 login x",
		"n[08-10].lab,n2,n2":  "n08.lab n09.lab n10.lab n2 n2",
		"":                    "",
	} {
		if got, err := Expand(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Expand(%q) = %v, %v; want %s", list, got, err, want)
		}
	}
	for _, list := range []string{
		"n[1-", "n1]", "n[3-1]", "n[]", "n[a-b]", "n[[1]]", "n;reboot",
		"n[1-999999999]", "a[1-999]b[1-999]", "n[1-99999999999999999999]",
	} {
		if got, err := Expand(list); err == nil {
			t.Errorf("Expand(%q) gave %d names; want an error", list, len(got))
		}
	}
}

func TestCompress(t *testing.T) {
	for names, want := range map[string]string{
		"n1 n2 n3 n5":       "n[1-3,5]",
		"gpu01 gpu02 login": "gpu[01-02],login",
		"n9 n10":            "n[9-10]",
		"n1":                "n1",
		"c1-a1 c1-a2 c2-a1": "c1-a[1-2],c2-a1",
	} {
		if got := Compress(strings.Fields(names)); got != want {
			t.Errorf("Compress(%s) = %s; want %s", names, got, want)
		}
	}
}

func TestCompressedListsExpandToTheSameNames(t *testing.T) {
	name := rapid.Custom(func(t *rapid.T) string {
		prefix := rapid.SampledFrom([]string{"n", "c1-a", ""}).Draw(t, "prefix")
		suffix := rapid.SampledFrom([]string{"", "", "", "-ib"}).Draw(t, "suffix")
		width := rapid.IntRange(1, 3).Draw(t, "width")
		number := rapid.OneOf(rapid.IntRange(0, 12), rapid.IntRange(98, 101)).Draw(t, "number")
		return fmt.Sprintf("%s%0*d%s", prefix, width, number, suffix)
	})
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(name).Draw(t, "names")
		for _, names := range [][]string{names, slices.SortedFunc(slices.Values(names), CompareNames)} {
			if got, err := Expand(Compress(names)); err != nil || !slices.Equal(got, names) {
				t.Fatalf("%v became %s, and then %v, %v", names, Compress(names), got, err)
			}
		}
	})
}

func FuzzExpand(f *testing.F) {
	for _, list := range []string{"c[1-2]-a[01-10],login", "n[099-101] n9", "a99999999999999999999,a1"} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil {
			return
		}
		if again, err := Expand(Compress(names)); len(names) > MaxHosts || err != nil || !slices.Equal(again, names) {
			t.Errorf("%q has %d names, but %.200q has %d: %v", list, len(names), Compress(names), len(again), err)
		}
	})
}
