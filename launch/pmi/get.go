package pmi

import (
	"bytes"
	"slices"
	"time"
)

const (
	// lateKeyWait is how long a get with no timeout waits for a key that its rank has left out of its commits so far.
	// Most likely the key never comes, as with that of a network which the rank's node lacks.
	lateKeyWait = 2 * time.Second
	// askAgainAfter is how often another node is asked for such a key.
	askAgainAfter = 100 * time.Millisecond
)

// lookup is a get that waits for a rank's data.
type lookup struct {
	client  *client
	rank    int
	key     string // Empty for any.
	refresh bool   // What this node has of a remote rank is not enough.
	timeout time.Duration
	answer  func(status int32)
	timer   *time.Timer
}

// hasKey looks for a key's encoded name, since values have too many types to be skipped.
// If some value happens to hold the name, a get is only answered sooner.
func hasKey(data []byte, key string) bool {
	var name encoder
	name.field().text(key)
	return key == "" || bytes.Contains(data, name.data)
}

// look answers a lookup as soon as it can.
func (s *Server) look(l *lookup) error {
	if l.client.owed >= maxOwed || len(s.lookups[l.rank]) >= maxRounds {
		return errTooManyWaits
	}
	l.client.owed++
	s.lookups[l.rank] = append(s.lookups[l.rank], l)
	if l.timeout > 0 {
		l.timer = s.after(l.timeout, func() { s.finish(l, statusTimeout) })
	}
	if l.refresh && s.ranks[l.rank] == nil {
		s.boundWait(l)
	} else if s.review(l) {
		return nil
	}
	s.ask(l.rank)
	return nil
}

// review reports whether it has answered the lookup.
func (s *Server) review(l *lookup) bool {
	data, committed := s.dataOf(l.rank)
	local := s.ranks[l.rank]
	switch {
	case committed && hasKey(data, l.key):
		s.finish(l, statusSuccess)
		return true
	case local != nil && local.exit != nil:
		s.finish(l, statusNotFound)
		return true
	case committed || l.refresh:
		s.boundWait(l)
	}
	return false
}

func (s *Server) boundWait(l *lookup) {
	if l.timer == nil {
		l.timer = s.after(lateKeyWait, func() { s.finish(l, s.statusNow(l.rank)) })
	}
}

// statusNow is the answer to a get that waits no longer. With success it has all of the data, and the client looks.
func (s *Server) statusNow(number int) int32 {
	if data, _ := s.dataOf(number); len(data) > 0 {
		return statusSuccess
	}
	return statusNotFound
}

// reviewLookups follows any news of a rank.
func (s *Server) reviewLookups(number int) {
	for _, l := range slices.Clone(s.lookups[number]) {
		s.review(l)
	}
	if len(s.lookups[number]) > 0 && s.ranks[number] == nil && !s.asked[number] {
		s.asked[number] = true
		s.after(askAgainAfter, func() {
			delete(s.asked, number)
			s.ask(number)
		})
	}
}

// ask sends for a remote rank's data, if anyone waits for it.
func (s *Server) ask(number int) {
	if len(s.lookups[number]) > 0 && s.ranks[number] == nil && !s.asked[number] {
		s.asked[number] = true
		s.config.Send(Message{Want: &number})
	}
}

// finish does nothing for a lookup that has been answered.
func (s *Server) finish(l *lookup, status int32) {
	at := slices.Index(s.lookups[l.rank], l)
	if at < 0 {
		return
	}
	s.lookups[l.rank] = slices.Delete(s.lookups[l.rank], at, at+1)
	if len(s.lookups[l.rank]) == 0 {
		delete(s.lookups, l.rank)
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.client.owed--
	l.answer(status)
}
