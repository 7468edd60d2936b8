package tickline

import (
	"context"
	"errors"
	"fmt"

	"tickline.invalid/tickline/internal/attempt"
	"tickline.invalid/tickline/internal/wire"
)

// Two names have a meaning of their own in [Handle].
const (
	// AnyHandler gets the runs of every name that has no handler of its own. Without it, they wait for another worker.
	AnyHandler = wire.AnyHandler
	// Scripts gets every run that has a script, whatever handler it names. No other handler ever gets one.
	Scripts = wire.Scripts
)

type handler struct {
	name  string
	call  func(ctx context.Context, payload []byte) error
	limit int
	err   error
}

// Handle has the worker call fn for the runs that ask for the name, each in a goroutine of its own.
//
// The payload is decoded into a P by encoding/json. One that does not fit fails the run for good. So does a missing one,
// unless P is a pointer, a map, a slice, an interface or an empty struct, which is then zero. A number in an interface
// is a json.Number, so integers of any size stay exact.
//
// The run succeeds if fn returns nil before its context has ended. An error or a panic fails the attempt; see
// [Permanent], [RetryAfter], [Snooze] and [ErrNothingToDo] to say more. [Worker.Run] reports a wrong name or option.
func Handle[P any](w *Worker, name string, fn func(ctx Context, payload P) error, options ...HandlerOption) {
	h := handler{name: name, call: func(ctx context.Context, text []byte) error {
		payload, err := wire.Payload[P](text)
		if err != nil {
			err = fmt.Errorf("the payload does not fit handler %q: %w", name, err)
			return &attempt.Failure{Outcome: wire.BadPayload, Err: err}
		}
		run, _ := FromContext(ctx)
		return fn(run, payload)
	}}
	if fn == nil {
		h.err = errors.New("its function is nil")
	}
	for _, option := range options {
		option(&h)
	}
	w.handlers = append(w.handlers, h)
}

// A HandlerOption is a setting of one handler.
type HandlerOption func(*handler)

// Concurrency lets the handler run at most n times at once in this worker. A run that waits for that takes up none of
// the worker's concurrency.
func Concurrency(n int) HandlerOption {
	return func(h *handler) {
		if h.limit = n; n < 1 {
			h.err = fmt.Errorf("its Concurrency must be 1 or more, not %d", n)
		}
	}
}
