package session

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"tickline.invalid/tickline/internal/kafka"
	"tickline.invalid/tickline/internal/protocol"
	"tickline.invalid/tickline/internal/wire"
)

// intake claims runs from the group until the worker begins to leave, and then leaves the group.
func (s *session) intake() {
	stay, leave := context.WithCancel(s.life)
	member := s.Cluster.Member(func(partitions []int32) { s.update(func() { s.machine.Assign(partitions) }) })
	var goroutines sync.WaitGroup
	goroutines.Go(func() { s.fail(member.Run(s.life, stay)) })
	goroutines.Go(func() {
		for stay.Err() == nil && s.await(stay, func() bool { return s.machine.Room() > 0 }) == nil {
			if s.claimAll(member) {
				select {
				case <-member.Fetched():
				case <-stay.Done():
				}
			}
		}
	})
	_ = s.await(s.life, s.machine.Leaving)
	leave()
	goroutines.Wait()
	s.update(s.machine.CloseIntake)
}

// claimAll makes one claim after another. It returns true when it runs out of records, and false when out of room.
//
// A claim is settled in one step with the offer of the next. Otherwise the ends of its quick handlers would get to the
// events topic first, and the next claim would wait for their round trip.
func (s *session) claimAll(member *kafka.Member) bool {
	var claim, unsettled *protocol.Claim
	var commitErr error
	settle := func() {
		if unsettled != nil {
			s.machine.Settle(unsettled, commitErr)
			unsettled = nil
		}
	}
	defer s.update(settle)
	for s.life.Err() == nil {
		s.mu.Lock()
		room := s.machine.Room()
		s.mu.Unlock()
		if room == 0 {
			break
		}
		tried, err := member.Claim(s.life, room, func(records []*kgo.Record) bool {
			runs, rejects := decodeRuns(records)
			s.update(func() {
				settle()
				claim = s.machine.Offer(runs, rejects)
			})
			return s.await(s.life, func() bool { return s.machine.Reported(claim) }) == nil && !claim.Declined
		})
		if !tried {
			return true
		}
		unsettled, commitErr = claim, err
	}
	return false
}

func decodeRuns(records []*kgo.Record) (runs []*wire.Run, rejects []wire.Undecodable) {
	for _, record := range records {
		run, err := decodeRun(record.Value, record.Headers)
		if err == nil {
			runs = append(runs, run)
			continue
		}
		rejects = append(rejects, wire.Undecodable{
			Topic:     record.Topic,
			Partition: record.Partition,
			Offset:    record.Offset,
			Error:     wire.Cut(err.Error(), wire.ErrorBytes),
			Value:     wire.Cut(string(record.Value), wire.LogBytes),
		})
	}
	return runs, rejects
}

func decodeRun(event []byte, headers []kgo.RecordHeader) (*wire.Run, error) {
	run, err := wire.DecodeRun(event)
	if err != nil {
		return nil, err
	}
	for _, header := range headers {
		switch header.Key {
		case "traceparent":
			run.Traceparent = string(header.Value)
		case "tickline-movable":
			run.Movable = true
		}
	}
	return run, nil
}

// obey acts on records of the control topic.
func (s *session) obey(records []*kgo.Record) {
	type order struct {
		wire.Control
		run *wire.Run
	}
	var orders []order
	for _, record := range records {
		var o order
		err := json.Unmarshal(record.Value, &o.Control)
		if o.Worker != "" && o.Worker != s.ID {
			continue
		}
		if err == nil && o.Event != nil {
			o.run, err = decodeRun(*o.Event, record.Headers)
		}
		if err != nil {
			s.Logger.Warn("ignoring an unreadable control message", "offset", record.Offset, "error", err)
			continue
		}
		orders = append(orders, o)
	}
	if len(orders) == 0 {
		return
	}
	s.update(func() {
		for _, o := range orders {
			for _, delivery := range o.Cancel {
				s.machine.Cancel(delivery)
			}
			// Of the messages from before the first heartbeat, only cancels have not had their moment.
			if s.timer == nil {
				continue
			}
			if o.Clock != nil && o.Worker != "" {
				s.machine.LearnTime(*o.Clock)
			}
			if o.run != nil {
				s.machine.Place(o.run)
			}
			if o.Results != nil {
				s.handOut(*o.Results)
			}
			if o.Drain {
				s.machine.Leave()
			}
		}
	})
}
