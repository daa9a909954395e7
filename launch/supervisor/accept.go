package supervisor

// This file accepts connections, and sorts them into command connections and those to a step's streams.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"skerry/bus/tunnel"
	"skerry/internal/wire"
	"skerry/launch/protocol"
)

const (
	maxGreeting = 4 << 10
	// acceptRetryInterval is the pause after a failure to accept, such as for want of descriptors.
	acceptRetryInterval = 100 * time.Millisecond
)

// acceptConnections returns when the listener is closed. Each connection gets a goroutine, which ends with it.
func (s *supervisor) acceptConnections(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Error("accepting a connection", "error", err)
			time.Sleep(acceptRetryInterval)
			continue
		}
		go func() {
			if err := s.handleConnection(conn.(*net.UnixConn)); err != nil {
				s.log.Warn("a connection failed", "error", errors.Join(err, conn.Close()))
			}
		}()
	}
}

// handleConnection takes charge of conn, unless it returns an error.
func (s *supervisor) handleConnection(conn *net.UnixConn) error {
	if err := checkPeer(conn); err != nil {
		return err
	}
	var greeting protocol.Greeting
	if err := wire.Read(conn, maxGreeting, &greeting); err != nil {
		return err
	}
	if greeting.Attach != nil {
		return s.attach(conn, greeting)
	}
	if !s.activity.addDaemon() {
		return conn.Close()
	}
	defer s.activity.removeDaemon()
	if s.relay.Wants(s.self, greeting) {
		return s.relay.Serve(s.self, conn)
	}
	return s.serveDaemon(conn)
}

// checkPeer admits only the supervisor's own user, whatever the mode of its directory.
func checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	errControl := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(errControl, err); err != nil {
		return err
	}
	if int(peer.Uid) != os.Getuid() {
		return fmt.Errorf("refused uid %d", peer.Uid)
	}
	return nil
}

// attach gives a step's streams either conn, or the socket that is handed over on it.
func (s *supervisor) attach(conn *net.UnixConn, greeting protocol.Greeting) error {
	streams := s.registry.findStreams(*greeting.Attach)
	if streams == nil {
		return s.relay.Attach(conn, greeting)
	}
	if greeting.Watch {
		streams.Watch(conn)
		return nil
	}
	if greeting.Secret == nil {
		streams.Attach(conn)
		return nil
	}
	direct, err := acceptHandOver(conn, greeting.Secret)
	if err != nil {
		return err
	}
	streams.Attach(direct)
	return conn.Close()
}

// acceptHandOver receives a socket that srun has connected to the node's port, and secures it with the secret.
func acceptHandOver(from *net.UnixConn, secret []byte) (net.Conn, error) {
	socket, err := receiveSocket(from)
	if err != nil {
		return nil, fmt.Errorf("receiving a socket: %w", err)
	}
	key, err := tunnel.NewKey(secret)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	ctx, cancel := context.WithTimeout(context.Background(), protocol.HandOverTimeout)
	defer cancel()
	conn := key.Server(socket)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func receiveSocket(from *net.UnixConn) (net.Conn, error) {
	const descriptorSize = 4
	control := make([]byte, unix.CmsgSpace(descriptorSize))
	_, controlLength, _, _, err := from.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLength])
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
