package protocol

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"tickline.invalid/tickline/internal/wire"
)

func TestWhateverHappensEveryPromiseHoldsAndEveryRunIsAnswered(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { live(newWorld(t, 3), rand.New(rand.NewPCG(seed, 0))) })
	}
}

func live(w *world, random *rand.Rand) {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	deliveries := map[string]uint32{}
	invent := func() *wire.Run {
		run := newRun(fmt.Sprint(random.IntN(25)))
		deliveries[run.Key]++
		run.Number, run.Priority, run.Movable = deliveries[run.Key], random.IntN(3), oneIn(2)
		run.Handler = []string{"free", "free", "free", "single", "missing"}[random.IntN(5)]
		if oneIn(4) {
			run.RoutingKey = new(fmt.Sprint(random.IntN(2)))
		}
		if oneIn(6) {
			run.TimeoutMS = new(random.Uint64N(500))
		}
		if oneIn(8) {
			run.StartBy = epoch.Add(w.elapsed + time.Duration(random.IntN(3000))*time.Millisecond)
		}
		return run
	}
	var claim *Claim
	var offered, owed []*wire.Run
	commit := func() {
		if claim == nil || !w.Reported(claim) {
			return
		}
		if !claim.Declined && oneIn(10) {
			w.settle(claim, offered, errors.New("out of the group"))
		} else if !claim.Declined {
			w.settle(claim, offered, nil)
			owed = append(owed, offered...)
		}
		claim, offered = nil, nil
	}
	for range 200 {
		switch random.IntN(9) {
		case 0:
			if claim == nil && w.Room() > 0 {
				for range 1 + random.IntN(min(w.Room(), 6)) {
					offered = append(offered, invent())
				}
				claim = w.offer(offered...)
			}
		case 1:
			owed = append(owed, invent())
			w.place(owed[len(owed)-1])
		case 2, 3:
			if w.inFlight != nil {
				w.acknowledge()
			}
		case 4:
			commit()
		case 5, 6:
			if len(w.handlers) > 0 {
				w.end(random.IntN(len(w.handlers)))
			}
		case 7:
			w.pass(time.Duration(random.IntN(1+random.IntN(900)))*time.Millisecond, oneIn(2))
		case 8:
			w.do(func() { w.Cancel(wire.Delivery{Key: fmt.Sprint(random.IntN(60)), Number: random.Uint32N(3)}) })
		}
	}
	// With Kafka there and handlers that end, nothing waits for ever.
	if oneIn(2) {
		for round := 0; w.held.Len() > 0 || len(w.unanswered) > 0; round++ {
			w.expect("true", round < 1000)
			w.pass(10*time.Millisecond, false)
			if commit(); len(w.handlers) > 0 {
				w.end(0)
			}
		}
		w.expect("0 {0 0 0 0} 0", len(w.slots.turns), w.slots.usage, w.listed)
	}
	w.do(w.Leave)
	w.flush()
	commit()
	w.do(w.CloseIntake)
	w.pass(3*time.Second+time.Millisecond, false)
	w.flush()
	w.expect("true offline 0 0", w.Left(), w.beat.State, len(w.claimed), w.Unreported())
	for _, run := range owed {
		if w.outcomes[run.Delivery] == "" {
			w.t.Fatalf("%v has no outcome", run.Delivery)
		}
	}
}

func TestTheHighestPriorityStartsFirstThenWhatWasPlacedButARoutingKeyKeepsItsOrder(t *testing.T) {
	w := newWorld(t, 1)
	urgent, first, second := newRun("urgent"), newRun("first"), newRun("second")
	urgent.Priority, second.Priority, first.RoutingKey, second.RoutingKey = 1, 9, new("r"), new("r")
	w.claim(newRun("running"), newRun("old"), first, second, newRun("young"), urgent)
	w.place(newRun("placed"))
	for len(w.handlers) > 0 {
		w.end(0)
		w.flush()
	}
	w.expect("[running urgent placed old first second young]", w.launched)
}

func TestASecondCopyOfADeliveryIsPassedOverWhileItRunsAndAfter(t *testing.T) {
	w := newWorld(t, 2)
	w.claim(newRun("a"), newRun("a"))
	w.end(0)
	w.claim(newRun("a"))
	w.expect("[a] succeeded", w.launched, w.outcome("a"))
}

func TestAFullWorkerSaysSoAndHandsBackOnlyWhatCanMove(t *testing.T) {
	w := newWorld(t, 1)
	w.do(func() { w.Assign([]int32{3}) })
	movable := newRun("movable")
	movable.Movable = true
	w.claim(newRun("running"), newRun("fixed"), movable)
	w.pass(550*time.Millisecond, false)
	w.expect("{1 map[single:1] [3] true} true", w.beat.Capacity, w.Room() > 100)
	w.expect("0", len(w.outcomes))
	w.pass(100*time.Millisecond, false)
	w.expect("busy 1", w.outcome("movable"), len(w.outcomes))
}

