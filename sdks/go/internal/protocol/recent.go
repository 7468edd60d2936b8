package protocol

import "hash/maphash"

const generation = 100_000

var seed = maphash.MakeSeed()

// recent maps at least the latest generation of keys to numbers, and at most twice as many. It holds only their 64-bit
// hashes, so it is small and the garbage collector need not look inside.
type recent[K comparable] struct {
	young, old map[uint64]uint32
}

func (r *recent[K]) put(key K, number uint32) {
	if r.young == nil || len(r.young) >= generation {
		r.young, r.old = map[uint64]uint32{}, r.young
	}
	r.young[maphash.Comparable(seed, key)] = number
}

// get returns 0 for a key that is not there.
func (r *recent[K]) get(key K) uint32 {
	hash := maphash.Comparable(seed, key)
	return max(r.young[hash], r.old[hash])
}
