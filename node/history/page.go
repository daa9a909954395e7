package history

// This file reads bbolt's pages without bbolt, for pagecheck.go and salvage.go. Unlike bbolt's own reader it checks
// each size and offset before it follows one. Numbers in a page are in the machine's byte order.

import "encoding/binary"

// A page starts with a header that has these fields.
const (
	pageIDOffset       = 0  // The id takes 8 bytes, and is the page's position in the file.
	pageTypeOffset     = 8  // The type takes 2 bytes.
	pageCountOffset    = 10 // The count of elements takes 2 bytes.
	pageOverflowOffset = 12 // The count of overflow pages, which follow a page whose content is larger, takes 4 bytes.
	pageHeaderSize     = 16
)

// These are the types of pages.
const (
	branchType   = 0x01
	leafType     = 0x02
	freeListType = 0x10
)

// The elements of a branch or a leaf follow the header. Each gives the position of its key as a distance from itself.
const (
	elementSize = 16

	// A branch's element points at a child page. Its first two fields take 4 bytes each, and the id takes 8.
	branchKeyPositionOffset = 0
	branchKeySizeOffset     = 4
	branchChildIDOffset     = 8

	// A leaf's element has a value, which follows its key. Each of its fields takes 4 bytes.
	leafFlagsOffset       = 0
	leafKeyPositionOffset = 4
	leafKeySizeOffset     = 8
	leafValueSizeOffset   = 12
)

const (
	// bucketFlag marks a leaf's element whose value is a bucket.
	bucketFlag = 1
	// bucketHeaderSize is the length of the start of such a value. Its first 8 bytes are the id of the bucket's root
	// page. If that is zero the bucket is inline: its only page, a leaf, follows the header.
	bucketHeaderSize = 16
	// pageIDSize is the length of a page's id wherever one is stored.
	pageIDSize = 8
)

// page is the bytes of one page with its overflow pages. It is at least as long as a header.
type page []byte

func (p page) uint16At(offset int) int    { return int(binary.NativeEndian.Uint16(p[offset:])) }
func (p page) uint32At(offset int) int    { return int(binary.NativeEndian.Uint32(p[offset:])) }
func (p page) uint64At(offset int) uint64 { return binary.NativeEndian.Uint64(p[offset:]) }

func (p page) id() uint64         { return p.uint64At(pageIDOffset) }
func (p page) pageType() int      { return p.uint16At(pageTypeOffset) }
func (p page) count() int         { return p.uint16At(pageCountOffset) }
func (p page) overflowPages() int { return p.uint32At(pageOverflowOffset) }

// element returns the offset of the i-th element. It reports false if the element does not lie within the page.
func (p page) element(i int) (offset int, ok bool) {
	offset = pageHeaderSize + i*elementSize
	return offset, offset+elementSize <= len(p)
}

// leafValue returns the value of a leaf's i-th element. It reports false if that does not lie within the page.
func (p page) leafValue(i int) (value []byte, isBucket, ok bool) {
	element, ok := p.element(i)
	if !ok {
		return nil, false, false
	}
	keyStart := element + p.uint32At(element+leafKeyPositionOffset)
	valueStart := keyStart + p.uint32At(element+leafKeySizeOffset)
	valueEnd := valueStart + p.uint32At(element+leafValueSizeOffset)
	if valueEnd > len(p) {
		return nil, false, false
	}
	isBucket = p.uint32At(element+leafFlagsOffset) == bucketFlag
	return p[valueStart:valueEnd], isBucket, true
}

// childID returns the page at which a branch's i-th element points.
// It reports false if the element or its key does not lie within the page.
func (p page) childID(i int) (id uint64, ok bool) {
	element, ok := p.element(i)
	if !ok {
		return 0, false
	}
	keyStart := element + p.uint32At(element+branchKeyPositionOffset)
	keyEnd := keyStart + p.uint32At(element+branchKeySizeOffset)
	if keyEnd > len(p) {
		return 0, false
	}
	return p.uint64At(element + branchChildIDOffset), true
}

// childIDs returns all the children of a branch. It reports false if the page is malformed.
func (p page) childIDs() (ids []uint64, ok bool) {
	for i := range p.count() {
		id, ok := p.childID(i)
		if !ok {
			return nil, false
		}
		ids = append(ids, id)
	}
	return ids, len(ids) > 0
}

// bucketRoots returns the root pages of the buckets in a leaf, other than the inline ones.
// It reports false if the page is no leaf, or if it or an inline bucket in it is malformed.
func (p page) bucketRoots() (roots []uint64, ok bool) {
	if p.pageType() != leafType {
		return nil, false
	}
	for i := range p.count() {
		value, isBucket, ok := p.leafValue(i)
		if !ok {
			return nil, false
		}
		if !isBucket {
			continue
		}
		root, ok := rootOfBucket(value)
		if !ok {
			return nil, false
		}
		if root != 0 {
			roots = append(roots, root)
		}
	}
	return roots, true
}

// rootOfBucket returns the root page of the bucket in a leaf's value, or zero for an inline bucket.
// It reports false if the value is malformed.
func rootOfBucket(value []byte) (root uint64, ok bool) {
	if len(value) < bucketHeaderSize {
		return 0, false
	}
	root = binary.NativeEndian.Uint64(value)
	if root != 0 {
		return root, true
	}
	inline := page(value[bucketHeaderSize:])
	if len(inline) < pageHeaderSize {
		return 0, false
	}
	_, ok = inline.bucketRoots()
	return 0, ok
}

// freePageIDs returns the ids in the list of free pages. It reports false if the page is no such list, or is malformed.
func (p page) freePageIDs() (ids []uint64, ok bool) {
	// A count that does not fit in the header is stored in place of the first id, and the header holds this instead.
	const countFollows = 0xffff
	count := p.count()
	start := pageHeaderSize
	if count == countFollows {
		count = int(p.uint64At(start))
		start += pageIDSize
	}
	capacity := (len(p) - start) / pageIDSize
	if p.pageType() != freeListType || count < 0 || count > capacity {
		return nil, false
	}
	for i := range count {
		ids = append(ids, p.uint64At(start+i*pageIDSize))
	}
	return ids, true
}