func TestAStallOfKafkaIsNotTakenForABacklog(t *testing.T) {
	w := newWorld(t, 1)
	runs := []*wire.Run{newRun("a"), newRun("b")}
	runs[1].Movable = true
	claim := w.offer(runs...)
	w.pass(5*time.Second, true)
	w.flush()
	w.settle(claim, runs, nil)
	w.pass(200*time.Millisecond, false)
	w.expect("0 false", len(w.outcomes), w.beat.Capacity.Full)
}

func TestQuickHandlersGetManySlotfulsForEachClaim(t *testing.T) {
	w, total := newWorld(t, 4), 0
	for range 10 {
		var runs []*wire.Run
		for range w.Room() {
			total++
			runs = append(runs, newRun(fmt.Sprint(total)))
		}
		w.claim(runs...)
		// No answer from Kafka is needed between them.
		for len(w.handlers) > 0 {
			w.end(0)
		}
		w.expect(fmt.Sprint(total), len(w.launched))
	}
	w.expect(fmt.Sprint(maxListed/longestListed), w.Room())
}

func TestAHandlerThatDoesNotStopIsReportedAndKeepsItsSlotAndItsKey(t *testing.T) {
	w := newWorld(t, 2)
	slow, again := newRun("slow"), newRun("slow")
	slow.TimeoutMS, again.Number = new(uint64(100)), 2
	w.claim(slow)
	w.pass(1099*time.Millisecond, false)
	w.expect("0", len(w.outcomes))
	w.pass(time.Millisecond, false)
	w.claim(again)
	w.expect("timed_out busy 1 1", w.outcome("slow"), w.outcomes[again.Delivery], w.beat.Stuck, w.Room())
	w.end(0)
	w.pass(time.Second, false)
	w.expect("0 2", w.beat.Stuck, w.Room())
}

func TestAWorkerThatLeavesWhileKafkaIsAwayKnowsWhatIsUnreported(t *testing.T) {
	w := newWorld(t, 1)
	w.claim(newRun("a"))
	w.do(w.Leave)
	w.end(0)
	w.pass(time.Minute, true)
	w.expect("true 1 6s", w.Left(), w.Unreported(), w.elapsed)
}

func TestALargeBatchIsSplitIntoRecordsThatFit(t *testing.T) {
	w := newWorld(t, 1)
	var runs []*wire.Run
	for i := range 500 {
		runs = append(runs, newRun(fmt.Sprint(i)))
		runs[i].Handler = strings.Repeat("\x01", 4000)
	}
	w.offer(runs...)
	w.acknowledge()
	w.expect("true", len(w.inFlight) > 2)
	w.flush()
	w.expect("500", len(w.outcomes))
}

func TestStartByIsJudgedOnlyOnceTheDatabasesTimeIsKnown(t *testing.T) {
	w := newWorld(t, 1)
	runs := []*wire.Run{newRun("a")}
	runs[0].FireAt, runs[0].StartBy = epoch.Add(-time.Hour), epoch.Add(-time.Minute)
	claim := w.offer(runs...)
	w.pass(time.Second, false)
	w.expect("false", w.Reported(claim))
	w.do(func() { w.LearnTime(wire.ClockAnswer{AskedAt: epoch, Now: epoch.Add(-time.Hour)}) })
	w.flush()
	w.settle(claim, runs, nil)
	w.expect("[a] -1h0m0s", w.launched, w.handlers[0].startedAt.Sub(epoch))
}

func TestAWrongClockIsFoundAndASlowAnswerIsNotTakenForOne(t *testing.T) {
	var c clock
	at := func(ms int64) time.Time { return epoch.Add(time.Duration(ms) * time.Millisecond) }
	for _, step := range []struct{ asked, database, arrived, offset int64 }{
		{0, 30_000, 30_005, 0}, {0, 5, 30_000, 0}, {0, 5, 1500, 0},
		{120_000, 40, 120_045, 120_005}, {120_000, 20_000, 180_000, 120_005}, {0, 10, 15, 0}, {0, 120_040, 45, -119_995},
	} {
		c.wall = at(step.arrived)
		if c.learn(wire.ClockAnswer{AskedAt: at(step.asked), Now: at(step.database)}); *c.offsetMS() != step.offset {
			t.Errorf("%+v gave %d", step, *c.offsetMS())
		}
	}
}

func TestOnlyTheOldestCancelsAreForgotten(t *testing.T) {
	var r recent[int]
	for key := range 2*generation + 1 {
		r.put(key, 2)
	}
	if r.get(0) != 0 || r.get(generation) != 2 {
		t.Errorf("got %d and %d", r.get(0), r.get(generation))
	}
}
