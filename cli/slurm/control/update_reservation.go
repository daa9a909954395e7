package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// unlimitedDuration is the length of a reservation with Duration=UNLIMITED, as in Slurm.
const unlimitedDuration = 365 * 24 * time.Hour

// reservationChange is a reservation while its keys are being read. For an update, it starts as the old one.
type reservationChange struct {
	call    api.ReservationChange
	cluster *api.ClusterView
	// duration, unless it is zero, decides the end once the start is known.
	duration time.Duration
	allNodes bool
	// every is how often it repeats, or empty.
	every job.Interval
}

// keys is the table of a reservation's keys. Times such as StartTime=noon count from now.
func (c *reservationChange) keys(now time.Time) option.Keys {
	reservation := &c.call.Reservation
	setEnd := func(text string) (err error) {
		reservation.End, err = parse.FutureTime(now)(text)
		c.duration = 0
		return err
	}
	return option.Keys{
		option.ParsedKey("ReservationName", &reservation.Name, parse.Text),
		option.ParsedKey("StartTime", &reservation.Start, parse.FutureTime(now)),
		option.FuncKey("EndTime", setEnd),
		option.FuncKey("Duration", c.setDuration),
		option.FuncKey("Nodes", c.setNodes),
		option.FuncKey("NodeCnt NodeCount", c.setNodeCount),
		option.ParsedKey("PartitionName", &c.call.Partition, parse.Text),
		option.FuncKey("Users", listEditor(&reservation.Users, parse.List)),
		option.FuncKey("Groups", listEditor(&reservation.Groups, parse.List)),
		option.FuncKey("Accounts", listEditor(&reservation.Accounts, parseAccounts)),
		option.FuncKey("Flags", c.setFlags),
	}
}

func parseAccounts(text string) ([]string, error) { return parse.List(strings.ToLower(text)) }

// listEditor returns a setter that replaces a list or, after a + or a -, adds to it or takes from it.
func listEditor(list *[]string, parseItems parse.Parser[[]string]) option.Setter {
	return func(text string) error {
		// The first sign counts for all the items, though Slurm lets each repeat it: "+ada,+bob".
		unsigned := strings.NewReplacer(",+", ",", ",-", ",").Replace(strings.TrimLeft(text, "+-"))
		items, err := parseItems(unsigned)
		switch {
		case err != nil:
			return err
		case strings.HasPrefix(text, "+"):
			*list = parse.Distinct(append(*list, items...))
		case strings.HasPrefix(text, "-"):
			slices.Sort(items)
			*list = slices.DeleteFunc(*list, func(item string) bool {
				_, isNamed := slices.BinarySearch(items, item)
				return isNamed
			})
		default:
			*list = parse.Distinct(items)
		}
		return nil
	}
}

// setDuration replaces the duration or, after a + or a -, changes it by so much.
func (c *reservationChange) setDuration(text string) error {
	duration, err := parse.TimeLimit(strings.TrimLeft(text, "+-"))
	switch {
	case err != nil:
		return err
	case duration == job.Unlimited:
		c.duration = unlimitedDuration
	case strings.HasPrefix(text, "+"):
		c.duration += duration
	case strings.HasPrefix(text, "-"):
		c.duration -= duration
	default:
		c.duration = duration
	}
	return nil
}

func (c *reservationChange) setNodes(text string) error {
	c.allNodes = strings.EqualFold(text, "ALL")
	if c.allNodes {
		return nil
	}
	parseNodes := func(list string) ([]string, error) {
		names, err := topology.Expand(list)
		return query.Spelling(c.cluster).Respell(names), err
	}
	return listEditor(&c.call.Reservation.Nodes, parseNodes)(text)
}

// setNodeCount leaves it to the cluster to pick the nodes.
func (c *reservationChange) setNodeCount(text string) (err error) {
	c.call.NodeCount, err = parse.Count(text)
	c.call.Reservation.Nodes = nil
	return err
}

// setFlags turns each flag on, or off if it or the whole list starts with a -.
func (c *reservationChange) setFlags(text string) error {
	var intervals []string
	for _, flag := range parse.SplitList(strings.ToUpper(text)) {
		on := !strings.HasPrefix(text, "-") && !strings.HasPrefix(flag, "-")
		name := strings.TrimLeft(flag, "+-")
		switch name {
		case "MAINT", "MAINTENANCE":
			c.call.Reservation.Maintenance = on
		case "IGNORE_JOBS":
			c.call.IgnoreJobs = on
		case string(job.Daily), string(job.Weekday), string(job.Weekly):
			if on {
				intervals = append(intervals, name)
				c.every = job.Interval(name)
			} else if c.every == job.Interval(name) {
				c.every = ""
			}
		case "SPEC_NODES", "STATIC_ALLOC", "ALL_NODES", "PART_NODES":
			// These need no effect, since a reservation's nodes never change by themselves.
		default:
			return fmt.Errorf("%.40q is not supported; the flags are MAINT, IGNORE_JOBS, DAILY, WEEKDAY and WEEKLY",
				name)
		}
	}
	if len(parse.Distinct(intervals)) > 1 {
		return errors.New("give only one of DAILY, WEEKDAY and WEEKLY")
	}
	return nil
}

