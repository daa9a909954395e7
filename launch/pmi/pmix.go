package pmi

// This file has the framing and the handshake of PMIx. pmix_commands.go serves the requests that follow.
//
// Each message is a header and a body. The header has four 32-bit words: the sender's index, a tag, the length of the
// body, and padding. A reply has the tag of its request, so replies may come in any order.

import (
	"encoding/binary"
	"fmt"
	"io"
)

const (
	pmixHeaderSize   = 16
	pmixTagOffset    = 4
	pmixLengthOffset = 8

	// These bound the body of the first message, and that of any later one.
	maxPMIxHandshake = 4 << 10
	maxPMIxRequest   = 8 << 20
)

// These are the statuses of PMIx that the server replies with.
const (
	statusSuccess      = 0
	statusTimeout      = -24
	statusNotFound     = -46
	statusNotSupported = -47
)

// pmixRequest is one message from a client. Its decoder is at the part of the body that has yet to be read.
type pmixRequest struct {
	*decoder
	client *client
	tag    uint32
}

// servePMIx answers a client until its connection ends or a request cannot be served, and returns why.
func (s *Server) servePMIx(c *client, reader io.Reader) error {
	if err := s.handshakePMIx(c, reader); err != nil {
		return err
	}
	for {
		tag, body, err := readFrame(reader, binary.BigEndian, maxPMIxRequest)
		if err != nil {
			return err
		}
		request := pmixRequest{decoder: body, client: c, tag: tag}
		if err := c.server.answerPMIx(request); err != nil {
			return err
		}
	}
}

// readFrame reads one message. It takes the byte order because the header of the handshake alone is in the host's.
func readFrame(reader io.Reader, byteOrder binary.ByteOrder, limit uint32) (tag uint32, body *decoder, err error) {
	var header [pmixHeaderSize]byte
	if _, err := io.ReadFull(reader, header[:]); err != nil {
		return 0, nil, err
	}
	length := byteOrder.Uint32(header[pmixLengthOffset:])
	if length > limit {
		return 0, nil, fmt.Errorf("a PMIx message of %d bytes is over the limit of %d", length, limit)
	}
	body = &decoder{data: make([]byte, length)}
	_, err = io.ReadFull(reader, body.data)
	return byteOrder.Uint32(header[pmixTagOffset:]), body, err
}

// handshakePMIx reads the client's first message, which says who it is.
func (s *Server) handshakePMIx(c *client, reader io.Reader) error {
	_, body, err := readFrame(reader, binary.NativeEndian, maxPMIxHandshake)
	if err != nil {
		return err
	}
	// The credential, after the name of its kind, is skipped: it is only a claim, and admit has asked the kernel.
	body.cString()
	body.take(body.uint32())
	role := body.uint8()
	namespace := body.cString()
	rank := body.uint32()
	version := body.cString()
	encoding := body.cString()

	const rankRole = 0 // The other roles are those of tools and launchers.
	switch {
	case body.err != nil:
		return body.err
	case role != rankRole || namespace != s.config.Name:
		return fmt.Errorf("it is no rank of this step, but of %.60q in role %d", namespace, role)
	case encoding != "v21":
		return fmt.Errorf("PMIx %.20q speaks the encoding %.20q in place of v21", version, encoding)
	}
	// The reply, which has no header, comes first: completeHandshake may wait, and a client gives up on a slow reply.
	var reply encoder
	reply.uint32(statusSuccess)
	reply.uint32(uint32(rank))
	c.reply(reply.data)
	return s.completeHandshake(c, int(rank))
}

// reply sends one message, whose body is made of these parts.
func (r pmixRequest) reply(parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	header := make([]byte, pmixHeaderSize)
	binary.BigEndian.PutUint32(header[pmixTagOffset:], r.tag)
	binary.BigEndian.PutUint32(header[pmixLengthOffset:], uint32(length))
	r.client.reply(append([][]byte{header}, parts...)...)
}

func (r pmixRequest) replyStatus(status int32) { r.reply(encodeStatus(status).data) }
