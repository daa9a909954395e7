package protocol

// A call of some megabytes would fill a slow link's queue, and the calls of its node's other users would wait behind
// it on the connection to the hub. So it takes a stream of its own, in pieces that each wait for the last to arrive.

import (
	"fmt"
	"io"

	"skerry/internal/wire"
)

const (
	// LargeCallProtocol carries one Call in pieces, and then the one Reply that the hub would have brought.
	LargeCallProtocol = "large-call"
	// CallPieceBytes takes 20 ms at 100 Mbit/s. A call of up to this size goes over the hub.
	CallPieceBytes = 256 << 10
)

// callPiece is a part of an encoded Call. The reader acknowledges one that has More with an empty frame.
type callPiece struct {
	Data []byte `json:"data"`
	More bool   `json:"more,omitzero"`
}

// maxPieceFrame leaves room for the encoding of a piece.
const maxPieceFrame = CallPieceBytes + 1<<10

// WriteLargeCall sends an encoded Call to [ReadLargeCall].
func WriteLargeCall(conn io.ReadWriter, call []byte) error {
	for len(call) > CallPieceBytes {
		if err := wire.Write(conn, callPiece{Data: call[:CallPieceBytes], More: true}); err != nil {
			return err
		}
		if err := wire.Read(conn, maxPieceFrame, &struct{}{}); err != nil {
			return err
		}
		call = call[CallPieceBytes:]
	}
	return wire.Write(conn, callPiece{Data: call})
}

// ReadLargeCall returns an encoded Call, which may have up to maxBytes.
func ReadLargeCall(conn io.ReadWriter, maxBytes int) (call []byte, err error) {
	for {
		var piece callPiece
		if err := wire.Read(conn, maxPieceFrame, &piece); err != nil {
			return nil, err
		}
		call = append(call, piece.Data...)
		if len(call) > maxBytes {
			return nil, fmt.Errorf("a call is over the limit of %d bytes", maxBytes)
		}
		if !piece.More {
			return call, nil
		}
		if err := wire.Write(conn, struct{}{}); err != nil {
			return nil, err
		}
	}
}
