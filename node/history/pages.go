package history

import (
	"encoding/binary"
	"io"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// This is bbolt's layout of a page. Its own reader trusts every size and link, and so can meet a damaged one with a
// wild pointer or an endless recursion, from which a program cannot recover.
const (
	pageHeaderSize = 16 // The page's id (8 bytes), type (2), count of elements (2) and extra pages (4).
	branchType     = 0x01
	leafType       = 0x02
	freeListType   = 0x10

	// An element of a leaf has flags, its key's distance from it, and the sizes of key and value (4 bytes each).
	// One of a branch has its key's distance and size, and a page's id (8).
	elementSize = 16
	bucketFlag  = 1
	// A bucket's value starts with its root page's id (8 bytes). If that is zero, its only page follows the header.
	bucketHeaderSize = 16

	freeListOffset = pageHeaderSize + 32 // Of that list's page id, in either of the first two pages.
)

// pagesCheckedOnOpen bounds the delay of a start. It counts for each bucket, from the end at which rows are added.
const pagesCheckedOnOpen = 8 << 10

// page is the bytes of one page with its extra pages. It has at least a header.
type page []byte

func (p page) uint32At(at int) int    { return int(binary.NativeEndian.Uint32(p[at:])) }
func (p page) uint64At(at int) uint64 { return binary.NativeEndian.Uint64(p[at:]) }

func (p page) id() uint64      { return p.uint64At(0) }
func (p page) kind() uint16    { return binary.NativeEndian.Uint16(p[8:]) }
func (p page) count() int      { return int(binary.NativeEndian.Uint16(p[10:])) }
func (p page) extraPages() int { return p.uint32At(12) }

// leafValue returns the value of the i-th element, unless that does not lie within the page.
func (p page) leafValue(i int) (value []byte, isBucket, ok bool) {
	at := pageHeaderSize + i*elementSize
	if at+elementSize > len(p) {
		return nil, false, false
	}
	start := at + p.uint32At(at+4) + p.uint32At(at+8)
	end := start + p.uint32At(at+12)
	if end > len(p) {
		return nil, false, false
	}
	return p[start:end], p.uint32At(at) == bucketFlag, true
}

// child returns the page id of a branch's i-th element, unless that does not lie within the page.
func (p page) child(i int) (id uint64, ok bool) {
	at := pageHeaderSize + i*elementSize
	if at+elementSize > len(p) || at+p.uint32At(at)+p.uint32At(at+4) > len(p) {
		return 0, false
	}
	return p.uint64At(at + 8), true
}

// pageChecker checks that the pages of a transaction are a tree, and that each one's elements lie within it.
type pageChecker struct {
	file     io.ReaderAt
	pageSize int
	pages    uint64 // How many the transaction has.
	seen     map[uint64]bool
}

func newPageChecker(file *os.File, tx *bolt.Tx, pageSize int) *pageChecker {
	return &pageChecker{file, pageSize, uint64(tx.Size()) / uint64(pageSize), map[uint64]bool{}}
}

// checkBuckets checks the pages that list the buckets and hold the small ones, and so many of each larger one.
func (c *pageChecker) checkBuckets(tx *bolt.Tx, pagesEach int) error {
	roots, err := c.checkTree(uint64(tx.Cursor().Bucket().Root()), pagesCheckedOnOpen)
	for i := 0; err == nil && i < len(roots); i++ {
		_, err = c.checkTree(roots[i], pagesEach)
	}
	return err
}

// checkTree checks up to limit pages, the last keys first, and returns the roots of the buckets in them.
func (c *pageChecker) checkTree(root uint64, limit int) (roots []uint64, err error) {
	for due := []uint64{root}; len(due) > 0 && limit > 0; limit-- {
		p, err := c.read(due[len(due)-1])
		if err != nil {
			return nil, err
		}
		due = due[:len(due)-1]
		var ok bool
		if p.kind() == branchType {
			due, ok = appendChildren(due, p)
		} else {
			roots, ok = appendRoots(roots, p)
		}
		if !ok {
			return nil, damagef("page %d is malformed", p.id())
		}
	}
	return roots, nil
}

func appendChildren(ids []uint64, branch page) ([]uint64, bool) {
	for i := range branch.count() {
		id, ok := branch.child(i)
		if !ok {
			return nil, false
		}
		ids = append(ids, id)
	}
	return ids, branch.count() > 0
}

func appendRoots(roots []uint64, leaf page) ([]uint64, bool) {
	for i := range leaf.count() {
		value, isBucket, ok := leaf.leafValue(i)
		switch {
		case !ok || isBucket && len(value) < bucketHeaderSize:
			return nil, false
		case !isBucket:
		case page(value).uint64At(0) != 0:
			roots = append(roots, page(value).uint64At(0))
		case len(value) < bucketHeaderSize+pageHeaderSize:
			return nil, false
		default:
			if _, ok := appendRoots(nil, value[bucketHeaderSize:]); !ok {
				return nil, false
			}
		}
	}
	return roots, leaf.kind() == leafType
}

// checkFreeList finds a list that would hand out pages which are in use. Nobody may write meanwhile.
func (c *pageChecker) checkFreeList(tx *bolt.Tx) error {
	const longList = 0xffff // The true count is then the first element.
	root := make(page, freeListOffset+8)
	if _, err := c.file.ReadAt(root, int64(tx.ID()%2*c.pageSize)); err != nil {
		return asDamage(err)
	}
	list, err := c.read(root.uint64At(freeListOffset))
	if err != nil {
		return err
	}
	count := list.count()
	start := pageHeaderSize
	if count == longList {
		count = int(list.uint64At(start))
		start = start + 8
	}
	if list.kind() != freeListType || count < 0 || count > (len(list)-start)/8 {
		return damagef("its list of free pages is malformed")
	}
	for i := range count {
		if err := c.claim(list.uint64At(start + 8*i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *pageChecker) claim(id uint64) error {
	if id < 2 || id >= c.pages || c.seen[id] {
		return damagef("page %d does not exist, or has two uses", id)
	}
	c.seen[id] = true
	return nil
}

func (c *pageChecker) read(id uint64) (page, error) {
	var p page
	for n := 0; n == 0 || n <= p.extraPages(); n++ {
		next := id + uint64(n)
		if err := c.claim(next); err != nil {
			return nil, err
		}
		p = slices.Grow(p, c.pageSize)[:len(p)+c.pageSize]
		if _, err := c.file.ReadAt(p[n*c.pageSize:], int64(next)*int64(c.pageSize)); err != nil {
			return nil, asDamage(err)
		}
		if p.id() != id || uint64(p.extraPages()) >= c.pages-id {
			return nil, damagef("page %d has a wrong header", id)
		}
	}
	return p, nil
}
