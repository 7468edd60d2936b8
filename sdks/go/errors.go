package tickline

import (
	"fmt"
	"time"

	"tickline.invalid/tickline/internal/attempt"
	"tickline.invalid/tickline/internal/wire"
)

// When a handler's context ends, errors.Is finds one of these in its context.Cause.
var (
	// ErrTimedOut says that the handler ran past the job's timeout, which fails the attempt.
	ErrTimedOut = attempt.ErrTimedOut
	// ErrCancelled says that the run was cancelled or replaced.
	ErrCancelled = attempt.ErrCancelled
	// ErrDraining says that the worker is leaving. The run goes to another, and uses no attempt.
	ErrDraining = attempt.ErrDraining
)

// A handler can return these, wrapped or not.
var (
	// ErrNothingToDo ends the run as skipped, with the steps that need its success, and alerts no one. Its result and
	// its subtasks are dropped, and [Once] rolls its transaction back.
	ErrNothingToDo = attempt.ErrNothingToDo
	// ErrNoHandler lets the [AnyHandler] decline a run. It waits for another worker, and uses no attempt.
	ErrNoHandler = attempt.ErrNoHandler
)

// Permanent marks an error that no retry would mend, so the run fails for good. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &attempt.Failure{Outcome: wire.FailedPermanently, Err: err}
}

// RetryAfter marks an error after which the next attempt, if the run has one, waits for the delay in place of the job's
// backoff. It returns nil for nil.
func RetryAfter(delay time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &attempt.Failure{Outcome: wire.Failed, Delay: &delay, Err: err}
}

// Snooze returns an error that has the run delivered again after the delay. It uses no attempt.
func Snooze(delay time.Duration) error {
	return &attempt.Failure{Outcome: wire.Snoozed, Delay: &delay, Err: fmt.Errorf("snoozed for %v", delay)}
}
