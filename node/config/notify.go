package config

// This file has the table [notify], and decides to which URLs a job's messages may be posted.
//
// The leader posts from inside the site's network, so a URL must mean the same to this check as to any server. What
// servers read in different ways is therefore refused. No error quotes a URL, since that may be a secret.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxWebhookPrefixes bounds the list, which each submission with a URL is compared with.
const maxWebhookPrefixes = 1000

// ErrWebhookNotAllowed is the error for a sound URL that no prefix allows.
var ErrWebhookNotAllowed = errors.New("no prefix in `webhooks` under [notify] in the config file allows that URL")

// readWebhooks returns the prefixes in their cleaned form.
func readWebhooks(notify *table) []string {
	prefixes := readList(notify, "webhooks", parseWebhookPrefix)
	if len(prefixes) > maxWebhookPrefixes {
		notify.fail("webhooks", "webhooks has more than %d prefixes; give shorter ones that cover them",
			maxWebhookPrefixes)
	}
	if len(prefixes) == 0 {
		return nil
	}
	return prefixes
}

func parseWebhookPrefix(text string) (string, error) {
	prefix, err := parseWebhook(text)
	if err != nil {
		return "", fmt.Errorf("a prefix %w", err)
	}
	if prefix.RawQuery != "" {
		return "", errors.New("a prefix has a query, which is never compared; end it before the ?")
	}
	prefix.Path = strings.TrimSuffix(prefix.Path, "/") + "/"
	return prefix.String(), nil
}

func parseAdminWebhook(text string) (string, error) {
	target, err := parseWebhook(text)
	if err != nil {
		return "", fmt.Errorf("the URL %w", err)
	}
	return target.String(), nil
}

// AllowedWebhook returns the URL to post to for an address, which is the cleaned one that was checked.
func (s *Settings) AllowedWebhook(address string) (string, error) {
	target, err := parseWebhook(address)
	if err != nil {
		return "", fmt.Errorf("the URL %w, so `webhooks` under [notify] in the config file cannot allow it", err)
	}
	// A final slash on both sides makes the comparison one of whole segments, and of the whole host and port.
	compared := url.URL{Scheme: target.Scheme, Host: target.Host, Path: strings.TrimSuffix(target.Path, "/") + "/"}
	text := compared.String()
	if !slices.ContainsFunc(s.Webhooks, func(prefix string) bool { return strings.HasPrefix(text, prefix) }) {
		return "", ErrWebhookNotAllowed
	}
	return target.String(), nil
}

// parseWebhook returns a URL in the one form that all its spellings share. The error continues "the URL".
func parseWebhook(text string) (*url.URL, error) {
	isUnusual := func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || strings.ContainsRune(`\#,`, r) }
	if strings.ContainsFunc(text, isUnusual) {
		return nil, errors.New("has a space, comma, backslash, # or character outside ASCII")
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("is not well formed")
	case parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, errors.New("does not start with http:// or https:// and a host")
	case parsed.User != nil:
		return nil, errors.New("has a user or password before its host")
	}
	host, err := cleanHost(parsed)
	if err != nil {
		return nil, err
	}
	cleaned, err := cleanPath(parsed)
	if err != nil {
		return nil, err
	}
	return &url.URL{Scheme: parsed.Scheme, Host: host, Path: cleaned, RawQuery: parsed.RawQuery}, nil
}

// cleanHost returns the host in lower case, with its port unless that is the scheme's own.
func cleanHost(parsed *url.URL) (string, error) {
	const hostCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:"
	if strings.Trim(parsed.Hostname(), hostCharacters) != "" {
		return "", errors.New("has a host that is neither a plain name nor an address")
	}
	usualPort := "443"
	if parsed.Scheme == "http" {
		usualPort = "80"
	}
	port := usualPort
	if parsed.Port() != "" {
		number, err := strconv.ParseUint(parsed.Port(), 10, 16)
		if err != nil || number == 0 {
			return "", errors.New("has a port that is not from 1 to 65535")
		}
		port = strconv.FormatUint(number, 10)
	}
	return strings.TrimSuffix(net.JoinHostPort(strings.ToLower(parsed.Hostname()), port), ":"+usualPort), nil
}

// cleanPath resolves the dots of a path, encoded or not, and keeps a final slash.
func cleanPath(parsed *url.URL) (string, error) {
	// A % that is left once the path is decoded could be decoded again behind a proxy, and some servers drop the part
	// of a segment from a semicolon on, so that "..;" leads upwards.
	isAmbiguous := func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(`\%;`, r) }
	hasEncodedSlash := strings.Contains(strings.ToLower(parsed.RawPath), "%2f")
	if hasEncodedSlash || strings.ContainsFunc(parsed.Path, isAmbiguous) {
		return "", errors.New("has a semicolon in its path, or an encoded slash, % or control character")
	}
	cleaned := path.Clean("/" + parsed.Path)
	if cleaned != "/" && strings.HasSuffix(parsed.Path, "/") {
		cleaned += "/"
	}
	return cleaned, nil
}

// describeWebhooks stands for the prefixes in a list of differences, which goes to terminals and logs. A short hash of
// each shows which one has changed.
func describeWebhooks(prefixes []string) (described []string) {
	const hashBytes = 4
	for _, prefix := range prefixes {
		if prefix != hiddenCommand {
			sum := sha256.Sum256([]byte(prefix))
			prefix = fmt.Sprintf("(hidden %x)", sum[:hashBytes])
		}
		described = append(described, prefix)
	}
	return described
}
