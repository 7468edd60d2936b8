package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// Polling stops while so much is fetched and unclaimed. The client stays in its group without it.
	maxFetched      = 2048
	maxFetchedBytes = 4 << 20
	commitTimeout   = 30 * time.Second
	leaveTimeout    = 3 * time.Second
)

// A Member is a worker's place in its line's group.
//
// franz-go fetches nothing more from a broker until its last answer has been polled. So a member polls all the time,
// into a buffer of its own: what comes during one claim is then whole in the next.
type Member struct {
	cluster  *Cluster
	assigned func(partitions []int32)

	// claiming is held from taking records until their commit. A revocation waits for it, and so never splits a claim.
	claiming sync.Mutex

	mu sync.Mutex
	// client is nil once its topic is gone.
	client       *kgo.Client
	owned        []int32
	fetched      []*kgo.Record
	fetchedBytes int
	// Each has a value if the buffer may have grown or shrunk.
	grown, shrunk chan struct{}
}

// Member returns a member that tells assigned of its partitions, in order, whenever they change.
func (c *Cluster) Member(assigned func(partitions []int32)) *Member {
	return &Member{cluster: c, assigned: assigned, grown: make(chan struct{}, 1), shrunk: make(chan struct{}, 1)}
}

// Run is in the group until stay ends, and leaves once the claim under way is done. The end of life cuts that short.
func (m *Member) Run(life, stay context.Context) error {
	topic := m.cluster.Name("runs")
	revoked := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { m.revoke(lost[topic]) }
	for {
		alive, kill := context.WithCancel(life)
		client, err := m.cluster.client(alive, true,
			kgo.ConsumerGroup(m.cluster.Name("workers")),
			kgo.ConsumeTopics(topic),
			kgo.DisableAutoCommit(),
			// No revocation comes between a poll and the buffering of its records.
			kgo.BlockRebalanceOnPoll(),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, won map[string][]int32) { m.assign(won[topic]) }),
			kgo.OnPartitionsRevoked(revoked),
			kgo.OnPartitionsLost(revoked),
		)
		if err != nil {
			kill()
			return err
		}
		m.fetch(stay, client)
		m.leave(life, client)
		kill()
		client.Close()
		if stay.Err() == nil {
			_, err = m.cluster.awaitTopic(stay, topic)
		}
		if stay.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// fetch fills the buffer until ctx ends or the topic is gone.
func (m *Member) fetch(ctx context.Context, client *kgo.Client) {
	var warned reminder
	for gone := false; !gone && ctx.Err() == nil; {
		m.mu.Lock()
		room := maxFetched - len(m.fetched)
		full := room == 0 || m.fetchedBytes >= maxFetchedBytes
		m.mu.Unlock()
		if full {
			select {
			case <-m.shrunk:
			case <-ctx.Done():
			}
			continue
		}
		fetches := client.PollRecords(ctx, room)
		gone = m.cluster.topicGone(fetches, &warned)
		m.mu.Lock()
		if m.client = client; gone {
			m.client = nil
		}
		for record := range fetches.RecordsAll() {
			m.fetched, m.fetchedBytes = append(m.fetched, record), m.fetchedBytes+len(record.Value)
		}
		m.mu.Unlock()
		client.AllowRebalance()
		signal(m.grown)
	}
}

func (m *Member) leave(life context.Context, client *kgo.Client) {
	m.mu.Lock()
	owned := m.owned
	m.mu.Unlock()
	m.revoke(owned)
	ctx, cancel := context.WithTimeout(life, leaveTimeout)
	defer cancel()
	if err := client.LeaveGroupContext(ctx); err != nil && life.Err() == nil {
		m.cluster.Logger.Warn("Kafka did not confirm that this worker has left its group", "error", err)
	}
}

func (m *Member) assign(won []int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owned = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.owned, won))))
	m.assigned(m.owned)
}

// revoke leaves the unclaimed records of the partitions to their next owner.
func (m *Member) revoke(lost []int32) {
	m.claiming.Lock()
	defer m.claiming.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owned = slices.DeleteFunc(slices.Clone(m.owned), func(p int32) bool { return slices.Contains(lost, p) })
	m.fetched = slices.DeleteFunc(m.fetched, func(record *kgo.Record) bool {
		drop := slices.Contains(lost, record.Partition)
		if drop {
			m.fetchedBytes -= len(record.Value)
		}
		return drop
	})
	m.assigned(m.owned)
	signal(m.shrunk)
}

// Fetched has a value when there may be new records to claim.
func (m *Member) Fetched() <-chan struct{} { return m.grown }

// Claim gives up to limit records to report, and commits their offsets if that returns true. Without waiting for
// records, it returns false if there are none. The error is the commit's.
func (m *Member) Claim(ctx context.Context, limit int, report func([]*kgo.Record) bool) (bool, error) {
	m.claiming.Lock()
	defer m.claiming.Unlock()
	m.mu.Lock()
	records := slices.Clone(m.fetched[:min(limit, len(m.fetched))])
	m.fetched = slices.Delete(m.fetched, 0, len(records))
	for _, record := range records {
		m.fetchedBytes -= len(record.Value)
	}
	m.mu.Unlock()
	if len(records) == 0 {
		return false, nil
	}
	signal(m.shrunk)
	if !report(records) {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	for ; ; pause(ctx) {
		m.mu.Lock()
		client := m.client
		m.mu.Unlock()
		if client == nil {
			// These offsets would make the group skip the first records of the topic that takes its place.
			return true, errors.New("the runs topic was deleted")
		}
		if err := client.CommitRecords(ctx, records...); err == nil || ctx.Err() != nil || !mayPass(err) {
			return true, err
		}
	}
}

// mayPass tells whether a commit is worth trying again. One that finds the member out of its group or its topic gone is
// not. franz-go holds a commit back while the member rejoins, so an old generation means that it is out.
func mayPass(err error) bool {
	refusal, ok := errors.AsType[*kerr.Error](err)
	if !ok {
		return !errors.Is(err, kgo.ErrClientClosed)
	}
	gone := refusal == kerr.UnknownTopicID || refusal == kerr.UnknownTopicOrPartition
	return refusal == kerr.RebalanceInProgress || (refusal.Retriable && !gone)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
