package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// booking is a reservation as its keys are read.
type booking struct {
	api.ReservationChange
	cluster  *api.ClusterView
	now      time.Time
	duration time.Duration
	allNodes bool
}

// openEnded is the length of a reservation with Duration=UNLIMITED, as in Slurm.
const openEnded = 365 * 24 * time.Hour

func reservationKeys() []key[booking] {
	list := func(names string, parse func(string) ([]string, error), field func(*job.Reservation) *[]string) key[booking] {
		return key[booking]{names, func(b *booking, text string) error { return editList(field(&b.Reservation), text, parse) }}
	}
	return []key[booking]{
		valueKey("ReservationName", asText, func(b *booking) *string { return &b.Reservation.Name }),
		{"StartTime", func(b *booking, text string) (err error) {
			b.Reservation.Start, err = ParseTime(text, b.now, false)
			return err
		}},
		{"EndTime", func(b *booking, text string) (err error) {
			b.Reservation.End, err = ParseTime(text, b.now, false)
			b.duration = 0
			return err
		}},
		{"Duration", setDuration},
		{"Nodes", func(b *booking, text string) error {
			b.allNodes = strings.EqualFold(text, "ALL")
			if b.allNodes {
				return nil
			}
			return editList(&b.Reservation.Nodes, text, func(list string) ([]string, error) {
				names, err := topology.Expand(list)
				return spellingOf(b.cluster).Respell(names), err
			})
		}},
		{"NodeCnt NodeCount", func(b *booking, text string) (err error) {
			b.NodeCount, err = parseCount(text)
			b.Reservation.Nodes = nil
			return err
		}},
		valueKey("PartitionName", asText, func(b *booking) *string { return &b.Partition }),
		list("Users", asList, func(r *job.Reservation) *[]string { return &r.Users }),
		list("Groups", asList, func(r *job.Reservation) *[]string { return &r.Groups }),
		{"Flags", setReservationFlags},
	}
}

// editList replaces a list or, after a + or a -, adds to it or takes from it.
func editList(list *[]string, text string, parse func(string) ([]string, error)) error {
	items, err := parse(strings.NewReplacer(",+", ",", ",-", ",").Replace(strings.TrimLeft(text, "+-")))
	switch {
	case strings.HasPrefix(text, "+"):
		*list = distinct(append(*list, items...))
	case strings.HasPrefix(text, "-"):
		*list = slices.DeleteFunc(*list, func(item string) bool { return slices.Contains(items, item) })
	default:
		*list = distinct(items)
	}
	return err
}

func setDuration(b *booking, text string) error {
	d, err := parseLimit(strings.TrimLeft(text, "+-"))
	switch {
	case d == job.Unlimited:
		b.duration = openEnded
	case strings.HasPrefix(text, "+"):
		b.duration += d
	case strings.HasPrefix(text, "-"):
		b.duration -= d
	default:
		b.duration = d
	}
	return err
}

func setReservationFlags(b *booking, text string) error {
	for _, flag := range splitList(strings.ToUpper(text)) {
		on := !strings.HasPrefix(text, "-") && flag[0] != '-'
		flag = strings.TrimLeft(flag, "+-")
		switch flag {
		case "MAINT", "MAINTENANCE":
			b.Reservation.Maintenance = on
		case "IGNORE_JOBS":
			b.IgnoreJobs = on
		case "SPEC_NODES", "STATIC_ALLOC", "ALL_NODES", "PART_NODES": // A reservation's nodes never change by themselves.
		default:
			return fmt.Errorf("%.40q is not supported; the flags are MAINT and IGNORE_JOBS", flag)
		}
	}
	return nil
}

func (s *control) createReservation(args []string) error {
	cluster, err := s.loadCluster()
	if err != nil {
		return err
	}
	name, err := s.book(&booking{cluster: &cluster, now: s.now}, args)
	if err != nil {
		return err
	}
	return s.announce("Reservation created: " + name)
}

func (s *control) updateReservation(args []string) error {
	cluster, err := s.loadCluster()
	if err != nil {
		return err
	}
	named := &booking{cluster: &cluster, now: s.now}
	if err := applyKeys(named, reservationKeys(), args); err != nil {
		return err
	}
	at := slices.IndexFunc(cluster.Reservations, func(r job.Reservation) bool { return r.Name == named.Reservation.Name })
	if at < 0 {
		return fmt.Errorf("no reservation is named %.40q; scontrol show reservations lists them", named.Reservation.Name)
	}
	old := cluster.Reservations[at]
	b := &booking{ReservationChange: api.ReservationChange{Reservation: old, Replace: true}, cluster: &cluster, now: s.now, duration: old.End.Sub(old.Start)}
	if _, err := s.book(b, args); err != nil {
		return err
	}
	return s.announce("Reservation updated.")
}

func (s *control) book(b *booking, args []string) (name string, err error) {
	if err := applyKeys(b, reservationKeys(), args); err != nil {
		return "", err
	}
	r := &b.Reservation
	if b.duration != 0 {
		r.End = r.Start.Add(b.duration)
	}
	if b.allNodes || len(r.Nodes)+b.NodeCount == 0 && b.Partition != "" {
		r.Nodes, _ = capacity(b.cluster.Nodes, func(n *api.Node) bool {
			return n.CPUs > 0 && (b.Partition == "" || slices.Contains(n.Partitions, b.Partition))
		})
	}
	switch {
	case r.Start.IsZero():
		return "", errors.New("a reservation needs a StartTime, such as now")
	case !r.End.After(r.Start):
		return "", errors.New("a reservation needs a Duration, or an EndTime after its StartTime")
	case !inCalendar(r.End):
		return "", errors.New("the reservation would end after the year 9999; shorten its Duration")
	case len(r.Nodes)+b.NodeCount == 0:
		return "", errors.New("a reservation needs Nodes or a NodeCnt")
	case len(r.Users)+len(r.Groups) == 0 && !r.Maintenance:
		return "", errors.New("a reservation needs Users, Groups or Flags=MAINT")
	}
	name, err = api.Reserve.Do(s.ctx, s.client, b.ReservationChange)
	return name, contactError(err)
}
