package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// A Process is killed when its test ends, and its output is shown if that has failed.
type Process struct {
	command *exec.Cmd
	output  string
	ended   chan struct{}
	err     error
}

// Start starts the command.
func Start(t *testing.T, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{command: command, output: filepath.Join(t.TempDir(), "output"), ended: make(chan struct{})}
	output, err := os.Create(p.output)
	Must(t, err)
	defer output.Close()
	command.Stdout, command.Stderr = output, output
	Must(t, command.Start())
	go func() {
		p.err = command.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill()
		<-p.ended
		if text := p.Output(t); t.Failed() && text != "" {
			t.Logf("the output of %v ends:\n%s", command.Args, text[max(0, len(text)-4000):])
		}
	})
	return p
}

// Output is what the process has written so far.
func (p *Process) Output(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(p.output)
	Must(t, err)
	return string(text)
}

// Wait returns how the process ended.
func (p *Process) Wait(t *testing.T) error {
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(2 * Patience):
		t.Fatalf("%v has not ended", p.command.Args)
	}
	return p.err
}

// Stop sends SIGTERM, and waits.
func (p *Process) Stop(t *testing.T) error {
	t.Helper()
	Must(t, p.command.Process.Signal(syscall.SIGTERM))
	return p.Wait(t)
}
