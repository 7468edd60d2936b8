package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/go-sql-driver/mysql"

	"tickline.invalid/tickline"
	"tickline.invalid/tickline/internal/rig"
)

const zone = "Asia/Tokyo"

// TestMain is also the worker that the test starts.
func TestMain(m *testing.M) {
	switch death := os.Getenv("SHOP_DEATH"); death {
	case "":
		os.Setenv("TZ", zone)
		m.Run()
	case "never":
		os.Args = []string{"shop", "work"}
		main()
	default:
		workUntil(death)
	}
}

// workUntil is a worker that is killed just before its first commit, or just after it.
func workUntil(death string) {
	killIf := func(now string) {
		if self, err := os.FindProcess(os.Getpid()); err == nil && now == death {
			_ = self.Kill()
			select {}
		}
	}
	db, err := sql.Open("mysql", os.Getenv("SHOP_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	shop, err := openShop(context.Background(), db)
	if err != nil {
		log.Fatal(err)
	}
	once := tickline.Once(shop.store, func(ctx tickline.Context, tx *sql.Tx, order int64) error {
		err := closeOrder(ctx, tx, order)
		if err == nil {
			killIf("before the commit")
		}
		return err
	})
	w := tickline.Must(tickline.FromEnv(jobs.Line))
	w.Grace = 2 * time.Second
	tickline.Handle(w, "close", func(ctx tickline.Context, order int64) error {
		err := once(ctx, order)
		if err == nil {
			killIf("after the commit")
		}
		return err
	})
	w.Main()
}

func TestAnUnpaidOrderIsClosedExactlyOnceWhileWorkersAreKilled(t *testing.T) {
	r, ctx := rig.New(t), t.Context()
	r.Serve(t)
	r.AddLine(t, jobs.Line, 2)
	dsn := r.DSN(func(config *mysql.Config) {
		config.Loc, config.Params = time.Local, map[string]string{"time_zone": "'-08:00'"}
	})
	shop, err := openShop(ctx, rig.Open(t, dsn))
	rig.Must(t, err)
	if _, offset := time.Now().Zone(); offset != 9*3600 {
		t.Fatalf("the process is %d s from UTC, and not in %s", offset, zone)
	}

	// An order that fails at its last step leaves no timeout behind.
	r.Exec(t, "UPDATE stock SET units = 0")
	if shop.place(ctx, 99, 0) == nil {
		t.Fatal("an order was placed with nothing in stock")
	}
	r.Expect(t, "SELECT (SELECT COUNT(*) FROM orders), (SELECT COUNT(*) FROM tickline_jobs)", "0 0")
	r.Exec(t, "UPDATE stock SET units = 100")

	// No zone shifts a timeout, and a payment cancels it.
	rig.Must(t, shop.place(ctx, 100, 30*time.Minute))
	r.Expect(t, "SELECT run_at_ms / 1000 - UNIX_TIMESTAMP(NOW(3)) BETWEEN 1700 AND 1801 FROM tickline_jobs", "1")
	rig.Must(t, shop.pay(ctx, 100))
	r.Expect(t, "SELECT COUNT(*) FROM tickline_jobs", "0")

	for order := range int64(20) {
		rig.Must(t, shop.place(ctx, order, time.Second))
		if order%4 == 0 {
			rig.Must(t, shop.pay(ctx, order))
		}
	}
	work := func(death string) *rig.Process {
		worker := exec.Command(os.Args[0])
		worker.Env = append(r.Env(), "SHOP_DEATH="+death, "SHOP_DSN="+dsn, "TZ="+zone)
		return rig.Start(t, worker)
	}
	const closed = "SELECT COUNT(*) > 0 FROM orders WHERE state = 'closed'"
	for _, step := range [][2]string{{"before the commit", "0"}, {"after the commit", "1"}} {
		if err := work(step[0]).Wait(t); err == nil || err.Error() != "signal: killed" {
			t.Fatalf("the worker that is killed %s ended with %v", step[0], err)
		}
		r.Expect(t, closed, step[1])
	}
	// A close has committed that Tickline has not heard of, so it comes again.
	r.Expect(t, "SELECT (SELECT COUNT(*) FROM orders WHERE state = 'closed') > "+
		"(SELECT COUNT(*) FROM tickline_run_history WHERE state = 'succeeded')", "1")

	last := work("never")
	r.Await(t, "SELECT COUNT(*) FROM tickline_run_history WHERE state = 'succeeded'", "15")
	rig.Must(t, last.Stop(t))
	r.Expect(t, "SELECT state, COUNT(*) FROM orders GROUP BY state ORDER BY state", "closed 15, paid 6")
	r.Expect(t, "SELECT units FROM stock", "94")
	r.Expect(t, "SELECT COUNT(*) FROM tickline_run_history WHERE started_at < fire_at", "0")
	if err := shop.pay(ctx, 1); !errors.Is(err, errNotOpen) {
		t.Errorf("paying a closed order gave %v", err)
	}
}
