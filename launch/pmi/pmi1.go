package pmi

// This file speaks PMI-1, in which each request and each reply is one line of NAME=VALUE words.

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Clients are told the first three of these limits. A line that keeps to them is well within the fourth.
const (
	maxPMI1Name  = 256
	maxPMI1Key   = 64
	maxPMI1Value = 1024
	maxPMI1Line  = 4 << 10
)

// pmi1Request has the values of one line, by name.
type pmi1Request map[string]string

// servePMI1 answers a client until its connection ends or a request cannot be served, and returns why.
func (s *Server) servePMI1(c *client, reader *bufio.Reader) error {
	request, err := readPMI1Request(reader)
	if err != nil {
		return err
	}
	if err := s.handshakePMI1(c, request); err != nil {
		return err
	}
	for {
		request, err := readPMI1Request(reader)
		if err != nil {
			return err
		}
		if err := c.server.answerPMI1(c, request); err != nil {
			return err
		}
	}
}

// readPMI1Request reads one line. The first value of each name counts, since an abort ends with free text.
func readPMI1Request(reader *bufio.Reader) (pmi1Request, error) {
	line, err := reader.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("a PMI line is longer than %d bytes", maxPMI1Line)
	}
	if err != nil {
		return nil, err
	}
	request := pmi1Request{}
	isSeparator := func(r rune) bool { return r == ' ' || r == '\n' }
	for word := range strings.FieldsFuncSeq(string(line), isSeparator) {
		name, value, _ := strings.Cut(word, "=")
		if _, isRepeat := request[name]; !isRepeat {
			request[name] = value
		}
	}
	return request, nil
}

func (c *client) replyLine(format string, args ...any) {
	c.reply(fmt.Appendf(nil, format+"\n", args...))
}

func (s *Server) handshakePMI1(c *client, request pmi1Request) error {
	rank, err := strconv.Atoi(request["pmiid"])
	if request["cmd"] != "initack" || err != nil {
		return errors.New("it did not start with PMI's initack")
	}
	if err := s.completeHandshake(c, rank); err != nil {
		return err
	}
	c.replyLine("cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0", c.server.size, c.rank)
	return nil
}

// answerPMI1 serves one request. It holds s.mu for the functions that it calls.
func (s *Server) answerPMI1(c *client, request pmi1Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch request["cmd"] {
	case "init":
		if version := request["pmi_version"]; version != "1" {
			return fmt.Errorf("it asks for version %.8q of PMI; "+
				"link it with its library's own PMI client, or start it with mpirun", version)
		}
		c.replyLine("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0")
	case "get_maxes":
		c.replyLine("cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d rc=0", maxPMI1Name, maxPMI1Key, maxPMI1Value)
	case "get_appnum":
		c.replyLine("cmd=appnum appnum=0 rc=0")
	case "get_universe_size":
		c.replyLine("cmd=universe_size size=%d rc=0", s.size)
	case "get_my_kvsname":
		c.replyLine("cmd=my_kvsname kvsname=%s rc=0", s.kvsName)
	case "put":
		return s.putPMI1(c, request["key"], request["value"])
	case "get":
		s.getPMI1(c, request["key"])
	case "barrier_in":
		return s.enterFence(fenceRequest{
			client:     c,
			kind:       barrierKind,
			onComplete: func(uint32) { c.replyLine("cmd=barrier_out rc=0") },
		})
	case "finalize":
		s.finalize(c)
		c.replyLine("cmd=finalize_ack rc=0")
	case "abort":
		s.abortPMI1(c, request["exitcode"])
	default:
		command := request["cmd"] + request["mcmd"] // A request of several lines, such as spawn, has only the second.
		return fmt.Errorf("%.40q is not supported under srun; start the program with mpirun", command)
	}
	return nil
}

func (s *Server) putPMI1(c *client, key, value string) error {
	if key == "" {
		return errors.New("a put has no key")
	}
	if err := s.store.put(Datum{Key: key, Value: []byte(value)}); err != nil {
		return err
	}
	s.store.unsentKeys[key] = true
	c.replyLine("cmd=put_result rc=0 msg=success")
	return nil
}

// getPMI1 never waits, since PMI-1 promises a value only after a barrier.
func (s *Server) getPMI1(c *client, key string) {
	value, found := s.store.pmi1Values[key]
	// The launcher provides this key. If its value would be too long, the libraries manage without it.
	if key == "PMI_process_mapping" && len(s.processMapping()) < maxPMI1Value {
		value = []byte(s.processMapping())
		found = true
	}
	if !found {
		c.replyLine("cmd=get_result rc=-1 msg=key_not_found value=unknown")
		return
	}
	c.replyLine("cmd=get_result rc=0 msg=success value=%s", value)
}

func (s *Server) abortPMI1(c *client, exitCode string) {
	code, err := strconv.Atoi(exitCode)
	if err != nil {
		code = 1
	}
	s.abort(c, code)
	// An abort has no reply. The program waits until it is killed, or until its connection ends.
	if s.stepSurvivesFailures() {
		c.hangUp()
	}
}

// mappingBlock stands for consecutive ranks, of which each of some consecutive nodes has the same number.
type mappingBlock struct{ firstNode, nodes, ranksPerNode int }

// formatProcessMapping says which node each rank is on, in MPICH's notation. For example "(vector,(0,2,3))" puts three
// ranks on node 0, and the next three on node 1.
func formatProcessMapping(nodeOfRank []int) string {
	var blocks []mappingBlock
	for rest := nodeOfRank; len(rest) > 0; {
		node := rest[0]
		ranks := 1
		for ranks < len(rest) && rest[ranks] == node {
			ranks++
		}
		blocks = extendMapping(blocks, node, ranks)
		rest = rest[ranks:]
	}
	text := []byte("(vector")
	for _, block := range blocks {
		text = fmt.Appendf(text, ",(%d,%d,%d)", block.firstNode, block.nodes, block.ranksPerNode)
	}
	return string(text) + ")"
}

// extendMapping adds some consecutive ranks on one node, as part of the last block if they fit its pattern.
func extendMapping(blocks []mappingBlock, node, ranks int) []mappingBlock {
	if len(blocks) > 0 {
		last := &blocks[len(blocks)-1]
		if last.ranksPerNode == ranks && last.firstNode+last.nodes == node {
			last.nodes++
			return blocks
		}
	}
	return append(blocks, mappingBlock{firstNode: node, nodes: 1, ranksPerNode: ranks})
}
