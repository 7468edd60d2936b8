package tickline

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tickline.invalid/tickline/internal/attempt"
	"tickline.invalid/tickline/internal/wire"
)

// CreateOnceTable is the statement that makes a [OnceStore]'s table, for a DBA who runs it by hand. Every SDK has the
// same.
//
// What a run did is JSON, cut into parts so that no statement nears max_allowed_packet. Part 0 is also the key's lock,
// and its completion is NULL until the work is done.
const CreateOnceTable = `CREATE TABLE IF NOT EXISTS tickline_idempotency (
  run_key VARCHAR(400) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  part INT UNSIGNED NOT NULL,
  parts INT UNSIGNED NOT NULL DEFAULT 1,
  completion MEDIUMBLOB NULL,
  created_at DATETIME NOT NULL,
  PRIMARY KEY (run_key, part),
  KEY by_age (created_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`

const (
	partBytes  = 512 << 10
	sweepEvery = time.Minute
	sweepRows  = 200
)

// A OnceStore keeps the keys of succeeded runs in the table tickline_idempotency, beside the data that handlers write.
// See [Once]. Set its fields before you use it; one that is zero takes its default.
type OnceStore struct {
	// Retention is how long a key is kept. A run that comes again after that runs again. All stores on one table should
	// have the same, as each removes what is too old for it. The default is 30 days.
	Retention time.Duration
	// IdleTimeout is how long a handler's transaction may go without a statement before MySQL ends it, which frees the
	// key of a frozen worker. It is in whole seconds, and the default is 30.
	IdleTimeout time.Duration

	db      *sql.DB
	mu      sync.Mutex
	sweptAt time.Time
}

// NewOnceStore returns a store in db's schema, and creates its table if that is missing. If it is there, the rights
// SELECT, INSERT, UPDATE and DELETE on it are enough.
func NewOnceStore(ctx context.Context, db *sql.DB) (*OnceStore, error) {
	probe := func() error {
		_, err := db.ExecContext(ctx, "SELECT run_key, part, parts, completion, created_at FROM tickline_idempotency LIMIT 0")
		return err
	}
	err := probe()
	if err != nil {
		if _, err = db.ExecContext(ctx, CreateOnceTable); err == nil {
			err = probe()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the table tickline_idempotency: %w; this user needs SELECT, INSERT, UPDATE and "+
			"DELETE on it, and CREATE unless tickline.CreateOnceTable has been run", err)
	}
	return &OnceStore{db: db}, nil
}

// RemoveExpired removes the keys that are past the retention, in short transactions, and returns how many rows went. A
// store that is in use does this by itself once a minute.
func (s *OnceStore) RemoveExpired(ctx context.Context) (removed int, err error) {
	if s.Retention < 0 {
		return 0, errors.New("the store's Retention cannot be negative")
	}
	for more := true; more; {
		var keys [][]any
		err := s.transact(ctx, func(tx *sql.Tx) (err error) {
			// Found without locks and deleted by primary key, so that it never waits for a new key's transaction.
			if keys, err = s.expired(ctx, tx); err != nil {
				return err
			}
			for _, key := range keys {
				if _, err := tx.ExecContext(ctx, "DELETE FROM tickline_idempotency WHERE run_key = ? AND part = ?", key...); err != nil {
					return err
				}
			}
			return tx.Commit()
		})
		if err != nil {
			return removed, fmt.Errorf("cannot remove old idempotency keys: %w", err)
		}
		removed, more = removed+len(keys), len(keys) == sweepRows
	}
	return removed, nil
}

func (s *OnceStore) expired(ctx context.Context, tx *sql.Tx) (keys [][]any, err error) {
	rows, err := tx.QueryContext(ctx, "SELECT run_key, part FROM tickline_idempotency "+
		"WHERE created_at < UTC_TIMESTAMP() - INTERVAL ? SECOND ORDER BY created_at, run_key, part LIMIT ?",
		int64(cmp.Or(s.Retention, 30*24*time.Hour)/time.Second), sweepRows)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var key string
		var part int64
		if err := rows.Scan(&key, &part); err != nil {
			return nil, err
		}
		keys = append(keys, []any{key, part})
	}
	return keys, rows.Err()
}

