package topology

import "cmp"

// GPUID names a card in a way that outlasts its place in the node's list, which shifts when another card comes or goes.
// The zero value names no card.
type GPUID struct {
	UUID    string `json:"uuid,omitzero"`
	Address string `json:"address,omitzero"`
	Path    string `json:"path,omitzero"`
	// Repeat is how many cards before it in the list have the same description, as pretend cards may.
	Repeat int `json:"repeat,omitzero"`
}

// IdentifyGPU names the card at an index of a node's list.
func IdentifyGPU(gpus []GPU, index int) GPUID {
	card := gpus[index]
	id := GPUID{UUID: card.UUID, Address: card.Address, Path: card.Path}
	for _, earlier := range gpus[:index] {
		if earlier.UUID == card.UUID && earlier.Address == card.Address && earlier.Path == card.Path {
			id.Repeat++
		}
	}
	return id
}

// evidence is how sure it is that two descriptions are of one card. More is surer.
type evidence int

const (
	differentCard evidence = iota
	samePath
	sameAddress
	sameUUID
)

// compare goes by the best name that both sides have. A card has no UUID until its first use after a boot, and one
// that the settings list but the machine lacks has only a path.
func (id GPUID) compare(card *GPU) evidence {
	switch {
	case id.UUID != "" && card.UUID != "":
		if id.UUID == card.UUID {
			return sameUUID
		}
	case id.Address != "" && card.Address != "":
		if id.Address == card.Address {
			return sameAddress
		}
	case id.Path == card.Path:
		return samePath
	}
	return differentCard
}

// Find returns the card's index in a node's list, or -1 if it is not there.
func (id GPUID) Find(gpus []GPU) int {
	best := differentCard
	for i := range gpus {
		best = max(best, id.compare(&gpus[i]))
	}
	if best == differentCard {
		return -1
	}
	skip := id.Repeat
	for i := range gpus {
		if id.compare(&gpus[i]) != best {
			continue
		}
		if skip == 0 {
			return i
		}
		skip--
	}
	return -1
}

// Updated takes in a later description of the same card, and keeps the names that the later one lacks.
func (id GPUID) Updated(later GPUID) GPUID {
	later.UUID = cmp.Or(later.UUID, id.UUID)
	later.Address = cmp.Or(later.Address, id.Address)
	return later
}
