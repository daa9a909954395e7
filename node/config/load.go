package config

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"skerry/internal/textfile"
)

// These apply unless a flag or the file says otherwise.
const (
	DefaultPath     = "/etc/skerry/skerry.toml"
	DefaultStateDir = "/var/lib/skerry"
	DefaultPort     = 7680
)

// File is a config file that has been read and checked.
type File struct {
	Local    Local
	Settings Settings
	// UnclearHistory is set if the value of keep_history was unclear, and so was left out of Settings.
	UnclearHistory *UnclearPeriod
}

// Default returns the configuration of a node that has no file, which makes it a cluster of one.
func Default() *File {
	file, _, err := parse(nil)
	if err != nil {
		panic(err)
	}
	return file
}

// Load reads and checks a file, and the secret_file that it names. Whichever of the two holds the secret must be
// private. An unclear keep_history is not an error here; see [File.UnclearHistory].
func Load(path string) (*File, error) {
	text, private, err := readFile(path)
	if err != nil {
		return nil, err
	}
	file, secretPath, parseErr := parse(text)
	if parseErr != nil {
		parseErr.Path = path
		return nil, parseErr
	}
	if file.UnclearHistory != nil {
		file.UnclearHistory.Err.Path = path
	}
	if file.Local.Secret != nil && !private {
		return nil, exposedSecretError(path)
	}
	if file.Settings.AdminWebhook != "" && !private {
		const format = "it holds admin_webhook, with which anyone can post to that channel, and other users can " +
			"read or change it; run: chmod 600 %s; chown %d %[1]s"
		return nil, &Error{Path: path, Message: fmt.Sprintf(format, path, os.Geteuid())}
	}
	if secretPath != "" {
		file.Local.Secret, err = loadSecret(path, secretPath)
		if err != nil {
			return nil, err
		}
	}
	return file, nil
}

// Parse checks the text of a file, and names it as given in errors. Unlike Load it reads no secret_file, and it
// refuses an unclear keep_history.
func Parse(name string, text []byte) (*File, error) {
	file, _, err := parse(text)
	if err == nil && file.UnclearHistory != nil {
		err = &file.UnclearHistory.Err
	}
	if err != nil {
		err.Path = name
		return nil, err
	}
	return file, nil
}

// parse reads the text of a file, and returns the value of secret_file beside it. The error lacks its Path.
func parse(text []byte) (file *File, secretPath string, err *Error) {
	if err := checkFileSize(text); err != nil {
		return nil, "", err
	}
	top, err := parseDocument(text)
	if err != nil {
		return nil, "", err
	}
	file = &File{Local: readLocal(top)}
	file.Settings, file.UnclearHistory = readSettings(top)
	secretPath = valueOr(top.text("secret_file"), "")
	checkSecretAndPeers(top, file.Local.Peers, secretPath)
	return file, secretPath, top.doc.finish()
}

// checkSecretAndPeers records an error unless the file has either peers and exactly one secret, or neither.
func checkSecretAndPeers(top *table, peers []string, secretPath string) {
	const needsPeers = `a secret needs peers, as in peers = "n[1-3]"; with neither, the node is a cluster of one`
	hasSecret := top.has("secret")
	hasSecretFile := secretPath != ""
	switch {
	case hasSecret && hasSecretFile:
		top.fail("secret_file", "give secret or secret_file, not both")
	case top.has("peers") && !hasSecret && !hasSecretFile:
		top.fail("peers", "peers needs a secret; `skerry init` writes a file with one")
	case hasSecret && len(peers) == 0:
		top.fail("secret", needsPeers)
	case hasSecretFile && len(peers) == 0:
		top.fail("secret_file", needsPeers)
	}
}

// loadSecret reads the secret_file that a config file names. A relative path starts from the config file's directory.
func loadSecret(configPath, secretPath string) ([]byte, error) {
	if !filepath.IsAbs(secretPath) {
		secretPath = filepath.Join(filepath.Dir(configPath), secretPath)
	}
	data, private, err := readFile(secretPath)
	if err != nil {
		return nil, &Error{Path: configPath, Message: fmt.Sprintf("secret_file: %v", err)}
	}
	if !private {
		return nil, exposedSecretError(secretPath)
	}
	text, err := textfile.Text(string(data))
	if err != nil {
		return nil, &Error{Path: secretPath, Message: err.Error()}
	}
	secret, err := parseSecret(strings.TrimSpace(text))
	if err != nil {
		return nil, &Error{Path: secretPath, Message: err.Error()}
	}
	return secret, nil
}

func exposedSecretError(path string) error {
	const format = "it holds the secret, which is as good as root on every node, and other users can read or " +
		"change it; run: chmod 600 %s; chown %d %[1]s"
	return &Error{Path: path, Message: fmt.Sprintf(format, path, os.Geteuid())}
}

// readFile also reports whether the file is private enough to hold the secret.
func readFile(path string) (data []byte, private bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, false, err
	}
	data, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if sizeErr := checkFileSize(data); sizeErr != nil {
		sizeErr.Path = path
		return nil, false, sizeErr
	}
	return data, isPrivate(info), err
}

// isPrivate reports whether none but root and the user of this process can read or change a file.
func isPrivate(info fs.FileInfo) bool {
	const othersReadOrWrite = 0o066
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	ownerIsTrusted := owner == 0 || owner == os.Geteuid()
	return ownerIsTrusted && info.Mode().Perm()&othersReadOrWrite == 0
}
