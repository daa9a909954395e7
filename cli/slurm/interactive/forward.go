package interactive

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"skerry/cli/slurm/injob"
	"skerry/cli/slurm/injob/ports"
)

const (
	// A page that retries, or another user who keeps knocking, gets this many messages, and then one in each interval.
	refusalBurst    = 5
	refusalInterval = 5 * time.Second
)

// ForwardOptions is what one `skerry forward` is to do.
type ForwardOptions struct {
	// Job is an id or a name.
	Job string
	// Node is one of the job's. Empty means its first.
	Node string
	Port uint16
	// LocalPort is where to listen. Zero is any port that is free, and nil is Port.
	LocalPort *uint16
}

// Forward brings a port of a job's node to loopback, until the job ends. It returns the command's exit status.
func Forward(options ForwardOptions) int {
	c := newJobClient("skerry forward", CommonOptions{})
	own, err := c.enterJob(options.Job, anyJob)
	if err != nil {
		return c.failToEnter(err)
	}
	conn, err := c.dialJob(own.Job, options.Node, injob.Forward, nil)
	if err != nil {
		return c.fail(err)
	}
	err = c.forwardOver(conn, options)
	conn.hangUp()
	if err != nil {
		return c.fail(err)
	}
	if stopped := c.stoppedJob(own.Job); stopped != nil {
		c.inform("%s", endSentence(stopped))
		return 0
	}
	return c.fail(lostConnection(own.Job, conn))
}

// forwardOver returns nil when the connection has ended.
func (c *jobClient) forwardOver(conn *stepConn, options ForwardOptions) error {
	var forwarder *ports.Forwarder
	connected := make(chan struct{})
	go func() { // It ends with the step.
		defer close(connected)
		forwarder, _ = ports.Connect(conn, options.Port) // The step's own end explains a failure.
	}()
	if err := c.awaitEnd(connected); err != nil || forwarder == nil {
		return err
	}
	local, err := localPort(options, forwarder.SameNetwork)
	if err != nil {
		return err
	}
	limiter := rate.NewLimiter(rate.Every(refusalInterval), refusalBurst)
	port, err := forwarder.Listen(local, func(refusal error) {
		if limiter.Allow() {
			fmt.Fprintln(os.Stderr, c.message("%v", refusal))
		}
	})
	if errors.Is(err, unix.EADDRINUSE) {
		return fmt.Errorf("port %d is in use here; choose another with --local-port, where 0 is any free one", local)
	}
	if err != nil {
		return fmt.Errorf("%w; choose another port with --local-port", err)
	}
	c.inform("forwarding to port %d on %s, until the job ends or you press Ctrl-C", options.Port, conn.node)
	fmt.Printf("http://127.0.0.1:%d\n", port)
	return c.awaitEnd(conn.ended)
}

// localPort never picks the server's own port on the server's own machine, where it would forward to itself.
func localPort(options ForwardOptions, sameNetwork bool) (uint16, error) {
	switch {
	case options.LocalPort == nil && sameNetwork:
		return 0, nil
	case options.LocalPort == nil:
		return options.Port, nil
	case *options.LocalPort == options.Port && sameNetwork:
		return 0, fmt.Errorf("the job runs on this machine, so port %d is here already; "+
			"use it as it is, or choose another with --local-port", options.Port)
	}
	return *options.LocalPort, nil
}
