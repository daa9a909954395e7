package debug

// This file describes the config file without its secrets.
//
// It never copies the file's text, in which the secret may be spelt in many ways, or stand in a comment. It parses
// the file, and writes out the settings that any user may read and the local keys that localKeys lists. So a new key
// stays out of the archive until it is added to one of the two.

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/node/config"
)

// maxConfigFile is the most that a daemon reads of a config file.
const maxConfigFile = 1 << 20

// describeConfig returns the keys of a config file. It may return them together with an error, for a file that
// parses but that a daemon would refuse.
func describeConfig(path string) ([]byte, error) {
	file, loadErr := config.Load(path)
	if errors.Is(loadErr, os.ErrNotExist) && path == config.DefaultPath {
		return fmt.Appendf(nil, "# There is no %s, which makes a node a cluster of one.\n", path), nil
	}
	if loadErr != nil {
		// The fault may be only in the file's mode, or in its secret_file.
		file = parseAlone(path)
		loadErr = withoutQuotation(path, loadErr)
	}
	if file == nil {
		return nil, loadErr
	}
	keys := publicKeys(&file.Settings)
	maps.Copy(keys, localKeys(&file.Local))
	heading := fmt.Sprintf("This is %s with its defaults, and without its comments, secret and commands.", path)
	return formatKeys(heading, keys), loadErr
}

// parseAlone checks neither the file's mode nor its secret_file. It returns nil if the text has a fault.
func parseAlone(path string) *config.File {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigFile))
	if err != nil {
		return nil
	}
	parsed, _ := config.Parse(path, text) // The caller already has Load's error.
	return parsed
}

// withoutQuotation rewords a fault of the file, whose message may quote the line that is at fault.
func withoutQuotation(path string, err error) error {
	fault, isInFile := errors.AsType[*config.Error](err)
	switch {
	case !isInFile:
		return err
	case fault.Line > 0:
		return fmt.Errorf("%s has a fault in line %d; `skerry check` says which", path, fault.Line)
	}
	return fmt.Errorf("%s or its secret_file has a fault; `skerry check` says which", path)
}

// publicKeys returns the settings that any user may read, by their keys in the file.
func publicKeys(settings *config.Settings) map[string]string {
	keys := map[string]string{}
	// Compared with no settings at all, each one is a line "+ KEY = VALUE".
	for _, line := range config.Differences(&config.Settings{}, settings.Public()) {
		key, value, _ := strings.Cut(strings.TrimPrefix(line, "+ "), " = ")
		keys[key] = value
	}
	return keys
}

// localKeys returns the keys that are not among the cluster's settings.
func localKeys(local *config.Local) map[string]string {
	keys := map[string]string{
		"peers":        strings.Join(local.Peers, ", "),
		"port":         strconv.Itoa(local.Port),
		"network":      local.Network,
		"web.listen":   withoutUserInfo(local.Web.Listen),
		"web.hosts":    strings.Join(local.Web.Hosts, ", "),
		"web.tls_cert": local.Web.TLSCert,
		"web.tls_key":  local.Web.TLSKey,
	}
	if local.Web.SignIn {
		keys["web.sign_in"] = "true"
	}
	if local.Web.Private {
		keys["web.public"] = "false"
	}
	if local.Web.AllowPlainHTTP {
		keys["web.allow_plain_http"] = "true"
	}
	if local.Secret != nil {
		keys["secret"] = "(hidden)"
	}
	maps.DeleteFunc(keys, func(_, value string) bool { return value == "" })
	return keys
}

// withoutUserInfo hides the start of an address that was written as in a URL, with "token@" before its host.
// The lists of hosts need no such care, since a file with an @ in one of them does not load.
func withoutUserInfo(address string) string {
	if at := strings.LastIndexByte(address, '@'); at >= 0 {
		return "(hidden)" + address[at:]
	}
	return address
}

// formatKeys writes a line for each key, in the order of their names, so that two lists can be compared with diff.
func formatKeys(heading string, keys map[string]string) []byte {
	text := fmt.Appendf(nil, "# %s\n", job.Printable(heading))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		text = fmt.Appendf(text, "%s = %s\n", job.Printable(key), job.Printable(keys[key]))
	}
	return text
}
