package slurm

import (
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

type nodeQuery struct {
	listingQuery
	partitions, nodes, states                                       []string
	byNode, summary, reasons, exact, dead, responding, reservations bool
}

func sinfoOptions() option.Table[nodeQuery] {
	type q = nodeQuery
	return append(listingOptions("SINFO", func(q *q) *listingQuery { return &q.listingQuery }),
		listOption("-p --partition=NAMES $SINFO_PARTITION", "Only these partitions.", func(q *q) *[]string { return &q.partitions }),
		appendOption("-n --nodes=HOSTS", "Only these nodes.", parseHosts, func(q *q) *[]string { return &q.nodes }),
		appendOption("-t --states=STATES", "Only nodes in these states, such as idle,mix or idle&drain; ~ before a state negates it.", parseNodeStates, func(q *q) *[]string { return &q.states }),
		option.Flag("-N --Node", "Give each node its own line in each partition.", func(q *q) *bool { return &q.byNode }),
		option.Flag("-s --summarize", "Give each partition one line.", func(q *q) *bool { return &q.summary }),
		option.Flag("-R --list-reasons", "List the nodes that are down or drained, with the reasons.", func(q *q) *bool { return &q.reasons }),
		option.Flag("-e --exact", "Keep nodes of different sizes on different lines.", func(q *q) *bool { return &q.exact }),
		option.Flag("-d --dead", "Only nodes that do not answer.", func(q *q) *bool { return &q.dead }),
		option.Flag("-r --responding", "Only nodes that answer.", func(q *q) *bool { return &q.responding }),
		option.Flag("-T --reservation", "List reservations instead.", func(q *q) *bool { return &q.reservations }),
		option.Parsed("-i --iterate=SECONDS", "Repeat at this interval.", parseCount, func(q *q) *int { return &q.interval }),
		option.Ignore[q]("-a --all", "No partition is hidden."),
		option.Ignore[q]("--hide", "No partition is hidden."),
		option.Ignore[q]("-F --future", "A node is listed once it has joined."),
		option.Ignore[q]("--noconvert", "Memory is always in MiB."),
	)
}

func sinfoDetails() string { return listFields("Fields", nodeFields()) }

func parseNodeStates(text string) ([]string, error) {
	states := splitList(strings.ToLower(text))
	for _, state := range states {
		for word := range strings.SplitSeq(state, "&") {
			if _, known := (nodeState{}).is(strings.TrimPrefix(word, "~")); !known {
				return nil, fmt.Errorf("%.40q is not a node state; write idle, mix, alloc, drain, down, maint, resv or comp", word)
			}
		}
	}
	return states, nil
}

func sinfo(c *call) error {
	var q nodeQuery
	operands, err := readOptions(c, sinfoOptions(), &q)
	if err == nil {
		err = noOperands(operands)
	}
	if err == nil {
		_, err = c.checkClusters(q.clusters)
	}
	if err != nil {
		return err
	}
	format, sort := q.defaults()
	layout, order, err := chooseLayout(c, nodeFields(), &q.listingQuery, format, sort)
	if err != nil {
		return err
	}
	return c.repeat(q.interval, func() error {
		cluster, err := api.Cluster.Do(c.ctx, c.client, api.None{})
		if err != nil {
			return loadError("partitions", err)
		}
		v := c.newView(cluster.Now)
		v.cluster = cluster.Settings.Cluster
		q.preamble(c, v)
		if q.reservations {
			return listReservations(c, v, cluster.Reservations, !q.noHeader)
		}
		q.nodes = spellingOf(&cluster).Respell(q.nodes)
		groups := q.groups(&cluster, v, layout)
		order.Sort(groups)
		layout.Print(c.out, groups, !q.noHeader)
		return nil
	})
}

// defaults also fills in the states.
func (q *nodeQuery) defaults() (format, sort string) {
	if q.reasons && len(q.states) == 0 {
		q.states = []string{"down", "drain"}
	}
	switch {
	case q.summary:
		return "%#P %.5a %.10l %.16F %N", "P"
	case q.byNode && q.long:
		return "%#9N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E", "N"
	case q.byNode:
		return "%#9N %.6D %.#P %6t", "N"
	case q.reasons && q.long:
		return "%20E %12U %19H %6t %N", "N"
	case q.reasons:
		return "%20E %9u %19H %N", "N"
	case q.long:
		return "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N", "P,-t"
	}
	return "%#P %.5a %.10l %.6D %.6t %N", "P,-t"
}

// nodeGroup is one line of sinfo: nodes that agree in every column that is not summed.
type nodeGroup struct {
	*view
	partition *sched.Partition
	position  int // Of the partition, in the settings.
	members   []member
}

type member struct {
	*api.Node
	state nodeState
}

func (q *nodeQuery) picks(m member) bool {
	inState := slices.ContainsFunc(q.states, func(state string) bool {
		return !slices.ContainsFunc(strings.Split(state, "&"), func(word string) bool {
			word, negated := strings.CutPrefix(word, "~")
			fits, _ := m.state.is(word)
			return fits == negated
		})
	})
	return allows(q.nodes, m.Name) && (inState || len(q.states) == 0) && (m.Silent || !q.dead) && (!m.Silent || !q.responding)
}

func (q *nodeQuery) groups(cluster *api.ClusterView, v *view, layout *column.Layout[*nodeGroup]) []*nodeGroup {
	var groups []*nodeGroup
	byKey := map[string]*nodeGroup{}
	seen := map[[2]string]bool{}
	for position := range cluster.Settings.Policy.Partitions {
		partition := &cluster.Settings.Policy.Partitions[position]
		empty := true
		if !allows(q.partitions, partition.Name) {
			continue
		}
		for i := range cluster.Nodes {
			m := member{&cluster.Nodes[i], stateOf(&cluster.Nodes[i], cluster.Reservations)}
			if !slices.Contains(m.Partitions, partition.Name) || !q.picks(m) {
				continue
			}
			alone := &nodeGroup{v, partition, position, []member{m}}
			key := q.key(alone, layout)
			switch group := byKey[key]; {
			case group == nil:
				byKey[key] = alone
				groups = append(groups, alone)
			case !seen[[2]string{key, m.Name}]:
				group.members = append(group.members, m)
			}
			empty = false
			seen[[2]string{key, m.Name}] = true
		}
		if empty && !q.byNode && !q.reasons && (layout.Has("Partition") || layout.Has("PartitionName")) {
			groups = append(groups, &nodeGroup{view: v, partition: partition, position: position})
		}
	}
	return groups
}

// key is equal for nodes that may share a line.
func (q *nodeQuery) key(alone *nodeGroup, layout *column.Layout[*nodeGroup]) string {
	if q.byNode {
		return alone.members[0].Name + "\x00" + alone.partition.Name
	}
	var key strings.Builder
	for _, c := range layout.Columns {
		if !slices.Contains(summedFields(), c.Name) && (q.exact || !slices.Contains(rangedFields(), c.Name)) {
			key.WriteString(c.Text(alone) + "\x00")
		}
	}
	return key.String()
}

func reservationState(r *job.Reservation, v *view) string {
	if v.now.Before(r.Start) || !v.now.Before(r.End) {
		return "INACTIVE"
	}
	return "ACTIVE"
}

const noReservations = "No reservations in the system"

func listReservations(c *call, v *view, reservations []job.Reservation, header bool) error {
	if len(reservations) == 0 {
		_, err := fmt.Fprintln(c.out, noReservations)
		return err
	}
	column.Fields[job.Reservation]{
		{Letter: 'n', Name: "RESV_NAME", Text: func(r job.Reservation) string { return r.Name }},
		{Letter: 't', Name: "STATE", Text: func(r job.Reservation) string { return reservationState(&r, v) }},
		{Letter: 's', Name: "START_TIME", Text: func(r job.Reservation) string { return v.moment(r.Start, "Unknown") }},
		{Letter: 'e', Name: "END_TIME", Text: func(r job.Reservation) string { return v.moment(r.End, "Unknown") }},
		{Letter: 'd', Name: "DURATION", Text: func(r job.Reservation) string { return clock(r.End.Sub(r.Start)) }},
		{Letter: 'N', Name: "NODELIST", Text: func(r job.Reservation) string { return topology.Compress(r.Nodes) }},
	}.Letters("%#n  %.8t  %.19s  %.19e  %.11d  %N").Print(c.out, reservations, header)
	return nil
}
