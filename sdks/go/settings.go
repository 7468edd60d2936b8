package tickline

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day             = 24 * time.Hour
	longestDuration = 36_525 * day
)

var (
	durationPart  = regexp.MustCompile(`([0-9]+) *(ms|s|m|h|d) *`)
	wholeDuration = regexp.MustCompile(`^(` + durationPart.String() + `)+$`)
	units         = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day}
)

// readSettings takes the variables that `tickline worker` has for the same settings.
func (w *Worker) readSettings(variables map[string]string) (err error) {
	if text := strings.TrimSpace(variables["TICKLINE_CONCURRENCY"]); text != "" {
		if w.Concurrency, err = strconv.Atoi(text); err != nil || w.Concurrency < 1 || w.Concurrency > maxConcurrency {
			return fmt.Errorf("TICKLINE_CONCURRENCY must be a whole number from 1 to %d, not %.40q", maxConcurrency, text)
		}
	}
	if w.DrainTimeout, err = durationIn(variables, "TICKLINE_DRAIN_TIMEOUT", 0); err != nil {
		return err
	}
	w.Grace, err = durationIn(variables, "TICKLINE_GRACE", minGrace)
	return err
}

// durationIn returns zero only for a variable that is not set, as a field that is zero takes its default.
func durationIn(variables map[string]string, name string, least time.Duration) (time.Duration, error) {
	text := strings.TrimSpace(variables[name])
	if text == "" {
		return 0, nil
	}
	total, ok := parseDuration(text)
	if !ok || total < least {
		return 0, fmt.Errorf("%s must be a duration from %v to 100 years, in whole ms, s, m, h or d, such as 30s or 1h30m, "+
			"not %.40q", name, least, text)
	}
	return max(total, time.Nanosecond), nil
}

// parseDuration reads Tickline's durations, which unlike Go's have days and no fractions.
func parseDuration(text string) (total time.Duration, ok bool) {
	for _, part := range durationPart.FindAllStringSubmatch(text, -1) {
		count, err := strconv.ParseInt(part[1], 10, 64)
		if err != nil || time.Duration(count) > (longestDuration-total)/units[part[2]] {
			return 0, false
		}
		total += time.Duration(count) * units[part[2]]
	}
	return total, wholeDuration.MatchString(text)
}
