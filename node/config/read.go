package config

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/shlex"

	"skerry/topology"
)

// secretSize is the length of the cluster's secret, in bytes.
const secretSize = 32

// NewSecret makes a secret, as a file gives it.
func NewSecret() string {
	secret := make([]byte, secretSize)
	_, _ = rand.Read(secret) // It never fails.
	return base64.StdEncoding.EncodeToString(secret)
}

const maxFile = 1 << 20

// Default is the configuration of a node with no file: a cluster of one.
func Default() *File {
	f, _, err := parse(nil)
	if err != nil {
		panic(err)
	}
	return f
}

// Load reads and checks a file, and the secret_file that it names.
func Load(path string) (*File, error) {
	text, private, err := readFile(path)
	if err != nil {
		return nil, err
	}
	f, secretFile, fault := parse(text)
	switch {
	case fault != nil:
		fault.Path = path
		return nil, fault
	case f.Local.Secret != nil && !private:
		return nil, exposed(path)
	case secretFile == "":
		return f, nil
	case !filepath.IsAbs(secretFile):
		secretFile = filepath.Join(filepath.Dir(path), secretFile)
	}
	if text, private, err = readFile(secretFile); err != nil {
		return nil, &Error{Path: path, Message: fmt.Sprintf("secret_file: %v", err)}
	} else if !private {
		return nil, exposed(secretFile)
	}
	if f.Local.Secret, err = decodeSecret(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))); err != nil {
		return nil, &Error{Path: secretFile, Message: err.Error()}
	}
	return f, nil
}

// Parse checks the text of a file, and reads no secret_file. The name is for errors.
func Parse(name string, text []byte) (*File, error) {
	f, _, fault := parse(text)
	if fault != nil {
		fault.Path = name
		return nil, fault
	}
	return f, nil
}

func exposed(path string) error {
	return &Error{Path: path, Message: "it holds the secret, which is as good as root on every node, and other users can read or change it; run: " +
		fmt.Sprintf("chmod 600 %s; chown %d %[1]s", path, os.Geteuid())}
}

func readFile(path string) (text []byte, private bool, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, false, err
	}
	if text, err = io.ReadAll(io.LimitReader(f, maxFile+1)); len(text) > maxFile {
		err = &Error{Path: path, Message: "it is over the limit of 1 MiB; host lists such as n[1-1000] keep a file short"}
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	return text, info.Mode().Perm()&0o066 == 0 && (owner == 0 || owner == os.Geteuid()), err
}

func decodeSecret(text string) ([]byte, error) {
	secret, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(secret) != secretSize {
		return nil, fmt.Errorf("a secret is %d random bytes in base64; make one with `skerry init`, or `head -c %[1]d /dev/urandom | base64`", secretSize)
	}
	return secret, nil
}

func parse(text []byte) (f *File, secretFile string, fault *Error) {
	top, fault := parseDocument(text)
	if fault != nil {
		return nil, "", fault
	}
	f = &File{Local: readLocal(top), Settings: readSettings(top)}
	secretFile = or(top.text("secret_file"), "")
	_, inline := top.values["secret"]
	switch _, joins := top.values["peers"]; {
	case inline && secretFile != "":
		top.fail("secret_file", "give secret or secret_file, not both")
	case joins && !inline && secretFile == "":
		top.fail("peers", "peers needs a secret; `skerry init` writes a file with one")
	case len(f.Local.Peers) == 0 && inline:
		top.fail("secret", `a secret needs peers, as in peers = "n[1-3]"; with neither, the node is a cluster of one`)
	case len(f.Local.Peers) == 0 && secretFile != "":
		top.fail("secret_file", `a secret needs peers, as in peers = "n[1-3]"; with neither, the node is a cluster of one`)
	}
	return f, secretFile, top.doc.finish()
}

func readLocal(top *table) Local {
	return Local{
		Secret: or(parsed(top, "secret", decodeSecret), nil),
		Peers:  top.words("peers", peerAddresses),
		Port:   or(parsed(top, "port", between(1, 65535)), DefaultPort),
		Network: or(parsed(top, "network", func(s string) (string, error) {
			if _, err := netip.ParsePrefix(s); err != nil {
				return "", fmt.Errorf("%q is not a network; write one like 10.1.0.0/16", s)
			}
			return s, nil
		}), ""),
		WebListen: or(parsed(top.sub("web"), "listen", func(s string) (string, error) {
			if _, port, err := net.SplitHostPort(s); err != nil || !isPort(port) {
				return "", fmt.Errorf("%q is not an address; write one like 127.0.0.1:7681", s)
			}
			return s, nil
		}), ""),
	}
}

