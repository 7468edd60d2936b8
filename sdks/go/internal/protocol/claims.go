package protocol

import (
	"fmt"
	"slices"

	"tickline.invalid/tickline/internal/wire"
)

const (
	// A heartbeat lists every held run, and must fit one record.
	maxListed = 700 << 10
	// What the longest key of a real job adds to a heartbeat.
	longestListed = 1024
	// Intake stops while this much is unsent.
	maxUnsent = 4 << 20
)

// A Claim is a batch of records on its way to being the worker's.
type Claim struct {
	// Declined is set if the worker began to leave before it answered. The offsets must not be committed then.
	Declined bool

	offered   []*wire.Run
	rejects   []wire.Undecodable
	direct    bool
	answered  bool
	batch     Batch // has the last answer
	committed bool
}

// Room says how many records to take now.
func (m *Machine) Room() int {
	if m.Leaving() || m.out.openBytes >= maxUnsent {
		return 0
	}
	room := m.slots.room(m.load.quickAhead())
	if m.load.readsOn() {
		room = max(room, m.slots.overflowRoom())
	}
	return max(0, min(room, (maxListed-m.listed)/longestListed))
}

// Offer gives the worker records of the runs topic. Once they are Reported, commit their offsets and call Settle.
func (m *Machine) Offer(runs []*wire.Run, rejects []wire.Undecodable) *Claim {
	claim := &Claim{offered: runs, rejects: rejects}
	m.unanswered = append(m.unanswered, claim)
	return claim
}

// Place gives the worker a run from the control topic, which has no offset to commit.
func (m *Machine) Place(run *wire.Run) {
	m.unanswered = append(m.unanswered, &Claim{offered: []*wire.Run{run}, direct: true, committed: true})
}

// Reported tells whether Kafka has an answer to each record of the claim, or the claim is declined.
func (m *Machine) Reported(claim *Claim) bool { return claim.answered && m.Acknowledged(claim.batch) }

// Settle takes the outcome of the commit. Without it the runs are not the worker's: heartbeats leave them out, and
// Tickline delivers them again.
func (m *Machine) Settle(claim *Claim, err error) {
	if err == nil {
		claim.committed = true
		m.launchClaimed()
		return
	}
	m.config.Logger.Warn("dropping runs that could not be claimed; they will come again", "error", err)
	for run := range m.all() {
		if run.claim == claim {
			m.forget(run)
		}
	}
	m.beatAt = m.now
}

// answerClaims answers what has arrived, in order, up to a start_by that must wait for the clock's first answer.
func (m *Machine) answerClaims() {
	hasStartBy := func(run *wire.Run) bool { return !run.StartBy.IsZero() }
	for len(m.unanswered) > 0 {
		claim := m.unanswered[0]
		if !m.Leaving() && !m.clock.sure(m.now) && slices.ContainsFunc(claim.offered, hasStartBy) {
			return
		}
		m.unanswered[0], m.unanswered = nil, m.unanswered[1:]
		claim.answered, claim.Declined = true, m.Leaving() && !claim.direct
		if claim.Declined {
			continue
		}
		for _, run := range claim.offered {
			m.answer(run, claim)
		}
		for _, reject := range claim.rejects {
			m.config.Logger.Warn("setting aside a record that is no run",
				"partition", reject.Partition, "offset", reject.Offset, "error", reject.Error)
			m.out.add(undecodableField, reject)
		}
		claim.offered, claim.rejects, claim.batch = nil, nil, m.out.latest()
	}
}

func (m *Machine) answer(offered *wire.Run, claim *Claim) {
	sameKey := m.slots.withKey(offered.Key)
	isCopy := func(run *Run) bool { return run.Number == offered.Number }
	if m.spent.get(offered.Delivery) > 0 || slices.ContainsFunc(sameKey, isCopy) {
		return
	}
	run := &Run{Run: offered, claim: claim}
	refuse := func(outcome wire.Outcome) { m.reportEnd(run, wire.Ending{Outcome: outcome}) }
	lane, err := m.laneFor(offered)
	mayMove := run.Movable || (!claim.direct && run.RoutingKey == nil)
	switch {
	case run.Number <= m.cancelled.get(run.Key):
		refuse(wire.Cancelled)
	case m.Leaving():
		refuse(wire.Returned)
	case err != nil:
		m.reportEnd(run, wire.Ending{Outcome: wire.NoHandler, Error: err.Error()})
	case m.clock.expired(offered):
		refuse(wire.Expired)
	case mayMove && (lane.queueRoom() == 0 || (len(sameKey) > 0 && sameKey[0].phase == stuck)):
		refuse(wire.Busy)
	default:
		m.hold(run, lane)
	}
}

func (m *Machine) laneFor(run *wire.Run) (*lane, error) {
	lanes := m.slots.byName
	switch {
	case run.Script != nil && lanes[wire.Scripts] != nil:
		return lanes[wire.Scripts], nil
	case run.Script != nil:
		return nil, fmt.Errorf("the job has a script, and worker %s runs none; start a worker with --allow-scripts", m.config.ID)
	case lanes[run.Handler] != nil && run.Handler != wire.Scripts:
		return lanes[run.Handler], nil
	case lanes[wire.AnyHandler] != nil:
		return lanes[wire.AnyHandler], nil
	}
	return nil, fmt.Errorf("worker %s has no handler named %q", m.config.ID, run.Handler)
}

// hold claims a run: as started if it has a slot or is about to, and else as queued.
func (m *Machine) hold(run *Run, lane *lane) {
	m.arrivals++
	run.arrival, run.element = m.arrivals, m.held.PushBack(run)
	m.listed += listedSize(run)
	m.load.movable = run.Movable || (run.claim.direct && m.load.movable)
	m.slots.add(run, lane)
	m.grant()
	if run.phase != waiting {
		return
	}
	// Behind quick handlers a slot is moments away, and a second report would cost more than that.
	ahead := m.load.quickAhead()
	near := !run.claim.direct
	if run.Movable {
		near = m.slots.waiting <= ahead
	}
	if near && ahead > 0 && run.ready && run.RoutingKey == nil && lane.limit == 0 {
		m.announce(run)
	} else {
		m.out.add(queuedField, wire.Claim{Delivery: run.Delivery, At: m.clock.timeFor(run.Run)})
	}
}

func (m *Machine) announce(run *Run) {
	run.announced = m.out.add(startedField, wire.Claim{Delivery: run.Delivery, At: m.clock.timeFor(run.Run)})
	run.announcedAt = m.now
}

func listedSize(run *Run) int { return wire.QuotedSize(run.Key) + 32 }
