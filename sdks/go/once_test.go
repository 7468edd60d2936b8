package tickline_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"tickline.invalid/tickline"
	"tickline.invalid/tickline/internal/rig"
	"tickline.invalid/tickline/ticklinetest"
)

func TestOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Exec(t, "CREATE TABLE credits (run_key VARCHAR(100))")
	newStore := func(t *testing.T) (*tickline.OnceStore, *sql.DB) {
		db := rig.Open(t, r.DSN(func(config *mysql.Config) { config.Params = map[string]string{"wait_timeout": "777"} }))
		store, err := tickline.NewOnceStore(t.Context(), db)
		rig.Must(t, err)
		return store, db
	}
	store, _ := newStore(t)
	// credit writes a row for the key, and then goes on with then.
	credit := func(ctx context.Context, store *tickline.OnceStore, key string, then func(tickline.Context, *sql.Tx) error) ticklinetest.Report {
		handler := tickline.Once(store, func(ctx tickline.Context, tx *sql.Tx, _ any) error {
			if _, err := tx.ExecContext(ctx, "INSERT INTO credits VALUES (?)", ctx.Key); err != nil {
				return err
			}
			return then(ctx, tx)
		})
		return ticklinetest.Call(ctx, handler, nil, &ticklinetest.Options{Run: tickline.Run{Key: key}})
	}
	succeed := func(tickline.Context, *sql.Tx) error { return nil }
	credited := func(t *testing.T, key, times string) {
		t.Helper()
		r.Expect(t, "SELECT COUNT(*) FROM credits WHERE run_key = '"+key+"'", times)
	}

	t.Run("of eight deliveries at once, one writes and all give its result", func(t *testing.T) {
		reports := make([]ticklinetest.Report, 8)
		var deliveries sync.WaitGroup
		for i := range reports {
			deliveries.Go(func() {
				reports[i] = credit(t.Context(), store, "race", func(ctx tickline.Context, _ *sql.Tx) error { return ctx.SetResult(i) })
			})
		}
		deliveries.Wait()
		for _, report := range reports {
			expect(t, report.Outcome+" "+string(report.Result), "succeeded "+string(reports[0].Result))
		}
		expect(t, len(reports[0].Result), 1)
		credited(t, "race", "1")
	})

	t.Run("any end but success rolls back, and leaves the key free", func(t *testing.T) {
		stoppable, stop := context.WithCancel(t.Context())
		defer stop()
		for _, end := range []struct {
			outcome string
			then    func(tickline.Context, *sql.Tx) error
		}{
			{"failed", func(tickline.Context, *sql.Tx) error { return errors.New("no") }},
			{"panicked", func(tickline.Context, *sql.Tx) error { panic("no") }},
			{"skipped", func(tickline.Context, *sql.Tx) error { return tickline.ErrNothingToDo }},
			{"failed_permanently", func(_ tickline.Context, tx *sql.Tx) error { return tx.Rollback() }},
			{"cancelled", func(tickline.Context, *sql.Tx) error { stop(); return nil }},
		} {
			expect(t, credit(stoppable, store, end.outcome, end.then).Outcome, end.outcome)
			credited(t, end.outcome, "0")
			expect(t, credit(t.Context(), store, end.outcome, succeed).Outcome, "succeeded")
			credited(t, end.outcome, "1")
		}
	})

	t.Run("a transaction that MySQL ended unnoticed is no success", func(t *testing.T) {
		got := credit(t.Context(), store, "deadlock", func(_ tickline.Context, tx *sql.Tx) error {
			_, err := tx.Exec("ROLLBACK")
			return err
		})
		expectError(t, got.Err, "as after a deadlock")
		credited(t, "deadlock", "0")
	})

	t.Run("a stop just after the commit does not hide the success", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		once := tickline.Once(store, func(tickline.Context, *sql.Tx, any) error { return nil })
		got := ticklinetest.Call(ctx, func(ctx tickline.Context, _ any) error {
			defer stop()
			return once(ctx, nil)
		}, nil, nil)
		expect(t, got.Outcome, "succeeded")
	})

	t.Run("a duplicate of a map step emits all that the first did", func(t *testing.T) {
		first := credit(t.Context(), store, "map", func(ctx tickline.Context, _ *sql.Tx) error {
			for i := range 2000 {
				if err := ctx.Emit("part", fmt.Sprint(i, strings.Repeat("单", 300))); err != nil {
					return err
				}
			}
			return ctx.ReduceWith("total")
		})
		second := credit(t.Context(), store, "map", succeed)
		expect(t, fmt.Sprint(len(second.Subtasks), second.Reduce), "2000total")
		expect(t, reflect.DeepEqual(first.Subtasks, second.Subtasks), true)
		r.Expect(t, "SELECT COUNT(*), MAX(parts) FROM tickline_idempotency WHERE run_key = 'map'", "4 4")
	})

	t.Run("the table and its rows are those of the Rust SDK", func(t *testing.T) {
		rust, err := os.ReadFile("../../worker-sdk/src/mysql/store.rs")
		rig.Must(t, err)
		expect(t, strings.Contains(string(rust), `"`+tickline.CreateOnceTable+`"`), true)
		const row = `{"result":123456789012345678901234567890,"subtasks":[{"handler":"a","payload":null}],"reduce":"b"}`
		r.Exec(t, "INSERT INTO tickline_idempotency VALUES ('rust', 0, 1, ?, UTC_TIMESTAMP())", row)
		got := credit(t.Context(), store, "rust", succeed)
		credited(t, "rust", "0")
		credit(t.Context(), store, "go", func(ctx tickline.Context, _ *sql.Tx) error {
			return errors.Join(ctx.SetResult(got.Result), ctx.Emit(got.Subtasks[0].Handler, got.Subtasks[0].Payload), ctx.ReduceWith(got.Reduce))
		})
		r.Expect(t, "SELECT completion FROM tickline_idempotency WHERE run_key = 'go'", row)
	})

	t.Run("a frozen handler loses its key, and connections keep their own timeouts", func(t *testing.T) {
		hasty, db := newStore(t)
		hasty.IdleTimeout = 3 * time.Second
		frozen := credit(t.Context(), hasty, "frozen", func(tickline.Context, *sql.Tx) error {
			expect(t, credit(t.Context(), store, "frozen", succeed).Outcome, "succeeded")
			return nil
		})
		expect(t, frozen.Outcome == "succeeded", false)
		credited(t, "frozen", "1")

		db.SetMaxOpenConns(1)
		hasty, err := tickline.NewOnceStore(t.Context(), db)
		rig.Must(t, err)
		timeouts := [2]int{}
		credit(t.Context(), hasty, "timeouts", func(_ tickline.Context, tx *sql.Tx) error {
			return tx.QueryRow("SELECT @@wait_timeout").Scan(&timeouts[0])
		})
		rig.Must(t, db.QueryRow("SELECT @@wait_timeout").Scan(&timeouts[1]))
		expect(t, timeouts, [2]int{30, 777})
	})

	t.Run("with no database the run is snoozed", func(t *testing.T) {
		away, db := newStore(t)
		rig.Must(t, db.Close())
		got := credit(t.Context(), away, "away", succeed)
		expect(t, fmt.Sprint(got.Outcome, got.Delay), "snoozed2s")
	})

	t.Run("a store in use removes the keys that are past its retention", func(t *testing.T) {
		var rows []string
		for i := range 450 {
			rows = append(rows, fmt.Sprintf("('old-%d', 0, 1, '{}', UTC_TIMESTAMP() - INTERVAL %d DAY)", i, min(29+2*i, 31)))
		}
		r.Exec(t, "INSERT INTO tickline_idempotency VALUES "+strings.Join(rows, ", "))
		fresh, _ := newStore(t)
		credit(t.Context(), fresh, "sweeper", succeed)
		r.Await(t, "SELECT run_key FROM tickline_idempotency WHERE run_key LIKE 'old-%'", "old-0")
	})
}
