package pmi

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The commands that are served. Any other is answered as not supported.
const (
	commandJobInfo    = 0
	commandAbort      = 1
	commandCommit     = 2
	commandFence      = 3
	commandGet        = 4
	commandFinalize   = 5
	commandRegister   = 13
	commandDeregister = 14
	commandJobControl = 18
	commandConstruct  = 24
	commandDestruct   = 28
	commandRefresh    = 33
)

const (
	statusSuccess      = 0
	statusTimeout      = -24
	statusNotFound     = -46
	statusNotSupported = -47
)

const (
	scopeLocal  = 1
	scopeRemote = 2
	everyRank   = 0xfffffffe

	headerSize   = 16
	maxHandshake = 4 << 10
	maxRequest   = 8 << 20
	// leftoversPerRank bounds the files that ranks may leave to the server to delete.
	leftoversPerRank = 256
)

// readFrame needs the byte order because the handshake's header is in the host's.
func readFrame(r io.Reader, order binary.ByteOrder, limit uint32) (tag uint32, body *decoder, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := order.Uint32(header[8:])
	if size > limit {
		return 0, nil, fmt.Errorf("a PMIx message of %d bytes is over the limit of %d", size, limit)
	}
	body = &decoder{data: make([]byte, size)}
	_, err = io.ReadFull(r, body.data)
	return order.Uint32(header[4:]), body, err
}

// request is one message of a rank, and the way to answer it.
type request struct {
	*decoder
	client *client
	tag    uint32
}

func (r request) reply(parts ...[]byte) {
	var header encoder
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	for _, word := range []uint32{0, r.tag, uint32(size), 0} {
		header.u32(word)
	}
	r.client.reply(append([][]byte{header.data}, parts...)...)
}

func (r request) replyStatus(status int32) { r.reply(encodeStatus(status).data) }

func (s *Server) servePMIx(c *client, reader io.Reader) error {
	if err := s.greetPMIx(c, reader); err != nil {
		return err
	}
	for {
		tag, body, err := readFrame(reader, binary.BigEndian, maxRequest)
		if err == nil {
			err = c.server.answerPMIx(request{body, c, tag})
		}
		if err != nil {
			return err
		}
	}
}

func (s *Server) greetPMIx(c *client, reader io.Reader) error {
	_, d, err := readFrame(reader, binary.NativeEndian, maxHandshake)
	if err != nil {
		return err
	}
	d.bareText()        // The kind of credential,
	d.take(d.number(4)) // and the credential, which is only a claim.
	role := d.number(1)
	namespace := d.bareText()
	number := d.number(4)
	version := d.bareText()
	encoding := d.bareText()
	switch {
	case d.err != nil:
		return d.err
	case role != 0 || namespace != s.config.Name:
		return fmt.Errorf("it is no rank of this step, but of %.60q in role %d", namespace, role)
	case encoding != "v21":
		return fmt.Errorf("PMIx %.20q speaks the encoding %.20q in place of v21", version, encoding)
	}
	// The welcome comes first, because a client gives up on a slow handshake and greet may wait.
	var welcome encoder
	welcome.u32(statusSuccess)
	welcome.u32(uint32(number))
	c.reply(welcome.data)
	return s.greet(c, int(number))
}

