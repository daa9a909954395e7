package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"skerry/bus/tunnel"
	"skerry/job"
)

const tunnelTimeout = 5 * time.Second

// HandOver is Attach for a socket that srun has connected itself. The supervisor
// serves it once the other end has proved the secret. It returns when that has been settled
// either way, so that the caller can bound such handshakes. The caller still closes its copy.
func (r *Client) HandOver(run job.Run, step job.StepID, socket *os.File, secret []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), tunnelTimeout)
	defer cancel()
	conn, err := r.dialStep(ctx, greeting{Attach: &stepKey{run, step}, Secret: secret})
	if err != nil {
		return err
	}
	_, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(socket.Fd())), nil)
	if err == nil {
		err = conn.SetReadDeadline(time.Now().Add(2 * tunnelTimeout))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, conn)
	}
	return errors.Join(err, conn.Close())
}

// takeOver is the supervisor's side of HandOver.
func takeOver(from *net.UnixConn, secret []byte) (net.Conn, error) {
	socket, err := receiveSocket(from)
	if err != nil {
		return nil, fmt.Errorf("receiving a socket: %w", err)
	}
	key, err := tunnel.NewKey(secret)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	ctx, cancel := context.WithTimeout(context.Background(), tunnelTimeout)
	defer cancel()
	conn := key.Server(socket)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func receiveSocket(from *net.UnixConn) (net.Conn, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := from.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) == 0 {
		return nil, errors.Join(errors.New("none came"), err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "socket")
	defer file.Close()
	return net.FileConn(file)
}
