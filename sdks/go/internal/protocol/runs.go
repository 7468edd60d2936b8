package protocol

import (
	"container/list"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"

	"tickline.invalid/tickline/internal/wire"
)

const (
	// A run that was reported as started is handed back if slow handlers keep it from a slot for this long.
	announcedWait = time.Second
	// A movable run is handed back when handlers have kept it from a slot for this long.
	patience = 600 * time.Millisecond
	// How often waits and the capacity are looked at, while they can change.
	lookEvery = 50 * time.Millisecond
)

// ErrEnded is the answer to a handler whose run the worker has already reported as ended.
var ErrEnded = errors.New("the run has ended")

type phase int

const (
	waiting  phase = iota // for a slot or a key
	starting              // it has its slot, and waits for its claim to be complete
	running
	stuck // its end is reported, but its handler goes on, and keeps its slot and its keys
	gone
)

// A Run is a delivery that the worker holds.
type Run struct {
	*wire.Run

	claim       *Claim
	arrival     uint64
	element     *list.Element
	phase       phase
	announced   Batch // has its "started"
	announcedAt time.Duration
	place

	task      Task
	startedAt time.Time
	since     time.Duration
	// Why and when it is told to stop. A timeout is here from the start.
	stopAs wire.Outcome
	stopAt time.Duration
}

// Lane is the name under which the run's handler is registered.
func (r *Run) Lane() string { return r.lane.name }

// Running tells whether the run's handler has started, and its end is not yet reported.
func (r *Run) Running() bool { return r.phase == running }

// Cancel stops the delivery and any earlier one of its run, now or when they come.
func (m *Machine) Cancel(delivery wire.Delivery) {
	m.cancelled.put(delivery.Key, max(delivery.Number, m.cancelled.get(delivery.Key)))
	for _, run := range slices.Clone(m.slots.withKey(delivery.Key)) {
		if run.Number <= delivery.Number {
			m.stop(run, wire.Cancelled)
		}
	}
}

// End reports the run's end, unless that was done when it got stuck, and frees what it holds.
func (m *Machine) End(run *Run, ending wire.Ending) {
	if run.phase == stuck {
		m.stuck--
		m.config.Logger.Info("the handler that did not stop has ended", "run.key", run.Key)
	} else {
		m.reportEnd(run, ending)
	}
	m.forget(run)
}

// Checkpoint reports a checkpoint, and returns its batch.
func (m *Machine) Checkpoint(run *Run, value json.RawMessage) (Batch, error) {
	return m.tell(run, checkpointsField, wire.Checkpoint{Delivery: run.Delivery, Value: value})
}

// Emit reports consecutive subtasks, and returns their batch.
func (m *Machine) Emit(run *Run, first int, items []wire.Subtask) (Batch, error) {
	return m.tell(run, subtasksField, wire.Subtasks{Delivery: run.Delivery, First: first, Items: items})
}

// WantResults asks for a page of a reduce step's results, and returns the request's batch.
func (m *Machine) WantResults(run *Run, first int) (Batch, error) {
	return m.tell(run, resultsWantedField, wire.ResultsRequest{Key: run.Key, First: first})
}

func (m *Machine) tell(run *Run, field field, item any) (Batch, error) {
	if !run.Running() {
		return 0, ErrEnded
	}
	return m.out.add(field, item), nil
}

// all yields the held runs, oldest first. The loop may end the run that it is given.
func (m *Machine) all() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for element := m.held.Front(); element != nil; {
			run := element.Value.(*Run)
			element = element.Next()
			if !yield(run) {
				return
			}
		}
	}
}

// grant gives the free slots to the best runs that wait.
func (m *Machine) grant() {
	for run := m.slots.grant(); run != nil; run = m.slots.grant() {
		run.phase = starting
		if m.clock.expired(run.Run) {
			m.End(run, wire.Ending{Outcome: wire.Expired})
			continue
		}
		if run.announced == 0 {
			m.announce(run)
		}
		if !m.launch(run) {
			m.starting = append(m.starting, run)
		}
	}
}

func (m *Machine) launchClaimed() {
	m.starting = slices.DeleteFunc(m.starting, func(run *Run) bool { return run.phase != starting || m.launch(run) })
}

