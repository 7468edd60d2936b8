package protocol

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"tickline.invalid/tickline/internal/wire"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A world is a machine with its handlers, Kafka and the tracker. It fails its test as soon as a promise is broken.
type world struct {
	*Machine
	t       *testing.T
	elapsed time.Duration

	inFlight  [][]byte
	handlers  []*handler
	launched  []string
	committed map[wire.Delivery]bool
	dropped   map[wire.Delivery]bool

	// What the tracker has heard.
	claimed, started map[wire.Delivery]bool
	outcomes         map[wire.Delivery]wire.Outcome
	beat             wire.Heartbeat
}

type handler struct {
	*Run
	stoppedAs wire.Outcome
}

func (h *handler) Stop(outcome wire.Outcome)                   { h.stoppedAs = outcome }
func (h *handler) News(bool) ([]wire.LogChunk, *wire.Progress) { return nil, nil }

func newWorld(t *testing.T, concurrency int) *world {
	w := &world{
		t: t, committed: map[wire.Delivery]bool{}, dropped: map[wire.Delivery]bool{},
		claimed: map[wire.Delivery]bool{}, started: map[wire.Delivery]bool{}, outcomes: map[wire.Delivery]wire.Outcome{},
	}
	w.Machine = New(Config{
		ID: "w", Concurrency: concurrency, Limits: map[string]int{"free": 0, "single": 1},
		Grace: time.Second, DrainTimeout: 2 * time.Second, CleanupTime: time.Second,
		Logger: slog.New(slog.DiscardHandler), Start: w.start,
		Send: func(records [][]byte) {
			if w.inFlight != nil {
				t.Fatal("a batch was sent before the last was acknowledged")
			}
			w.inFlight = records
		},
	})
	w.do(func() {})
	return w
}

func newRun(key string) *wire.Run {
	return &wire.Run{Delivery: wire.Delivery{Key: key, Number: 1}, Handler: "free", FireAt: epoch}
}

func (w *world) start(run *Run) Task {
	if !w.started[run.Delivery] || !w.committed[run.Delivery] || w.outcomes[run.Delivery] != "" {
		w.t.Fatalf("%v began without a complete claim, or after its end", run.Delivery)
	}
	for _, other := range w.handlers {
		sameRoute := run.RoutingKey != nil && other.RoutingKey != nil && *run.RoutingKey == *other.RoutingKey
		if other.Key == run.Key || sameRoute || (run.Handler == "single" && other.Handler == "single") {
			w.t.Fatalf("%v began beside %v", run.Delivery, other.Delivery)
		}
	}
	if len(w.handlers) == w.config.Concurrency {
		w.t.Fatalf("%v began with no slot", run.Delivery)
	}
	w.handlers, w.launched = append(w.handlers, &handler{Run: run}), append(w.launched, run.Key)
	return w.handlers[len(w.handlers)-1]
}

func (w *world) do(change func()) {
	w.SetTime(w.elapsed, epoch.Add(w.elapsed))
	change()
	w.Advance()
	if !w.Left() && w.WakeAt() <= w.elapsed {
		w.t.Fatalf("at %v the machine wants to be woken at %v", w.elapsed, w.WakeAt())
	}
}

// pass lets time pass, and wakes the machine when it has asked for that. Kafka answers at once, unless it is away.
func (w *world) pass(d time.Duration, kafkaAway bool) {
	for until := w.elapsed + d; w.elapsed < until && !w.Left(); {
		w.elapsed = min(until, w.WakeAt())
		w.do(func() {})
		if !kafkaAway {
			w.flush()
		}
	}
}

func (w *world) flush() {
	for w.inFlight != nil {
		w.acknowledge()
	}
}

func (w *world) acknowledge() {
	for _, record := range w.inFlight {
		var report struct {
			Queued, Started []wire.Claim
			Finished        []wire.Finished
			Heartbeat       *wire.Heartbeat
		}
		if err := json.Unmarshal(record, &report); err != nil || len(record) > wire.RecordBytes {
			w.t.Fatalf("a report of %d bytes: %v", len(record), err)
		}
		for _, claim := range slices.Concat(report.Queued, report.Started) {
			w.claimed[claim.Delivery] = true
		}
		for _, claim := range report.Started {
			w.started[claim.Delivery] = true
		}
		for _, end := range report.Finished {
			if w.outcomes[end.Delivery] != "" {
				w.t.Fatalf("%v ended twice", end.Delivery)
			}
			w.outcomes[end.Delivery] = end.Outcome
			delete(w.claimed, end.Delivery)
		}
		if report.Heartbeat != nil {
			w.hear(*report.Heartbeat)
		}
	}
	w.inFlight = nil
	w.do(w.Acknowledge)
}

func (w *world) hear(beat wire.Heartbeat) {
	w.beat = beat
	maps.DeleteFunc(w.claimed, func(d wire.Delivery, _ bool) bool { return w.dropped[d] && !slices.Contains(beat.Runs, d) })
	if len(beat.Runs) != len(w.claimed) || slices.ContainsFunc(beat.Runs, func(d wire.Delivery) bool { return !w.claimed[d] }) {
		w.t.Fatalf("a heartbeat lists %v, and not %v", beat.Runs, w.claimed)
	}
}

func (w *world) offer(runs ...*wire.Run) (claim *Claim) {
	w.do(func() { claim = w.Offer(runs, nil) })
	return claim
}

func (w *world) settle(claim *Claim, runs []*wire.Run, err error) {
	for _, run := range runs {
		w.committed[run.Delivery], w.dropped[run.Delivery] = err == nil, err != nil
	}
	w.do(func() { w.Settle(claim, err) })
}

// claim takes the runs all the way through a claim.
func (w *world) claim(runs ...*wire.Run) {
	claim := w.offer(runs...)
	w.flush()
	w.settle(claim, runs, nil)
	w.flush()
}

func (w *world) place(run *wire.Run) {
	w.committed[run.Delivery] = true
	w.do(func() { w.Place(run) })
}

func (w *world) end(index int) {
	h := w.handlers[index]
	w.handlers = slices.Delete(w.handlers, index, index+1)
	w.do(func() { w.End(h.Run, wire.Ending{Outcome: cmp.Or(h.stoppedAs, wire.Succeeded)}) })
}

func (w *world) outcome(key string) wire.Outcome {
	return w.outcomes[wire.Delivery{Key: key, Number: 1}]
}

// expect compares values as they are printed.
func (w *world) expect(want string, got ...any) {
	w.t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		w.t.Fatalf("got %s, and not %s", text, want)
	}
}
