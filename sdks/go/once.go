package tickline

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"tickline.invalid/tickline/internal/attempt"
	"tickline.invalid/tickline/internal/wire"
)

// Once makes a handler whose writes through tx happen exactly once. The run's key is inserted in the same transaction,
// and a duplicate is answered with the stored result and subtasks, without calling fn:
//
//	tickline.Handle(w, "credit", tickline.Once(store, credit))
//
// The transaction commits if fn returns nil, and rolls back on an error, a panic or the end of ctx. Do not end it
// yourself, and run no DDL in it. Return every SQL error that you do not expect, because a deadlock ends it.
//
// Each call holds one connection of the store's pool. If MySQL is away before fn is called, or the commit's fate is
// unknown, the run is snoozed and uses no attempt.
func Once[P any](store *OnceStore, fn func(ctx Context, tx *sql.Tx, payload P) error) func(Context, P) error {
	return func(ctx Context, payload P) error {
		if !ctx.attempt.KeepAll() {
			return attempt.Permanentf("a run can go through tickline.Once only once, and before it emits any subtask")
		}
		if store.sweepDue() {
			go func() {
				if _, err := store.RemoveExpired(context.Background()); err != nil {
					ctx.attempt.Logger.Warn("the idempotency store was not swept", "error", err)
				}
			}()
		}
		var earlier *attempt.Completion
		called := false
		err := store.transact(ctx, func(tx *sql.Tx) (err error) {
			if earlier, err = lockKey(ctx, tx, ctx.Key); err != nil || earlier != nil {
				return err
			}
			called = true
			began := time.Now()
			if err := fn(ctx, tx, payload); err != nil {
				return err
			}
			return store.commit(ctx, tx, time.Since(began))
		})
		switch {
		case called:
			return err
		case err != nil:
			return storeFailed(err)
		}
		return ctx.attempt.Replay(ctx, *earlier)
	}
}

func (s *OnceStore) commit(ctx Context, tx *sql.Tx, took time.Duration) error {
	done, _ := ctx.attempt.Completion()
	err := complete(ctx, tx, ctx.Key, done)
	if err == nil {
		err = tx.Commit()
	}
	switch {
	case err == nil:
		ctx.attempt.MarkCommitted()
		return nil
	case ctx.Err() != nil, errors.Is(err, errRolledBack):
		return err
	case errors.Is(err, sql.ErrTxDone):
		return attempt.Permanentf("the handler ended its own transaction; leave that to tickline.Once")
	case took >= s.idleTimeout():
		// This would happen on every delivery, so it uses an attempt.
		return fmt.Errorf("cannot commit: %w; if the handler made no statement for %v, raise the store's IdleTimeout",
			err, s.idleTimeout())
	}
	return storeFailed(err)
}

// storeFailed uses no attempt, as trouble with the store is not the run's fault.
func storeFailed(err error) error {
	return &attempt.Failure{
		Outcome: wire.Snoozed,
		Delay:   new(2 * time.Second),
		Err:     fmt.Errorf("the idempotency store failed: %w", err),
	}
}
