package job

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Reference is an image in a registry.
type Reference struct {
	// URI is how Apptainer names it, such as docker://nvcr.io/nvidia/pytorch:23.10-py3. It has no credentials.
	URI string
	// User and Password are those that the reference began with, if any.
	User, Password string
	// Pinned says that it names a digest, so that what it stands for never changes.
	Pinned bool
}

// ParseReference reads [docker://][USER[:PASSWORD]@][REGISTRY#]IMAGE[:TAG][@DIGEST], which is Enroot's form. It also
// takes Docker's, with a slash for the #, and oras:// for a SIF file in a registry. Its errors quote no credentials.
func ParseReference(text string) (Reference, error) {
	scheme, name, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme = "docker"
		name = text
	}
	if scheme != "docker" && scheme != "oras" {
		return Reference{}, fmt.Errorf("images from %.20s:// are not supported; "+
			"name one in a registry, or make a file of it with `apptainer build`", scheme)
	}
	var reference Reference
	name, digest, pinned := strings.Cut(name, "@sha256:")
	if at := strings.LastIndex(name, "@"); at >= 0 {
		reference.User, reference.Password, _ = strings.Cut(name[:at], ":")
		name = name[at+1:]
	}
	name = strings.Replace(name, "#", "/", 1)
	if pinned {
		// Apptainer refuses a tag beside a digest, where it means nothing.
		if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
			name = name[:colon]
		}
		name += "@sha256:" + digest
	}
	if !isImageName(name) {
		return Reference{}, errors.New("that is not an image; write one as in ubuntu:22.04 or " +
			"nvcr.io#nvidia/pytorch:23.10-py3, or start a path with / or ./")
	}
	reference.URI = scheme + "://" + name
	reference.Pinned = pinned
	return reference, nil
}

// isImageName only catches slips. The registry has the last word.
func isImageName(name string) bool {
	isForeign := func(r rune) bool {
		isAlphanumeric := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		return !isAlphanumeric && !strings.ContainsRune("._-/:@[]", r)
	}
	return name != "" && !strings.ContainsAny(name[:1], "._-/:@") && !strings.ContainsAny(name[len(name)-1:], "/:") &&
		!strings.ContainsFunc(name, isForeign)
}
