package liblog

import (
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode"
)

const (
	// repeatInterval is the least time between two logged messages of one kind.
	repeatInterval = time.Minute

	// A transient message is persistent once it has come for persistentAfter, with no gap over maxStreakGap.
	// The gap is longer than the timeout of a request to a dead peer.
	persistentAfter = 10 * time.Second
	maxStreakGap    = 5 * time.Second

	// wordsPerKind is enough to tell the libraries' messages apart, and ends before any text that a packet supplied.
	wordsPerKind = 5
	// maxKinds bounds the memory. Further kinds count as one.
	maxKinds = 256
)

// repeats is the recent history of one kind of message.
type repeats struct {
	streakStart time.Time // Since then, the message has come with no gap over maxStreakGap.
	lastSeen    time.Time
	lastLogged  time.Time
	suppressed  int // This many were left out since lastLogged.
}

func (r *repeats) note(now time.Time) {
	if now.Sub(r.lastSeen) > maxStreakGap {
		r.streakStart = now
	}
	r.lastSeen = now
}

func (r *repeats) persistent() bool { return r.lastSeen.Sub(r.streakStart) >= persistentAfter }

// allow reports whether the message may be logged now, and if so, how many before it were not.
func (r *repeats) allow(now time.Time) (suppressed int, allowed bool) {
	if now.Sub(r.lastLogged) < repeatInterval {
		r.suppressed++
		return 0, false
	}
	suppressed = r.suppressed
	r.suppressed = 0
	r.lastLogged = now
	return suppressed, true
}

// repeatsOf finds or begins the history of a kind. The caller holds l.mu.
func (l *Logger) repeatsOf(kind string, now time.Time) *repeats {
	if r, known := l.repeats[kind]; known {
		return r
	}
	if len(l.repeats) >= maxKinds {
		maps.DeleteFunc(l.repeats, func(_ string, r *repeats) bool { return now.Sub(r.lastSeen) > repeatInterval })
	}
	if len(l.repeats) >= maxKinds {
		kind = ""
	}
	if l.repeats[kind] == nil {
		l.repeats[kind] = &repeats{}
	}
	return l.repeats[kind]
}

// kindOf returns what the repeats of a message have in common. Some libraries format addresses and numbers into their
// messages, so only the first plain words count. Messages with different values of the argument "peer" are of
// different kinds, so that one peer's failure does not hide another's.
func kindOf(message string, args []any) string {
	var words []string
	for word := range strings.FieldsSeq(message) {
		word = strings.TrimRight(word, ":,")
		if !strings.ContainsFunc(word, isNotLetter) {
			words = append(words, word)
		}
		if len(words) == wordsPerKind {
			break
		}
	}
	for i := 0; i+1 < len(args); i += 2 {
		if args[i] == "peer" {
			words = append(words, fmt.Sprint(args[i+1]))
		}
	}
	return strings.Join(words, " ")
}

func isNotLetter(r rune) bool { return !unicode.IsLetter(r) }
