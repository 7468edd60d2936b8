package tickline_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tickline.invalid/tickline/internal/rig"
)

// The manual's later examples are declarations, which this makes a test file.
const examplesHeader = `package main

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"tickline.invalid/tickline"
	"tickline.invalid/tickline/ticklinetest"
)

func export(context.Context, int64) error { return nil }
`

func blocks(t *testing.T, page, language string) (found []string) {
	text, err := os.ReadFile(page)
	rig.Must(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return found
}

func testOutside(t *testing.T, r *rig.Rig) {
	const manual = "../../docs/go.md"
	examples, project := blocks(t, manual, "go"), t.TempDir()
	code := regexp.MustCompile(`(?m)^import (\([^)]*\)|.*)$`).ReplaceAllString(examples[0], "")
	if lines := len(regexp.MustCompile(`(?m)^.+$`).FindAllString(code, -1)); lines > 10 {
		t.Errorf("the manual's worker has %d lines, without its imports and empty lines", lines)
	}
	rig.Must(t, os.WriteFile(filepath.Join(project, "main.go"), []byte(examples[0]), 0o600))
	rest := examplesHeader + strings.Join(examples[1:], "\n")
	rig.Must(t, os.WriteFile(filepath.Join(project, "manual_test.go"), []byte(rest), 0o600))

	checkout, err := filepath.Abs("../..")
	rig.Must(t, err)
	setUp := strings.ReplaceAll(blocks(t, manual, "sh")[0], "CHECKOUT", `"$CHECKOUT"`)
	build := exec.Command("sh", "-ec", setUp+"go build -o worker\ngo test -vet=off")
	build.Dir, build.Env = project, append(os.Environ(), "CHECKOUT="+checkout, "GOWORK=off")
	rig.Must(t, rig.Start(t, build).Wait(t))

	command := exec.Command(filepath.Join(project, "worker"))
	command.Env = r.Env()
	worker := rig.Start(t, command)
	r.Exec(t, blocks(t, "../../README.md", "sql")[0])
	r.Await(t, "SELECT name, state FROM tickline_run_history WHERE line = 'orders'", "close-42 succeeded")
	r.Await(t, "SELECT log LIKE '%level=INFO msg=closing order=42%' FROM tickline_attempt_history WHERE line = 'orders'", "1")
	rig.Must(t, worker.Stop(t))
	expect(t, strings.Contains(worker.Output(t), "run.key=orders/close-42@"), true)
	r.Await(t, "SELECT state FROM tickline_workers WHERE line = 'orders'", "offline")
}
