package protocol

import (
	"container/heap"
	"math"
	"slices"
	"time"
)

const (
	maxWaiting      = 2048
	maxWaitingBytes = 32 << 20
	// So many runs may wait while the worker reads on only to hand them back.
	overflow = 1024
	// So many runs may wait for one handler's own limit.
	laneQueue      = 128
	laneQueueBytes = 8 << 20
)

// slots decides which waiting run goes next.
type slots struct {
	size   int
	lanes  []*lane
	byName map[string]*lane
	// For each run key and routing key, the runs that have it, in the order of arrival. A run is ready when it is first
	// for all of its keys, and as there is only one order, no two runs wait for each other.
	turns map[key][]*Run
	usage
}

type usage struct {
	waiting, waitingBytes int
	taken                 int // slots
	handlers              int // those of the taken slots whose handlers have started
}

type key struct {
	routing bool
	text    string
}

// A lane is one handler's share of the worker.
type lane struct {
	name  string
	limit int
	ready readyRuns
	ends  window
	// For how long handlers have kept this lane's runs from starting.
	blocked time.Duration
	usage
}

// A place is what slots knows of a run.
type place struct {
	lane          *lane
	ready         bool
	index         int // in its lane's heap, while it is ready
	blockedBefore time.Duration
}

func newSlots(size int, limits map[string]int) slots {
	s := slots{size: size, byName: map[string]*lane{}, turns: map[key][]*Run{}}
	for name, limit := range limits {
		s.byName[name] = &lane{name: name, limit: limit}
		s.lanes = append(s.lanes, s.byName[name])
	}
	return s
}

func (s *slots) hasFree() bool { return s.taken < s.size }

func (s *slots) withKey(runKey string) []*Run { return s.turns[key{text: runKey}] }

func (s *slots) add(run *Run, lane *lane) {
	run.place = place{lane: lane, blockedBefore: lane.blocked}
	s.count(run, usage{waiting: 1})
	for _, key := range run.keys() {
		s.turns[key] = append(s.turns[key], run)
	}
	s.readyIfFirst(run)
}

// grant gives a slot to the best run that can start, if there is one.
func (s *slots) grant() *Run {
	if !s.hasFree() {
		return nil
	}
	var best *Run
	for _, lane := range s.lanes {
		if len(lane.ready) > 0 && lane.hasFree() && (best == nil || lane.ready[0].before(best)) {
			best = lane.ready[0]
		}
	}
	if best != nil {
		heap.Pop(&best.lane.ready)
		s.count(best, usage{waiting: -1, taken: 1})
	}
	return best
}

func (s *slots) launched(run *Run) { s.count(run, usage{handlers: 1}) }

// remove frees all that the run holds or waits for.
func (s *slots) remove(run *Run) {
	switch run.phase {
	case waiting:
		s.count(run, usage{waiting: -1})
	case starting:
		s.count(run, usage{taken: -1})
	default:
		s.count(run, usage{taken: -1, handlers: -1})
	}
	if run.ready {
		heap.Remove(&run.lane.ready, run.index)
	}
	for _, key := range run.keys() {
		index := slices.Index(s.turns[key], run)
		rest := slices.Delete(s.turns[key], index, index+1)
		if len(rest) == 0 {
			delete(s.turns, key)
			continue
		}
		s.turns[key] = rest
		if index == 0 {
			s.readyIfFirst(rest[0])
		}
	}
}

func (s *slots) readyIfFirst(run *Run) {
	for _, key := range run.keys() {
		if s.turns[key][0] != run {
			return
		}
	}
	heap.Push(&run.lane.ready, run)
}

func (s *slots) count(run *Run, change usage) {
	for _, usage := range [...]*usage{&s.usage, &run.lane.usage} {
		usage.waiting += change.waiting
		usage.waitingBytes += change.waiting * run.Size
		usage.taken += change.taken
		usage.handlers += change.handlers
	}
}

// passTime counts time towards the waits, by the share of the slots that have handlers, and returns that share.
// Slots that are taken by claims do not count, as a stall of Kafka is no backlog.
func (s *slots) passTime(passed time.Duration) float64 {
	share := float64(s.handlers) / float64(s.size)
	for _, lane := range s.lanes {
		own := share
		if lane.limit > 0 {
			own = max(own, float64(lane.handlers)/float64(lane.limit))
		}
		lane.blocked += time.Duration(own * float64(passed))
	}
	return share
}

// room says how many more runs to take, if ahead of them may wait for a slot.
func (s *slots) room(ahead int) int {
	if s.waitingBytes >= maxWaitingBytes {
		return 0
	}
	free, queues := s.size+ahead-s.taken, 0
	for _, lane := range s.lanes {
		if lane.hasFree() {
			free -= len(lane.ready)
		}
		// With every queue full, whatever is taken would only be sent back.
		queues = min(queues+min(lane.queueRoom(), maxWaiting), maxWaiting)
	}
	return min(free, queues, maxWaiting-s.waiting)
}

func (s *slots) overflowRoom() int {
	if s.waitingBytes >= maxWaitingBytes {
		return 0
	}
	return overflow - s.waiting
}

func (l *lane) hasFree() bool { return l.limit == 0 || l.taken < l.limit }

func (l *lane) queueRoom() int {
	switch {
	case l.limit == 0:
		return math.MaxInt
	case l.waitingBytes >= laneQueueBytes:
		return 0
	}
	return max(0, laneQueue-l.waiting)
}

func (r *Run) keys() []key {
	if r.RoutingKey == nil {
		return []key{{text: r.Key}}
	}
	return []key{{text: r.Key}, {routing: true, text: *r.RoutingKey}}
}

// keptFor says for how long handlers have kept a waiting run from starting.
func (r *Run) keptFor() time.Duration { return r.lane.blocked - r.blockedBefore }

// before puts the highest priority first, then what was sent to this worker alone, and then the oldest.
func (r *Run) before(other *Run) bool {
	if r.Priority != other.Priority {
		return r.Priority > other.Priority
	}
	if r.claim.direct != other.claim.direct {
		return r.claim.direct
	}
	return r.arrival < other.arrival
}

// readyRuns is a heap of the runs that wait for nothing but a slot.
type readyRuns []*Run

func (h readyRuns) Len() int           { return len(h) }
func (h readyRuns) Less(i, j int) bool { return h[i].before(h[j]) }

func (h readyRuns) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *readyRuns) Push(item any) {
	run := item.(*Run)
	run.ready, run.index = true, len(*h)
	*h = append(*h, run)
}

func (h *readyRuns) Pop() any {
	last := len(*h) - 1
	run := (*h)[last]
	run.ready, *h = false, slices.Delete(*h, last, last+1)
	return run
}
