package api

// This file reads the replies that can be long, which are those of Jobs, Why and History. They come in pages of
// bounded size, so that neither the leader nor a daemon holds a whole one. A daemon or leader of the first release
// sends all in one page.

import (
	"cmp"
	"context"
	"slices"

	"skerry/job"
)

// maxRestarts is how often a long reply that was cut short, as by an election, is asked for again.
const maxRestarts = 3

// EachPage makes the call, and gives visit each page of the reply. There is at least one, and any may be empty. An
// error of visit's ends the call, and is returned. Visit may take long, and holds up nobody else meanwhile.
//
// The pages of [Jobs] are one consistent view of the queue, in the order of ids. Each has Now and Cluster, and only
// the first has Unknown. If the leader changes after the first page, the error has the code Unreachable.
func (c Call[Q, R]) EachPage(ctx context.Context, client Client, request Q, visit func(page R) error) error {
	conn, response, err := client.call(ctx, string(c), request, inPages)
	if err != nil {
		return err
	}
	defer conn.Close()
	for {
		page, err := c.Decode(response.Body)
		if err != nil {
			return err
		}
		if err := visit(page); err != nil || !response.More {
			return err
		}
		response, err = client.exchange(ctx, conn, nil)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return CutShort("the daemon has stopped")
		case response.Error != nil:
			return response.Error
		}
	}
}

// CutShort is the error that stands in the place of a page which will never come.
func CutShort(why string) *Error {
	return Errorf(Unreachable, "the answer was cut short, because %s; run the command again", why)
}

// joinPages reads a whole reply, and starts over if that is cut short.
func (c Call[Q, R]) joinPages(ctx context.Context, client Client, request Q) (R, error) {
	for restarts := 0; ; restarts++ {
		var whole R
		pages := 0
		err := c.EachPage(ctx, client, request, func(page R) error {
			if pages == 0 {
				whole = page
			} else {
				listIn(&whole).Jobs = append(listIn(&whole).Jobs, listIn(&page).Jobs...)
			}
			pages++
			return nil
		})
		wasCutShort := pages > 0 && Is(err, Unreachable)
		if wasCutShort && restarts < maxRestarts {
			continue
		}
		if err != nil {
			var none R
			return none, err
		}
		if pages > 1 { // The pages of Why have the ended elements last.
			slices.SortStableFunc(listIn(&whole).Jobs, func(a, b *job.Job) int { return cmp.Compare(a.ID, b.ID) })
		}
		return whole, nil
	}
}

// listIn returns the list of a reply whose pages Do joins, and nil for any other reply.
func listIn(reply any) *JobList {
	switch reply := reply.(type) {
	case *JobList:
		return reply
	case *Explained:
		return &reply.JobList
	}
	return nil
}
