package stepio

// This file runs the step's PMI coordinator in srun, and carries its messages to and from the nodes (server_mpi.go).

import (
	"sync"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/pmi"
)

// firstExitDelay is how long the news of the step's first exit waits. When all tasks end together, it is never sent.
const firstExitDelay = 200 * time.Millisecond

// clientMPI is srun's part in starting an MPI program.
type clientMPI struct {
	// mu guards the coordinator. It is held until the coordinator's messages are queued, so each node gets them in the
	// coordinator's order.
	mu          sync.Mutex
	coordinator *pmi.Coordinator

	firstExit sync.Once
}

// handleMPI takes a message from a node's PMI server.
func (c *Client) handleMPI(from int, message pmi.Message) {
	if message.Failure != nil {
		c.emit(Update{Node: from, RankFailure: message.Failure.Cause(c.config.Step)})
		return
	}
	c.mpi.mu.Lock()
	delivery, err := c.mpi.coordinator.Handle(from, message)
	c.deliverMPI(delivery)
	c.mpi.mu.Unlock()
	if err != nil {
		cause := &job.Cause{Kind: job.ByTask, Detail: err.Error(), Exit: &job.Exit{Code: 1}}
		c.emit(Update{Node: from, RankFailure: cause})
	}
}

// deliverMPI queues one of the coordinator's messages for its nodes. The caller must hold c.mpi.mu.
func (c *Client) deliverMPI(delivery pmi.Delivery) {
	if len(delivery.To) == 0 {
		return
	}
	data := wire.Marshal(clientMessage{MPI: &delivery.Message})
	for _, index := range delivery.To {
		c.nodes[index].mux.Post(controlChannel, 0, data)
	}
}

// reportExitToCoordinator tells the nodes that are known to wait for a task that it has exited. Of the step's first
// exit it also tells all nodes, since that rank may never have got as far as MPI_Init, where the others will wait for
// it.
func (c *Client) reportExitToCoordinator(task *TaskExit) {
	c.mpi.mu.Lock()
	c.deliverMPI(c.mpi.coordinator.Exited(task.Rank, task.Exit))
	c.mpi.mu.Unlock()

	c.mpi.firstExit.Do(func() {
		message := &pmi.Message{Exited: &pmi.Failure{Rank: task.Rank, Exit: task.Exit}}
		time.AfterFunc(firstExitDelay, func() {
			c.mpi.mu.Lock()
			defer c.mpi.mu.Unlock()
			c.broadcast(clientMessage{MPI: message})
		})
	})
}
