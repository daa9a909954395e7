package sshd

// This file runs in `skerry ssh-proxy`, on the machine where that was started.

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// NewHostKey makes a private key, in a form that every release of OpenSSH reads.
func NewHostKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	encoded, err := x509.MarshalECPrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}), err
}

// KeptHostKey returns the key in ~/.ssh/skerry_host_key, and makes that file the first time.
func KeptHostKey() ([]byte, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(home, ".ssh", "skerry_host_key")
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createHostKey(path); err != nil {
			return nil, err
		}
	}
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(key); block == nil {
		return nil, fmt.Errorf("%s has no key; remove it", path)
	}
	return key, nil
}

// createHostKey lets the first of several commands win, since an editor opens its connections at once.
func createHostKey(path string) error {
	key, err := NewHostKey()
	if err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // A copy that stays is private, and harmless.
	_, err = file.Write(key)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// OwnPublicKeys gathers the keys that the user has here, and those with which the user may log in here.
func OwnPublicKeys() []byte {
	const maxBytes = 256 << 10
	dir := filepath.Join(os.Getenv("HOME"), ".ssh")
	files, _ := os.ReadDir(dir) // Most servers need no list, so a file that cannot be read is passed over.
	var keys []byte
	for _, file := range files {
		if file.Name() != "authorized_keys" && filepath.Ext(file.Name()) != ".pub" {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		if len(keys)+len(text) < maxBytes {
			keys = append(append(keys, text...), '\n')
		}
	}
	return keys
}
