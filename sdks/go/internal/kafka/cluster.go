// Package kafka is a worker's three uses of franz-go: writing reports, following the control topic, and taking runs as
// a member of the line's group.
//
// Each has a client of its own. franz-go never adopts a topic that was deleted and made again, so each then waits for
// its topic and starts a new client.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// For how long a worker that is starting tries to reach a broker.
	connectWait    = 4 * time.Second
	requestTimeout = 10 * time.Second
	retryPause     = 250 * time.Millisecond
	warnEvery      = 30 * time.Second
)

// A Cluster says how to reach one line's topics.
type Cluster struct {
	Brokers []string
	// Options are the user's. They override the defaults here, but nothing that the protocol rests on.
	Options []kgo.Opt
	Prefix  string
	Line    string
	Logger  *slog.Logger
}

// Name returns the name of one of the line's topics, or of its group.
func (c *Cluster) Name(kind string) string { return c.Prefix + ".line." + c.Line + "." + kind }

// Connect fails soon on a wrong setting, address or password. Then it waits for the line's topics.
func (c *Cluster) Connect(ctx context.Context) error {
	member, err := c.client(ctx, true, kgo.ConsumerGroup(c.Name("workers")), kgo.DisableAutoCommit())
	if err != nil {
		return err
	}
	defer member.Close()
	for began := time.Now(); ; pause(ctx) {
		ping, cancel := context.WithTimeout(ctx, requestTimeout)
		err := member.Ping(ping)
		cancel()
		if err == nil {
			break
		}
		if _, refused := errors.AsType[*kerr.Error](err); refused || ctx.Err() != nil || time.Since(began) > connectWait {
			return fmt.Errorf("cannot reach Kafka: %w; check its address, and the TLS and SASL settings", err)
		}
	}
	for _, kind := range []string{"runs", "control", "events"} {
		if _, err := c.awaitTopic(ctx, c.Name(kind)); err != nil {
			return err
		}
	}
	return nil
}

// client returns a client that gives up all that it is doing when ctx ends.
func (c *Cluster) client(ctx context.Context, member bool, fixed ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("tickline"),
		kgo.WithLogger(debugLogger{c.Logger}),
		kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(fails int) time.Duration { return 25 * time.Millisecond << min(max(fails, 0), 4) }),
		kgo.MetadataMinAge(retryPause),
		kgo.MetadataMaxAge(10 * time.Second),
		// The protocol batches by itself.
		kgo.ProducerLinger(0),
		kgo.FetchMaxWait(250 * time.Millisecond),
		kgo.FetchMaxBytes(2 << 20),
		kgo.FetchMaxPartitionBytes(256 << 10),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(6 * time.Second),
		kgo.HeartbeatInterval(500 * time.Millisecond),
	}
	for _, option := range c.Options {
		if _, forGroup := option.(kgo.GroupOpt); member || !forGroup {
			options = append(options, option)
		}
	}
	earliest := kgo.NewOffset().AtStart()
	options = append(options, kgo.WithContext(ctx), kgo.ConsumeStartOffset(earliest), kgo.ConsumeResetOffset(earliest),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	client, err := kgo.NewClient(slices.Concat(options, fixed)...)
	if err != nil {
		return nil, fmt.Errorf("the Kafka options are refused: %w", err)
	}
	if creates, _ := client.OptValue(kgo.AllowAutoTopicCreation).(bool); creates {
		client.Close()
		return nil, errors.New("a worker must not create its topics; leave out kgo.AllowAutoTopicCreation")
	}
	return client, nil
}

// awaitTopic returns the topic's description once it exists. It fails only when ctx ends.
func (c *Cluster) awaitTopic(ctx context.Context, name string) (kmsg.MetadataResponseTopic, error) {
	client, err := c.client(ctx, false)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	defer client.Close()
	var told reminder
	for ; ctx.Err() == nil; pause(ctx) {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
		response, err := request.RequestWith(ctx, client)
		if err == nil && len(response.Topics) == 1 {
			if err = kerr.ErrorForCode(response.Topics[0].ErrorCode); err == nil {
				return response.Topics[0], nil
			}
		}
		switch {
		case ctx.Err() != nil || !told.due():
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			c.Logger.Info("waiting for the line's topics, which come with its first job", "topic", name)
		default:
			c.Logger.Warn("waiting for the line's topics", "topic", name, "error", err)
		}
	}
	return kmsg.MetadataResponseTopic{}, ctx.Err()
}

// topicGone logs the errors of a poll, and tells whether one means that the client's topic is no more.
func (c *Cluster) topicGone(fetches kgo.Fetches, warned *reminder) (gone bool) {
	fetches.EachError(func(topic string, _ int32, err error) {
		switch {
		case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		case errors.Is(err, kerr.UnknownTopicID):
			gone = true
		case warned.due():
			c.Logger.Warn("cannot read from Kafka; trying again", "topic", topic, "error", err)
		}
	})
	return gone
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(retryPause):
	}
}

// A reminder keeps one trouble from filling the log.
type reminder struct{ last time.Time }

func (r *reminder) due() bool {
	if time.Since(r.last) < warnEvery {
		return false
	}
	r.last = time.Now()
	return true
}

// debugLogger logs franz-go's lines at the debug level, as it warns of every single retry.
type debugLogger struct{ logger *slog.Logger }

func (l debugLogger) Level() kgo.LogLevel {
	if l.logger.Enabled(context.Background(), slog.LevelDebug) {
		return kgo.LogLevelInfo
	}
	return kgo.LogLevelNone
}

func (l debugLogger) Log(_ kgo.LogLevel, message string, pairs ...any) {
	l.logger.Debug("kafka: "+message, pairs...)
}