func isPort(text string) bool {
	_, err := between(1, 65535)(text)
	return err == nil
}

func peerAddresses(list string) ([]string, error) {
	if _, err := netip.ParseAddrPort(list); err == nil { // Its brackets may be those of IPv6.
		return []string{list}, nil
	}
	peers, err := topology.Expand(list)
	for _, peer := range peers {
		if host, port, _ := net.SplitHostPort(peer); strings.Count(peer, ":") == 1 && (host == "" || !isPort(port)) {
			return nil, fmt.Errorf("%q is neither HOST nor HOST:PORT", peer)
		}
	}
	return peers, err
}

func readSettings(top *table) Settings {
	limits, steps := top.sub("limits"), top.sub("steps")
	s := Settings{
		Cluster:      or(parsed(top, "cluster", func(s string) (string, error) { return s, CheckName(s) }), "skerry"),
		Pretend:      or(top.flag("pretend_hardware"), false),
		Admins:       top.words("admins", splitWords),
		Islands:      readIslands(top.sub("islands")),
		Policy:       readPolicy(top, limits, steps),
		AlwaysExtern: or(steps.flag("always_extern"), false),
		MaxExtension: limits.period("max_extension", time.Second, 0),
		KillWait:     top.period("kill_wait", time.Second, 30*time.Second),
		NodeTimeout:  top.period("node_timeout", 10*time.Second, 300*time.Second),
		KeepEnded:    top.period("keep_ended", time.Second, 300*time.Second),
		KeepHistory:  top.span("keep_history", 0),
		MailCommand:  or(parsed(top, "mail_command", shlex.Split), nil),
	}
	for _, t := range top.subs("nodes") {
		s.Nodes = append(s.Nodes, readNodes(t))
	}
	return s
}

func readIslands(t *table) []Island {
	var islands []Island
	home := map[string]string{}
	for _, name := range t.keys() {
		if err := CheckName(name); err != nil {
			t.fail(name, "%v", err)
		}
		island := Island{Name: name, Switches: each(t, name, func(list string) ([]string, error) {
			nodes, err := nodeNames(list)
			for _, node := range nodes {
				if other, listed := home[node]; listed {
					return nil, fmt.Errorf("%s is already in the island %s; list each node once", node, other)
				}
				if home[node] = name; len(home) > topology.MaxHosts {
					return nil, fmt.Errorf("the islands have more than %d nodes", topology.MaxHosts)
				}
			}
			return nodes, err
		})}
		islands = append(islands, island)
	}
	return islands
}

// maxCPUs bounds what a test may pretend to have.
const maxCPUs = 1 << 16

func readNodes(t *table) NodeTable {
	return NodeTable{
		Names: t.words("names", nodeNames),
		Overrides: topology.Overrides{
			CPUs:   parsed(t, "cpus", between(0, maxCPUs)),
			Memory: parsed(t, "memory", topology.ParseBytes),
			SMT:    choice(t, "smt", topology.EachThread, topology.WholeCores, topology.FirstThread),
			GPUs: each(t, "gpus", func(entry string) (string, error) {
				if !strings.HasPrefix(entry, "/") && !strings.Contains(entry, ":/") {
					return "", fmt.Errorf(`%q is not a device; write "/dev/nvidia0", or with a type, "a100:/dev/nvidia0"`, entry)
				}
				return entry, nil
			}),
		},
		Voter:           t.flag("voter"),
		ExclusiveLimits: choice(t, "exclusive_limits", "node", "request", "none"),
		SwapPercent: parsed(t, "swap", func(s string) (int, error) {
			number, marked := strings.CutSuffix(s, "%")
			percent, err := between(0, 10_000)(strings.TrimSpace(number))
			if err != nil || !marked && percent != 0 {
				return 0, fmt.Errorf(`%q is not a share of a job's memory; write one like "10%%"`, s)
			}
			return percent, nil
		}),
		MaxProcesses:   or(t.count("max_processes"), 0),
		Features:       t.words("features", splitWords),
		Scratch:        or(t.file("scratch"), ""),
		Prolog:         t.file("prolog"),
		Epilog:         t.file("epilog"),
		Mounts:         each(t, "mounts", absolute),
		HealthCommand:  t.text("health_command"),
		HealthInterval: t.period("health_interval", time.Second, 0),
	}
}
