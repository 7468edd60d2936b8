package tickline_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/go-sql-driver/mysql"

	"tickline.invalid/tickline"
	"tickline.invalid/tickline/internal/rig"
)

func TestJobs(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), t.Context()
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	rig.Must(t, err)
	// The driver and the session are in zones of their own, and the session is not strict.
	dsn := func(interpolate bool) string {
		return r.DSN(func(config *mysql.Config) {
			config.Loc, config.InterpolateParams = tokyo, interpolate
			config.Params = map[string]string{"time_zone": "'-08:00'", "sql_mode": "''"}
		})
	}
	db := rig.Open(t, dsn(false))
	instant := time.Date(2030, 11, 3, 18, 30, 0, 0, tokyo)

	t.Run("every column that users write has a field", func(t *testing.T) {
		jobs := tickline.Jobs{Line: "columns"}
		cron := tickline.Job{
			Name: "it's 对账 ?", Handler: "h", When: tickline.Schedule("0 9 * * *"),
			Payload:  json.RawMessage(`{"z": 123456789012345678901234567890, "a": "<\\'>"}`),
			Timezone: "Europe/Paris", Dialect: "unix", Calendar: "bank", DayOff: "next", WorkingDay: -1,
			StartsAt: instant, EndsAt: instant.Add(time.Hour + 5*time.Millisecond), Misfire: "skip", Overlap: "queue",
			Jitter: time.Microsecond, Timeout: 90 * time.Second, Backoff: 1500 * time.Millisecond,
			ExpiresAfter: time.Minute, Deadline: time.Hour, MaxAttempts: 3, AlertAfter: 2,
			RoutingKey: "route", Tenant: "shop-7", Priority: -5, Script: "true", Description: "about",
			Owner: "team", ManagedBy: "file", Tags: []string{"a", "b"}, Metrics: true, Paused: new(true),
		}
		step := tickline.Job{Name: "step", Handler: "h", DependsOn: []string{"x", "other/y"}, RunIf: "any_failed", Shards: 4}
		once := tickline.Job{Name: "once", Handler: "h", When: tickline.At(instant), Broadcast: true}
		rig.Must(t, jobs.Schedule(ctx, db, cron, step, once))
		want := map[string]string{
			"line": "columns", "name": cron.Name, "handler": "h", "schedule": "0 9 * * *",
			"payload": `{"z":123456789012345678901234567890,"a":"<\\'>"}`, "run_at": "NULL", "timezone": "Europe/Paris",
			"dialect": "unix", "calendar": "bank", "day_off": "next", "working_day": "-1", "misfire": "skip",
			"starts_at": "2030-11-03 09:30:00.000", "ends_at": "2030-11-03 10:30:00.005", "overlap": "queue",
			"jitter": "1ms", "timeout": "90s", "backoff": "1500ms", "expires_after": "60s", "deadline": "3600s",
			"max_attempts": "3", "alert_after": "2", "routing_key": "route", "tenant": "shop-7", "priority": "-5",
			"step.shards": "4", "script": "true", "description": "about", "owner": "team", "managed_by": "file",
			"tags": `["a","b"]`, "metrics": "1", "paused": "1",
			"step.depends_on": `["x","other/y"]`, "step.run_if": "any_failed",
			"once.run_at_ms": fmt.Sprint(instant.UnixMilli()), "once.broadcast": "1",
		}
		known := []string{"state", "next_fire_at", "error"}
		for column, value := range want {
			job := "schedule IS NOT NULL"
			if name, own, ok := strings.Cut(column, "."); ok {
				job, column = "name = '"+name+"'", own
			}
			r.Expect(t, "SELECT "+column+" FROM tickline_jobs WHERE line = 'columns' AND "+job, value)
			known = append(known, column)
		}
		r.Expect(t, "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND "+
			"table_name = 'tickline_jobs' AND extra NOT LIKE '%INVISIBLE%' AND "+
			"column_name NOT IN ('"+strings.Join(known, "', '")+"')", "")

		// Scheduled again with nothing set, it is as a plain INSERT would leave it, but for its pause and its manager.
		rig.Must(t, jobs.Schedule(ctx, db, tickline.Job{Name: cron.Name, Handler: "h"}))
		r.Exec(t, "INSERT INTO tickline_jobs (line, name, handler, paused, managed_by) VALUES ('plain', ?, 'h', TRUE, 'file')", cron.Name)
		plain := r.Value(t, "SELECT * FROM tickline_jobs WHERE line = 'plain'")
		r.Expect(t, "SELECT * FROM tickline_jobs WHERE line = 'columns' AND name LIKE 'it%'", strings.Replace(plain, "plain", "columns", 1))
		rig.Must(t, jobs.Schedule(ctx, db, tickline.Job{Name: cron.Name, Handler: "h", Paused: new(false)}))
		r.Expect(t, "SELECT SUM(paused) FROM tickline_jobs WHERE line = 'columns'", "0")
	})

	t.Run("no zone shifts a time, whether or not the driver prepares statements", func(t *testing.T) {
		for _, interpolate := range []bool{false, true} {
			db, jobs := rig.Open(t, dsn(interpolate)), tickline.Jobs{Line: fmt.Sprint("zones-", interpolate)}
			last := time.Date(9999, 12, 31, 23, 59, 59, 998_000_001, time.UTC)
			rig.Must(t, jobs.Schedule(ctx, db,
				tickline.Job{Name: "after", Handler: "h", When: tickline.After(time.Hour)},
				tickline.Job{Name: "last", Handler: "h", When: tickline.At(last)},
				tickline.Job{Name: "cron", Handler: "h", When: tickline.Schedule("@daily"), StartsAt: instant}))
			of := " FROM tickline_jobs WHERE line = '" + jobs.Line + "' AND name = "
			r.Expect(t, "SELECT run_at_ms / 1000 - UNIX_TIMESTAMP(NOW(3)) BETWEEN 3500 AND 3601"+of+"'after'", "1")
			r.Expect(t, "SELECT run_at_ms"+of+"'last'", "253402300799999")
			r.Expect(t, "SELECT UNIX_TIMESTAMP(starts_at)"+of+"'cron'", fmt.Sprint(instant.Unix(), ".000"))
			var zone string
			rig.Must(t, db.QueryRow("SELECT @@time_zone").Scan(&zone))
			expect(t, zone, "-08:00")
		}
	})

	t.Run("many jobs commit or roll back with the transaction", func(t *testing.T) {
		jobs := tickline.Jobs{Line: "many"}
		var many []tickline.Job
		var names []string
		for i := range 1100 {
			job := tickline.Job{Name: fmt.Sprint(i), Handler: "h", When: tickline.At(instant), Payload: i}
			if i == 700 {
				job.Paused = new(true)
			}
			many, names = append(many, job), append(names, job.Name)
		}
		for _, commit := range []bool{false, true} {
			tx, err := db.BeginTx(ctx, nil)
			rig.Must(t, err)
			rig.Must(t, jobs.Schedule(ctx, tx, many...))
			r.Expect(t, "SELECT COUNT(*) FROM tickline_jobs WHERE line = 'many'", "0")
			rig.Must(t, map[bool]func() error{false: tx.Rollback, true: tx.Commit}[commit]())
		}
		r.Expect(t, "SELECT COUNT(*), SUM(paused) FROM tickline_jobs WHERE line = 'many' AND name = payload", "1100 1")
		deleted, err := jobs.Cancel(ctx, db, append(names[1:], "unknown")...)
		rig.Must(t, err)
		expect(t, deleted, 1099)
		r.Expect(t, "SELECT name FROM tickline_jobs WHERE line = 'many'", "0")
	})

	t.Run("rows are locked in the order of their names, and the caller's slices stay as they are", func(t *testing.T) {
		jobs := tickline.Jobs{Line: "order"}
		var many []tickline.Job
		var names []string
		for i := 1600; i > 1000; i-- {
			many, names = append(many, tickline.Job{Name: fmt.Sprint(i), Handler: "first"}), append(names, fmt.Sprint(i))
		}
		for _, name := range names {
			many = append(many, tickline.Job{Name: name, Handler: "last"})
		}
		scheduled, cancelled := &recorder{Querier: db, names: names}, &recorder{Querier: db, names: names}
		rig.Must(t, jobs.Schedule(ctx, scheduled, many...))
		r.Expect(t, "SELECT handler, COUNT(*) FROM tickline_jobs WHERE line = 'order' GROUP BY handler", "last 600")
		_, err := jobs.Cancel(ctx, cancelled, names...)
		rig.Must(t, err)
		expect(t, [2]int{len(scheduled.sent), len(cancelled.sent)}, [2]int{1200, 600})
		expect(t, [2]bool{slices.IsSorted(scheduled.sent), slices.IsSorted(cancelled.sent)}, [2]bool{true, true})
		expect(t, [2]string{many[0].Name, names[0]}, [2]string{"1600", "1600"})
	})

	t.Run("a move finds its job even if nothing changes, and keeps the rest of it", func(t *testing.T) {
		jobs := tickline.Jobs{Line: "moves"}
		r.Exec(t, "INSERT INTO tickline_jobs (line, name, handler, run_at, tenant) VALUES ('moves', 'a', 'h', NOW(), 't')")
		for _, name := range []string{"a", "a", "unknown"} {
			found, err := jobs.Reschedule(ctx, db, name, tickline.At(instant))
			rig.Must(t, err)
			expect(t, found, name == "a")
		}
		const row = "SELECT run_at, run_at_ms, schedule, tenant FROM tickline_jobs WHERE line = 'moves'"
		r.Expect(t, row, fmt.Sprint("NULL ", instant.UnixMilli(), " NULL t"))
		_, err := jobs.Reschedule(ctx, db, "a", tickline.Schedule("@hourly"))
		rig.Must(t, err)
		r.Expect(t, row, "NULL NULL @hourly t")
	})

	t.Run("a team writes through its view in another schema", func(t *testing.T) {
		r.Exec(t, "CREATE VIEW `team``s` AS SELECT * FROM tickline_jobs WHERE line = 'team' WITH CHECK OPTION")
		elsewhere := rig.Open(t, r.DSN(func(config *mysql.Config) { config.DBName = "" }))
		jobs := tickline.Jobs{Line: "team", Schema: r.Name, Table: "team`s"}
		for _, handler := range []string{"old", "new"} {
			rig.Must(t, jobs.Schedule(ctx, elsewhere, tickline.Job{Name: "a", Handler: handler}))
		}
		r.Expect(t, "SELECT handler FROM tickline_jobs WHERE line = 'team'", "new")
	})

	t.Run("a bad job is refused with its cause, and none beside it is written", func(t *testing.T) {
		for cause, job := range map[string]tickline.Job{
			"routing_key has 256 characters": {RoutingKey: strings.Repeat("单", 256)},
			"description has 65536 bytes":    {Description: strings.Repeat("x", 65536)},
			"owner is not UTF-8":             {Owner: "a\xff"},
			"does not fit in 32 bits":        {Priority: math.MaxInt32 + 1},
			"timeout must be from 0":         {Timeout: -time.Second},
			"between March 1973":             {When: tickline.At(time.Time{})},
			"the end of the year 9999":       {When: tickline.At(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))},
			"19 January 2038":                {When: tickline.Schedule("@daily"), EndsAt: instant.AddDate(10, 0, 0)},
			"schedule is empty":              {When: tickline.Schedule("")},
			"it is not JSON":                 {Payload: math.NaN()},
			"over the limit of 256 KiB":      {Payload: strings.Repeat("x", 256<<10)},
			"tickline_overlap_is_allow":      {Overlap: "sometimes"},
		} {
			job.Name, job.Handler = "bad", "h"
			expectError(t, tickline.Jobs{Line: "bad"}.Schedule(ctx, db, tickline.Job{Name: "good", Handler: "h"}, job), cause)
		}
		expectError(t, tickline.Jobs{Line: "bad"}.Schedule(ctx, db, tickline.Job{Name: "a"}), "needs a Name and a Handler")
		expectError(t, tickline.Jobs{Line: "Bad"}.Schedule(ctx, db), "is no line name")
		r.Expect(t, "SELECT COUNT(*) FROM tickline_jobs WHERE line = 'bad'", "0")
	})
}

// A recorder notes the order in which some names are sent.
type recorder struct {
	tickline.Querier
	names, sent []string
}

func (r *recorder) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	for _, arg := range args {
		if name, ok := arg.(string); ok && slices.Contains(r.names, name) {
			r.sent = append(r.sent, name)
		}
	}
	return r.Querier.ExecContext(ctx, query, args...)
}

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, and not %v", got, want)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, and not one with %q", err, part)
	}
}
