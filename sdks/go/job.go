package tickline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"tickline.invalid/tickline/internal/wire"
)

// A Job is a row of tickline_jobs. A field that is zero gives its column the default. The manual's page on job columns
// describes each, under its name in lower case with underscores.
type Job struct {
	// Name and Handler are required.
	Name, Handler string
	// When says when it fires. Without one, it runs after the jobs in DependsOn, or when it is asked for.
	When When
	// Payload goes to the handler as JSON, of at most 256 KiB and 64 levels. A json.RawMessage is JSON already.
	Payload any

	// These shape a [Schedule]. Dialect is "unix", "quartz" or "spring". DayOff is "skip", "next" or "previous".
	Timezone, Dialect, Calendar, DayOff string
	StartsAt, EndsAt                    time.Time
	WorkingDay                          int
	// Misfire is "fire_once", "skip" or "catch_up". Overlap is "allow", "skip", "queue" or "replace".
	Misfire, Overlap string

	// Durations are rounded up to a millisecond.
	Jitter, Timeout, Backoff, ExpiresAfter, Deadline time.Duration
	MaxAttempts, AlertAfter                          int

	RoutingKey, Tenant string
	Priority, Shards   int
	Broadcast          bool

	// DependsOn has the job's parents, each as name or line/name.
	DependsOn []string
	// RunIf is "all_succeeded", "all_ended", "any_failed" or "any_succeeded".
	RunIf string

	Script, Description, Owner string
	Tags                       []string
	Metrics                    bool

	// ManagedBy is left as it is while this is empty, so that the job stays with whatever manages it.
	ManagedBy string
	// Paused is left as it is while this is nil, so that a deploy does not undo an operator's pause.
	Paused *bool
}

// When says when a job fires. Make one with [At], [After] or [Schedule].
type When struct {
	kind     whenKind
	at       time.Time
	delay    time.Duration
	schedule string
}

type whenKind int

const (
	whenAt whenKind = iota + 1
	whenAfter
	whenSchedule
)

// At fires once at t, rounded up to a millisecond, from March 1973 to the year 9999. A past time fires now.
func At(t time.Time) When { return When{kind: whenAt, at: t} }

// After fires once, this long from now by the database's clock.
func After(delay time.Duration) When { return When{kind: whenAfter, delay: delay} }

// Schedule fires by a cron expression, or by "@daily", "@every 90s", "@fixed_delay 90s" or an RRULE. One that Tickline
// cannot read makes the job invalid, with the reason in its row.
func Schedule(schedule string) When { return When{kind: whenSchedule, schedule: schedule} }

const (
	firstMillis = 100_000_000_000
	lastMillis  = 253_402_300_799_999
	// This takes an instant and a delay, of which at most one is not NULL. It never passes through the session's zone.
	runAtMS = "COALESCE(CAST(? AS SIGNED), " +
		"(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + 999) DIV 1000 + CAST(? AS SIGNED))"
)

// A row is the values of some columns, for one statement. It makes the checks that MySQL would leave out when it is not
// in strict mode, where it cuts a value short. The table's constraints make the others.
type row struct {
	columns, placeholders []string
	values                []any
	bytes                 int
	err                   error
}

func (j *Job) row(line string) *row {
	r := &row{}
	if j.Name == "" || j.Handler == "" {
		r.err = errors.New("it needs a Name and a Handler")
	}
	r.text("line", line, 63)
	r.text("name", j.Name, wire.NameChars)
	r.text("handler", j.Handler, wire.NameChars)
	r.when(j.When)
	r.json("payload", j.Payload, j.Payload != nil, wire.PayloadBytes)
	r.text("timezone", cmp.Or(j.Timezone, "UTC"), 100)
	r.text("dialect", j.Dialect, 20)
	r.instant("starts_at", j.StartsAt)
	r.instant("ends_at", j.EndsAt)
	r.text("calendar", j.Calendar, wire.NameChars)
	r.text("day_off", cmp.Or(j.DayOff, "skip"), 20)
	r.number("working_day", j.WorkingDay, nil)
	r.duration("jitter", j.Jitter)
	r.duration("timeout", j.Timeout)
	r.number("max_attempts", j.MaxAttempts, 1)
	r.duration("backoff", j.Backoff)
	r.duration("expires_after", j.ExpiresAfter)
	r.text("misfire", cmp.Or(j.Misfire, "fire_once"), 20)
	r.text("overlap", cmp.Or(j.Overlap, "allow"), 20)
	r.text("routing_key", j.RoutingKey, 255)
	r.number("priority", j.Priority, 0)
	r.text("tenant", j.Tenant, wire.NameChars)
	r.number("shards", j.Shards, nil)
	r.set("broadcast", "?", j.Broadcast)
	r.json("depends_on", j.DependsOn, len(j.DependsOn) > 0, math.MaxUint16)
	r.text("run_if", cmp.Or(j.RunIf, "all_succeeded"), 20)
	r.long("script", j.Script, 64<<10)
	r.long("description", j.Description, math.MaxUint16)
	r.text("owner", j.Owner, 255)
	r.json("tags", j.Tags, len(j.Tags) > 0, math.MaxUint16)
	r.duration("deadline", j.Deadline)
	r.number("alert_after", j.AlertAfter, 1)
	r.set("metrics", "?", j.Metrics)
	if j.ManagedBy != "" {
		r.text("managed_by", j.ManagedBy, 255)
	}
	if j.Paused != nil {
		r.set("paused", "?", *j.Paused)
	}
	return r
}

