package tickline

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

const (
	// A statement has so many jobs at most, which keeps it clear of the limits on placeholders and packets.
	statementJobs  = 500
	statementBytes = 1 << 20

	// Between them, these make one statement run in UTC whatever the session's zone is: the first for MariaDB, the second
	// for MySQL. Converting to the session's zone instead would be ambiguous in a repeated hour.
	utcBefore = "/*M! SET STATEMENT time_zone = '+00:00' FOR */"
	utcHint   = "/*+ SET_VAR(time_zone = '+00:00') */"
)

// A Querier runs statements on MySQL or MariaDB. *sql.Tx, *sql.Conn and *sql.DB are Queriers.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Jobs writes one line's rows of tickline_jobs. Given a transaction, they commit or roll back with its other writes.
// No time zone of the process, the driver or the session can shift them.
type Jobs struct {
	// Line is required.
	Line string
	// Schema has Tickline's tables. The default is the connection's own.
	Schema string
	// Table takes the place of tickline_jobs, for a team that writes through its own view.
	Table string
}

// Schedule adds the jobs. One whose name is taken replaces that job's whole definition, but for Paused and ManagedBy
// where they are not set. Of two with one name, the last counts.
//
// Many jobs take several statements, so roll the transaction back after an error.
func (j Jobs) Schedule(ctx context.Context, tx Querier, jobs ...Job) error {
	table, err := j.table()
	if err != nil {
		return err
	}
	// Callers that lock rows in one order do not deadlock.
	jobs = slices.SortedStableFunc(slices.Values(jobs), func(a, b Job) int { return cmp.Compare(a.Name, b.Name) })
	rows := make([]*row, len(jobs))
	for i := range jobs {
		if rows[i] = jobs[i].row(j.Line); rows[i].err != nil {
			return fmt.Errorf("cannot schedule job %.200q: %w", jobs[i].Name, rows[i].err)
		}
	}
	for len(rows) > 0 {
		columns := rows[0].columns
		var tuples []string
		var values []any
		for bytes := 0; len(rows) > 0 && len(tuples) < statementJobs && bytes < statementBytes; rows = rows[1:] {
			if !slices.Equal(rows[0].columns, columns) {
				break
			}
			tuples = append(tuples, "("+strings.Join(rows[0].placeholders, ", ")+")")
			values, bytes = append(values, rows[0].values...), bytes+rows[0].bytes
		}
		var updates []string
		for _, column := range columns {
			if column != "line" && column != "name" {
				updates = append(updates, column+" = VALUES("+column+")")
			}
		}
		statement := fmt.Sprintf("%s INSERT %s INTO %s (%s) VALUES %s ON DUPLICATE KEY UPDATE %s",
			utcBefore, utcHint, table, strings.Join(columns, ", "), strings.Join(tuples, ", "), strings.Join(updates, ", "))
		if _, err := tx.ExecContext(ctx, statement, values...); err != nil {
			return fmt.Errorf("cannot schedule jobs on line %s: %w", j.Line, err)
		}
	}
	return nil
}

// Reschedule changes when the job fires, and tells whether there is one of that name. A one-shot that has fired fires
// again.
func (j Jobs) Reschedule(ctx context.Context, tx Querier, name string, when When) (found bool, err error) {
	table, err := j.table()
	if err != nil {
		return false, err
	}
	fail := func(err error) (bool, error) { return false, fmt.Errorf("cannot reschedule job %.200q: %w", name, err) }
	var r row
	if r.when(when); r.err != nil {
		return fail(r.err)
	}
	var updates []string
	for i, column := range r.columns {
		updates = append(updates, column+" = "+r.placeholders[i])
	}
	const where = " WHERE line = ? AND name = ?"
	rows, err := exec(ctx, tx, "UPDATE "+table+" SET "+strings.Join(updates, ", ")+where, append(r.values, j.Line, name)...)
	if err == nil && rows == 0 {
		// Unless the driver is told otherwise, a row that already had these values is not counted.
		err = tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+table+where+" FOR UPDATE", j.Line, name).Scan(&rows)
	}
	if err != nil {
		return fail(err)
	}
	return rows > 0, nil
}

// Cancel deletes the jobs, and returns how many there were. That includes one-shots that have fired already.
//
// Their unreleased runs and pending retries are withdrawn. A running attempt goes on to its end.
func (j Jobs) Cancel(ctx context.Context, tx Querier, names ...string) (deleted int, err error) {
	table, err := j.table()
	if err != nil {
		return 0, err
	}
	// In the order of Jobs.Schedule.
	for names := range slices.Chunk(slices.Sorted(slices.Values(names)), statementJobs) {
		values := []any{j.Line}
		for _, name := range names {
			values = append(values, name)
		}
		rows, err := exec(ctx, tx, "DELETE FROM "+table+" WHERE line = ? AND name IN (?"+strings.Repeat(", ?", len(names)-1)+")", values...)
		if err != nil {
			return deleted, fmt.Errorf("cannot cancel jobs on line %s: %w", j.Line, err)
		}
		deleted += int(rows)
	}
	return deleted, nil
}

func (j Jobs) table() (string, error) {
	if !lineName.MatchString(j.Line) {
		return "", badLine(j.Line)
	}
	quote := func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
	table := quote(cmp.Or(j.Table, "tickline_jobs"))
	if j.Schema != "" {
		table = quote(j.Schema) + "." + table
	}
	return table, nil
}

// exec returns how many rows the statement has affected.
func exec(ctx context.Context, tx Querier, statement string, values ...any) (int64, error) {
	result, err := tx.ExecContext(ctx, statement, values...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
