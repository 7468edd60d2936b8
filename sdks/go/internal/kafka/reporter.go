package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const slowReport = 5 * time.Second

// A Reporter writes one worker's reports, one at a time.
type Reporter struct {
	cluster *Cluster
	topic   string
	key     []byte
	client  *kgo.Client
	warned  reminder
}

// Reporter returns a reporter for the worker with this id.
func (c *Cluster) Reporter(worker string) *Reporter {
	return &Reporter{cluster: c, topic: c.Name("events"), key: []byte(worker)}
}

// Send returns once Kafka has the report. It fails only if Kafka never will, or if ctx ends, which must be the same in
// every call.
func (r *Reporter) Send(ctx context.Context, report []byte) error {
	for ; ; pause(ctx) {
		if r.client == nil {
			client, err := r.cluster.client(ctx, false)
			if err != nil {
				return err
			}
			r.client = client
		}
		err := r.produce(ctx, report)
		switch {
		case err == nil:
			if !r.warned.last.IsZero() {
				r.warned = reminder{}
				r.cluster.Logger.Info("reports reach Kafka again")
			}
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
			return fmt.Errorf("a report of %d bytes is refused: %w; let %s take records of 1 MB", len(report), err, r.topic)
		}
		r.warn(err)
		r.Close()
	}
}

func (r *Reporter) produce(ctx context.Context, report []byte) error {
	// The client itself tries again for as long as a record's fate is unknown, so no later one can overtake it.
	done := make(chan error, 1)
	r.client.Produce(ctx, &kgo.Record{Topic: r.topic, Key: r.key, Value: report}, func(_ *kgo.Record, err error) { done <- err })
	for {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(slowReport):
			r.warn(errors.New("there is no answer from Kafka"))
		}
	}
}

func (r *Reporter) warn(err error) {
	if r.warned.due() {
		r.cluster.Logger.Warn("cannot report; handlers go on, and their results are kept until Kafka takes them", "error", err)
	}
}

// Close frees the reporter's connections.
func (r *Reporter) Close() {
	if r.client != nil {
		r.client.Close()
		r.client = nil
	}
}