func (r *row) set(column, placeholder string, values ...any) {
	r.columns, r.placeholders = append(r.columns, column), append(r.placeholders, placeholder)
	r.values = append(r.values, values...)
}

func (r *row) refuse(format string, args ...any) { r.err = cmp.Or(r.err, fmt.Errorf(format, args...)) }

func (r *row) when(w When) {
	var at, delay any
	switch w.kind {
	case whenAt:
		// The year is looked at first, as UnixMilli wraps around for a time that is far enough off.
		millis := w.at.Add(time.Millisecond - 1).UnixMilli()
		if year := w.at.Year(); year < 1973 || year > 10_000 || millis < firstMillis || millis > lastMillis {
			r.refuse("its time must lie between March 1973 and the end of the year 9999, not at %v", w.at)
		}
		at = millis
	case whenAfter:
		delay = ceilMillis(max(w.delay, 0))
	case whenSchedule:
		if w.schedule == "" {
			r.refuse("its schedule is empty")
		}
	}
	r.set("run_at", "NULL")
	r.set("run_at_ms", runAtMS, at, delay)
	r.text("schedule", w.schedule, 255)
}

func (r *row) text(column, value string, maxChars int) {
	if chars := utf8.RuneCountInString(value); chars > maxChars {
		r.refuse("its %s has %d characters, over the limit of %d", column, chars, maxChars)
	}
	r.long(column, value, utf8.UTFMax*maxChars)
}

func (r *row) long(column, value string, maxBytes int) {
	if len(value) > maxBytes {
		r.refuse("its %s has %d bytes, over the limit of %d", column, len(value), maxBytes)
	}
	if !utf8.ValidString(value) {
		r.refuse("its %s is not UTF-8", column)
	}
	if value == "" {
		r.set(column, "?", nil)
		return
	}
	r.set(column, "?", value)
	r.bytes += len(value)
}

func (r *row) json(column string, value any, present bool, maxBytes int) {
	var text []byte
	if present {
		var err error
		if text, err = wire.MarshalWithin(value, maxBytes); err != nil {
			r.refuse("its %s is refused: %w", column, err)
		}
	}
	r.long(column, string(text), maxBytes)
}

func (r *row) number(column string, value int, ifZero any) {
	if value < math.MinInt32 || value > math.MaxInt32 {
		r.refuse("its %s is %d, which does not fit in 32 bits", column, value)
	}
	if value == 0 {
		r.set(column, "?", ifZero)
	} else {
		r.set(column, "?", value)
	}
}

func (r *row) duration(column string, value time.Duration) {
	text := ""
	switch millis := ceilMillis(value); {
	case value < 0 || value > 100*365*24*time.Hour:
		r.refuse("its %s must be from 0 to 100 years, not %v", column, value)
	case millis%1000 != 0:
		text = strconv.FormatInt(millis, 10) + "ms"
	case millis != 0:
		text = strconv.FormatInt(millis/1000, 10) + "s"
	}
	r.long(column, text, 40)
}

// instant writes UTC as text, since a driver would put a time.Time into a zone of its own choice.
func (r *row) instant(column string, value time.Time) {
	text := ""
	if !value.IsZero() {
		if value.Unix() < 1 || value.Unix() > math.MaxInt32 {
			r.refuse("its %s must lie between 1970 and 19 January 2038, not at %v", column, value)
		}
		text = value.UTC().Format("2006-01-02 15:04:05.000")
	}
	r.long(column, text, 40)
}

func ceilMillis(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}
