package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The limits that PMI-1 clients are told, and the line that they add up to.
const (
	maxName  = 256
	maxKey   = 64
	maxValue = 1024
	maxLine  = 4 << 10
)

// parseLine reads NAME=VALUE words. The first of a name stands, since an abort ends with free text.
func parseLine(line string) map[string]string {
	fields := map[string]string{}
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ' ' || r == '\n' }) {
		name, value, _ := strings.Cut(word, "=")
		if _, known := fields[name]; !known {
			fields[name] = value
		}
	}
	return fields
}

func (s *Server) servePMI1(c *client, reader *bufio.Reader) error {
	for {
		line, err := reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("a PMI line is longer than %d bytes", maxLine)
		} else if err != nil {
			return err
		}
		if request := parseLine(string(line)); c.rank < 0 {
			err = s.greetPMI1(c, request)
		} else {
			err = c.server.answerPMI1(c, request)
		}
		if err != nil {
			return err
		}
	}
}

func (c *client) replyLine(format string, args ...any) {
	c.reply(fmt.Appendf(nil, format+"\n", args...))
}

func (s *Server) greetPMI1(c *client, request map[string]string) error {
	number, err := strconv.Atoi(request["pmiid"])
	if request["cmd"] != "initack" || err != nil {
		return errors.New("it did not start with PMI's initack")
	}
	if err := s.greet(c, number); err != nil {
		return err
	}
	c.replyLine("cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0", c.server.size, c.rank)
	return nil
}

func (s *Server) answerPMI1(c *client, request map[string]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch key := request["key"]; request["cmd"] {
	case "init":
		if version := request["pmi_version"]; version != "1" {
			return fmt.Errorf("it asks for version %.8q of PMI; link it with its library's own PMI client, or start it with mpirun", version)
		}
		c.replyLine("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0")
	case "get_maxes":
		c.replyLine("cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d rc=0", maxName, maxKey, maxValue)
	case "get_appnum":
		c.replyLine("cmd=appnum appnum=0 rc=0")
	case "get_universe_size":
		c.replyLine("cmd=universe_size size=%d rc=0", s.size)
	case "get_my_kvsname":
		c.replyLine("cmd=my_kvsname kvsname=%s rc=0", s.storeName)
	case "put":
		if key == "" {
			return errors.New("a put has no key")
		}
		if err := s.store(Datum{Key: key, Value: []byte(request["value"])}); err != nil {
			return err
		}
		s.puts[key] = true
		c.replyLine("cmd=put_result rc=0 msg=success")
	case "get":
		value, found := s.values[key]
		if key == "PMI_process_mapping" && len(s.mapping()) < maxValue { // The libraries manage without it.
			value = []byte(s.mapping())
			found = true
		}
		if found {
			c.replyLine("cmd=get_result rc=0 msg=success value=%s", value)
		} else {
			c.replyLine("cmd=get_result rc=-1 msg=key_not_found value=unknown")
		}
	case "barrier_in":
		return s.enter(fenceRequest{client: c, kind: "barrier", release: func(uint32) { c.replyLine("cmd=barrier_out rc=0") }})
	case "finalize":
		s.finalize(c)
		c.replyLine("cmd=finalize_ack rc=0")
	case "abort":
		code, err := strconv.Atoi(request["exitcode"])
		if err != nil {
			code = 1
		}
		s.abort(c, code)
		if s.sparesStep() { // The rank waits to be killed, or for this.
			c.hangUp()
		}
	default:
		return fmt.Errorf("%.40q is not supported under srun; start the program with mpirun", request["cmd"]+request["mcmd"])
	}
	return nil
}

// processMapping lists blocks of (first node, nodes, consecutive ranks on each) in the order of the ranks.
func processMapping(nodeOf []int) string {
	var blocks [][3]int
	for len(nodeOf) > 0 {
		node := nodeOf[0]
		run := 1
		for run < len(nodeOf) && nodeOf[run] == node {
			run++
		}
		if last := len(blocks) - 1; last >= 0 && blocks[last][2] == run && blocks[last][0]+blocks[last][1] == node {
			blocks[last][1]++
		} else {
			blocks = append(blocks, [3]int{node, 1, run})
		}
		nodeOf = nodeOf[run:]
	}
	text := []byte("(vector")
	for _, b := range blocks {
		text = fmt.Appendf(text, ",(%d,%d,%d)", b[0], b[1], b[2])
	}
	return string(text) + ")"
}
