// Package wire has the messages that a worker exchanges with Tickline, as docs/wire.md lists them, and their limits.
package wire

import (
	"encoding/json"
	"time"
)

// A Delivery names one delivery of a run.
type Delivery struct {
	Key    string `json:"key"`
	Number uint32 `json:"delivery"`
}

// A Run is the data of a record on the runs topic.
type Run struct {
	Delivery
	Line            string                     `json:"line"`
	Name            string                     `json:"name"`
	Handler         string                     `json:"handler"`
	Payload         json.RawMessage            `json:"payload"`
	FireAt          time.Time                  `json:"fire_at"`
	Attempt         int                        `json:"attempt"`
	TimeoutMS       *uint64                    `json:"timeout_ms"`
	StartBy         time.Time                  `json:"start_by"`
	RoutingKey      *string                    `json:"routing_key"`
	Priority        int                        `json:"priority"`
	Tenant          string                     `json:"tenant"`
	Checkpoint      json.RawMessage            `json:"checkpoint"`
	Shard           *int                       `json:"shard"`
	Shards          *int                       `json:"shards"`
	Parents         map[string]json.RawMessage `json:"parents"`
	ParentStates    map[string]string          `json:"parent_states"`
	WorkflowPayload json.RawMessage            `json:"workflow_payload"`
	Script          *string                    `json:"script"`
	LogBytes        int                        `json:"log_bytes"`

	// These come from the record.
	Traceparent string `json:"-"`
	Movable     bool   `json:"-"`
	Size        int    `json:"-"`
}

// Timeout returns how long the handler may take, if the run says so.
func (r *Run) Timeout() (time.Duration, bool) {
	if r.TimeoutMS == nil {
		return 0, false
	}
	return time.Duration(min(*r.TimeoutMS, uint64(Forever.Milliseconds()))) * time.Millisecond, true
}

// A Control is a message of the control topic.
type Control struct {
	Worker string     `json:"worker"`
	Cancel []Delivery `json:"cancel"`
	Drain  bool       `json:"drain"`
	// Event stays unread until the message is known to be for this worker.
	Event   *json.RawMessage `json:"run"`
	Clock   *ClockAnswer     `json:"clock"`
	Results *ResultsPage     `json:"results"`
}

// A ClockAnswer has the database's time at some instant after a heartbeat.
type ClockAnswer struct {
	AskedAt time.Time `json:"asked_at"`
	Now     time.Time `json:"now"`
}

// A ResultsRequest asks for a reduce step's results from the subtask First on.
type ResultsRequest struct {
	Key   string `json:"key"`
	First int    `json:"first"`
}

// A ResultsPage answers a request.
type ResultsPage struct {
	ResultsRequest
	Results []json.RawMessage `json:"results"`
}

// A Claim takes a delivery for this worker.
type Claim struct {
	Delivery
	At time.Time `json:"at"`
}

// A LogChunk is a piece of an attempt's log.
type LogChunk struct {
	Delivery
	Offset uint32 `json:"offset"`
	Excess uint64 `json:"offset_excess,omitempty"`
	Text   string `json:"text"`
}

// Progress says how far a handler has come.
type Progress struct {
	Delivery
	Done  int64  `json:"done"`
	Total int64  `json:"total,omitempty"`
	Note  string `json:"note,omitempty"`
}

// A Checkpoint is where the run's next delivery can go on.
type Checkpoint struct {
	Delivery
	Value json.RawMessage `json:"value"`
}

// A Subtask is a piece of work that a map step has emitted.
type Subtask struct {
	Handler string          `json:"handler"`
	Payload json.RawMessage `json:"payload"`
}

// Size is no less than the length of the subtask as JSON.
func (s Subtask) Size() int { return QuotedSize(s.Handler) + len(s.Payload) + 32 }

// Subtasks are consecutive subtasks of one map step.
type Subtasks struct {
	Delivery
	First int       `json:"first"`
	Items []Subtask `json:"items"`
}

// An Outcome is a way in which a delivery ends.
type Outcome string

// The outcomes.
const (
	Succeeded         Outcome = "succeeded"
	Failed            Outcome = "failed"
	FailedPermanently Outcome = "failed_permanently"
	BadPayload        Outcome = "bad_payload"
	Panicked          Outcome = "panicked"
	TimedOut          Outcome = "timed_out"
	Snoozed           Outcome = "snoozed"
	Cancelled         Outcome = "cancelled"
	Returned          Outcome = "returned"
	Busy              Outcome = "busy"
	NoHandler         Outcome = "no_handler"
	Expired           Outcome = "expired"
)

// IsFailure tells whether the outcome is held against the run.
func (o Outcome) IsFailure() bool {
	return o == Failed || o == FailedPermanently || o == BadPayload || o == Panicked || o == TimedOut
}

// An Ending is how a delivery ended.
type Ending struct {
	Outcome      Outcome         `json:"outcome"`
	Result       json.RawMessage `json:"result,omitempty"`
	Error        string          `json:"error,omitempty"`
	RetryAfterMS *int64          `json:"retry_after_ms,omitempty"`
	Subtasks     *int            `json:"subtasks,omitempty"`
	Reduce       string          `json:"reduce,omitempty"`
	NothingToDo  bool            `json:"nothing_to_do,omitempty"`
}

// Finished reports an ending.
type Finished struct {
	Delivery
	Ending
	StartedAt time.Time `json:"started_at,omitzero"`
	At        time.Time `json:"at"`
}

// Undecodable reports a record that is no run.
type Undecodable struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Error     string `json:"error"`
	Value     string `json:"value"`
}

// A State says where a worker is in its life.
type State string

// The states.
const (
	Online   State = "online"
	Draining State = "draining"
	Offline  State = "offline"
)

// A Heartbeat is a worker's registration and sign of life.
type Heartbeat struct {
	At            time.Time  `json:"at"`
	State         State      `json:"state"`
	Handlers      []string   `json:"handlers"`
	Concurrency   int        `json:"concurrency"`
	Runs          []Delivery `json:"runs"`
	GraceMS       int64      `json:"grace_ms"`
	Host          string     `json:"host,omitempty"`
	Client        string     `json:"client"`
	Stuck         int        `json:"stuck,omitempty"`
	ClockWanted   bool       `json:"clock_wanted,omitempty"`
	ClockOffsetMS *int64     `json:"clock_offset_ms,omitempty"`
	Capacity      Capacity   `json:"capacity"`
}

// Capacity is what a worker can take.
type Capacity struct {
	Runs       int            `json:"runs"`
	Handlers   map[string]int `json:"handlers,omitempty"`
	Partitions []int32        `json:"partitions,omitempty"`
	Full       bool           `json:"full,omitempty"`
}

// In a heartbeat's list of handlers, these stand for more than one name.
const (
	AnyHandler = "*"
	Scripts    = "#!"
)
