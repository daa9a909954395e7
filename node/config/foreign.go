package config

// This file serves a program that models a cluster on its file and never joins it, as the sandbox does.

import (
	"maps"
	"slices"
	"strings"
)

// Foreign is the checked file of some other cluster.
type Foreign struct {
	Settings Settings
	// Peers lists the file's peers, each as HOST or HOST:PORT.
	Peers []string
	// Values is the file as the TOML library decodes it. The values of secret and secret_file are blank.
	Values map[string]any
}

// ParseForeign is [Parse] for a file whose secret is of no use, and so may be missing or have been blotted out.
func ParseForeign(name string, text []byte) (*Foreign, error) {
	foreign, err := parseForeign(text)
	if err != nil {
		err.Path = name
		return nil, err
	}
	return foreign, nil
}

func parseForeign(text []byte) (*Foreign, *Error) {
	if err := checkFileSize(text); err != nil {
		return nil, err
	}
	top, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	values := maps.Clone(top.values)
	for _, key := range []string{"secret", "secret_file"} {
		if _, found := top.get(key); found {
			delete(top.values, key)
			values[key] = ""
		}
	}
	peers := readLocal(top).Peers
	settings, _ := readSettings(top)
	return &Foreign{Settings: settings, Peers: peers, Values: values}, top.doc.finish()
}

// Keys returns every key that a file may have, sorted and with the tables around it, as in "scheduling.order".
// A * stands for the name of a partition, user or group, and for the number of a [[nodes]] table. Tables whose keys
// are all the admin's own names, such as [islands], are listed without any.
func Keys() []string {
	const everyTable = "[[nodes]]\n[partitions.'*']\n[limits.users.'*']\n[limits.groups.'*']\n"
	top, err := parseDocument([]byte(everyTable))
	if err != nil {
		panic(err)
	}
	readLocal(top)
	_, _ = readSettings(top)
	keys := []string{"secret_file"}
	for _, t := range top.doc.tables {
		for _, key := range t.knownKeys {
			path := strings.Join(t.pathOf(key), ".")
			keys = append(keys, strings.Replace(path, "nodes.0.", "nodes.*.", 1))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
