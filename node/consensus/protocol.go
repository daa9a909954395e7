package consensus

// These are the protocols of this package's streams, on the bus.
const (
	raftProtocol    = "raft"    // It carries raft's own requests. See package localraft.
	hubProtocol     = "hub"     // The leader sends its clusterInfo, and the stream then carries NATS.
	callProtocol    = "cluster" // It carries one request and its reply. See calls.go.
	summaryProtocol = "meet"    // Nodes of two clusters swap summaries. See otherclusters.go.
)

// These are the subjects of this package's messages, through the leader's hub.
const (
	infoSubject    = "cluster.view"    // The leader publishes its clusterInfo when that changes.
	forgetSubject  = "cluster.forget"  // The leader publishes the name of a node that was removed.
	refreshSubject = "cluster.refresh" // A node asks for the clusterInfo.
	lookupSubject  = "cluster.lookup"  // A node sends a name, and gets that node's bus.Peer.
)

// confirmRequest, sent to refreshSubject, has the leader reply only once a majority has confirmed it.
const confirmRequest = "confirm"

// maxFrameSize bounds each request and reply on this package's streams.
const maxFrameSize = 64 << 10
