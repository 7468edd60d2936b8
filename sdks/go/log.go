package tickline

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"tickline.invalid/tickline/internal/attempt"
)

// LogHandler wraps a handler for slog, so that code which knows nothing of Tickline logs as [Context.Logger] does. A
// line that is logged with a handler's context gets the run's key, and also goes to the run's log:
//
//	slog.SetDefault(slog.New(tickline.LogHandler(slog.NewJSONHandler(os.Stderr, nil))))
//	slog.InfoContext(ctx, "charged", "cents", 1200)
//
// The run's log gets the lines from the Info level up, and any lower ones that next takes.
func LogHandler(next slog.Handler) slog.Handler { return &logHandler{root: next, plain: next} }

type logHandler struct {
	// plain is root after all steps. For a run they are taken anew, so that its key is in no group.
	root, plain slog.Handler
	steps       []func(slog.Handler) slog.Handler
	// The run of every line. If it is zero, each line's context decides.
	bound Context
}

func (h *logHandler) runOf(ctx context.Context) (Context, bool) {
	if h.bound.attempt != nil {
		return h.bound, true
	}
	return FromContext(ctx)
}

func (h *logHandler) Enabled(ctx context.Context, level slog.Level) bool {
	_, inRun := h.runOf(ctx)
	return (inRun && level >= slog.LevelInfo) || h.plain.Enabled(ctx, level)
}

func (h *logHandler) Handle(ctx context.Context, record slog.Record) error {
	run, inRun := h.runOf(ctx)
	if !inRun {
		return h.plain.Handle(ctx, record)
	}
	if attempt.From(ctx) == nil && h.bound.attempt != nil {
		// Logger.Info has no context, and the next handler may look for the run's span.
		ctx = run
	}
	var own slog.Handler = slog.NewTextHandler(run.attempt, nil)
	next := h.root.WithAttrs([]slog.Attr{slog.String("run.key", run.Key), slog.Int("run.attempt", run.Attempt)})
	for _, step := range h.steps {
		own, next = step(own), step(next)
	}
	err := own.Handle(ctx, record)
	// With the run hidden, a LogHandler further down does not log the line again.
	if ctx = attempt.Into(ctx, nil); next.Enabled(ctx, record.Level) {
		err = errors.Join(err, next.Handle(ctx, record))
	}
	return err
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.with(func(next slog.Handler) slog.Handler { return next.WithAttrs(slices.Clone(attrs)) })
}

func (h *logHandler) WithGroup(name string) slog.Handler {
	return h.with(func(next slog.Handler) slog.Handler { return next.WithGroup(name) })
}

func (h *logHandler) with(step func(slog.Handler) slog.Handler) slog.Handler {
	return &logHandler{root: h.root, plain: step(h.plain), steps: append(slices.Clip(h.steps), step), bound: h.bound}
}
