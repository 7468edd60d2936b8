// Package session is one life of a worker: the protocol's machine under a lock, with goroutines around it for Kafka and
// for handlers.
package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tickline.invalid/tickline/internal/attempt"
	"tickline.invalid/tickline/internal/kafka"
	"tickline.invalid/tickline/internal/protocol"
	"tickline.invalid/tickline/internal/wire"
)

// Config describes a worker.
type Config struct {
	// Its Start and Send are the session's to set.
	protocol.Config
	Cluster *kafka.Cluster
	// Describe gives the value of an attempt's Info.
	Describe func(*wire.Run) any
	// Handlers has a handler for each name in Limits.
	Handlers map[string]func(ctx context.Context, payload []byte) error
	// Hurry cuts a drain short.
	Hurry <-chan struct{}
}

type session struct {
	Config
	// life ends when the worker has left. Handlers' contexts descend from it.
	life      context.Context
	end       context.CancelCauseFunc
	telemetry *telemetry
	memory    attempt.Memory
	outgoing  chan [][]byte

	mu      sync.Mutex
	machine *protocol.Machine
	began   time.Time
	// timer is nil until the control topic has been read, and the machine stands still until then.
	timer   *time.Timer
	wakeAt  time.Duration
	waiters []waiter
	pages   map[wire.ResultsRequest][]chan wire.ResultsPage
	failure error
}

type waiter struct {
	ready func() bool
	done  chan struct{}
}

// Run works until ctx ends or an operator drains the worker, and returns when it has left.
func Run(ctx context.Context, config Config) error {
	if err := config.Cluster.Connect(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	s := &session{Config: config, began: time.Now(), pages: map[wire.ResultsRequest][]chan wire.ResultsPage{}}
	s.telemetry = newTelemetry(config.Cluster, config.ID)
	// The machine has one batch in flight at a time, so this never blocks.
	s.outgoing = make(chan [][]byte, 1)
	s.Start, s.Send = s.start, func(records [][]byte) { s.outgoing <- records }
	s.machine = protocol.New(s.Config.Config)
	s.life, s.end = context.WithCancelCause(context.WithoutCancel(ctx))

	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	defer s.end(attempt.ErrDraining)
	online := make(chan struct{})
	goroutines.Go(func() {
		s.fail(s.Cluster.FollowControl(s.life, s.obey, func() {
			s.update(func() { s.timer = time.AfterFunc(0, s.tick) })
			close(online)
		}))
	})
	goroutines.Go(func() { s.fail(s.report()) })
	select {
	case <-online:
		s.Logger.Info("the worker is online", "concurrency", s.Concurrency)
		goroutines.Go(s.intake)
		goroutines.Go(func() { s.watch(ctx) })
		_ = s.await(s.life, s.machine.Left)
		s.Logger.Info("the worker has left")
	case <-ctx.Done():
	case <-s.life.Done():
	}

	s.end(attempt.ErrDraining)
	s.mu.Lock()
	defer s.mu.Unlock()
	if runs := s.machine.Unreported(); runs > 0 && s.failure == nil {
		return fmt.Errorf("the worker left while Kafka was away, with the end of %d runs unreported; they will run again", runs)
	}
	return s.failure
}

// update changes the machine, lets it act, and wakes those who waited for that.
func (s *session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	elapsed := now.Sub(s.began)
	if s.life.Err() != nil {
		// The machine stays as it was, so that nothing starts after the worker has left.
		return
	}
	s.machine.SetTime(elapsed, now.UTC().Truncate(time.Microsecond))
	change()
	if s.timer == nil {
		return
	}
	s.machine.Advance()
	s.waiters = slices.DeleteFunc(s.waiters, func(w waiter) bool {
		ready := w.ready()
		if ready {
			close(w.done)
		}
		return ready
	})
	if at := s.machine.WakeAt(); at != s.wakeAt {
		s.wakeAt = at
		s.timer.Reset(at - elapsed)
	}
}

func (s *session) tick() { s.update(func() { s.wakeAt = -1 }) }

// await returns once ready, which is called under the lock, is true. It fails if ctx or the worker's life ends first.
func (s *session) await(ctx context.Context, ready func() bool) error {
	s.mu.Lock()
	if ready() {
		s.mu.Unlock()
		return nil
	}
	done := make(chan struct{})
	s.waiters = append(s.waiters, waiter{ready, done})
	s.mu.Unlock()
	select {
	case <-done:
		return nil
	case <-s.life.Done():
		return context.Cause(s.life)
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiters = slices.DeleteFunc(s.waiters, func(w waiter) bool { return w.done == done })
		return context.Cause(ctx)
	}
}

// watch passes on the program's wish to leave.
func (s *session) watch(ctx context.Context) {
	for leave, hurry := ctx.Done(), s.Hurry; ; {
		select {
		case <-leave:
			leave = nil
			s.update(s.machine.Leave)
		case <-hurry:
			s.update(s.machine.Hurry)
		case <-s.life.Done():
			return
		}
	}
}

func (s *session) report() error {
	reporter := s.Cluster.Reporter(s.ID)
	defer reporter.Close()
	for {
		select {
		case <-s.life.Done():
			return nil
		case records := <-s.outgoing:
			for _, record := range records {
				if err := reporter.Send(s.life, record); err != nil {
					return err
				}
			}
			s.update(s.machine.Acknowledge)
		}
	}
}

// fail ends the worker's life on an error that no retry mends. Tickline gives its runs to others after its grace.
func (s *session) fail(err error) {
	if err == nil || s.life.Err() != nil {
		return
	}
	s.mu.Lock()
	s.failure = errors.Join(s.failure, err)
	s.mu.Unlock()
	s.end(attempt.ErrDraining)
}
