package protocol

import (
	"time"

	"tickline.invalid/tickline/internal/wire"
)

const (
	clockTolerance = 500 * time.Millisecond
	// An answer that took longer bounds the offset too loosely to replace what is known.
	promptAnswer    = 2 * time.Second
	firstAnswerWait = 2 * time.Second
	askEvery        = time.Minute
	askAgainAfter   = 10 * time.Second
)

// clock is the database's time, as well as this worker knows it.
type clock struct {
	wall   time.Time     // this host's
	offset time.Duration // how far that is ahead
	known  bool
	// Until sureAt, start_by is judged only if the offset is known.
	sureAt, askedAt time.Duration
	answered        bool // the latest question, promptly
}

func (c *clock) sure(now time.Duration) bool { return c.known || (c.sureAt > 0 && now >= c.sureAt) }

func (c *clock) correction() time.Duration {
	if c.offset.Abs() <= clockTolerance {
		return 0
	}
	return c.offset
}

func (c *clock) expired(run *wire.Run) bool {
	return !run.StartBy.IsZero() && c.wall.Add(-c.correction()).After(run.StartBy)
}

// timeFor is the time to report for a run. A correction is a few milliseconds out, and must not make the run look early.
func (c *clock) timeFor(run *wire.Run) time.Time {
	now := c.wall.Add(-c.correction())
	if c.correction() != 0 && now.Before(run.FireAt) {
		return run.FireAt
	}
	return now
}

func (c *clock) offsetMS() *int64 {
	if !c.known {
		return nil
	}
	return new(c.offset.Milliseconds())
}

// ask tells whether the heartbeat that is sent now should ask for the time.
func (c *clock) ask(now time.Duration) bool {
	switch {
	case c.sureAt == 0:
		c.sureAt = now + firstAnswerWait
	case now < c.askedAt+askAgainAfter, c.answered && now < c.askedAt+askEvery:
		return false
	}
	c.askedAt, c.answered = now, false
	return true
}

func (c *clock) learn(answer wire.ClockAnswer) {
	least, most := answer.AskedAt.Sub(answer.Now), c.wall.Sub(answer.Now)
	if most < least || answer.Now.IsZero() {
		// This host's clock was set back in between, or the answer has no time.
		return
	}
	guess := c.correction()
	if most-least <= promptAnswer {
		c.answered, guess = true, 0
		if least > clockTolerance || most < -clockTolerance {
			// A question may wait at the tracker, but the answer comes straight back.
			guess = most
		}
	}
	c.offset, c.known = min(max(guess, least), most), true
}
