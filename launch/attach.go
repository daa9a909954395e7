package launch

// This file connects srun and sattach to the streams of a step.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/protocol"
)

// Attach connects to the streams of a step. It works from StartStep until the output has been drained, even if the
// step or its run was forgotten meanwhile.
func (c *Client) Attach(ctx context.Context, run job.Run, step job.StepID) (net.Conn, error) {
	conn, err := c.dialStep(ctx, protocol.StepKey{Run: run, Step: step}, nil)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Watch is Attach for sattach, which joins the streams beside their srun.
func (c *Client) Watch(ctx context.Context, run job.Run, step job.StepID) (net.Conn, error) {
	key := protocol.StepKey{Run: run, Step: step}
	s, err := c.findStreams(ctx, key)
	if err != nil {
		return nil, err
	}
	// A supervisor that does not know of watchers would take the connection for a new one of srun's.
	if _, err := s.ask(ctx, protocol.Command{Verb: protocol.AskWatch, Run: run, StepID: step}); err != nil {
		return nil, fmt.Errorf("the step has ended, or its job began under a release without sattach: %w", err)
	}
	conn, err := s.openStreams(protocol.Greeting{Attach: &key, Watch: true})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// HandOver is Attach for a socket that srun has connected itself. The supervisor serves it once the other end has
// proved the secret. HandOver returns when that has been settled either way, so that the caller can bound such
// handshakes. The caller still closes its copy of the socket.
func (c *Client) HandOver(run job.Run, step job.StepID, socket *os.File, secret []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), protocol.HandOverTimeout)
	defer cancel()
	conn, err := c.dialStep(ctx, protocol.StepKey{Run: run, Step: step}, secret)
	if err != nil {
		return err
	}
	err = passSocket(conn, socket)
	return errors.Join(err, conn.Close())
}

// passSocket sends the descriptor, and waits for the supervisor to hang up after its handshake with srun.
func passSocket(conn *net.UnixConn, socket *os.File) error {
	if _, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(socket.Fd())), nil); err != nil {
		return err
	}
	if err := conn.SetReadDeadline(time.Now().Add(2 * protocol.HandOverTimeout)); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, conn)
	return err
}

// dialStep connects to the supervisor that has a step's streams, and sends the greeting.
func (c *Client) dialStep(ctx context.Context, key protocol.StepKey, secret []byte) (*net.UnixConn, error) {
	s, err := c.findStreams(ctx, key)
	if err != nil {
		return nil, err
	}
	return s.openStreams(protocol.Greeting{Attach: &key, Secret: secret})
}

// openStreams connects to the supervisor, and asks for the streams that the greeting names.
func (s *slotClient) openStreams(greeting protocol.Greeting) (*net.UnixConn, error) {
	conn, err := s.dial()
	if err != nil {
		return nil, err
	}
	greeting.Format = protocol.Format
	greeting.Build = protocol.OwnBuild()
	if err := wire.Write(conn, greeting); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// findStreams asks on the command connection, where the question queues behind StartStep. A new connection could
// overtake that. It may have to ask every supervisor, since a step's streams outlast the knowledge of whose run it was.
func (c *Client) findStreams(ctx context.Context, key protocol.StepKey) (*slotClient, error) {
	question := protocol.Command{Verb: protocol.AskStreams, Run: key.Run, StepID: key.Step}
	likeliest := c.slotOf(key.Run)
	_, refusal := likeliest.ask(ctx, question)
	if refusal == nil {
		return likeliest, nil
	}
	for _, s := range c.slots {
		if s == likeliest || s.health.isStuck() {
			continue
		}
		if _, err := s.ask(ctx, question); err == nil {
			return s, nil
		}
	}
	return nil, refusal
}
