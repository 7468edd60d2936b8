// Chaos is the fault harness's worker in Go. It does what tests/chaos/worker.rs and steps.rs do.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-sql-driver/mysql"

	"tickline.invalid/tickline"
)

const (
	stepTime    = 250 * time.Millisecond
	connections = 24
	// As a shell reports SIGABRT, which Go's runtime would turn into the status of a panic.
	aborted = 134
)

type task struct {
	Revision int   `json:"revision"`
	Work     int64 `json:"work"`
	Failures int   `json:"failures"`
	Subtasks int   `json:"subtasks"`
	Steps    int   `json:"steps"`
	Aborts   bool  `json:"aborts"`
}

type checkpoint struct {
	Run      string `json:"run"`
	Delivery int    `json:"delivery"`
	Step     int    `json:"step"`
}

func main() {
	store, err := openStore(os.Getenv("TICKLINE_DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	book, once := newJournal(), tickline.Once(store, perform)
	// The journal is written outside the store, so that it shows the duplicates that the store answers.
	handle := func(ctx tickline.Context, job task) error {
		call := book.start(ctx, job.Revision)
		err := takeSteps(ctx, job, call)
		if err == nil {
			err = once(ctx, job)
		}
		call.end(ctx, err)
		return err
	}
	w := tickline.Must(tickline.FromEnv(os.Getenv("CHAOS_WORKER_LINE")))
	for _, name := range []string{"work", "limited", "part", "total", "abort-go"} {
		tickline.Handle(w, name, handle)
	}
	w.Main()
}

func openStore(address string) (*tickline.OnceStore, error) {
	parts, err := url.Parse(address)
	if err != nil || parts.Path == "" {
		return nil, errors.New("TICKLINE_DATABASE_URL must be a mysql:// URL with a schema")
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName, config.User = "tcp", parts.Host, parts.Path[1:], parts.User.Username()
	config.Passwd, _ = parts.User.Password()
	config.Timeout = 10 * time.Second
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return tickline.NewOnceStore(context.Background(), db)
}

// takeSteps goes on from the run's checkpoint. An attempt that is to fail gets halfway.
func takeSteps(ctx tickline.Context, job task, call entry) error {
	var resumed *checkpoint
	if err := ctx.Checkpoint(&resumed); err != nil {
		return err
	}
	done, last := 0, job.Steps
	if resumed != nil {
		call.note("resumed", *resumed)
		done = resumed.Step
	}
	if ctx.Attempt <= job.Failures {
		last /= 2
	}
	for step := done + 1; step <= last; step++ {
		if err := sleep(ctx, stepTime); err != nil {
			return err
		}
		reached := checkpoint{ctx.Key, ctx.Delivery, step}
		call.note("saving", reached)
		if ctx.SaveCheckpoint(reached) != nil {
			return tickline.Snooze(time.Second)
		}
		call.note("saved", reached)
		ctx.Progress(int64(step), int64(job.Steps), fmt.Sprint("step ", step))
	}
	return nil
}

// perform makes the effect first, so that whatever goes wrong afterwards has something to roll back.
func perform(ctx tickline.Context, tx *sql.Tx, job task) error {
	if _, err := tx.ExecContext(ctx, "INSERT INTO effects (run_key) VALUES (?)", ctx.Key); err != nil {
		return tickline.Snooze(time.Second)
	}
	if job.Aborts && createNew(ctx.Name) == nil {
		if err := createNew(fmt.Sprint("process-", os.Getpid())); err != nil {
			return err
		}
		os.Exit(aborted)
	}
	if err := sleep(ctx, time.Duration(job.Work)*time.Millisecond); err != nil {
		return err
	}
	if ctx.Attempt <= job.Failures {
		return errors.New("failing as asked")
	}

	fireAt := ctx.FireAt.UnixMilli()
	for parent, result := range ctx.Parents {
		if string(result) != strconv.FormatInt(fireAt, 10) {
			return tickline.Permanent(fmt.Errorf("%s gave %s, of another occurrence", parent, result))
		}
	}
	var err error
	switch {
	case ctx.Handler == "part":
		return ctx.SetResult(ctx.Shard)
	case ctx.Handler == "total":
		err = reduce(ctx, job)
	case job.Subtasks > 0:
		err = split(ctx, job)
	}
	if err != nil {
		return err
	}
	return ctx.SetResult(fireAt)
}

func split(ctx tickline.Context, job task) error {
	for range job.Subtasks {
		if err := ctx.Emit("part", task{}); err != nil {
			return err
		}
	}
	return ctx.ReduceWith("total")
}

func reduce(ctx tickline.Context, job task) error {
	count := 0
	for result, err := range tickline.Results[int](ctx) {
		if err != nil {
			return err
		}
		if result != count {
			return tickline.Permanent(fmt.Errorf("the result of subtask %d is %d", count, result))
		}
		count++
	}
	if count != job.Subtasks {
		return tickline.Permanent(fmt.Errorf("%d subtasks gave %d results", job.Subtasks, count))
	}
	return nil
}

func createNew(name string) error {
	file, err := os.OpenFile(filepath.Join("aborts", name), os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
