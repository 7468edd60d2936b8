// Package protocol is docs/protocol.md as a state machine with no I/O and no clock of its own.
//
// A run's way through it:
//
//	Offer ─▶ waiting ─▶ starting ─▶ running ─▶ End
//	         "queued"   "started"   once that is acknowledged and the offset committed
//
// Call SetTime, then the methods that say what has happened, and then Advance. Do so again by WakeAt at the latest.
// Nothing here is safe for concurrent use.
package protocol

import (
	"container/list"
	"log/slog"
	"maps"
	"slices"
	"time"

	"tickline.invalid/tickline/internal/wire"
)

const (
	sweepEvery = time.Second
	// A change of capacity brings the next heartbeat forward, but no nearer to the last than this.
	beatsApart = 200 * time.Millisecond
	// How long a leaving worker waits for Kafka, if no result depends on it.
	farewellWait = 6 * time.Second
	never        = time.Duration(1<<63 - 1)
)

// Config describes a worker.
type Config struct {
	ID, Host    string
	Concurrency int
	// Limits has each handler's own limit on its concurrency, by name, with 0 for none.
	Limits                           map[string]int
	Grace, DrainTimeout, CleanupTime time.Duration
	Logger                           *slog.Logger

	// Start starts a run's handler, whose end goes to End. It must neither block nor call the machine.
	Start func(*Run) Task
	// Send writes records to the events topic, after which Acknowledge is due. It must not block either.
	Send func(records [][]byte)
}

// A Task is a handler that has started.
type Task interface {
	// Stop tells it to stop, as cancelled or returned. It keeps its timeout by itself.
	Stop(wire.Outcome)
	// News takes what it has to report. Unless all is asked for, it may keep some for a later call.
	News(all bool) ([]wire.LogChunk, *wire.Progress)
}

// A Machine is one life of one worker. Its durations count from that life's start.
type Machine struct {
	config Config
	now    time.Duration
	clock  clock
	out    outbox
	slots  slots
	load   load

	unanswered []*Claim
	held       list.List // of *Run, oldest first
	starting   []*Run
	stuck      int
	listed     int // what the held runs add to a heartbeat, in bytes
	arrivals   uint64
	cancelled  recent[string]
	spent      recent[wire.Delivery]

	partitions []int32
	told       wire.Capacity
	toldAt     time.Duration

	beatAt, sweepAt, lookAt, alarmAt time.Duration

	state wire.State
	// While draining, until when handlers may run. Once offline, until when Kafka may take the last reports.
	deadline                  time.Duration
	intakeClosed, saidOffline bool
}

// New returns a worker that is online. Its first Advance sends its first heartbeat.
func New(config Config) *Machine {
	return &Machine{
		config:  config,
		out:     outbox{worker: config.ID},
		slots:   newSlots(config.Concurrency, config.Limits),
		state:   wire.Online,
		alarmAt: never,
	}
}

// SetTime gives the time since the worker began, on a clock that is never set, and this host's own time.
func (m *Machine) SetTime(elapsed time.Duration, wall time.Time) {
	// A longer gap is the process standing still, which is no handler's doing.
	share := m.slots.passTime(min(elapsed-m.now, 2*lookEvery))
	m.load.passTime(elapsed, share, m.slots.hasFree())
	m.now, m.clock.wall = elapsed, wall
}

// Advance does all that has become possible.
func (m *Machine) Advance() {
	if m.state == wire.Draining && m.now >= m.deadline {
		m.deadline = never
		for run := range m.all() {
			m.stop(run, wire.Returned)
		}
	}
	if m.now >= m.alarmAt {
		m.abandonStuck()
	}
	m.grant()
	if m.now >= m.sweepAt {
		m.sweep()
	}
	m.answerClaims()
	if m.load.movable && m.now >= m.lookAt {
		m.handBackOverdue()
		m.announceCapacity()
	}
	m.grant()
	if m.state == wire.Draining && m.held.Len() == m.stuck {
		m.goOffline()
	}
	m.send()
}

// WakeAt says when to advance, if nothing happens before.
func (m *Machine) WakeAt() time.Duration {
	at := min(m.sweepAt, m.alarmAt)
	if !m.out.inFlight() {
		at = min(at, m.beatAt)
	}
	if m.load.movable && (m.held.Len() > 0 || !m.load.atRest()) {
		at = min(at, m.lookAt)
	}
	if len(m.unanswered) > 0 {
		at = min(at, m.clock.sureAt)
	}
	if m.state != wire.Online && m.deadline > m.now {
		at = min(at, m.deadline)
	}
	return at
}

// Acknowledge says that Kafka has all of the last Send.
func (m *Machine) Acknowledge() {
	m.out.acknowledge()
	m.launchClaimed()
}

// Acknowledged tells whether Kafka has the batch.
func (m *Machine) Acknowledged(batch Batch) bool { return batch <= m.out.acknowledged }

