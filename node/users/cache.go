package users

import (
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// keepNames is how long an answer is used, since a directory server can take longer than the whole submission.
	keepNames = time.Minute
	// keepMisses is short, because "no such entry" may only mean that a directory server was away for a moment.
	keepMisses = 2 * time.Second
	// maxAnswers keeps the cache to some megabytes. Past it, arbitrary answers make room.
	maxAnswers = 50_000
)

// cache remembers look-ups. An answer that has expired is asked for again, but stays as the last good one.
type cache struct {
	refreshing singleflight.Group // Callers that need the same keys share one getent.

	mu      sync.Mutex // It guards answers, and is never held during a look-up.
	answers map[query]cachedAnswer
}

// query is a name or a number, in the database of users or that of groups.
type query struct {
	db  Database
	key string
}

// cachedAnswer is an account, or the lack of one, with the time at which to ask again.
type cachedAnswer struct {
	account account
	expires time.Time
}

// lookup returns an account for each key. That of a key with no entry has no name.
func (c *cache) lookup(db Database, keys []string) (map[string]account, error) {
	accounts, stale := c.get(db, keys)
	if len(stale) == 0 {
		return accounts, nil
	}
	question := string(db) + " " + strings.Join(stale, " ")
	fresh, err, _ := c.refreshing.Do(question, func() (any, error) { return c.refresh(db, stale) })
	if err != nil {
		return nil, err
	}
	maps.Copy(accounts, fresh.(map[string]account))
	return accounts, nil
}

// get returns the last answers, however old, and the keys that are due to be asked for.
func (c *cache) get(db Database, keys []string) (last map[string]account, stale []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last = map[string]account{}
	now := time.Now()
	for _, key := range keys {
		answer, found := c.answers[query{db, key}]
		if found {
			last[key] = answer.account
		}
		if !found || now.After(answer.expires) {
			stale = append(stale, key)
		}
	}
	return last, stale
}

// refresh asks the system for the keys. It fails only if getent does, and a key is neither local nor known from before.
func (c *cache) refresh(db Database, keys []string) (map[string]account, error) {
	last, _ := c.get(db, keys)
	found, getentErr := getentAccounts(db, keys)
	if getentErr != nil {
		found, _ = readLocalAccounts(db, keys) // Local accounts need no server. For the others, getentErr stands.
	}
	accounts := map[string]account{}
	for _, key := range keys {
		answer := found[key]
		// While its server is away, NSS may also say that an id has no entry. So an id never loses its name.
		isDoubtful := getentErr != nil || (answer.name == "" && isNumber(key))
		if isDoubtful && last[key].name != "" {
			answer = last[key]
		}
		if answer.name == "" && getentErr != nil {
			return nil, getentErr
		}
		accounts[key] = answer
	}
	c.put(db, accounts)
	return accounts, nil
}

func (c *cache) put(db Database, accounts map[string]account) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answers == nil {
		c.answers = map[query]cachedAnswer{}
	}
	for arbitrary := range c.answers {
		if len(c.answers)+len(accounts) <= maxAnswers {
			break
		}
		delete(c.answers, arbitrary)
	}
	for key, account := range accounts {
		keep := keepNames
		if account.name == "" {
			keep = keepMisses
		}
		c.answers[query{db, key}] = cachedAnswer{account: account, expires: time.Now().Add(keep)}
	}
}
