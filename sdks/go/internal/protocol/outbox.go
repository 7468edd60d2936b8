package protocol

import (
	"fmt"

	"tickline.invalid/tickline/internal/wire"
)

// A Batch numbers the reports that are sent together, from 1.
type Batch uint64

// A field is a member of a report.
type field int

const (
	queuedField field = iota
	startedField
	logsField
	progressField
	checkpointsField
	subtasksField
	finishedField
	resultsWantedField
	undecodableField
	heartbeatField
)

var fieldNames = [...]string{
	"queued", "started", "logs", "progress", "checkpoints", "subtasks", "finished", "results_wanted", "undecodable",
	"heartbeat",
}

// Covers the worker's id, and the names of a report's fields.
const reportOverhead = 2048

// outbox gathers events while a batch is in flight. As only one is, a resend never overtakes anything.
type outbox struct {
	worker string
	// The open batch: its full records, and the items of its last by field, as JSON with commas between them.
	records   [][]byte
	items     [len(fieldNames)][]byte
	itemBytes int
	openBytes int
	scratch   []byte

	sent, acknowledged Batch
	openEnds, sentEnds int
}

// add returns the batch that has the item.
func (o *outbox) add(field field, item any) Batch {
	o.scratch = mustAppend(o.scratch[:0], item)
	size := len(o.scratch) + 1
	if o.itemBytes+size > wire.RecordBytes-reportOverhead {
		o.closeRecord()
	}
	if len(o.items[field]) > 0 {
		o.items[field] = append(o.items[field], ',')
	}
	o.items[field] = append(o.items[field], o.scratch...)
	o.itemBytes += size
	o.openBytes += size
	if field == finishedField {
		o.openEnds++
	}
	return o.sent + 1
}

func (o *outbox) closeRecord() {
	if o.itemBytes == 0 {
		return
	}
	record := append(make([]byte, 0, o.itemBytes+256), `{"worker":`...)
	record = mustAppend(record, o.worker)
	for i, items := range o.items {
		if len(items) == 0 {
			continue
		}
		format := `,"%s":[%s]`
		if field(i) == heartbeatField {
			format = `,"%s":%s`
		}
		record, o.items[i] = fmt.Appendf(record, format, fieldNames[i], items), items[:0]
	}
	o.records, o.itemBytes = append(o.records, append(record, '}')), 0
}

// seal puts the open batch in flight and returns its records, unless it is empty.
func (o *outbox) seal() [][]byte {
	if o.openBytes == 0 {
		return nil
	}
	o.closeRecord()
	records := o.records
	o.records, o.openBytes = nil, 0
	o.sent, o.sentEnds, o.openEnds = o.sent+1, o.openEnds, 0
	return records
}

func (o *outbox) acknowledge() { o.acknowledged, o.sentEnds = o.sent, 0 }

func (o *outbox) inFlight() bool { return o.acknowledged < o.sent }

// latest is the batch that has the last item so far.
func (o *outbox) latest() Batch {
	if o.openBytes == 0 {
		return o.sent
	}
	return o.sent + 1
}

// mustAppend encodes one of wire's types, in which any JSON from users has been through wire.Marshal.
func mustAppend(dst []byte, item any) []byte {
	dst, err := wire.Append(dst, item)
	if err != nil {
		panic(fmt.Sprintf("tickline: cannot encode a report: %v", err))
	}
	return dst
}
