package pmi

// The first thing that a PMIx rank asks for is its "job info": the layout of the step, which PMIx calls a job.
// The keys are those of the PMIx standard's reserved attributes.

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// prepareJobInfo creates the directory that the job info names, and encodes the job info, which is the same for every
// rank on the node. It may wait for the user's file system, so the caller must not hold s.mu.
func (s *Server) prepareJobInfo() ([]byte, error) {
	s.mu.Lock()
	s.files.dirCreated = true
	s.mu.Unlock()
	if err := s.config.AsUser(func() error { return os.MkdirAll(s.config.Dir, 0o700) }); err != nil {
		return nil, err
	}
	var e encoder
	e.field().text(s.config.Name)
	s.encodeStep(&e)
	s.encodeNodes(&e)
	s.encodeRanks(&e)
	return e.data, nil
}

func (s *Server) encodeStep(e *encoder) {
	var nodeNames []string
	for _, alloc := range s.config.Allocs {
		nodeNames = append(nodeNames, alloc.Node)
	}
	localRanks := s.localAlloc().Ranks

	for _, key := range []string{"pmix.job.size", "pmix.univ.size", "pmix.max.size"} {
		e.key(key, typeUint32).uint32(uint32(s.size))
	}
	e.key("pmix.num.nodes", typeUint32).uint32(uint32(len(nodeNames)))
	e.key("pmix.nlist", typeString).text(strings.Join(nodeNames, ","))
	e.key("pmix.anlmap", typeString).text(s.processMapping())
	e.key("pmix.local.size", typeUint32).uint32(uint32(len(localRanks)))
	e.key("pmix.lpeers", typeString).text(joinRanks(localRanks))
	e.key("pmix.tmpdir", typeString).text(s.config.Dir)
	e.key("pmix.nsdir", typeString).text(s.config.Dir)
	e.key("pmix.tdir.rmclean", typeBool).uint8(1) // This promises that the launcher removes that directory.
}

// encodeNodes lists the ranks of each node, which PMIx_Resolve_peers needs.
func (s *Server) encodeNodes(e *encoder) {
	const attributesPerNode = 4
	for node, alloc := range s.config.Allocs {
		e.key("pmix.node.arr", typeArray).infoArray(attributesPerNode)
		e.info("pmix.hname", typeString).text(alloc.Node)
		e.info("pmix.nodeid", typeUint32).uint32(uint32(node))
		e.info("pmix.local.size", typeUint32).uint32(uint32(len(alloc.Ranks)))
		e.info("pmix.lpeers", typeString).text(joinRanks(alloc.Ranks))
	}
}

// encodeRanks adds a blob for each rank of the step, which says where it runs.
func (s *Server) encodeRanks(e *encoder) {
	var blob encoder
	for rank, node := range s.nodeOfRank() {
		alloc := &s.config.Allocs[node]
		localID, _ := slices.BinarySearch(alloc.Ranks, rank)
		blob.data = blob.data[:0]
		blob.field().uint32(uint32(rank))
		blob.key("pmix.lrank", typeUint16).uint16(uint16(localID))
		blob.key("pmix.nrank", typeUint16).uint16(uint16(localID))
		blob.key("pmix.appnum", typeUint32).uint32(0)
		blob.key("pmix.nodeid", typeUint32).uint32(uint32(node))
		blob.key("pmix.hname", typeString).text(alloc.Node)
		e.key("pmix.pblob", typeBlob).blob(blob.data)
	}
}

func joinRanks(ranks []int) string {
	var numbers []string
	for _, rank := range ranks {
		numbers = append(numbers, strconv.Itoa(rank))
	}
	return strings.Join(numbers, ",")
}
