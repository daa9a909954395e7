package config

// Several functions list the fields of the settings by hand. These tests fail for a field that a list has missed.

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"skerry/internal/testfields"
	"skerry/sched"
	"skerry/topology"
)

func TestEverySettingHasAKeyInDifferences(t *testing.T) {
	testfields.Rule[Settings]{
		Base: func() *Settings {
			return &Settings{Islands: []Island{{Name: "east", Switches: [][]string{{"n1"}}}}}
		},
		Change: func(field reflect.Value) bool {
			if _, isLimits := field.Interface().(map[string]sched.Limits); isLimits {
				field.Set(reflect.ValueOf(map[string]sched.Limits{"ann": {CPUs: new(1)}}))
				return true
			}
			return testfields.Change(field)
		},
		Holds: func(before, after *Settings) bool {
			return !maps.Equal(before.valuesByKey(), after.valuesByKey())
		},
		Exceptions: []string{
			// No [[nodes]] table sets Pretend, which a node takes from pretend_hardware.
			"Nodes.Overrides.Pretend",
			// The file has no keys for limits on counted resources.
			"Policy.Limits.Resources", "Policy.Partitions.Limits.Resources", "Policy.Accounts.Limits.Resources",
		},
		Decide: "give it a key in keys.go, so that `skerry reload` can say that it changed",
	}.Check(t)
}

func TestEveryKeyInDifferencesIsAKeyOfTheFile(t *testing.T) {
	top, parseErr := parseDocument([]byte(fullText(t)))
	if parseErr != nil {
		t.Fatal(parseErr)
	}
	settings, _ := readSettings(top)
	var known []string
	for _, table := range top.doc.tables {
		known = append(known, table.knownKeys...)
	}
	for fullKey := range settings.valuesByKey() {
		if key := fullKey[strings.LastIndexByte(fullKey, '.')+1:]; !slices.Contains(known, key) {
			t.Errorf("no reader asks for %s", fullKey)
		}
	}
}

func TestEveryLocalKeyIsNamedAsUnapplied(t *testing.T) {
	testfields.Rule[Local]{
		Holds:  func(before, after *Local) bool { return len(Unapplied(before, after)) == 1 },
		Decide: "compare it in Unapplied, so that `skerry reload` says that it needs a restart",
	}.Check(t)
}

func TestEveryFieldOfANodeTableReachesTheNode(t *testing.T) {
	nodeWith := func(table *NodeTable) Node {
		settings := Settings{Nodes: []NodeTable{*table}}
		return settings.Node("n1")
	}
	testfields.Rule[NodeTable]{
		Base: func() *NodeTable {
			counted := []topology.Counted{{Name: "fpga", Count: 1}}
			return &NodeTable{Voter: new(false), Overrides: topology.Overrides{Counted: counted}}
		},
		Holds: func(before, after *NodeTable) bool {
			return !reflect.DeepEqual(nodeWith(before), nodeWith(after))
		},
		Exceptions: []string{"Overrides.Pretend"},
		Decide:     "apply it in Node.override",
	}.Check(t)
}

func TestEveryTextOfTheSettingsIsHiddenOrKnownToBePublic(t *testing.T) {
	const private = "private"
	testfields.Rule[Settings]{
		Change: func(field reflect.Value) bool { return setText(field, private) },
		Holds: func(_, after *Settings) bool {
			shown, err := json.Marshal(after.Public())
			return err == nil && !strings.Contains(string(shown), private)
		},
		Exceptions: []string{
			"Cluster", "Admins", "Islands", "Policy",
			"Nodes.Names", "Nodes.Overrides", "Nodes.ExclusiveLimits", "Nodes.Features", "Nodes.Scratch",
			"Nodes.Mounts",
		},
		Decide: "hide it in Settings.Public if it may hold a password, or else list it here",
	}.Check(t)
}

// setText puts the text in a field, through any pointers and lists. It reports false for a field that holds no text.
func setText(field reflect.Value, text string) bool {
	switch field.Kind() {
	case reflect.String:
		field.SetString(text)
		return true
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return setText(field.Elem(), text)
	case reflect.Slice:
		field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		return setText(field.Index(0), text)
	case reflect.Map:
		key := reflect.New(field.Type().Key()).Elem()
		value := reflect.New(field.Type().Elem()).Elem()
		inKey := setText(key, text)
		inValue := setText(value, text)
		field.Set(reflect.MakeMap(field.Type()))
		field.SetMapIndex(key, value)
		return inKey || inValue
	}
	return false
}
