package contract

import "skerry/job"

// HeldMemory is what files in /dev/shm hold of a node outside its running jobs. It is zero if that is little.
type HeldMemory struct {
	Bytes job.Bytes `json:"bytes,omitzero"`
	// Files has the largest few.
	Files []HeldFile `json:"files,omitzero"`
}

// HeldFile is a file, or one user's files beneath a directory. Every user of the node can see its path.
type HeldFile struct {
	Path  string    `json:"path"`
	User  string    `json:"user"`
	Bytes job.Bytes `json:"bytes"`
}
