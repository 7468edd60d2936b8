package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"tickline.invalid/tickline"
)

// called marks the span of a delivery that reached the handler.
const called = "chaos.called"

// A journal has the lines of tests/chaos/journal.rs. Each is one unbuffered write, so it survives a SIGKILL.
type journal struct {
	opening sync.Once
	file    *os.File
	calls   atomic.Int64
}

// An entry is a call that has started.
type entry struct {
	journal *journal
	call    int64
}

// newJournal also reads the worker's spans. Only they show a duplicate that the worker answers from its memory.
func newJournal() *journal {
	j := &journal{}
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSyncer(j)))
	return j
}

func (j *journal) start(ctx tickline.Context, revision int) entry {
	j.opening.Do(func() {
		var err error
		j.file, err = os.OpenFile(filepath.Join("journals", "go", ctx.WorkerID), os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_APPEND, 0o644)
		must(err)
	})
	trace.SpanFromContext(ctx).SetAttributes(attribute.Bool(called, true))
	shard := "-"
	if ctx.Shards > 0 && !ctx.IsReduce {
		shard = strconv.Itoa(ctx.Shard)
	}
	e := entry{j, j.calls.Add(1)}
	e.write("start", ctx.Key, ctx.Line+"/"+ctx.Name, ctx.FireAt.UnixMilli(), ctx.Handler, shard, ctx.Attempt,
		ctx.Delivery, revision, ctx.Priority, cmp.Or(ctx.Tenant, "-"))
	return e
}

func (j *journal) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, span := range spans {
		fields := attribute.NewSet(span.Attributes()...)
		if !fields.HasValue(called) && span.Status().Code != codes.Error {
			key, _ := fields.Value("tickline.run.key")
			delivery, _ := fields.Value("tickline.run.delivery")
			entry{j, j.calls.Add(1)}.write("recalled", key.AsString(), delivery.AsInt64())
		}
	}
	return nil
}

func (*journal) Shutdown(context.Context) error { return nil }

func (e entry) note(what string, reached checkpoint) {
	text, err := json.Marshal(reached)
	must(err)
	e.write(what, string(text))
}

func (e entry) end(ctx context.Context, err error) {
	switch {
	case err == nil:
		e.write("end", "Succeeded")
	case ctx.Err() != nil:
		e.write("end", "Stopped")
	default:
		e.write("end", "Failed")
	}
}

func (e entry) write(what string, fields ...any) {
	line := fmt.Appendf(nil, "%s\t%d\t%d", what, e.call, time.Now().UnixMilli())
	for _, field := range fields {
		line = fmt.Appendf(line, "\t%v", field)
	}
	_, err := e.journal.file.Write(append(line, '\n'))
	must(err)
}

func must(err error) {
	if err != nil {
		log.Fatal("cannot write the journal: ", err)
	}
}
