package history

// This file checks the structure of a bbolt file before bbolt reads it. bbolt trusts every size and link, and so can
// meet a damaged one with a wild pointer or an endless recursion, from which a program cannot recover.

import (
	"io"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// pagesCheckedOnOpen bounds the delay of a start. It counts for each bucket, from the end at which rows are added.
const pagesCheckedOnOpen = 8 << 10

const (
	// metaPages is the number of pages at the start of the file that describe a transaction each.
	// Transactions write them in turn.
	metaPages = 2
	// freeListIDOffset is where such a page holds the id of the list of free pages.
	freeListIDOffset = pageHeaderSize + 32
)

// pageChecker checks that the pages of one transaction form a tree, and that each page's elements lie within it.
type pageChecker struct {
	file      io.ReaderAt
	tx        *bolt.Tx
	pageSize  int
	pageCount uint64
	seen      map[uint64]bool // A page that is met twice is in a loop, or has two owners.
}

func newPageChecker(file io.ReaderAt, tx *bolt.Tx, pageSize int) *pageChecker {
	return &pageChecker{
		file:      file,
		tx:        tx,
		pageSize:  pageSize,
		pageCount: uint64(tx.Size()) / uint64(pageSize),
		seen:      map[uint64]bool{},
	}
}

// checkBucketList checks the few pages that list the buckets, with the small buckets that are inline in them.
// It returns the root pages of the other buckets.
func (c *pageChecker) checkBucketList() (roots []uint64, err error) {
	top := c.tx.Cursor().Bucket().Root()
	return c.checkTree(uint64(top), pagesCheckedOnOpen)
}

// checkBuckets checks the list of buckets, and at most pagesEach pages of each bucket.
func (c *pageChecker) checkBuckets(pagesEach int) error {
	roots, err := c.checkBucketList()
	if err != nil {
		return err
	}
	for _, root := range roots {
		if _, err := c.checkTree(root, pagesEach); err != nil {
			return err
		}
	}
	return nil
}

// checkTree checks at most limit pages of a tree, those with the highest keys first.
// It returns the root pages of the buckets that it met in the leaves.
func (c *pageChecker) checkTree(root uint64, limit int) (bucketRoots []uint64, err error) {
	stack := []uint64{root}
	for checked := 0; checked < limit && len(stack) > 0; checked++ {
		id := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		p, err := c.readPage(id)
		if err != nil {
			return nil, err
		}

		var children, roots []uint64
		var wellFormed bool
		if p.pageType() == branchType {
			children, wellFormed = p.childIDs()
		} else {
			roots, wellFormed = p.bucketRoots()
		}
		if !wellFormed {
			return nil, damagef("page %d is malformed", id)
		}
		stack = append(stack, children...)
		bucketRoots = append(bucketRoots, roots...)
	}
	return bucketRoots, nil
}

// checkFreeList fails if the list of free pages would hand out a page that this checker has seen in use.
// Nobody may write the file meanwhile, since a later transaction overwrites the meta page that leads to the list.
func (c *pageChecker) checkFreeList() error {
	metaPageID := c.tx.ID() % metaPages
	metaPage := make(page, freeListIDOffset+pageIDSize)
	if _, err := c.file.ReadAt(metaPage, int64(metaPageID*c.pageSize)); err != nil {
		return asDamage(err)
	}
	list, err := c.readPage(metaPage.uint64At(freeListIDOffset))
	if err != nil {
		return err
	}
	free, wellFormed := list.freePageIDs()
	if !wellFormed {
		return damagef("its list of free pages is malformed")
	}
	for _, id := range free {
		if err := c.markSeen(id); err != nil {
			return err
		}
	}
	return nil
}

// markSeen notes a use of a page. It is damage if the page cannot hold data, or has been seen before.
func (c *pageChecker) markSeen(id uint64) error {
	if id < metaPages || id >= c.pageCount || c.seen[id] {
		return damagef("page %d does not exist, or has two uses", id)
	}
	c.seen[id] = true
	return nil
}

// readPage reads a page with its overflow pages, and marks them all as seen.
func (c *pageChecker) readPage(id uint64) (page, error) {
	p, err := c.appendPage(nil, id)
	if err != nil {
		return nil, err
	}
	overflow := uint64(p.overflowPages())
	if p.id() != id || overflow >= c.pageCount-id {
		return nil, damagef("page %d has a wrong header", id)
	}
	for i := range overflow {
		p, err = c.appendPage(p, id+1+i)
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// appendPage marks one page as seen, and appends its bytes to p.
func (c *pageChecker) appendPage(p page, id uint64) (page, error) {
	if err := c.markSeen(id); err != nil {
		return nil, err
	}
	start := len(p)
	p = slices.Grow(p, c.pageSize)[:start+c.pageSize]
	if _, err := c.file.ReadAt(p[start:], int64(id)*int64(c.pageSize)); err != nil {
		return nil, asDamage(err)
	}
	return p, nil
}
