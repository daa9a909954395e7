package interactive

import (
	"io"
	"os"
	"strings"

	"skerry/cli/slurm/injob"
	"skerry/cli/slurm/injob/sshd"
	"skerry/internal/wire"
)

// hostSuffix may follow a job's id or name, so that one pattern in ssh's config file serves every job.
const hostSuffix = ".skerry"

// SSHProxy joins this process's standard streams to an ssh server inside the caller's job, on the given node or else
// on its first. It returns the command's exit status.
func SSHProxy(idOrName, node string) int {
	c := newJobClient("skerry ssh-proxy", CommonOptions{})
	own, err := c.enterJob(strings.TrimSuffix(idOrName, hostSuffix), anyJob)
	if err != nil {
		return c.failToEnter(err)
	}
	hostKey, err := sshd.KeptHostKey()
	if err != nil {
		c.inform("warning: ssh will see a new host key each time, because none can be kept: %v", err)
		hostKey, err = sshd.NewHostKey()
	}
	if err != nil {
		return c.fail(err)
	}
	conn, err := c.dialJob(own.Job, node, injob.SSH, os.Environ())
	if err != nil {
		return c.fail(err)
	}
	request := sshd.Request{
		HostKey:        hostKey,
		AuthorizedKeys: sshd.OwnPublicKeys(),
		User:           own.User.Name,
		JobVariables:   own.Environment(own.cluster),
	}

	// Both goroutines end with the process. An error of either only means that one side has hung up.
	clientLeft := make(chan struct{})
	go func() {
		if wire.Write(conn, request) == nil {
			_, _ = io.Copy(conn, os.Stdin)
		}
		close(clientLeft)
		_ = conn.Close()
	}()
	serverLeft := make(chan struct{})
	var received int64
	go func() {
		received, _ = io.Copy(os.Stdout, conn)
		close(serverLeft)
	}()
	interrupted := c.awaitEnd(serverLeft) // ssh sends its proxy HUP as it exits.
	conn.hangUp()
	if interrupted != nil {
		return 0
	}
	select {
	case <-clientLeft:
		if received > 0 {
			return 0
		}
	default:
	}
	if stopped := c.stoppedJob(own.Job); stopped != nil {
		c.inform("%s", endSentence(stopped))
		return 1
	}
	return c.fail(lostConnection(own.Job, conn))
}
