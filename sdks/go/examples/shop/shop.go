package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"tickline.invalid/tickline"
)

var jobs = tickline.Jobs{Line: "shop"}

var errNotOpen = errors.New("the order is not open")

type shop struct {
	db    *sql.DB
	store *tickline.OnceStore
}

func openShop(ctx context.Context, db *sql.DB) (*shop, error) {
	for _, statement := range []string{
		"CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, state VARCHAR(10) NOT NULL)",
		"CREATE TABLE IF NOT EXISTS stock (item INT PRIMARY KEY, units INT NOT NULL CHECK (units >= 0))",
		"INSERT IGNORE INTO stock VALUES (1, 100)",
	} {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return nil, err
		}
	}
	store, err := tickline.NewOnceStore(ctx, db)
	return &shop{db, store}, err
}

func timeoutOf(order int64) string { return fmt.Sprint("close-", order) }

// place commits the order and its timeout together, or neither.
func (s *shop) place(ctx context.Context, order int64, patience time.Duration) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, 'open')", order); err != nil {
			return err
		}
		timeout := tickline.Job{Name: timeoutOf(order), Handler: "close", When: tickline.After(patience), Payload: order, MaxAttempts: 5}
		if err := jobs.Schedule(ctx, tx, timeout); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE stock SET units = units - 1 WHERE item = 1")
		return err
	})
}

// pay cancels the order's timeout.
func (s *shop) pay(ctx context.Context, order int64) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, "UPDATE orders SET state = 'paid' WHERE id = ? AND state = 'open'", order)
		if err != nil {
			return err
		}
		if rows, err := result.RowsAffected(); rows == 0 {
			return cmp.Or(err, errNotOpen)
		}
		_, err = jobs.Cancel(ctx, tx, timeoutOf(order))
		return err
	})
}

// closeOrder would restock twice if it ran twice, and tickline.Once sees to it that it does not. A payment can come too
// late to withdraw the run, so that is checked here.
func closeOrder(ctx tickline.Context, tx *sql.Tx, order int64) error {
	var state string
	if err := tx.QueryRowContext(ctx, "SELECT state FROM orders WHERE id = ? FOR UPDATE", order).Scan(&state); err != nil {
		return err
	}
	if state == "paid" {
		return tickline.ErrNothingToDo
	}
	if _, err := tx.ExecContext(ctx, "UPDATE orders SET state = 'closed' WHERE id = ?", order); err != nil {
		return err
	}
	ctx.Logger().Info("closing", "order", order)
	_, err := tx.ExecContext(ctx, "UPDATE stock SET units = units + 1 WHERE item = 1")
	return err
}

func (s *shop) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}
