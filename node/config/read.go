package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"skerry/internal/textfile"
)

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
	if fault == nil && f.UnclearHistory != nil {
		f.UnclearHistory.Fault.Path = path
	}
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
	text, private, err = readFile(secretFile)
	if err != nil {
		return nil, &Error{Path: path, Message: fmt.Sprintf("secret_file: %v", err)}
	} else if !private {
		return nil, exposed(secretFile)
	}
	secret, err := textfile.Text(string(text))
	if err == nil {
		f.Local.Secret, err = decodeSecret(strings.TrimSpace(secret))
	}
	if err != nil {
		return nil, &Error{Path: secretFile, Message: err.Error()}
	}
	return f, nil
}

// Parse checks the text of a file, and reads no secret_file. The name is for errors.
func Parse(name string, text []byte) (*File, error) {
	f, _, fault := parse(text)
	if fault == nil && f.UnclearHistory != nil {
		fault = &f.UnclearHistory.Fault
	}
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
	text, err = io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(text) > maxFile {
		err = &Error{Path: path, Message: "it is over the limit of 1 MiB; host lists such as n[1-1000] keep a file short"}
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	return text, info.Mode().Perm()&0o066 == 0 && (owner == 0 || owner == os.Geteuid()), err
}

func parse(text []byte) (f *File, secretFile string, fault *Error) {
	top, fault := parseDocument(text)
	if fault != nil {
		return nil, "", fault
	}
	f = &File{Local: readLocal(top)}
	f.Settings, f.UnclearHistory = readSettings(top)
	secretFile = or(top.text("secret_file"), "")
	const needsPeers = `a secret needs peers, as in peers = "n[1-3]"; with neither, the node is a cluster of one`
	_, inline := top.values["secret"]
	switch _, joins := top.values["peers"]; {
	case inline && secretFile != "":
		top.fail("secret_file", "give secret or secret_file, not both")
	case joins && !inline && secretFile == "":
		top.fail("peers", "peers needs a secret; `skerry init` writes a file with one")
	case len(f.Local.Peers) == 0 && inline:
		top.fail("secret", needsPeers)
	case len(f.Local.Peers) == 0 && secretFile != "":
		top.fail("secret_file", needsPeers)
	}
	return f, secretFile, top.doc.finish()
}
