package tickline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tickline.invalid/tickline"
	"tickline.invalid/tickline/internal/rig"
)

func fromEnv(t *testing.T, setting string) (*tickline.Worker, error) {
	t.Setenv("TICKLINE_KAFKA_BROKERS", "kafka:9092")
	name, value, _ := strings.Cut(setting, "=")
	t.Setenv("TICKLINE_"+name, value)
	defer t.Setenv("TICKLINE_"+name, "")
	return tickline.FromEnv("orders")
}

func TestVariablesSetTheConcurrencyTheDrainAndTheGrace(t *testing.T) {
	file := filepath.Join(t.TempDir(), "grace")
	rig.Must(t, os.WriteFile(file, []byte("500ms\n"), 0o600))
	for setting, want := range map[string]string{
		"CONCURRENCY=":               "0 0s 0s",
		"CONCURRENCY=8":              "8 0s 0s",
		"DRAIN_TIMEOUT=1d 1h30m5 ms": "0 25h30m0.005s 0s",
		"DRAIN_TIMEOUT=0s":           "0 1ns 0s",
		"GRACE_FILE=" + file:         "0 0s 500ms",
	} {
		w, err := fromEnv(t, setting)
		rig.Must(t, err)
		expect(t, fmt.Sprint(w.Concurrency, w.DrainTimeout, w.Grace), want)
	}
}

func TestAWrongSettingIsNamedByItsVariable(t *testing.T) {
	for _, setting := range []string{
		"CONCURRENCY=0", "CONCURRENCY=many", "GRACE=499ms", "DRAIN_TIMEOUT=30", "DRAIN_TIMEOUT=1.5s", "DRAIN_TIMEOUT=-1s",
		"DRAIN_TIMEOUT=5M", "DRAIN_TIMEOUT=36525d1ms", "DRAIN_TIMEOUT=99999999999999999999s",
	} {
		name, _, _ := strings.Cut(setting, "=")
		_, err := fromEnv(t, setting)
		expectError(t, err, "TICKLINE_"+name+" must be")
	}
}