// finish works out the reservation's end and its nodes, and checks that it is complete.
func (c *reservationChange) finish() error {
	reservation := &c.call.Reservation
	partition := c.call.Partition
	if c.duration != 0 {
		reservation.End = reservation.Start.Add(c.duration)
	}
	wantsWholePartition := partition != "" && !c.hasNodes()
	if c.allNodes || wantsWholePartition {
		reservation.Nodes, _ = query.Capacity(c.cluster.Nodes, func(n *api.Node) bool {
			return n.CPUs > 0 && (partition == "" || slices.Contains(n.Partitions, partition))
		})
	}
	switch {
	case reservation.Start.IsZero():
		return errors.New("a reservation needs a StartTime, such as now")
	case !reservation.End.After(reservation.Start):
		return errors.New("a reservation needs a Duration, or an EndTime after its StartTime")
	case !parse.HasFourDigitYear(reservation.End):
		return errors.New("the reservation would end after the year 9999; shorten its Duration")
	case !c.hasNodes():
		return errors.New("a reservation needs Nodes or a NodeCnt")
	case len(reservation.Users)+len(reservation.Groups)+len(reservation.Accounts) == 0 && !reservation.Maintenance:
		return errors.New("a reservation needs Users, Groups, Accounts or Flags=MAINT")
	}
	return nil
}

// setRepeat has the reservation keep its times in a zone. If those and the interval are as before, so is the zone.
func (c *reservationChange) setRepeat(old job.Reservation, zone *time.Location) {
	r := &c.call.Reservation
	isAsBefore := old.Repeat != nil && old.Repeat.Every == c.every && r.Start.Equal(old.Start) && r.End.Equal(old.End)
	switch {
	case c.every == "":
		r.Repeat = nil
	case !isAsBefore:
		r.Repeat = job.NewRepeat(c.every, r.Start, r.End, zone)
	}
}

func (c *reservationChange) hasNodes() bool {
	return len(c.call.Reservation.Nodes) > 0 || c.call.NodeCount > 0
}

func (s *scontrol) createReservation(args []string) error {
	cluster, err := query.Cluster(s.inv)
	if err != nil {
		return err
	}
	name, err := s.saveReservation(&reservationChange{cluster: &cluster}, args)
	if err != nil {
		return err
	}
	return s.inform("Reservation created: " + name)
}

func (s *scontrol) updateReservation(args []string) error {
	cluster, err := query.Cluster(s.inv)
	if err != nil {
		return err
	}
	// A first reading of the keys finds the name. The second applies them to the reservation of that name.
	first := &reservationChange{cluster: &cluster}
	if err := first.keys(s.inv.Now).Apply(args); err != nil {
		return err
	}
	name := first.call.Reservation.Name
	at := slices.IndexFunc(cluster.Reservations, func(r job.Reservation) bool { return r.Name == name })
	if at < 0 {
		return fmt.Errorf("no reservation is named %.40q; scontrol show reservations lists them", name)
	}
	old := cluster.Reservations[at]
	change := &reservationChange{
		call:     api.ReservationChange{Reservation: old, Replace: true},
		cluster:  &cluster,
		duration: old.End.Sub(old.Start), // A new StartTime then moves the end too.
	}
	if old.Repeat != nil {
		change.every = old.Repeat.Every
	}
	if _, err := s.saveReservation(change, args); err != nil {
		return err
	}
	return s.inform("Reservation updated.")
}

// saveReservation applies keys to a change and sends it. It returns the reservation's name, which the cluster chooses
// if the user did not.
func (s *scontrol) saveReservation(change *reservationChange, args []string) (name string, err error) {
	old := change.call.Reservation
	if err := change.keys(s.inv.Now).Apply(args); err != nil {
		return "", err
	}
	if err := change.finish(); err != nil {
		return "", err
	}
	change.setRepeat(old, s.inv.Now.Location())
	name, err = api.Reserve.Do(s.inv.Ctx, s.inv.Client, change.call)
	return name, query.ContactError(err)
}

func (s *scontrol) deleteReservation(name string) error {
	deletion := api.ReservationChange{Reservation: job.Reservation{Name: name}, Delete: true}
	_, err := api.Reserve.Do(s.inv.Ctx, s.inv.Client, deletion)
	return query.ContactError(err)
}
