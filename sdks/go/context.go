package tickline

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"time"

	"tickline.invalid/tickline/internal/attempt"
	"tickline.invalid/tickline/internal/wire"
)

// A Run is what a handler knows of the run that it is called for.
type Run struct {
	// Key is the idempotency key. It is opaque, and the same across deliveries and retries.
	Key string
	// These are the job's columns. Script is set only for the [Scripts] handler.
	Line, Name, Handler, Tenant, RoutingKey, Script string
	Priority                                        int
	// FireAt is the scheduled time, before jitter. A late or backfilled run keeps it, so use it in place of the clock.
	FireAt time.Time
	// Attempt counts from 1, and rises only after a failure.
	Attempt int
	// Delivery rises each time that the run is handed to workers, so it serves as a fencing token.
	Delivery int
	// Shard is the index, from 0, among the Shards runs of a sharded job, a broadcast or a map step. Shards is 0 for
	// any other run, but for a reduce step, where it is the number of subtasks.
	Shard, Shards int
	// IsReduce says that this is a reduce step, which can read [Results].
	IsReduce bool
	// Parents has the results of the jobs that this one depends on, by line/name. See also [Context.Parent].
	Parents map[string]json.RawMessage
	// ParentStates has how each of them ended, by line/name: "succeeded", "failed", "skipped" or "cancelled".
	ParentStates map[string]string
	// WorkflowPayload was given to the manual run that this run is, or follows from. It is nil if there is none.
	WorkflowPayload json.RawMessage
	// WorkerID is this worker's id, as the history shows it.
	WorkerID string
	// Traceparent is the W3C trace context that the run came with.
	Traceparent string
}

func describe(run *wire.Run, worker string) *Run {
	return &Run{
		Key:             run.Key,
		Line:            run.Line,
		Name:            run.Name,
		Handler:         run.Handler,
		Tenant:          run.Tenant,
		RoutingKey:      orZero(run.RoutingKey),
		Script:          orZero(run.Script),
		Priority:        run.Priority,
		FireAt:          run.FireAt,
		Attempt:         run.Attempt,
		Delivery:        int(run.Number),
		Shard:           orZero(run.Shard),
		Shards:          orZero(run.Shards),
		IsReduce:        run.Shards != nil && run.Shard == nil,
		Parents:         run.Parents,
		ParentStates:    run.ParentStates,
		WorkflowPayload: run.WorkflowPayload,
		WorkerID:        worker,
		Traceparent:     run.Traceparent,
	}
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// A Context is a handler's context.Context, with its run's fields and what a handler can do. Its methods are safe for
// concurrent use.
//
// It carries the run's span, and the job's timeout as its deadline. It ends on that timeout, on a cancel and at the end
// of a drain. Whatever the handler then returns, the attempt ends as timed out, cancelled or handed back.
type Context struct {
	context.Context
	*Run
	attempt *attempt.Attempt
}

// FromContext finds the run in a context that descends from a handler's.
func FromContext(ctx context.Context) (Context, bool) {
	a := attempt.From(ctx)
	if a == nil {
		return Context{}, false
	}
	return Context{Context: ctx, Run: a.Info.(*Run), attempt: a}, true
}

// SetResult makes v, as JSON, the run's result if the handler succeeds. A result is cut at 64 KiB.
func (c Context) SetResult(v any) error { return c.attempt.SetResult(v) }

// Logger returns a logger that writes to the run's log, and with the run's key to the worker's Logger.
func (c Context) Logger() *slog.Logger {
	return slog.New(&logHandler{root: c.attempt.Logger.Handler(), plain: c.attempt.Logger.Handler(), bound: c})
}

// LogWriter returns a writer for text that goes to the run's log as it is, such as a command's output. It never blocks.
// Of a log that is longer than the line keeps, the start and the end remain.
func (c Context) LogWriter() io.Writer { return c.attempt }

// Progress says that done of total steps are done, with 0 for a total that is not known. It waits for nothing, and its
// latest value reaches the history about once a second. The note is cut at 1 KiB.
func (c Context) Progress(done, total int64, note string) { c.attempt.SetProgress(done, total, note) }

// SaveCheckpoint saves where the run can go on if it is delivered again, and returns once Kafka has that. It still
// works while a handler cleans up. It refuses over 64 KiB or 64 levels of JSON with a [Permanent] error.
func (c Context) SaveCheckpoint(v any) error { return c.attempt.SaveCheckpoint(v) }

// Checkpoint decodes into v what this delivery or an earlier one saved last. If there is nothing, v stays as it is.
func (c Context) Checkpoint(v any) error { return decode("the checkpoint", c.attempt.Checkpoint(), v) }

// Parent decodes into v the result of a job that this one depends on, given as name or line/name. If there is none, v
// stays as it is.
func (c Context) Parent(job string, v any) error {
	result, ok := c.Parents[job]
	if !ok {
		result = c.Parents[c.Line+"/"+job]
	}
	return decode("the result of "+job, result, v)
}

// Emit adds a subtask for any worker of the line. Subtasks run only if this attempt succeeds. It waits while Kafka is
// behind. It refuses a payload over 256 KiB or 64 levels, and over a million subtasks, with a [Permanent] error.
func (c Context) Emit(handler string, payload any) error { return c.attempt.Emit(c, handler, payload) }

// ReduceWith has the handler run, with this run's payload, once all subtasks have succeeded.
func (c Context) ReduceWith(handler string) error { return c.attempt.ReduceWith(handler) }

// Results yields the subtasks' results to a reduce step, in the order in which they were emitted, and ends after an
// error. A subtask that set none gives the zero value. It fetches a page at a time, and waits while Tickline is away.
func Results[T any](ctx Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		if !ctx.IsReduce {
			yield(zero, attempt.Permanentf("only a reduce step can read subtasks' results"))
			return
		}
		var page []json.RawMessage
		for index := range ctx.Shards {
			var result T
			var err error
			if len(page) == 0 {
				page, err = ctx.attempt.Results(ctx, index)
			}
			if err == nil {
				err, page = decode(fmt.Sprint("the result of subtask ", index), page[0], &result), page[1:]
			}
			if err != nil {
				yield(zero, err)
				return
			}
			if !yield(result, nil) {
				return
			}
		}
	}
}

func decode(what string, text json.RawMessage, v any) error {
	if len(text) == 0 {
		return nil
	}
	if err := wire.Unmarshal(text, v); err != nil {
		return attempt.Permanentf("cannot read %s: %w", what, err)
	}
	return nil
}
