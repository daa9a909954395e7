package api

// Membership is the cluster as one daemon sees it.
type Membership struct {
	Cluster string   `json:"cluster"`
	Self    string   `json:"self"`
	Leader  string   `json:"leader"` // Empty unless a majority confirms one just now, and can store entries.
	Voters  []string `json:"voters"`
	Stalled []string `json:"stalled,omitzero"` // The voters that take no entries from the leader.
	Members []Member `json:"members"`
	// ConfigFile and StateDir are this daemon's own. ConfigFile is empty unless it was given --config.
	ConfigFile string `json:"config_file,omitzero"`
	StateDir   string `json:"state_dir,omitzero"`
	// Waiting says in words what the cluster lacks, such as a founder or a majority.
	Waiting string `json:"waiting,omitzero"`
	// Problems is what an admin should look at, even while the cluster serves.
	Problems []string `json:"problems,omitzero"`
}

// Member is a daemon that gossip knows of.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address,omitzero"`
	Version string `json:"version,omitzero"`
	Alive   bool   `json:"alive"`
}
