package protocol

import (
	"math"
	"time"
)

const (
	// The worker asks for as many runs beyond its slots as it starts in this time, which covers their way from MySQL.
	lead = 400 * time.Millisecond
	// Longer runs lose too little to that way.
	shortRun = 800 * time.Millisecond
	// The worker claims as many runs ahead as handlers this quick have lately ended. Otherwise they would get one
	// slotful for each round trip of a claim.
	quickRun    = 20 * time.Millisecond
	quickWindow = 250 * time.Millisecond
	mostAhead   = 1024
	// With so many ends within the lead, the worker gets through a backlog faster than MySQL could sort it.
	fastEnds = 800

	readOnAfter = 100 * time.Millisecond
	fullAfter   = 300 * time.Millisecond
	// What the worker has said of itself holds for at least this long.
	holdsFor = time.Second
	// So many waiting runs more than were asked for show a backlog in the partitions.
	clogMargin = 32
)

// load knows how hard the slots are pressed.
type load struct {
	now time.Duration
	// The last run that came could be handed back, so the next probably can too.
	movable     bool
	ends, quick window
	// These grow while over half of the slots have handlers, and while next to all do. Otherwise they shrink.
	halfUsed, allUsed       time.Duration
	fullUntil, cloggedUntil time.Duration
}

// passTime notes that this share of the slots had handlers until now.
func (l *load) passTime(now time.Duration, share float64, hasFree bool) {
	passed := min(now-l.now, lead)
	if !l.movable {
		share = 0
	}
	move := func(used time.Duration, grows bool) time.Duration {
		if grows {
			return min(lead, used+time.Duration(share*float64(passed)))
		}
		return max(0, used-passed)
	}
	l.now, l.halfUsed, l.allUsed = now, move(l.halfUsed, share > 0.5), move(l.allUsed, share >= 0.9 || !hasFree)
	l.ends.roll(now, lead)
	l.quick.roll(now, quickWindow)
	if l.movable && l.allUsed >= fullAfter && !l.fast() {
		l.noteFull()
	}
}

func (l *load) noteEnd(lane *lane, took time.Duration) {
	if took <= quickRun {
		l.quick.note(took)
	}
	if took <= shortRun {
		l.ends.note(took)
		lane.ends.roll(l.now, lead)
		lane.ends.note(took)
	}
}

func (l *load) noteFull() { l.fullUntil = l.now + holdsFor }

func (l *load) noteWaiting(runs, slots int) {
	if runs > 2*l.ends.ahead(slots)+clogMargin {
		l.cloggedUntil = l.now + holdsFor
	}
}

func (l *load) full() bool { return l.now < l.fullUntil }

// clogged tells whether a run that is sent through the worker's partitions would lie behind others.
func (l *load) clogged() bool { return l.now < l.cloggedUntil }

func (l *load) fast() bool { return l.ends.peak() >= fastEnds }

// readsOn tells whether to take runs that there is no slot for, in order to hand them back.
func (l *load) readsOn() bool {
	return l.movable && (l.halfUsed >= readOnAfter || l.full()) && !l.fast()
}

func (l *load) quickAhead() int { return min(l.quick.peak(), mostAhead) }

// atRest tells whether all of this stays as it is while no run comes.
func (l *load) atRest() bool { return !l.full() && !l.clogged() && l.ends.peak() == 0 }

// A window counts the runs that have ended in this period and in the one before.
type window struct {
	since          time.Duration
	current, prior tally
}

type tally struct {
	runs int
	took time.Duration
}

func (w *window) roll(now, period time.Duration) {
	switch {
	case now >= w.since+2*period:
		*w = window{since: now}
	case now >= w.since+period:
		*w = window{since: now, prior: w.current}
	}
}

func (w *window) note(took time.Duration) {
	w.current = tally{w.current.runs + 1, w.current.took + took}
}

func (w *window) peak() int { return max(w.current.runs, w.prior.runs) }

// ahead says how many such runs so many slots start within the lead.
func (w *window) ahead(slots int) int {
	runs, took := w.current.runs+w.prior.runs, max(w.current.took+w.prior.took, time.Microsecond)
	// A few quick runs say little of the next.
	if runs < 2 {
		return 0
	}
	starts := float64(lead) / float64(took) * float64(runs) * float64(slots)
	return int(min(math.Round(starts), float64(4*runs), mostAhead))
}