func (s *OnceStore) sweepDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.sweptAt) < sweepEvery {
		return false
	}
	s.sweptAt = time.Now()
	return true
}

func (s *OnceStore) idleTimeout() time.Duration {
	return min(max(cmp.Or(s.IdleTimeout, 30*time.Second), time.Second), 2_000_000*time.Second).Truncate(time.Second)
}

// transact calls work in a transaction that MySQL ends if this process falls silent, and rolls it back unless work has
// committed it. The connection goes back to the pool with its own timeouts, or not at all.
func (s *OnceStore) transact(ctx context.Context, work func(*sql.Tx) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		const restore = "SET SESSION wait_timeout = @tickline_wait, net_read_timeout = @tickline_read, " +
			"net_write_timeout = @tickline_write"
		if _, err := conn.ExecContext(ctx, restore); err != nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn })
		}
	}()
	_, err = conn.ExecContext(ctx, fmt.Sprintf("SET @tickline_wait = @@SESSION.wait_timeout, "+
		"@tickline_read = @@SESSION.net_read_timeout, @tickline_write = @@SESSION.net_write_timeout, "+
		"SESSION wait_timeout = %d, SESSION net_read_timeout = %[1]d, SESSION net_write_timeout = %[1]d",
		int(s.idleTimeout().Seconds())))
	if err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return work(tx)
}

// lockKey waits for any other transaction that has the key, and returns what one has committed.
func lockKey(ctx context.Context, tx *sql.Tx, key string) (*attempt.Completion, error) {
	// An upsert takes the exclusive lock at once, where failed inserts would share theirs and deadlock. It changes the
	// row that it finds, as only then does its count of rows tell that from an insert.
	rows, err := exec(ctx, tx, "INSERT INTO tickline_idempotency (run_key, part, created_at) VALUES (?, 0, UTC_TIMESTAMP()) "+
		"ON DUPLICATE KEY UPDATE created_at = created_at + INTERVAL 1 SECOND", key)
	if err != nil || rows == 1 {
		return nil, err
	}
	var text []byte
	for part, parts := 0, 1; part < parts; part++ {
		var piece []byte
		var count int
		const read = "SELECT parts, completion FROM tickline_idempotency WHERE run_key = ? AND part = ? FOR UPDATE"
		if err := tx.QueryRowContext(ctx, read, key, part).Scan(&count, &piece); err != nil {
			return nil, err
		}
		text, parts = append(text, piece...), max(parts, count)
	}
	if len(text) == 0 {
		return nil, nil
	}
	var done attempt.Completion
	if err := json.Unmarshal(text, &done); err != nil {
		return nil, fmt.Errorf("the key's row in tickline_idempotency is damaged: %w", err)
	}
	return &done, nil
}

var errRolledBack = errors.New("MySQL rolled the handler's transaction back, as after a deadlock; return such errors")

// complete writes what the run did under its locked key.
func complete(ctx context.Context, tx *sql.Tx, key string, done attempt.Completion) error {
	text, err := wire.Append(nil, done)
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(text, partBytes))
	rows, err := exec(ctx, tx, "UPDATE tickline_idempotency SET parts = ?, completion = ? "+
		"WHERE run_key = ? AND part = 0 AND completion IS NULL", len(parts), parts[0], key)
	if err == nil && rows == 0 {
		return errRolledBack
	}
	for part := 1; part < len(parts) && err == nil; part++ {
		_, err = tx.ExecContext(ctx, "REPLACE INTO tickline_idempotency (run_key, part, completion, created_at) "+
			"VALUES (?, ?, ?, UTC_TIMESTAMP())", key, part, parts[part])
	}
	return err
}