// Assign gives the partitions of the runs topic that are the worker's now, in order.
func (m *Machine) Assign(partitions []int32) {
	m.partitions = partitions
	m.announceCapacity()
}

// LearnTime takes the answer to a heartbeat's clock_wanted.
func (m *Machine) LearnTime(answer wire.ClockAnswer) {
	before := m.clock.correction()
	m.clock.learn(answer)
	if after := m.clock.correction(); after != 0 && (after-before).Abs() > clockTolerance {
		m.config.Logger.Warn("this host's clock is off the database's, so the worker corrects its times; check the host's NTP",
			"offset_ms", after.Milliseconds())
	}
}

// Leave begins the drain.
func (m *Machine) Leave() {
	if m.state != wire.Online {
		return
	}
	m.state, m.deadline, m.beatAt = wire.Draining, m.now+m.config.DrainTimeout, m.now
	for run := range m.all() {
		if run.phase == waiting {
			m.End(run, wire.Ending{Outcome: wire.Returned})
		}
	}
	m.config.Logger.Info("the worker is draining", "running", m.held.Len()-m.stuck)
}

// Hurry leaves, and cuts short the wait that is under way, whether for handlers or for Kafka.
func (m *Machine) Hurry() {
	m.Leave()
	m.deadline = m.now
}

// Leaving tells whether the drain has begun.
func (m *Machine) Leaving() bool { return m.state != wire.Online }

// CloseIntake says that the worker has left its group.
func (m *Machine) CloseIntake() { m.intakeClosed = true }

// Left tells whether the worker's life is over.
func (m *Machine) Left() bool {
	done := m.saidOffline && m.intakeClosed && !m.out.inFlight()
	return m.state == wire.Offline && (done || m.now >= m.deadline)
}

// Unreported says how many runs have ended here without Kafka knowing.
func (m *Machine) Unreported() int { return m.out.openEnds + m.out.sentEnds }

func (m *Machine) goOffline() {
	deadline := m.now + farewellWait
	if m.Unreported() > 0 && m.deadline != never {
		deadline = max(deadline, m.deadline)
	}
	m.state, m.deadline, m.beatAt = wire.Offline, deadline, m.now
}

// send puts all that there is to say in flight, unless a batch is there already. A heartbeat comes last in its batch,
// which makes it exact at its place in the stream.
func (m *Machine) send() {
	if m.out.inFlight() {
		return
	}
	if m.now >= m.beatAt {
		m.out.add(heartbeatField, m.heartbeat())
	}
	if records := m.out.seal(); records != nil {
		m.config.Send(records)
	}
}

func (m *Machine) heartbeat() wire.Heartbeat {
	m.told, m.toldAt, m.beatAt = m.capacity(), m.now, m.now+m.config.Grace/5
	m.saidOffline = m.state == wire.Offline
	runs := make([]wire.Delivery, 0, m.held.Len())
	for run := range m.all() {
		if run.phase != stuck {
			runs = append(runs, run.Delivery)
		}
	}
	return wire.Heartbeat{
		At:            m.clock.wall,
		State:         m.state,
		Handlers:      slices.Sorted(maps.Keys(m.config.Limits)),
		Concurrency:   m.config.Concurrency,
		Runs:          runs,
		GraceMS:       m.config.Grace.Milliseconds(),
		Host:          m.config.Host,
		Client:        "tickline-go/" + wire.Version,
		Stuck:         m.stuck,
		ClockWanted:   !m.saidOffline && m.clock.ask(m.now),
		ClockOffsetMS: m.clock.offsetMS(),
		Capacity:      m.told,
	}
}

func (m *Machine) capacity() wire.Capacity {
	slots := m.config.Concurrency - m.stuck
	capacity := wire.Capacity{Runs: slots + m.load.ends.ahead(slots), Partitions: m.partitions, Full: m.load.full()}
	if m.load.clogged() {
		// Runs from the partitions fill each slot as it comes free, so a better one must be waiting here by then.
		capacity.Runs, capacity.Partitions = max(capacity.Runs, slots+1), nil
	}
	for _, lane := range m.slots.lanes {
		if lane.limit > 0 {
			if capacity.Handlers == nil {
				capacity.Handlers = map[string]int{}
			}
			own := min(lane.limit, m.config.Concurrency)
			lane.ends.roll(m.now, lead)
			capacity.Handlers[lane.name] = own + min(lane.ends.ahead(own), laneQueue)
		}
	}
	return capacity
}

// announceCapacity brings the next heartbeat forward, if the last has become misleading.
func (m *Machine) announceCapacity() {
	near := func(now, told int) bool { return max(now-told, told-now) <= told/4 }
	now := m.capacity()
	if now.Full != m.told.Full || !slices.Equal(now.Partitions, m.told.Partitions) ||
		!near(now.Runs, m.told.Runs) || !maps.EqualFunc(now.Handlers, m.told.Handlers, near) {
		m.beatAt = min(m.beatAt, m.toldAt+beatsApart)
	}
}
