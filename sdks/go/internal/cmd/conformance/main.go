// Conformance is the worker program that sdks/conformance/README.md describes. It uses only the SDK's public interface.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"tickline.invalid/tickline"
)

var journal *os.File

func main() {
	var err error
	if journal, err = os.OpenFile(os.Getenv("CONFORMANCE_JOURNAL"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
		log.Fatal(err)
	}
	w := tickline.Must(tickline.FromEnv(os.Getenv("CONFORMANCE_LINE")))
	w.Concurrency = number("CONFORMANCE_CONCURRENCY")
	w.Grace, w.DrainTimeout = millis("CONFORMANCE_GRACE_MS"), millis("CONFORMANCE_DRAIN_MS")
	w.CleanupTime = millis("CONFORMANCE_CLEANUP_MS")
	tickline.Handle(w, "echo", noted(func(ctx tickline.Context, payload any) error { return ctx.SetResult(payload) }))
	tickline.Handle(w, "typed", noted(func(ctx tickline.Context, job struct{ N int64 }) error { return ctx.SetResult(job.N + 1) }))
	tickline.Handle(w, "context", noted(describe))
	tickline.Handle(w, "sum", noted(sum))
	tickline.Handle(w, "act", noted(act))
	tickline.Handle(w, "limited", noted(act), tickline.Concurrency(2))
	w.Main()
}

func number(variable string) int {
	n, err := strconv.Atoi(os.Getenv(variable))
	if err != nil {
		log.Fatalf("%s: %v", variable, err)
	}
	return n
}

// millis never gives zero, which would mean the default.
func millis(variable string) time.Duration {
	return max(time.Duration(number(variable))*time.Millisecond, 1)
}

func note(ctx tickline.Context, event string) {
	line := map[string]any{"event": event, "key": ctx.Key, "delivery": ctx.Delivery}
	if err := json.NewEncoder(journal).Encode(line); err != nil {
		log.Fatal(err)
	}
}

func noted[P any](handler func(tickline.Context, P) error) func(tickline.Context, P) error {
	return func(ctx tickline.Context, payload P) error {
		note(ctx, "start")
		return handler(ctx, payload)
	}
}

func describe(ctx tickline.Context, _ any) error {
	var checkpoint any
	if err := ctx.Checkpoint(&checkpoint); err != nil {
		return err
	}
	known := map[string]any{
		"attempt": ctx.Attempt, "delivery": ctx.Delivery, "priority": ctx.Priority, "fire_at_ms": ctx.FireAt.UnixMilli(),
		"checkpoint": checkpoint, "workflow_payload": ctx.WorkflowPayload,
		"parents": ctx.Parents, "parent_states": ctx.ParentStates,
	}
	for name, text := range map[string]string{
		"key": ctx.Key, "line": ctx.Line, "name": ctx.Name, "handler": ctx.Handler, "tenant": ctx.Tenant,
		"routing_key": ctx.RoutingKey, "traceparent": ctx.Traceparent,
	} {
		if text != "" {
			known[name] = text
		}
	}
	if ctx.IsReduce {
		known["shards"] = ctx.Shards
	} else if ctx.Shards > 0 {
		known["shard"], known["shards"] = ctx.Shard, ctx.Shards
	}
	return ctx.SetResult(known)
}

func sum(ctx tickline.Context, _ any) error {
	var count, total int64
	for n, err := range tickline.Results[int64](ctx) {
		if err != nil {
			return err
		}
		count, total = count+1, total+n
	}
	return ctx.SetResult(map[string]int64{"count": count, "sum": total})
}

type step struct {
	Do, File, Text, Note, Handler, Error string
	Times, Delivery                      int
	Done, Total, MS                      int64
	Value, Payload                       json.RawMessage
	RetryAfterMS                         *int64 `json:"retry_after_ms"`
}

func act(ctx tickline.Context, steps []step) error {
	for _, s := range steps {
		if s.Delivery == 0 || s.Delivery == ctx.Delivery {
			if err := s.take(ctx); err != nil {
				return err
			}
		}
	}
	note(ctx, "end")
	return nil
}

func (s step) take(ctx tickline.Context) error {
	switch s.Do {
	case "wait":
		if !appears(s.File, ctx.Done()) {
			note(ctx, "stopped")
			return ctx.Err()
		}
	case "block":
		appears(s.File, nil)
	case "log":
		for range s.Times {
			fmt.Fprintln(ctx.LogWriter(), s.Text)
		}
	case "progress":
		ctx.Progress(s.Done, s.Total, s.Note)
	case "checkpoint":
		if err := ctx.SaveCheckpoint(s.Value); err != nil {
			return err
		}
		note(ctx, "saved")
	case "emit":
		for range s.Times {
			if err := ctx.Emit(s.Handler, s.Payload); err != nil {
				return err
			}
		}
	case "reduce":
		return ctx.ReduceWith(s.Handler)
	case "return":
		return ctx.SetResult(s.Value)
	case "fail":
		if s.RetryAfterMS != nil {
			return tickline.RetryAfter(time.Duration(*s.RetryAfterMS)*time.Millisecond, errors.New(s.Error))
		}
		return errors.New(s.Error)
	case "fail_permanently":
		return tickline.Permanent(errors.New(s.Error))
	case "snooze":
		return tickline.Snooze(time.Duration(s.MS) * time.Millisecond)
	case "nothing_to_do":
		return tickline.ErrNothingToDo
	case "crash":
		panic(s.Error)
	default:
		return tickline.Permanent(fmt.Errorf("there is no step %q", s.Do))
	}
	return nil
}

// appears waits for the file, and returns false if it is stopped first.
func appears(file string, stop <-chan struct{}) bool {
	for {
		if _, err := os.Stat(file); err == nil {
			return true
		}
		select {
		case <-stop:
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
}
