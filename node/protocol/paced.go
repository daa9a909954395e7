package protocol

import (
	"net"
	"time"
)

// pacedChunk is how many bytes must be written within a Paced connection's timeout.
const pacedChunk = 64 << 10

// Paced reads and writes a connection with a timeout on progress and none on the whole, so that a message of any size
// gets through a slow link, while a dead one is still noticed. It leaves its last deadlines on the connection.
type Paced struct {
	Conn    net.Conn
	Timeout time.Duration
}

func (p Paced) Read(buffer []byte) (int, error) {
	if err := p.Conn.SetReadDeadline(time.Now().Add(p.Timeout)); err != nil {
		return 0, err
	}
	return p.Conn.Read(buffer)
}

func (p Paced) Write(data []byte) (written int, err error) {
	for written < len(data) {
		if err := p.Conn.SetWriteDeadline(time.Now().Add(p.Timeout)); err != nil {
			return written, err
		}
		n, err := p.Conn.Write(data[written:min(len(data), written+pacedChunk)])
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
