package pmi

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// describeJob is what every PMIx rank asks first.
func (s *Server) describeJob() ([]byte, error) {
	c := &s.config
	s.mu.Lock()
	s.madeDir = true
	s.mu.Unlock()
	if err := c.AsUser(func() error { return os.MkdirAll(c.Dir, 0o700) }); err != nil {
		return nil, err
	}
	var nodes []string
	for _, share := range c.Allocs {
		nodes = append(nodes, share.Node)
	}
	peers := c.Allocs[c.Node].Ranks

	var e encoder
	e.field().text(c.Name)
	for _, key := range []string{"pmix.job.size", "pmix.univ.size", "pmix.max.size"} {
		e.key(key, typeUint32).u32(uint32(s.size))
	}
	e.key("pmix.num.nodes", typeUint32).u32(uint32(len(c.Allocs)))
	e.key("pmix.nlist", typeString).text(strings.Join(nodes, ","))
	e.key("pmix.anlmap", typeString).text(s.mapping())
	e.key("pmix.local.size", typeUint32).u32(uint32(len(peers)))
	e.key("pmix.lpeers", typeString).text(joinRanks(peers))
	e.key("pmix.tmpdir", typeString).text(c.Dir)
	e.key("pmix.nsdir", typeString).text(c.Dir)
	e.key("pmix.tdir.rmclean", typeBool)
	e.data = append(e.data, 1)
	s.describeNodes(&e)
	s.describeRanks(&e)
	return e.data, nil
}

// describeNodes gives what PMIx_Resolve_peers needs.
func (s *Server) describeNodes(e *encoder) {
	for node, share := range s.config.Allocs {
		e.key("pmix.node.arr", typeArray).infoArray(4)
		e.info("pmix.hname", typeString).text(share.Node)
		e.info("pmix.nodeid", typeUint32).u32(uint32(node))
		e.info("pmix.local.size", typeUint32).u32(uint32(len(share.Ranks)))
		e.info("pmix.lpeers", typeString).text(joinRanks(share.Ranks))
	}
}

func (s *Server) describeRanks(e *encoder) {
	var own encoder
	for number, node := range s.nodeOf() {
		share := &s.config.Allocs[node]
		local, _ := slices.BinarySearch(share.Ranks, number)
		own.data = own.data[:0]
		own.field().u32(uint32(number))
		own.key("pmix.lrank", typeUint16).u16(uint16(local))
		own.key("pmix.nrank", typeUint16).u16(uint16(local))
		own.key("pmix.appnum", typeUint32).u32(0)
		own.key("pmix.nodeid", typeUint32).u32(uint32(node))
		own.key("pmix.hname", typeString).text(share.Node)
		e.key("pmix.pblob", typeBlob).blob(own.data)
	}
}

func joinRanks(ranks []int) string {
	var words []string
	for _, number := range ranks {
		words = append(words, strconv.Itoa(number))
	}
	return strings.Join(words, ",")
}
