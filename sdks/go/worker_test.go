package tickline_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"tickline.invalid/tickline"
	"tickline.invalid/tickline/internal/rig"
)

var (
	spans   = tracetest.NewSpanRecorder()
	metrics = sdkmetric.NewManualReader()
)

func init() {
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithSampler(sdktrace.AlwaysSample())))
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics)))
}

// The protocol's rules are the conformance suite's to check. These are about what it cannot see.
func TestWithTheServices(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve(t)
	for name, test := range map[string]func(*testing.T, *rig.Rig){
		"the manual's worker runs the README's job from a project of its own": testOutside,
		"a map step, its reduce step and the steps after it run":              testWorkflow,
		"a handler has its run's trace and deadline, and is measured":         testTrace,
		"a worker goes on after its topics are deleted":                       testDeletedTopics,
		"a group that Go leads rebalances with librdkafka":                    func(t *testing.T, r *rig.Rig) { testMixed(t, r, "go-leads") },
		"a group that librdkafka leads rebalances with Go":                    func(t *testing.T, r *rig.Rig) { testMixed(t, r, "rust-leads") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
}

func newWorker(t *testing.T, r *rig.Rig, line string) *tickline.Worker {
	return &tickline.Worker{Line: line, Brokers: r.Brokers, TopicPrefix: r.Name, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

// start runs the worker until stop is called, or the test ends.
func start(t *testing.T, w *tickline.Worker) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		expect(t, <-ended, nil)
	})
	t.Cleanup(stop)
	return stop
}

func testWorkflow(t *testing.T, r *rig.Rig) {
	r.AddLine(t, "flow", 2)
	w := newWorker(t, r, "flow")
	tickline.Handle(w, "split", func(ctx tickline.Context, parts int) error {
		for n := range parts {
			if err := ctx.Emit("square", n); err != nil {
				return err
			}
		}
		return ctx.ReduceWith("total")
	})
	tickline.Handle(w, "square", func(ctx tickline.Context, n int) error { return ctx.SetResult(n * n) }, tickline.Concurrency(4))
	tickline.Handle(w, "total", func(ctx tickline.Context, _ int) error {
		sum := 0
		for n, err := range tickline.Results[int](ctx) {
			if err != nil {
				return err
			}
			sum += n
		}
		return ctx.SetResult(sum)
	})
	tickline.Handle(w, tickline.AnyHandler, func(ctx tickline.Context, _ any) error {
		var sum int
		return errors.Join(ctx.Parent("map", &sum), ctx.SetResult(fmt.Sprint(ctx.Handler, sum)))
	})
	tickline.Handle(w, tickline.Scripts, func(ctx tickline.Context, _ any) error { return ctx.SetResult(ctx.Script) })
	start(t, w)
	tx, err := r.DB.Begin()
	rig.Must(t, err)
	rig.Must(t, tickline.Jobs{Line: "flow"}.Schedule(t.Context(), tx,
		tickline.Job{Name: "map", Handler: "split", Payload: 100, When: tickline.After(3 * time.Second)},
		tickline.Job{Name: "then", Handler: "unknown", DependsOn: []string{"map"}},
		tickline.Job{Name: "script", Handler: "split", Script: "text", DependsOn: []string{"map"}},
		tickline.Job{Name: "without", Handler: "square", MaxAttempts: 3, DependsOn: []string{"map"}}))
	rig.Must(t, tx.Commit())
	r.Await(t, "SELECT name, state, result FROM tickline_run_history WHERE line = 'flow' AND name IN ('script', 'then') ORDER BY name",
		`script succeeded "text", then succeeded "unknown328350"`)
	r.Await(t, "SELECT state, reason, error LIKE '%it is missing%' FROM tickline_run_history WHERE line = 'flow' AND name = 'without'",
		"failed bad_payload 1")
}

func testTrace(t *testing.T, r *rig.Rig) {
	r.AddLine(t, "trace", 1)
	w, seen := newWorker(t, r, "trace"), make(chan tickline.Context, 1)
	tickline.Handle(w, "wait", func(ctx tickline.Context, _ any) error {
		<-ctx.Done()
		seen <- ctx
		return nil
	})
	start(t, w)
	job := tickline.Job{Name: "slow", Handler: "wait", When: tickline.After(0), Timeout: 50 * time.Millisecond}
	rig.Must(t, tickline.Jobs{Line: "trace"}.Schedule(t.Context(), r.DB, job))
	r.Await(t, "SELECT state, error FROM tickline_run_history WHERE line = 'trace'", "failed the handler ran past the job's timeout of 50ms")
	ctx := <-seen
	expect(t, ctx.Err(), context.DeadlineExceeded)
	expect(t, errors.Is(context.Cause(ctx), tickline.ErrTimedOut), true)

	ended := spans.Ended()
	own := slices.IndexFunc(ended, func(span sdktrace.ReadOnlySpan) bool {
		return span.SpanContext().Equal(trace.SpanContextFromContext(ctx))
	})
	if own < 0 {
		t.Fatal("the handler's context has no span that has ended")
	}
	parent, attributes := ended[own].Parent(), ended[own].Attributes()
	expect(t, fmt.Sprintf("00-%s-%s-%s", parent.TraceID(), parent.SpanID(), parent.TraceFlags()), ctx.Traceparent)
	expect(t, slices.Contains(attributes, attribute.String("tickline.run.key", ctx.Key)), true)
	expect(t, slices.Contains(attributes, attribute.String("error.type", "timed_out")), true)

	var collected metricdata.ResourceMetrics
	rig.Must(t, metrics.Collect(t.Context(), &collected))
	var measured []string
	for _, metric := range collected.ScopeMetrics[0].Metrics {
		histogram, _ := metric.Data.(metricdata.Histogram[float64])
		for _, point := range histogram.DataPoints {
			if line, _ := point.Attributes.Value("line"); line.AsString() == "trace" {
				kind, _ := point.Attributes.Value("error.type")
				measured = append(measured, fmt.Sprint(metric.Name, " ", kind.AsString(), " ", point.Count))
			}
		}
	}
	expect(t, fmt.Sprint(measured), "[messaging.process.duration timed_out 1]")
}

func testDeletedTopics(t *testing.T, r *rig.Rig) {
	r.AddLine(t, "phoenix", 2)
	w := newWorker(t, r, "phoenix")
	tickline.Handle(w, "nothing", func(tickline.Context, any) error { return nil })
	start(t, w)
	runBoth := func(name string) {
		r.Await(t, "SELECT state FROM tickline_workers WHERE line = 'phoenix'", "online")
		// One comes through the group, and the other through the control topic.
		rig.Must(t, tickline.Jobs{Line: "phoenix"}.Schedule(t.Context(), r.DB,
			tickline.Job{Name: name + "-plain", Handler: "nothing", When: tickline.After(0)},
			tickline.Job{Name: name + "-broadcast", Handler: "nothing", When: tickline.After(0), Broadcast: true}))
		r.Await(t, "SELECT COUNT(DISTINCT name), MIN(state), MAX(state) FROM tickline_run_history "+
			"WHERE line = 'phoenix' AND name LIKE '"+name+"%'", "2 succeeded succeeded")
	}
	runBoth("before")
	r.DeleteTopics(t, "line.phoenix.")
	rig.Must(t, tickline.Jobs{Line: "phoenix"}.Schedule(t.Context(), r.DB,
		tickline.Job{Name: "between", Handler: "nothing", When: tickline.After(0)}))
	r.Await(t, "SELECT state FROM tickline_run_history WHERE line = 'phoenix' AND name = 'between'", "succeeded")
	runBoth("after")
}

// testMixed has workers join and leave while runs flow. A group's first member is its leader, and deals the partitions.
func testMixed(t *testing.T, r *rig.Rig, line string) {
	r.AddLine(t, line, 6)
	journal, err := os.OpenFile(filepath.Join(t.TempDir(), "journal"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	rig.Must(t, err)
	t.Cleanup(func() { journal.Close() })
	startGo := func() func() {
		w := newWorker(t, r, line)
		tickline.Handle(w, "note", func(_ tickline.Context, n int) error {
			_, err := fmt.Fprintln(journal, n, "go")
			return err
		})
		return start(t, w)
	}
	startRust := func() func() {
		command := r.Command(t, "worker", "--line", line, "--command", `note=echo "$(cat) rust" >> journal`)
		command.Dir = filepath.Dir(journal.Name())
		process := rig.Start(t, command)
		return func() { rig.Must(t, process.Stop(t)) }
	}
	leader, other := startGo, startRust
	if line == "rust-leads" {
		leader, other = other, leader
	}
	notes := func() (count map[string]int) {
		text, err := os.ReadFile(journal.Name())
		rig.Must(t, err)
		count = map[string]int{}
		for _, word := range strings.Fields(string(text)) {
			count[word]++
		}
		return count
	}
	runs := 0
	flow := func() {
		runs++
		job := tickline.Job{Name: fmt.Sprint(runs), Handler: "note", When: tickline.After(0), Payload: runs}
		rig.Must(t, tickline.Jobs{Line: line}.Schedule(t.Context(), r.DB, job))
	}
	settle := func(shares string) {
		t.Helper()
		rig.Eventually(t, "the group", "Stable "+shares, func() string { flow(); return r.Shares(t, line) })
	}

	stopLeader := leader()
	rig.Eventually(t, "the group", "Stable [6]", func() string { return r.Shares(t, line) })
	stopSecond := other()
	settle("[3 3]")
	rig.Eventually(t, "both have had runs", "true", func() string { flow(); return fmt.Sprint(notes()["go"] > 0 && notes()["rust"] > 0) })
	other()
	settle("[2 2 2]")
	stopSecond()
	settle("[3 3]")
	stopLeader()
	settle("[6]")
	r.Await(t, "SELECT COUNT(*) FROM tickline_run_history WHERE state = 'succeeded' AND line = '"+line+"'", fmt.Sprint(runs))
	count := notes()
	for n := 1; n <= runs; n++ {
		if times := count[fmt.Sprint(n)]; times != 1 {
			t.Errorf("run %d ran %d times", n, times)
		}
	}
}

func TestAWrongSettingIsAnErrorThatNamesIt(t *testing.T) {
	t.Parallel()
	// It hangs up on everyone, as a broker does on a client that lacks its TLS.
	rude, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer rude.Close()
	go func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			conn.Close()
		}
	}()
	nothing := func(tickline.Context, any) error { return nil }
	for cause, spoil := range map[string]func(*tickline.Worker){
		"is no line name":           func(w *tickline.Worker) { w.Line = "Orders" },
		"must be host:port":         func(w *tickline.Worker) { w.Brokers[0] = "me:hunter2@" + w.Brokers[0] },
		"the topic prefix":          func(w *tickline.Worker) { w.TopicPrefix = "a b" },
		"has no handler":            func(w *tickline.Worker) { *w = tickline.Worker{Line: w.Line, Brokers: w.Brokers} },
		"Concurrency must be":       func(w *tickline.Worker) { w.Concurrency = -1 },
		"Grace must be 500ms":       func(w *tickline.Worker) { w.Grace = time.Millisecond },
		"cannot be negative":        func(w *tickline.Worker) { w.DrainTimeout = -1 },
		"two handlers are named":    func(w *tickline.Worker) { tickline.Handle(w, "a", nothing) },
		"1 to 191 characters":       func(w *tickline.Worker) { tickline.Handle(w, "", nothing) },
		"its Concurrency must be":   func(w *tickline.Worker) { tickline.Handle(w, "b", nothing, tickline.Concurrency(0)) },
		"Kafka options are refused": func(w *tickline.Worker) { w.Kafka = []kgo.Opt{kgo.SessionTimeout(time.Millisecond)} },
		"must not create":           func(w *tickline.Worker) { w.Kafka = []kgo.Opt{kgo.AllowAutoTopicCreation()} },
		"cannot reach Kafka": func(w *tickline.Worker) {
			w.Kafka = []kgo.Opt{kgo.SASL(plain.Auth{User: "me", Pass: "hunter2"}.AsMechanism())}
		},
	} {
		w := &tickline.Worker{Line: "orders", Brokers: []string{rude.Addr().String()}}
		tickline.Handle(w, "a", nothing)
		spoil(w)
		err := w.Run(t.Context())
		expectError(t, err, cause)
		expect(t, strings.Contains(fmt.Sprint(err), "hunter2"), false)
	}
}

func TestAWorkerNeedsItsBrokersInTheEnvironment(t *testing.T) {
	t.Setenv("TICKLINE_KAFKA_BROKERS", " ")
	_, err := tickline.FromEnv("orders")
	expectError(t, err, "TICKLINE_KAFKA_BROKERS is not set")
	t.Setenv("TICKLINE_KAFKA_BROKERS", "a:1, b:2")
	t.Setenv("TICKLINE_TOPIC_PREFIX", "staging")
	w, err := tickline.FromEnv("orders")
	rig.Must(t, err)
	expect(t, fmt.Sprint(w.Brokers, w.TopicPrefix), "[a:1 b:2]staging")
}
