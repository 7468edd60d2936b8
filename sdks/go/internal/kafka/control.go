package kafka

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Timestamps that stand for a partition's ends in a ListOffsets request.
const (
	latest   = -1
	earliest = -2
)

// FollowControl reads the control topic from its beginning until ctx ends. It calls caughtUp once, after the records
// that were there already.
func (c *Cluster) FollowControl(ctx context.Context, obey func([]*kgo.Record), caughtUp func()) error {
	name := c.Name("control")
	var id [16]byte
	var next map[int32]int64
	var warned reminder
	for {
		topic, err := c.awaitTopic(ctx, name)
		if err != nil {
			return err
		}
		// In the same topic, what was obeyed must not be obeyed again.
		if next == nil || topic.TopicID != id {
			id, next = topic.TopicID, map[int32]int64{}
		}
		from := map[int32]kgo.Offset{}
		for _, partition := range topic.Partitions {
			from[partition.Partition] = kgo.NewOffset().At(next[partition.Partition])
		}
		client, err := c.client(ctx, false, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{name: from}))
		if err != nil {
			return err
		}
		gone := false
		poll := func(ctx context.Context) {
			fetches := client.PollRecords(ctx, 1000)
			gone = c.topicGone(fetches, &warned)
			if records := fetches.Records(); len(records) > 0 {
				for _, record := range records {
					next[record.Partition] = record.Offset + 1
				}
				obey(records)
			}
		}
		for caughtUp != nil && !gone && ctx.Err() == nil {
			starts, startErr := listOffsets(ctx, client, topic, earliest)
			ends, endErr := listOffsets(ctx, client, topic, latest)
			if err := errors.Join(startErr, endErr); err != nil {
				if ctx.Err() == nil && warned.due() {
					c.Logger.Warn("cannot find the end of the control topic; trying again", "topic", name, "error", err)
				}
				pause(ctx)
				continue
			}
			// Retention may remove the records that are awaited, so the ends are looked up anew now and then.
			round, cancel := context.WithTimeout(ctx, 5*time.Second)
			for ; round.Err() == nil && !gone; poll(round) {
				maps.DeleteFunc(ends, func(p int32, end int64) bool { return max(starts[p], next[p]) >= end })
				if len(ends) == 0 {
					caughtUp()
					caughtUp = nil
					break
				}
			}
			cancel()
		}
		for !gone && ctx.Err() == nil {
			poll(ctx)
		}
		client.Close()
	}
}

func listOffsets(ctx context.Context, client *kgo.Client, topic kmsg.MetadataResponseTopic, at int64) (map[int32]int64, error) {
	wanted := kmsg.ListOffsetsRequestTopic{Topic: *topic.Topic}
	for _, partition := range topic.Partitions {
		one := kmsg.NewListOffsetsRequestTopicPartition()
		one.Partition, one.Timestamp = partition.Partition, at
		wanted.Partitions = append(wanted.Partitions, one)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = append(request.Topics, wanted)
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, answer := range response.Topics {
		for _, partition := range answer.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			offsets[partition.Partition] = partition.Offset
		}
	}
	return offsets, nil
}
