// Package ticklinetest calls a handler as a worker would, with no server:
//
//	got := ticklinetest.Call(t.Context(), closeOrder, CloseOrder{Order: 42}, nil)
//	if got.Outcome != "succeeded" {
//		t.Fatal(got.Err)
//	}
package ticklinetest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"tickline.invalid/tickline"
	"tickline.invalid/tickline/internal/attempt"
	"tickline.invalid/tickline/internal/wire"
)

// Options describe the run that a handler is called for.
type Options struct {
	// Run is what the handler sees. Its Key is new for each call, its FireAt is now, and its Attempt and Delivery are 1,
	// unless they are set.
	Run tickline.Run
	// Checkpoint is what an earlier delivery saved, unless it is nil.
	Checkpoint any
	// Results make the run a reduce step with these subtasks' results, unless they are nil.
	Results []any
}

// A Report is what came of a call.
type Report struct {
	// Outcome is the protocol's word for it: "succeeded", "failed", "failed_permanently", "snoozed", "panicked",
	// "bad_payload", "no_handler", "timed_out", "cancelled" or "returned". For [tickline.ErrNothingToDo] it is "skipped".
	Outcome string
	// Err is what the handler returned, or its panic.
	Err error
	// Delay is what [tickline.RetryAfter] or [tickline.Snooze] asked for.
	Delay time.Duration
	// Result, Subtasks and Reduce are set only if the run succeeded.
	Result   json.RawMessage
	Subtasks []Subtask
	Reduce   string
	// Checkpoint is what the next delivery would get.
	Checkpoint json.RawMessage
	// Log is the run's log, of which up to 4 MiB are kept.
	Log string
	// These are the last progress.
	Done, Total int64
	Note        string
}

// A Subtask is what a map step has emitted.
type Subtask struct {
	Handler string
	Payload json.RawMessage
}

// Call calls the handler with the payload, after a round trip through JSON, and waits for it. The options may be nil.
// It panics if their values are not JSON.
//
// To stop the handler, end ctx: by its deadline for a timeout, with the cause [tickline.ErrDraining] for a drain, and in
// any other way for a cancel.
func Call[P any](ctx context.Context, handler func(tickline.Context, P) error, payload P, options *Options) Report {
	options = cmp.Or(options, &Options{})
	run, link := options.Run, &link{}
	run.Key = cmp.Or(run.Key, fmt.Sprintf("test/%016x", rand.Uint64()))
	run.Attempt, run.Delivery = cmp.Or(run.Attempt, 1), cmp.Or(run.Delivery, 1)
	run.FireAt = cmp.Or(run.FireAt, time.Now().UTC())
	if options.Results != nil {
		run.IsReduce, run.Shards = true, len(options.Results)
		for _, result := range options.Results {
			link.results = append(link.results, mustMarshal(result))
		}
	}
	var checkpoint json.RawMessage
	if options.Checkpoint != nil {
		checkpoint = mustMarshal(options.Checkpoint)
	}
	a := attempt.New(link, checkpoint, wire.MaxLogBytes)
	a.Info, a.Logger = &run, slog.New(slog.DiscardHandler)

	reports := make(chan Report)
	go a.Call(ctx, func(ctx context.Context) error {
		var decoded P
		text, err := wire.MarshalWithin(payload, wire.PayloadBytes)
		if err == nil {
			decoded, err = wire.Payload[P](text)
		}
		if err != nil {
			return &attempt.Failure{Outcome: wire.BadPayload, Err: fmt.Errorf("the payload is refused: %w", err)}
		}
		own, _ := tickline.FromContext(ctx)
		return handler(own, decoded)
	}, func(ending wire.Ending, err error) { reports <- report(a, link, ending, err) })
	return <-reports
}

func report(a *attempt.Attempt, link *link, ending wire.Ending, err error) Report {
	r := Report{Outcome: string(ending.Outcome), Err: err, Result: ending.Result, Reduce: ending.Reduce, Checkpoint: a.Checkpoint()}
	if ending.NothingToDo {
		r.Outcome = "skipped"
	}
	if ending.RetryAfterMS != nil {
		r.Delay = time.Duration(*ending.RetryAfterMS) * time.Millisecond
	}
	if ending.Subtasks != nil {
		r.Subtasks = link.subtasks
	}
	chunks, progress := a.News(true)
	for _, chunk := range chunks {
		r.Log += chunk.Text
	}
	if progress != nil {
		r.Done, r.Total, r.Note = progress.Done, progress.Total, progress.Note
	}
	return r
}

func mustMarshal(v any) json.RawMessage {
	text, err := wire.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("ticklinetest: a value of the options is refused: %v", err))
	}
	return text
}

type link struct {
	subtasks []Subtask
	results  []json.RawMessage
}

func (l *link) Checkpoint(json.RawMessage) error { return nil }

func (l *link) Emit(_ context.Context, _ int, items []wire.Subtask) error {
	for _, item := range items {
		l.subtasks = append(l.subtasks, Subtask(item))
	}
	return nil
}

func (l *link) Results(_ context.Context, first int) ([]json.RawMessage, error) {
	return l.results[min(first, len(l.results)):min(first+2, len(l.results))], nil
}
