package query

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/job"
	"skerry/node/api"
)

// Cluster asks for the cluster's nodes, reservations and settings.
func Cluster(inv *command.Invocation) (api.ClusterView, error) {
	cluster, err := api.Cluster.Do(inv.Ctx, inv.Client, api.None{})
	return cluster, LoadError("node", err)
}

// CheckClusters refuses a --clusters that does not take in this cluster.
// It returns the cluster's name, or "" if the option was not given, which costs no call.
func CheckClusters(inv *command.Invocation, names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	members, err := api.Members.Do(inv.Ctx, inv.Client, api.None{})
	if err != nil {
		return "", LoadError("jobs", err)
	}
	meansThisCluster := func(name string) bool {
		return name == "all" || name == "-1" || strings.EqualFold(name, members.Cluster)
	}
	if !slices.ContainsFunc(names, meansThisCluster) {
		return "", fmt.Errorf("--clusters: no cluster is named %.40q; this one is %q", names[0], members.Cluster)
	}
	return members.Cluster, nil
}

// NewFormatter makes the formatter for an answer that the cluster gave at the time now.
func NewFormatter(inv *command.Invocation, now time.Time) *format.Formatter {
	loadCluster := func() *api.ClusterView {
		cluster, _ := Cluster(inv) // A listing can do without it.
		return &cluster
	}
	return &format.Formatter{
		Now:              now.In(inv.Now.Location()),
		TimeFormat:       timeFormat(inv),
		MaxIndexesLength: maxIndexesLength(inv),
		LoadCluster:      sync.OnceValue(loadCluster),
	}
}

// timeFormat is $SLURM_TIME_FORMAT, unless that is too long to be repeated for every time in a listing.
func timeFormat(inv *command.Invocation) string {
	const maxLength = 256
	pattern := inv.Getenv("SLURM_TIME_FORMAT")
	if len(pattern) > maxLength {
		inv.Warnf("SLURM_TIME_FORMAT is over the limit of %d bytes, so it is ignored; shorten it", maxLength)
		return ""
	}
	return pattern
}

// maxIndexesLength is $SLURM_BITSTR_LEN, where zero means no limit. The default is far above Slurm's 64, since a
// program that reads a list which was cut loses track of elements.
func maxIndexesLength(inv *command.Invocation) int {
	const defaultLength = 1024
	length, err := strconv.Atoi(inv.Getenv("SLURM_BITSTR_LEN"))
	if err != nil || length < 0 {
		return defaultLength
	}
	return length
}

// Capacity names the nodes that pass a test, and sums what they offer.
func Capacity(nodes []api.Node, passes func(*api.Node) bool) (names []string, total job.Amount) {
	for i := range nodes {
		n := &nodes[i]
		if !passes(n) {
			continue
		}
		names = append(names, n.Name)
		total.Nodes++
		total.CPUs += n.CPUs
		total.GPUs += len(n.GPUs)
		total.Memory += n.Memory
	}
	return names, total
}