func (s *Server) answerPMIx(r request) error {
	command := r.field().number(1)
	if r.err != nil {
		return r.err
	}
	if command == commandJobInfo { // It may wait for the file system, so it has no lock.
		info, err := s.jobInfo()
		if err == nil {
			r.reply(info)
		}
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch command {
	case commandAbort:
		s.abort(r.client, int(int32(r.field().number(4))))
	case commandCommit:
		if err := s.commitPMIx(r); err != nil {
			return err
		}
	case commandFence:
		return s.fence(r, "fence", func([]int, uint32) { r.replyStatus(statusSuccess) })
	case commandConstruct:
		return s.fence(r, fmt.Sprintf("group %.256q", r.field().text()), func(members []int, id uint32) { r.reply(s.describeGroup(members, id)) })
	case commandGet:
		return s.get(r)
	case commandRefresh:
		return s.refresh(r)
	case commandJobControl:
		return s.controlJob(r)
	case commandFinalize:
		s.finalize(r.client)
	case commandRegister, commandDestruct:
	case commandDeregister:
		return nil
	default:
		r.replyStatus(statusNotSupported)
		return nil
	}
	r.replyStatus(statusSuccess)
	return r.err
}

func (s *Server) commitPMIx(r request) error {
	var more commit
	for len(r.data) > 0 && r.err == nil {
		scope := r.field().number(1)
		r.field().take(1) // The kind of the nested buffer.
		switch data := r.blob(); scope {
		case scopeLocal:
			more.local = append(more.local, data...)
		case scopeRemote:
			more.remote = append(more.remote, data...)
		}
	}
	if r.err != nil {
		return r.err
	}
	return s.commit(r.client.rank, more)
}

// readMembers gives nil for all ranks. It is not ok if the list reaches beyond the step, or leaves out the asker.
func (s *Server) readMembers(r request) (members []int, ok bool) {
	all := false
	foreign := false
	r.list(func() {
		namespace := r.text()
		number := r.number(4)
		all = all || number == everyRank
		foreign = foreign || namespace != s.config.Name || number != everyRank && number >= uint64(s.size)
		members = append(members, int(number))
	})
	slices.Sort(members)
	members = slices.Compact(members)
	if all || len(members) == 0 || len(members) == s.size {
		return nil, !foreign
	}
	return members, !foreign && slices.Contains(members, r.client.rank)
}

func (s *Server) fence(r request, kind string, release func(members []int, id uint32)) error {
	members, ok := s.readMembers(r)
	if r.err != nil {
		return r.err
	}
	if !ok {
		r.replyStatus(statusNotSupported)
		return nil
	}
	return s.enter(fenceRequest{
		client: r.client, kind: kind, members: members, timeout: r.directives().timeout,
		release: func(id uint32) { release(members, id) },
		expire:  func() { r.replyStatus(statusTimeout) },
	})
}

func (s *Server) describeGroup(members []int, id uint32) []byte {
	e := encodeStatus(statusSuccess)
	count := cmp.Or(len(members), s.size)
	e.field().size(count)
	e.u32(uint32(count))
	for i := range count {
		if members != nil {
			i = members[i]
		}
		e.proc(s.config.Name, i)
	}
	e.field().size(int(id))
	return e.data
}

// get answers with all that the rank has committed, and the client picks out its key.
func (s *Server) get(r request) error {
	namespace := r.field().text()
	number := int(r.field().number(4))
	if r.err != nil {
		return r.err
	}
	directives := r.directives()
	key := r.field().text() // Some clients send none, or directives that cannot be skipped. It is then empty.
	answer := func(status int32) {
		if status != statusSuccess {
			r.replyStatus(status)
			return
		}
		data, _ := s.dataOf(number)
		var owner encoder
		owner.field().proc(namespace, number)
		e := encodeStatus(statusSuccess)
		e.field().size(len(owner.data) + len(data))
		r.reply(e.data, owner.data, data)
	}
	switch {
	case namespace != s.config.Name || number >= s.size:
		answer(statusNotFound)
	case directives.atOnce || strings.HasPrefix(key, "pmix"): // Such keys are the launcher's, so none is waited for.
		answer(s.statusNow(number))
	default:
		return s.look(&lookup{
			client: r.client, rank: number, key: key, refresh: directives.refresh, timeout: directives.timeout,
			answer: answer,
		})
	}
	return nil
}

// refresh is how PMIx 5 asks for PMIX_GET_REFRESH_CACHE. The reply has all that the rank has committed.
func (s *Server) refresh(r request) error {
	namespace := r.field().text()
	number := int(r.field().number(4))
	if r.err != nil {
		return r.err
	}
	if namespace != s.config.Name || number >= s.size { // What the job info says never changes.
		r.replyStatus(statusSuccess)
		return nil
	}
	return s.look(&lookup{client: r.client, rank: number, refresh: true, answer: func(int32) {
		data, _ := s.dataOf(number)
		r.reply(encodeStatus(statusSuccess).data, data)
	}})
}

// controlJob serves only the requests to delete files at the end, which Open MPI makes for its shared memory.
func (s *Server) controlJob(r request) error {
	status := int32(statusNotSupported)
	s.readMembers(r)
	for _, path := range r.directives().cleanup {
		if filepath.IsAbs(path) && len(path) < unix.PathMax && len(s.leftovers) < leftoversPerRank*len(s.ranks) {
			s.leftovers[strings.Clone(path)] = true
			status = statusSuccess
		}
	}
	if r.err != nil && !errors.Is(r.err, errUnknownType) {
		return r.err
	}
	r.replyStatus(status)
	return nil
}
