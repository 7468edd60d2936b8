package attempt

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"tickline.invalid/tickline/internal/wire"
)

// The causes for which a handler's context ends, and the errors that have a meaning. Package tickline documents them.
var (
	ErrTimedOut    = errors.New("the handler ran past the job's timeout")
	ErrCancelled   = errors.New("the run was cancelled while it ran")
	ErrDraining    = errors.New("the worker left before the handler had ended")
	ErrNothingToDo = errors.New("there was nothing to do")
	ErrNoHandler   = errors.New("the worker has no such handler")
)

// A Failure is an error that asks for an outcome.
type Failure struct {
	Outcome wire.Outcome
	Delay   *time.Duration
	Err     error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Permanentf returns an error that no retry would mend.
func Permanentf(format string, args ...any) error {
	return &Failure{Outcome: wire.FailedPermanently, Err: fmt.Errorf(format, args...)}
}

// Call calls the handler, and then done with what came of it. It does so even if the handler panics or ends the
// goroutine.
func (a *Attempt) Call(ctx context.Context, handler func(context.Context) error, done func(wire.Ending, error)) {
	var ending wire.Ending
	var err error
	defer func() {
		if ending.Outcome == "" {
			cause := recover()
			if cause == nil {
				cause = "it called runtime.Goexit"
			}
			err = fmt.Errorf("the handler panicked: %v", cause)
			ending = wire.Ending{Outcome: wire.Panicked, Error: fmt.Sprintf("%v\n\n%s", err, debug.Stack())}
		}
		done(ending, err)
	}()
	err = handler(Into(ctx, a))
	ending = a.conclude(ctx, err)
}

func (a *Attempt) conclude(ctx context.Context, err error) wire.Ending {
	a.mu.Lock()
	defer a.mu.Unlock()
	// A handler that was told to stop may return nil because it gave up, so only a commit proves its work.
	if cause := context.Cause(ctx); cause != nil && (err != nil || !a.committed) {
		return stopped(cause)
	}
	if err == nil {
		err = a.flush(context.WithoutCancel(ctx))
	}
	if err != nil {
		return failed(err)
	}
	ending := wire.Ending{Outcome: wire.Succeeded, Result: a.result, Reduce: a.fanOut.reduce}
	if a.fanOut.count > 0 || a.fanOut.reduce != "" {
		ending.Subtasks = new(a.fanOut.count)
	}
	return ending
}

func stopped(cause error) wire.Ending {
	ending := wire.Ending{Outcome: wire.Cancelled, Error: cause.Error()}
	switch {
	case errors.Is(cause, ErrTimedOut), errors.Is(cause, context.DeadlineExceeded):
		ending.Outcome = wire.TimedOut
	case errors.Is(cause, ErrDraining):
		ending.Outcome = wire.Returned
	}
	return ending
}

func failed(err error) wire.Ending {
	ending := wire.Ending{Outcome: wire.Failed, Error: err.Error()}
	failure, ok := errors.AsType[*Failure](err)
	switch {
	case ok:
		ending.Outcome = failure.Outcome
		if failure.Delay != nil {
			ending.RetryAfterMS = new(min(max(*failure.Delay, 0), wire.Forever).Milliseconds())
		}
	case errors.Is(err, ErrNothingToDo):
		return wire.Ending{Outcome: wire.Succeeded, NothingToDo: true}
	case errors.Is(err, ErrNoHandler):
		ending.Outcome = wire.NoHandler
	}
	return ending
}