// launch starts the run's handler, or ends a run whose claim took too long. It returns false if the claim is incomplete.
func (m *Machine) launch(run *Run) bool {
	if !run.claim.committed || !m.Acknowledged(run.announced) {
		return false
	}
	if m.clock.expired(run.Run) {
		m.End(run, wire.Ending{Outcome: wire.Expired})
		return true
	}
	m.slots.launched(run)
	run.phase, run.startedAt, run.since, run.stopAt = running, m.clock.timeFor(run.Run), m.now, never
	if timeout, ok := run.Timeout(); ok {
		m.scheduleStop(run, wire.TimedOut, m.now+timeout)
	}
	m.spent.put(run.Delivery, 1)
	run.task = m.config.Start(run)
	return true
}

// stop ends a run that has no handler yet, and tells a handler to stop unless it has been told.
func (m *Machine) stop(run *Run, outcome wire.Outcome) {
	switch {
	case run.phase < running:
		m.End(run, wire.Ending{Outcome: outcome})
	case run.phase == running && run.stopAt > m.now:
		m.scheduleStop(run, outcome, m.now)
		run.task.Stop(outcome)
	}
}

func (m *Machine) scheduleStop(run *Run, outcome wire.Outcome, at time.Duration) {
	run.stopAs, run.stopAt = outcome, at
	m.alarmAt = min(m.alarmAt, at+m.config.CleanupTime)
}

// abandonStuck reports the end of each run whose handler has had its time to clean up.
func (m *Machine) abandonStuck() {
	const advice = "the handler did not stop and may still be running; have it watch its context"
	m.alarmAt = never
	for run := range m.all() {
		if run.phase != running || run.stopAt == never {
			continue
		}
		if due := run.stopAt + m.config.CleanupTime; m.now < due {
			m.alarmAt = min(m.alarmAt, due)
			continue
		}
		m.config.Logger.Error(advice, "run.key", run.Key)
		m.reportEnd(run, wire.Ending{Outcome: run.stopAs, Error: advice})
		run.phase, m.beatAt = stuck, m.now
		m.stuck++
	}
}

// sweep collects logs, and gives up waiting runs that are too late or were wrongly said to start.
func (m *Machine) sweep() {
	m.sweepAt = m.now + sweepEvery
	jammed := m.slots.handlers >= m.config.Concurrency
	for run := range m.all() {
		switch {
		case run.phase == running && m.out.openBytes < maxUnsent:
			// While Kafka is behind, logs wait where their size is bounded.
			m.collect(run, false)
		case run.phase == waiting && m.clock.expired(run.Run):
			m.End(run, wire.Ending{Outcome: wire.Expired})
		case run.phase == waiting && jammed && run.announced != 0 && m.now > run.announcedAt+announcedWait:
			m.End(run, wire.Ending{Outcome: wire.Busy})
		}
	}
}

// handBackOverdue hands back the runs that another worker might start sooner.
func (m *Machine) handBackOverdue() {
	m.lookAt = m.now + lookEvery
	if m.load.fast() {
		return
	}
	m.load.noteWaiting(m.slots.waiting, m.config.Concurrency)
	for run := range m.all() {
		if run.phase == waiting && run.Movable && run.keptFor() >= patience {
			m.load.noteFull()
			m.End(run, wire.Ending{Outcome: wire.Busy})
		}
	}
}

func (m *Machine) collect(run *Run, all bool) {
	logs, progress := run.task.News(all)
	for _, chunk := range logs {
		chunk.Delivery = run.Delivery
		m.out.add(logsField, chunk)
	}
	if progress != nil {
		progress.Delivery = run.Delivery
		m.out.add(progressField, progress)
	}
}

func (m *Machine) reportEnd(run *Run, ending wire.Ending) {
	ending.Error = wire.Cut(ending.Error, wire.ErrorBytes)
	if ending.Outcome.IsFailure() {
		m.config.Logger.Warn("the attempt failed",
			"run.key", run.Key, "run.attempt", run.Attempt, "outcome", ending.Outcome, "error", ending.Error)
	}
	finished := wire.Finished{Delivery: run.Delivery, Ending: ending, StartedAt: run.startedAt, At: m.clock.timeFor(run.Run)}
	if run.phase == running {
		m.collect(run, true)
		m.load.noteEnd(run.lane, m.now-run.since)
		// The clock may have been set back or corrected meanwhile.
		if finished.At.Before(run.startedAt) {
			finished.At = run.startedAt
		}
	}
	m.out.add(finishedField, finished)
}

func (m *Machine) forget(run *Run) {
	m.slots.remove(run)
	m.held.Remove(run.element)
	m.listed -= listedSize(run)
	run.phase = gone
}
