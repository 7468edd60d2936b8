// Package attempt is one call of a handler: what it may do meanwhile, and what its return means. A worker and a test
// differ only in the Link that they give it.
package attempt

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"

	"tickline.invalid/tickline/internal/wire"
)

// A Link carries what a handler cannot go on without. Its methods block.
type Link interface {
	Checkpoint(value json.RawMessage) error
	Emit(ctx context.Context, first int, items []wire.Subtask) error
	Results(ctx context.Context, first int) ([]json.RawMessage, error)
}

// An Attempt is safe for concurrent use.
type Attempt struct {
	// Info is the *tickline.Run that the handler sees.
	Info   any
	Logger *slog.Logger
	link   Link

	// news is never held while the link is called, because the worker takes it under its own lock.
	news     sync.Mutex
	log      log
	progress *wire.Progress

	// mu is held while the link is called, so that chunks and checkpoints leave in order.
	mu         sync.Mutex
	checkpoint json.RawMessage
	result     json.RawMessage
	fanOut     fanOut
	committed  bool
}

// New returns an attempt that starts from the checkpoint, on a line that keeps logBytes of its log.
func New(link Link, checkpoint json.RawMessage, logBytes int) *Attempt {
	return &Attempt{
		link:       link,
		checkpoint: checkpoint,
		log:        log{limit: min(max(logBytes, wire.LogBytes), wire.MaxLogBytes)},
		fanOut:     fanOut{keepBytes: rememberedBytes},
	}
}

type contextKey struct{}

// Into returns a context that has the attempt, or has none if that is nil.
func Into(ctx context.Context, a *Attempt) context.Context {
	return context.WithValue(ctx, contextKey{}, a)
}

// From returns the context's attempt, or nil.
func From(ctx context.Context) *Attempt {
	a, _ := ctx.Value(contextKey{}).(*Attempt)
	return a
}

// Write adds to the log.
func (a *Attempt) Write(text []byte) (int, error) {
	a.news.Lock()
	defer a.news.Unlock()
	a.log.write(text)
	return len(text), nil
}

// SetProgress replaces the progress.
func (a *Attempt) SetProgress(done, total int64, note string) {
	progress := &wire.Progress{Done: max(done, 0), Total: max(total, 0), Note: wire.Cut(note, wire.NoteBytes)}
	a.news.Lock()
	defer a.news.Unlock()
	a.progress = progress
}

// News takes the log and the progress since the last call. Unless all is asked for, some of the log may wait.
func (a *Attempt) News(all bool) ([]wire.LogChunk, *wire.Progress) {
	a.news.Lock()
	defer a.news.Unlock()
	progress := a.progress
	a.progress = nil
	return a.log.take(all), progress
}

// SaveCheckpoint returns once the link has the value.
func (a *Attempt) SaveCheckpoint(v any) error {
	value, err := wire.MarshalWithin(v, wire.CheckpointBytes)
	if err != nil {
		return Permanentf("cannot save the checkpoint: %w", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.link.Checkpoint(value); err != nil {
		return fmt.Errorf("cannot save the checkpoint: %w", err)
	}
	a.checkpoint = value
	return nil
}

// Checkpoint is what this delivery or an earlier one saved last.
func (a *Attempt) Checkpoint() json.RawMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.checkpoint
}

// SetResult replaces the result.
func (a *Attempt) SetResult(v any) error {
	result, err := wire.Marshal(v)
	if err != nil {
		return Permanentf("cannot set the result: %w", err)
	}
	if string(result) == "null" {
		result = nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.result = wire.CutResult(result)
	return nil
}

// Results returns a page of the subtasks' results, which is not empty.
func (a *Attempt) Results(ctx context.Context, first int) ([]json.RawMessage, error) {
	page, err := a.link.Results(ctx, first)
	if err != nil {
		return nil, fmt.Errorf("cannot read the subtasks' results: %w", err)
	}
	if len(page) == 0 {
		return nil, Permanentf("the subtasks' results are no longer kept; raise the line's retention")
	}
	return page, nil
}

// MarkCommitted says that the work is done for certain, so that a success counts even after a stop.
func (a *Attempt) MarkCommitted() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.committed = true
}
