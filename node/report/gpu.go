package report

import (
	"slices"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/topology"
)

// Card is one GPU, as `skerry status` and the web page show it. Its sizes are in bytes.
type Card struct {
	Index int    `json:"index"`
	Model string `json:"model"`
	// State is free, shared, held or drained.
	State string `json:"state"`
	// Memory is zero if it is not known.
	Memory int64 `json:"memory"`
	// Free is what neither a job has booked nor a process outside jobs uses.
	Free int64 `json:"free"`
	// Used and Load, a percentage, are what the node last read. They are absent if it cannot.
	Used *int64 `json:"used,omitzero"`
	Load *int   `json:"load,omitzero"`
	// WholeOnly says why it offers no shares.
	WholeOnly string   `json:"whole_only,omitzero"`
	Jobs      []job.ID `json:"jobs"`
	// Uses has those of Jobs that the node has read so far.
	Uses []CardUse `json:"uses,omitzero"`
}

// CardUse is what one job is doing on a card.
type CardUse struct {
	Job job.ID `json:"job"`
	// Load is the card's percentage while the job has a process there.
	Load       int       `json:"load"`
	PeakMemory job.Bytes `json:"peak_memory"`
	Idle       float64   `json:"idle_seconds"`
}

// These are the values of Card.State.
const (
	cardFree    = "free"
	cardShared  = "shared"
	cardHeld    = "held"
	cardDrained = "drained"
)

// cardsOf describes the GPUs that a node offers.
func cardsOf(n *api.Node) (cards []Card) {
	for index, gpu := range n.GPUs {
		state := gpuState(n, index)
		card := Card{
			Index:  index,
			Model:  gpu.Model,
			State:  cardState(n, index),
			Memory: int64(gpu.Memory),
			Load:   state.Status.Load,
			Jobs:   nonNilCopy(state.Jobs),
		}
		card.WholeOnly, _ = whyNoShares(gpu, &state.Status)
		if card.State == cardFree || card.State == cardShared {
			card.Free = int64(max(0, gpu.Memory-state.Shared-state.Status.OutsideMemory))
		}
		if state.Status.Read {
			card.Used = new(int64(state.Status.Used))
		}
		for _, use := range state.Status.Runs {
			card.Uses = append(card.Uses, CardUse{
				Job:        use.Run.Job,
				Load:       use.Load,
				PeakMemory: use.PeakMemory,
				Idle:       use.Idle.Seconds(),
			})
		}
		cards = append(cards, card)
	}
	return cards
}

// gpuState is zero if the leader is of the first release.
func gpuState(n *api.Node, index int) api.GPUState {
	if index >= len(n.GPUStates) {
		return api.GPUState{}
	}
	return n.GPUStates[index]
}

func cardState(n *api.Node, index int) string {
	switch {
	case slices.Contains(n.OffGPUs, index):
		return cardDrained
	case gpuState(n, index).Shared > 0:
		return cardShared
	case slices.Contains(n.UsedGPUs, index):
		return cardHeld
	}
	return cardFree
}

// whyNoShares is empty for a card that offers them. The remedy is empty too if the admin has chosen so.
func whyNoShares(gpu topology.GPU, status *contract.GPUStatus) (why, remedy string) {
	const noShares = "; to give its cards only whole, set gpu_sharing = false"
	switch {
	case gpu.WholeOnly == topology.SharingOff:
		return "sharing is off", ""
	case gpu.WholeOnly == topology.OneProcess:
		return "its compute mode admits one process at a time", "run `nvidia-smi -c DEFAULT` there" + noShares
	case !gpu.Shareable() || status.Unread != "":
		why = "its memory cannot be read by process"
		if status.Unread != "" {
			why += " (" + status.Unread + ")"
		}
		if gpu.Vendor == topology.AMD {
			return why, "the daemon must see /sys/class/kfd and the machine's processes" + noShares
		}
		return why, "`nvidia-smi --query-compute-apps=pid,used_memory --format=csv` must work for the daemon" + noShares
	}
	return "", ""
}
