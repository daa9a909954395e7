package logs

// This file finds the last lines of a file, for `skerry logs -n`, `skerry why` and webhooks.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"skerry/internal/wire"
	"skerry/launch/identity"
	"skerry/node/api"
)

const (
	// maxSearch is how far from a file's end the start of its last lines is looked for.
	maxSearch = 64 << 20
	// maxText is the same for lines that are sent along. A progress bar can make one line of any length.
	maxText = 64 << 10
	// searchBlock is how much is read at a time.
	searchBlock = 64 << 10
	// searchTimeout bounds the wait for a file system, and textTimeout does so where the lines are only an addition.
	searchTimeout = 10 * time.Second
	textTimeout   = 2 * time.Second
	// maxTailResponse leaves room for the path and an error's words.
	maxTailResponse = 2 * maxText
)

// LastLines makes a Request one for the end of the file.
type LastLines struct {
	Count int `json:"count"`
	// WithText asks for the lines themselves, and not only for where they start.
	WithText bool `json:"with_text,omitzero"`
}

// Tail answers a request that has Last, for the user with callerUID.
func (s *Sender) Tail(ctx context.Context, callerUID uint32, request *Request) (api.Tail, error) {
	if request.Follow {
		s.awaitScript(ctx, request.Run)
	}
	timeout := searchTimeout
	if request.Last.WithText {
		timeout = textTimeout
	}
	ctx, killReader := context.WithTimeout(ctx, timeout)
	defer killReader()
	reader, err := s.startReader(ctx, callerUID)
	if err != nil {
		return api.Tail{}, err
	}
	defer s.reap(reader, callerUID)

	var response api.Response
	err = wire.Write(reader.input, request)
	if err == nil {
		err = wire.Read(reader.output, maxTailResponse, &response)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return api.Tail{}, fmt.Errorf("on %s, reading %s took over %s; is its file system hung?",
			s.node, request.Path, timeout)
	case err != nil:
		return api.Tail{}, fmt.Errorf("on %s, the reader of %s failed: %w", s.node, request.Path, err)
	case response.Error != nil:
		return api.Tail{}, response.Error
	}
	tail, err := api.LogsTail.Decode(response.Body)
	tail.Node = s.node
	tail.Path = request.Path
	return tail, err
}

// readTail runs in the reader process.
func readTail(request *Request) (tail api.Tail, err error) {
	file, err := identity.OpenToRead(request.Owner, request.Path)
	if errors.Is(err, os.ErrNotExist) && request.Follow {
		return api.Tail{}, nil // All that the script is about to write is new.
	}
	if err != nil {
		return api.Tail{}, err
	}
	defer file.Close()
	// Some file systems check the ids at each access, and not only as a file is opened.
	err = identity.As(request.Owner, func() error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		tail, err = findTail(file, info.Size(), *request.Last)
		tail.Modified = info.ModTime()
		return err
	})
	return tail, err
}

// findTail finds the last lines within the first size bytes of a file. As with tail(1), a final line end starts no
// further line.
func findTail(file io.ReaderAt, size int64, wanted LastLines) (tail api.Tail, err error) {
	searched := int64(maxSearch)
	if wanted.WithText {
		searched = maxText
	}
	floor := max(0, size-searched)
	start, found, err := findLineStart(file, floor, size, wanted.Count)
	if err != nil {
		return api.Tail{}, err
	}
	tail = api.Tail{Offset: start, Cut: !found && floor > 0}
	if wanted.WithText {
		tail.Text, err = io.ReadAll(io.NewSectionReader(file, start, size-start))
	}
	return tail, err
}

// findLineStart searches backwards for the start of the last lines. If it finds too few, it returns floor.
func findLineStart(file io.ReaderAt, floor, size int64, lines int) (start int64, found bool, err error) {
	if lines <= 0 {
		return size, true, nil
	}
	block := make([]byte, searchBlock)
	for end := size - 1; end > floor; {
		from := max(floor, end-searchBlock)
		n, err := file.ReadAt(block[:end-from], from)
		if err != nil && !errors.Is(err, io.EOF) { // The file may have been emptied meanwhile.
			return 0, false, err
		}
		for i := n - 1; i >= 0; i-- {
			if block[i] != '\n' {
				continue
			}
			lines--
			if lines == 0 {
				return from + int64(i) + 1, true, nil
			}
		}
		end = from
	}
	return floor, false, nil
}
