package attempt

import (
	"context"
	"encoding/json"
	"fmt"

	"tickline.invalid/tickline/internal/wire"
)

const (
	// With one more payload of the largest size, a chunk still fits a record.
	chunkBytes = 192 << 10
	// A map step that emits more is not remembered in memory: its duplicate runs, and emits, again.
	rememberedBytes = 1 << 20
	// A map step in a transaction must be remembered, and may emit no more than this.
	storedBytes = 64 << 20
)

// fanOut is what a map step has emitted: the chunk that is filling, and a copy of all for a duplicate's answer.
type fanOut struct {
	count, bytes int
	reduce       string
	chunk        []wire.Subtask
	chunkBytes   int
	kept         []wire.Subtask
	keepBytes    int
	// The first chunk that did not reach the link. The step cannot succeed without it.
	lost error
}

// A Completion is all that is needed to answer a duplicate. Its JSON is the same in every SDK.
type Completion struct {
	Result   json.RawMessage `json:"result,omitempty"`
	Subtasks []wire.Subtask  `json:"subtasks,omitempty"`
	Reduce   string          `json:"reduce,omitempty"`
}

// Emit adds a subtask.
func (a *Attempt) Emit(ctx context.Context, handler string, payload any) error {
	if err := wire.CheckHandlerName(handler); err != nil {
		return Permanentf("cannot emit a subtask: %w", err)
	}
	text, err := wire.MarshalWithin(payload, wire.PayloadBytes)
	if err != nil {
		return Permanentf("cannot emit a subtask with this payload: %w", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.emit(ctx, wire.Subtask{Handler: handler, Payload: text})
}

func (a *Attempt) emit(ctx context.Context, subtask wire.Subtask) error {
	f, size := &a.fanOut, subtask.Size()
	switch {
	case f.count >= wire.MaxSubtasks:
		return Permanentf("a step emits at most %d subtasks", wire.MaxSubtasks)
	case f.bytes+size <= f.keepBytes:
		f.kept = append(f.kept, subtask)
	case f.keepBytes == storedBytes:
		return Permanentf("a step in a transaction emits at most %d MiB of subtasks", storedBytes>>20)
	default:
		f.kept = nil
	}
	f.count, f.bytes = f.count+1, f.bytes+size
	f.chunk, f.chunkBytes = append(f.chunk, subtask), f.chunkBytes+size
	if f.chunkBytes < chunkBytes {
		return nil
	}
	return a.flush(ctx)
}

func (a *Attempt) flush(ctx context.Context) error {
	f := &a.fanOut
	if len(f.chunk) > 0 && f.lost == nil {
		if err := a.link.Emit(ctx, f.count-len(f.chunk), f.chunk); err != nil {
			f.lost = fmt.Errorf("cannot emit subtasks: %w", err)
		}
	}
	f.chunk, f.chunkBytes = nil, 0
	return f.lost
}

// ReduceWith names the reduce handler.
func (a *Attempt) ReduceWith(handler string) error {
	if err := wire.CheckHandlerName(handler); err != nil {
		return Permanentf("cannot reduce: %w", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fanOut.reduce = handler
	return nil
}

// KeepAll makes Emit refuse a subtask that the Completion could not hold. It returns false if the attempt has emitted
// any, or has been asked before.
func (a *Attempt) KeepAll() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	fresh := a.fanOut.count == 0 && a.fanOut.keepBytes != storedBytes
	a.fanOut.keepBytes = storedBytes
	return fresh
}

// Completion returns what the handler has done so far, and the size of its subtasks. If that is over what is kept, they
// are missing.
func (a *Attempt) Completion() (Completion, int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return Completion{Result: a.result, Subtasks: a.fanOut.kept, Reduce: a.fanOut.reduce}, a.fanOut.bytes
}

// Replay does again what an earlier delivery did. Tickline runs only the subtasks of the delivery that it hears succeed.
func (a *Attempt) Replay(ctx context.Context, done Completion) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.result, a.committed = done.Result, true
	a.fanOut.reduce, a.fanOut.keepBytes = done.Reduce, 0
	for _, subtask := range done.Subtasks {
		if err := a.emit(ctx, subtask); err != nil {
			return err
		}
	}
	return nil
}
