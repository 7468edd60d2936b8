package tickline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"tickline.invalid/tickline"
	"tickline.invalid/tickline/ticklinetest"
)

func call(ctx context.Context, options *ticklinetest.Options, handler func(tickline.Context) error) ticklinetest.Report {
	return ticklinetest.Call(ctx, func(ctx tickline.Context, _ any) error { return handler(ctx) }, nil, options)
}

func TestAnErrorKeepsItsMeaningWhenItIsWrapped(t *testing.T) {
	cause := errors.New("no")
	for want, err := range map[string]error{
		"failed 0s":             cause,
		"failed 1m0s":           tickline.RetryAfter(time.Minute, cause),
		"failed_permanently 0s": tickline.Permanent(cause),
		"snoozed 1s":            tickline.Snooze(time.Second),
		"snoozed 0s":            tickline.Snooze(-time.Second),
		"skipped 0s":            tickline.ErrNothingToDo,
		"no_handler 0s":         tickline.ErrNoHandler,
	} {
		got := call(t.Context(), nil, func(ctx tickline.Context) error {
			return errors.Join(ctx.SetResult(1), ctx.Emit("part", 1), fmt.Errorf("wrapped: %w", err))
		})
		expect(t, fmt.Sprint(got.Outcome, " ", got.Delay), want)
		expect(t, errors.Is(got.Err, err) && got.Result == nil && got.Subtasks == nil, true)
	}
	expect(t, errors.Join(tickline.Permanent(nil), tickline.RetryAfter(time.Second, nil)), nil)
}

func TestAHandlerThatPanicsOrEndsItsGoroutineFailsItsAttempt(t *testing.T) {
	var nilError *json.SyntaxError
	for _, crash := range []func() error{
		func() error { panic("boom") },
		func() error { runtime.Goexit(); return nil },
		func() error { return nilError },
	} {
		expect(t, call(t.Context(), nil, func(tickline.Context) error { return crash() }).Outcome, "panicked")
	}
}

func TestAHandlerThatWasStoppedDoesNotSucceedButCanSaveWhereItIs(t *testing.T) {
	for want, cause := range map[string]error{
		"timed_out": tickline.ErrTimedOut, "cancelled": tickline.ErrCancelled, "returned": tickline.ErrDraining,
	} {
		ctx, stop := context.WithCancelCause(t.Context())
		stop(cause)
		got := call(ctx, &ticklinetest.Options{Checkpoint: 8}, func(ctx tickline.Context) error {
			var page int
			return errors.Join(ctx.Checkpoint(&page), ctx.SaveCheckpoint(page+1))
		})
		expect(t, fmt.Sprintf("%s %s %v", got.Outcome, got.Checkpoint, got.Err), want+" 9 <nil>")
	}
}

func TestIntegersOfAnySizeStayExact(t *testing.T) {
	const text = `[123456789012345678901234567890,9007199254740993]`
	var payload any = json.RawMessage(text)
	got := ticklinetest.Call(t.Context(), func(ctx tickline.Context, payload any) error { return ctx.SetResult(payload) }, payload, nil)
	expect(t, string(got.Result), text)
}

func TestWhatCannotBeReportedFailsTheRunForGood(t *testing.T) {
	deep := json.RawMessage(strings.Repeat("[", 65) + strings.Repeat("]", 65))
	for cause, handler := range map[string]func(tickline.Context) error{
		"over the limit of 64 KiB":  func(ctx tickline.Context) error { return ctx.SaveCheckpoint(strings.Repeat("x", 64<<10)) },
		"over the limit of 256 KiB": func(ctx tickline.Context) error { return ctx.Emit("a", strings.Repeat("x", 256<<10)) },
		"65 levels deep":            func(ctx tickline.Context) error { return ctx.Emit("a", deep) },
		"1 to 191 characters":       func(ctx tickline.Context) error { return ctx.ReduceWith("") },
		"it is not JSON":            func(ctx tickline.Context) error { return ctx.SetResult(make(chan int)) },
		"not UTF-8":                 func(ctx tickline.Context) error { return ctx.SetResult(json.RawMessage("\"\xff\"")) },
	} {
		got := call(t.Context(), nil, handler)
		expect(t, got.Outcome, "failed_permanently")
		expectError(t, got.Err, cause)
	}
}

func TestAReduceStepReadsEveryPageOfResultsAndNoOtherRunCan(t *testing.T) {
	list := func(ctx tickline.Context) error {
		var all []int
		for n, err := range tickline.Results[int](ctx) {
			if err != nil {
				return err
			}
			all = append(all, n)
		}
		return ctx.SetResult(all)
	}
	expect(t, string(call(t.Context(), &ticklinetest.Options{Results: []any{1, 2, nil, 4, 5}}, list).Result), "[1,2,0,4,5]")
	expectError(t, call(t.Context(), &ticklinetest.Options{Results: []any{1, 2, "x"}}, list).Err, "the result of subtask 2")
	expectError(t, call(t.Context(), nil, list).Err, "only a reduce step")
}

func TestALineThatIsLoggedWithARunsContextGetsItsKeyAndReachesItsLogOnce(t *testing.T) {
	var output bytes.Buffer
	logger := slog.New(tickline.LogHandler(tickline.LogHandler(slog.NewTextHandler(&output, &slog.HandlerOptions{Level: slog.LevelWarn}))))
	got := call(t.Context(), &ticklinetest.Options{Run: tickline.Run{Key: "k"}}, func(ctx tickline.Context) error {
		derived, cancel := context.WithCancel(ctx)
		defer cancel()
		logger.With("a", 1).WithGroup("g").WarnContext(derived, "both", "b", 2)
		logger.InfoContext(derived, "run")
		logger.DebugContext(derived, "neither")
		logger.Warn("process")
		ctx.Logger().Info("bound")
		_, err := fmt.Fprint(ctx.LogWriter(), "raw")
		return err
	})
	timeless := func(text string) string { return regexp.MustCompile(`time=\S+ `).ReplaceAllString(text, "") }
	expect(t, timeless(got.Log), "level=WARN msg=both a=1 g.b=2\nlevel=INFO msg=run\nlevel=INFO msg=bound\nraw")
	expect(t, timeless(output.String()), "level=WARN msg=both run.key=k run.attempt=1 a=1 g.b=2\nlevel=WARN msg=process\n")
}
