// Package sshd runs the node's OpenSSH server for one connection inside a job, as the job's user.
//
// The connection is this process's standard streams, which are those of a step. Only the job's user can have made that
// step, and could as well have run any program in it. So ssh's own authentication adds nothing, and the server accepts
// whichever key the client offers. It listens on no port.
//
// The streams start with a [Request] from `skerry ssh-proxy`. The host key comes that way too, so that it is the same
// on every node, and is in neither the cluster's state nor a file on the node.
package sshd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/internal/wire"
	"skerry/job"
)

// Request is the frame that comes before the ssh client's first byte.
type Request struct {
	// HostKey is the text of the private key.
	HostKey []byte `json:"host_key"`
	// AuthorizedKeys has the public keys that count where the server cannot be made to accept any.
	AuthorizedKeys []byte `json:"authorized_keys"`
	// User is the name of the job's user.
	User string `json:"user"`
	// JobVariables describes the whole job, as [job.Job.Environment] does.
	JobVariables []string `json:"job_variables"`
}

// Serve returns when the connection has ended. The server stays a child of this process, so that a signal for the
// job's tasks does not reach it.
func Serve() error {
	var request Request
	if err := wire.Read(os.Stdin, job.MaxEnvironment, &request); err != nil {
		return fmt.Errorf("reading the host key: %w", err)
	}
	program, err := findServer()
	if err != nil {
		return err
	}
	if len(request.AuthorizedKeys) == 0 && !acceptsAnyKey() {
		return errors.New("in an image or a sandbox, sshd accepts only the keys in ~/.ssh on the cluster, " +
			"and there are none; add your public key to ~/.ssh/authorized_keys there")
	}
	hostKey, err := newMemoryFile(request.HostKey)
	if err != nil {
		return err
	}
	authorizedKeys, err := newMemoryFile(request.AuthorizedKeys)
	if err != nil {
		return err
	}
	runtime.LockOSThread() // The server must be started from the thread that prepareTerminals has changed.
	config, err := newMemoryFile(settings{
		user:           request.User,
		hostKey:        hostKey,
		authorizedKeys: authorizedKeys,
		hasTerminals:   prepareTerminals(),
		variables:      sessionVariables(os.Environ(), request.JobVariables),
	}.text())
	if err != nil {
		return err
	}
	if os.Getuid() == 0 { // For root, Debian's server needs a directory that its service would make.
		_ = os.Mkdir("/run/sshd", 0o755) // If it is missing after all, the server says so.
	}
	server := exec.Command(program, "-i", "-e", "-f", config)
	server.Stdin = os.Stdin
	server.Stdout = os.Stdout
	server.Stderr = os.Stderr
	err = server.Run()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && failure.Exited() {
		return nil // It exits with 255 even when its client simply leaves, and has printed any real fault.
	}
	return err
}

// findServer prefers the node's own server to any on the user's PATH.
func findServer() (string, error) {
	for _, name := range []string{"/usr/sbin/sshd", "/usr/local/sbin/sshd", "/usr/bin/sshd", "sshd"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	if os.Getenv(job.ContainerVariable) != "" {
		return "", errors.New("the job's image has no sshd; use one with openssh-server")
	}
	return "", errors.New("the node has no sshd; an admin can install openssh-server, whose service need not run")
}

// acceptsAnyKey reports whether the server will trust keyCommand. In a user namespace, that is not root's.
func acceptsAnyKey() bool {
	var status unix.Stat_t
	return unix.Stat(keyCommand, &status) == nil && status.Uid == 0
}

// newMemoryFile returns the path of a private file that lasts as long as this process.
func newMemoryFile(content []byte) (string, error) {
	fd, err := unix.MemfdCreate("skerry-ssh", unix.MFD_CLOEXEC)
	if err != nil {
		return "", os.NewSyscallError("memfd_create", err)
	}
	if err := unix.Fchmod(fd, 0o600); err != nil {
		return "", os.NewSyscallError("fchmod", err)
	}
	path := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)
	return path, os.WriteFile(path, content, 0o600)
}

// settings is what differs between one config file of the server and another.
type settings struct {
	user           string
	hostKey        string
	authorizedKeys string
	hasTerminals   bool
	variables      []string
}

// keyCommand lists a user's keys for the server, by repeating the key on offer.
const keyCommand = "/bin/echo"

// fixedSettings leave out all that needs root. Where the server does not trust keyCommand, the file of keys counts.
const fixedSettings = `UsePAM no
PasswordAuthentication no
ChallengeResponseAuthentication no
AuthorizedKeysCommand ` + keyCommand + ` %t %k
StrictModes no
LoginGraceTime 0
LogLevel ERROR
PrintMotd no
PrintLastLog no
X11Forwarding yes
AcceptEnv LANG LC_* COLORTERM
Subsystem sftp internal-sftp
`

func (s settings) text() []byte {
	var text strings.Builder
	text.WriteString(fixedSettings)
	fmt.Fprintf(&text, "HostKey %s\n", s.hostKey)
	fmt.Fprintf(&text, "AuthorizedKeysFile %s\n", s.authorizedKeys)
	fmt.Fprintf(&text, "AuthorizedKeysCommandUser \"%s\"\n", s.user)
	if os.Getuid() == 0 { // Only root's server could let anyone else in.
		fmt.Fprintf(&text, "AllowUsers \"%s\"\n", s.user)
	}
	if !s.hasTerminals {
		text.WriteString("PermitTTY no\n")
	}
	if len(s.variables) > 0 { // Only the first such line counts.
		fmt.Fprintf(&text, "SetEnv \"%s\"\n", strings.Join(s.variables, `" "`))
	}
	return []byte(text.String())
}
