package capfile

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// Errors of ReadDB.
var (
	ErrNotDB     = errors.New("not a hash database") // FreeBSD then reads the text instead
	ErrDamagedDB = errors.New("the hash database is damaged")
)

// hashHeader starts a hash(3) file, always big-endian.
type hashHeader struct {
	Magic, Version, ByteOrder, PageSize uint32
	_                                   [6]uint32
	MaxBucket                           uint32
	_                                   [3]uint32
	Keys, HeaderPages                   uint32
	_                                   uint32
	Spares                              [32]uint32 // overflow pages that precede each doubling of the buckets
	_                                   [32]uint16
}

const (
	hashMagic = 0x061561
	bigEndian = 4321
)

// A page starts with a count of 16-bit slots, and fills with content from its
// end. Slots come in twos: the offsets of a key and its value, or one number
// and one of these marks.
const (
	markOverflow = iota // the number is the address of the bucket's next page
	markKeyPart         // a piece of a long pair's key
	markMore            // the key's last piece, or a piece of the value that is not its last
	markLast            // the value's last piece, or the key's with the value's first
)

// ReadDB decodes a login.conf.db, of either byte order.
func ReadDB(data []byte) (*DB, error) {
	r := hashReader{data: data, order: binary.LittleEndian, seen: map[int64]bool{}, pairs: map[string]string{}}
	if _, err := binary.Decode(data, binary.BigEndian, &r.hashHeader); err != nil || r.Magic != hashMagic || r.Version < 1 ||
		r.Version > 2 {
		return nil, ErrNotDB
	}
	if r.ByteOrder == bigEndian {
		r.order = binary.BigEndian
	}
	if r.PageSize < 64 || r.PageSize > 1<<15 || int64(r.MaxBucket) > int64(len(data)) {
		return nil, ErrDamagedDB
	}
	for bucket := range r.MaxBucket + 1 {
		if !r.readBucket(r.bucketPage(bucket)) {
			return nil, ErrDamagedDB
		}
	}
	if int64(len(r.pairs)) != int64(r.Keys) {
		return nil, ErrDamagedDB
	}
	return &DB{pairs: r.pairs}, nil
}

type hashReader struct {
	hashHeader
	data  []byte
	order binary.ByteOrder
	seen  map[int64]bool
	pairs map[string]string

	// The pair that spans pages, while one is being read.
	key, value []byte
	inValue    bool
}

func (r *hashReader) bucketPage(bucket uint32) int64 {
	page := int64(r.HeaderPages) + int64(bucket)
	if bucket > 0 {
		page += int64(r.Spares[bits.Len32(bucket)-1])
	}
	return page
}

// overflowPage decodes an address: five bits of doubling and eleven of offset.
func (r *hashReader) overflowPage(address int) int64 {
	return r.bucketPage(1<<(address>>11)-1) + int64(address&0x7ff)
}

// readBucket follows a chain of pages, and reports whether it was sound.
func (r *hashReader) readBucket(number int64) bool {
	for size := int64(r.PageSize); (number+1)*size <= int64(len(r.data)); {
		if r.seen[number] {
			return false
		}
		r.seen[number] = true
		next, ok := r.readPage(r.data[number*size:][:size])
		if !ok || next == 0 {
			return ok
		}
		number = r.overflowPage(next)
	}
	return true // pages past the end are empty ones that were never written
}

func (r *hashReader) readPage(page []byte) (next int, ok bool) {
	slot := func(i int) int { return int(r.order.Uint16(page[2*i:])) }
	count, end := slot(0), len(page)
	if count%2 != 0 || 2*(count+3) > len(page) {
		return 0, false
	}
	for i := 1; i < count; i += 2 {
		start, mark := slot(i), slot(i+1)
		switch {
		case mark == markOverflow:
			return start, true
		case start > end || mark > start:
			return 0, false
		case mark > markLast:
			r.pairs[string(page[start:end])] = string(page[mark:start])
			end = mark
		case r.inValue:
			r.value = append(r.value, page[start:end]...)
			if mark == markLast {
				r.finishLongPair()
			}
			end = start
		default:
			r.key = append(r.key, page[start:end]...)
			r.inValue = mark != markKeyPart
			if mark != markLast {
				continue
			}
			// The value starts in the last slot, and ends here if the page has room to spare.
			from, free := slot(count), slot(count+1)
			if count != i+3 || from > start {
				return 0, false
			}
			r.value = append(r.value, page[from:start]...)
			if free > 0 {
				r.finishLongPair()
			}
			return slot(i + 2), true
		}
	}
	return 0, true
}

func (r *hashReader) finishLongPair() {
	r.pairs[string(r.key)] = string(r.value)
	r.key, r.value, r.inValue = nil, nil, false
}
