package session

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"tickline.invalid/tickline/internal/attempt"
	"tickline.invalid/tickline/internal/protocol"
	"tickline.invalid/tickline/internal/wire"
)

const askAgainAfter = 3 * time.Second

// A task is a handler at work: the machine's protocol.Task, and its attempt's attempt.Link.
type task struct {
	session *session
	run     *protocol.Run
	attempt *attempt.Attempt
	cancel  context.CancelCauseFunc
}

func (s *session) start(run *protocol.Run) protocol.Task {
	ctx, cancel := context.WithCancelCause(s.life)
	t := &task{session: s, run: run, cancel: cancel}
	t.attempt = attempt.New(t, run.Checkpoint, run.LogBytes)
	go t.execute(ctx)
	return t
}

func (t *task) execute(ctx context.Context) {
	s, run := t.session, t.run
	defer t.cancel(protocol.ErrEnded)
	if timeout, ok := run.Timeout(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w of %v", attempt.ErrTimedOut, timeout))
		defer cancel()
	}
	t.attempt.Info, t.attempt.Logger = s.Describe(run.Run), s.Logger
	ctx, measured := s.telemetry.start(ctx, run.Run)
	t.attempt.Call(ctx, func(ctx context.Context) error {
		if done, ok := s.memory.Recall(run.Key); ok {
			return t.attempt.Replay(ctx, done)
		}
		return s.Handlers[run.Lane()](ctx, run.Payload)
	}, func(ending wire.Ending, _ error) {
		if ending.Outcome == wire.Succeeded && !ending.NothingToDo {
			s.memory.Remember(run.Key, t.attempt)
		}
		measured(ending)
		s.update(func() { s.machine.End(run, ending) })
	})
}

func (t *task) Stop(outcome wire.Outcome) {
	if outcome == wire.Returned {
		t.cancel(attempt.ErrDraining)
	} else {
		t.cancel(attempt.ErrCancelled)
	}
}

func (t *task) News(all bool) ([]wire.LogChunk, *wire.Progress) { return t.attempt.News(all) }

// Checkpoint outlasts the handler's context, so that a handler which is told to stop can save where it is.
func (t *task) Checkpoint(value json.RawMessage) error {
	return t.report(t.session.life, func() (protocol.Batch, error) { return t.session.machine.Checkpoint(t.run, value) })
}

func (t *task) Emit(ctx context.Context, first int, items []wire.Subtask) error {
	return t.report(ctx, func() (protocol.Batch, error) { return t.session.machine.Emit(t.run, first, items) })
}

func (t *task) Results(ctx context.Context, first int) ([]json.RawMessage, error) {
	s, request, answer := t.session, wire.ResultsRequest{Key: t.run.Key, First: first}, make(chan wire.ResultsPage, 1)
	s.update(func() { s.pages[request] = append(s.pages[request], answer) })
	defer s.update(func() {
		s.pages[request] = slices.DeleteFunc(s.pages[request], func(c chan wire.ResultsPage) bool { return c == answer })
		if len(s.pages[request]) == 0 {
			delete(s.pages, request)
		}
	})
	for {
		if err := t.report(ctx, func() (protocol.Batch, error) { return s.machine.WantResults(t.run, first) }); err != nil {
			return nil, err
		}
		select {
		case page := <-answer:
			return page.Results, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(askAgainAfter):
		}
	}
}

// handOut gives a page to the reduce steps that wait for it. It is called under the lock.
func (s *session) handOut(page wire.ResultsPage) {
	for _, reader := range s.pages[page.ResultsRequest] {
		reader <- page
	}
	delete(s.pages, page.ResultsRequest)
}

// report waits until Kafka has what add has put in a batch, for as long as the run has not ended.
func (t *task) report(ctx context.Context, add func() (protocol.Batch, error)) (err error) {
	s := t.session
	var batch protocol.Batch
	// This stays if the worker has left.
	err = protocol.ErrEnded
	s.update(func() { batch, err = add() })
	if err != nil {
		return err
	}
	acknowledged := false
	err = s.await(ctx, func() bool {
		acknowledged = s.machine.Acknowledged(batch)
		return acknowledged || !t.run.Running()
	})
	if err == nil && !acknowledged {
		return protocol.ErrEnded
	}
	return err
}
