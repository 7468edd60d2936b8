package tickline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tickline.invalid/tickline/internal/kafka"
	"tickline.invalid/tickline/internal/protocol"
	"tickline.invalid/tickline/internal/session"
	"tickline.invalid/tickline/internal/wire"
)

const (
	minGrace       = 500 * time.Millisecond
	maxConcurrency = 1_000_000
)

var (
	lineName    = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)
	topicPrefix = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,160}$`)
)

// A Worker runs the jobs of one line. Start any number, in any number of processes: they share the line's runs.
//
// Set its fields and add its handlers before you run it. A field that is zero takes its default.
type Worker struct {
	// Line is required.
	Line string
	// Brokers are Kafka's addresses, each as host:port. They are required.
	Brokers []string
	// TopicPrefix starts the names of topics and groups, and must be the services' own. The default is "tickline".
	TopicPrefix string
	// Kafka has any options for franz-go's clients, such as kgo.DialTLS and kgo.SASL. Later ones win. The group, the
	// topics, acknowledgements and commits are the worker's own to set.
	Kafka []kgo.Opt

	// Concurrency is how many handlers run at once, whatever the number of partitions. The default is 64.
	Concurrency int
	// DrainTimeout is how long a leaving worker waits for its handlers before it stops them. The default is 25 s.
	DrainTimeout time.Duration
	// CleanupTime is how long a handler may take to return once its context has ended. After that the worker reports
	// the run without it. The default is 5 s.
	CleanupTime time.Duration
	// Grace is how long the worker may be silent before its runs go to others. The default is 10 s, and the least 500 ms.
	Grace time.Duration
	// Logger gets the worker's own lines, and those of [Context.Logger]. The default is slog.Default().
	Logger *slog.Logger

	handlers []handler
	// The variables that FromEnv could not use. They are logged when the Logger is known.
	ignored []string
}

// FromEnv returns a worker for the line, set up by TICKLINE_KAFKA_BROKERS and TICKLINE_TOPIC_PREFIX. It reads any other
// TICKLINE_KAFKA_FOO_BAR as the other SDKs read the property foo.bar, as far as franz-go has a counterpart.
// TICKLINE_CONCURRENCY, TICKLINE_DRAIN_TIMEOUT and TICKLINE_GRACE set the fields of those names, with durations such as
// 30s. Each variable may be in a file instead, which its name with _FILE points to.
func FromEnv(line string) (*Worker, error) {
	variables, err := kafka.Variables(os.Environ())
	if err != nil {
		return nil, err
	}
	w := &Worker{Line: line, TopicPrefix: strings.TrimSpace(variables["TICKLINE_TOPIC_PREFIX"])}
	w.Brokers = strings.Fields(strings.ReplaceAll(variables["TICKLINE_KAFKA_BROKERS"], ",", " "))
	if len(w.Brokers) == 0 {
		return nil, errors.New("TICKLINE_KAFKA_BROKERS is not set; set it to Kafka's address, such as localhost:9092")
	}
	if err := w.readSettings(variables); err != nil {
		return nil, err
	}
	if w.Kafka, w.ignored, err = kafka.OptionsFromEnv(variables); err != nil {
		return nil, err
	}
	return w, nil
}

// Must returns the worker, or logs the error and exits. It is for a main function:
//
//	w := tickline.Must(tickline.FromEnv("orders"))
func Must(w *Worker, err error) *Worker {
	exitOn(slog.Default(), err)
	return w
}

// Run works until ctx ends or an operator drains the worker. It then takes no more runs, waits up to DrainTimeout for
// its handlers, stops those that remain, and returns nil. Handlers see the values of ctx, but not its end.
//
// A wrong setting, address or password is an error within seconds. A later outage of Kafka is ridden out.
func (w *Worker) Run(ctx context.Context) error { return w.run(ctx, nil) }

// Main is [Worker.Run] for a program that is only a worker. It drains on SIGTERM or SIGINT, and a second signal ends
// the wait for handlers. On an error it logs that and exits with status 1.
func (w *Worker) Main() {
	signals, hurry := make(chan os.Signal, 2), make(chan struct{}, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer close(signals)
	defer signal.Stop(signals)
	ctx, leave := context.WithCancel(context.Background())
	go func() {
		<-signals
		leave()
		<-signals
		hurry <- struct{}{}
	}()
	exitOn(cmp.Or(w.Logger, slog.Default()), w.run(ctx, hurry))
}

func exitOn(logger *slog.Logger, err error) {
	if err != nil {
		logger.Error("the worker cannot go on", "error", err)
		os.Exit(1)
	}
}

func (w *Worker) run(ctx context.Context, hurry <-chan struct{}) error {
	prefix := strings.TrimRight(cmp.Or(w.TopicPrefix, "tickline"), ".")
	if err := w.check(prefix); err != nil {
		return err
	}
	// The name is only for people, so a host that has none is no error.
	host, _ := os.Hostname()
	id := fmt.Sprintf("%.100s-%d-%08x", cmp.Or(host, "unknown"), os.Getpid(), rand.Uint32())
	logger := cmp.Or(w.Logger, slog.Default()).With("line", w.Line, "worker", id)
	if len(w.ignored) > 0 {
		logger.Warn("ignoring variables that franz-go has no counterpart of; check their spelling", "variables", w.ignored)
	}
	config := session.Config{
		Config: protocol.Config{
			ID:           id,
			Host:         host,
			Concurrency:  cmp.Or(w.Concurrency, 64),
			Limits:       map[string]int{},
			Grace:        min(cmp.Or(w.Grace, 10*time.Second), wire.Forever),
			DrainTimeout: min(cmp.Or(w.DrainTimeout, 25*time.Second), wire.Forever),
			CleanupTime:  min(cmp.Or(w.CleanupTime, 5*time.Second), wire.Forever),
			Logger:       logger,
		},
		Cluster:  &kafka.Cluster{Brokers: w.Brokers, Options: w.Kafka, Prefix: prefix, Line: w.Line, Logger: logger},
		Describe: func(run *wire.Run) any { return describe(run, id) },
		Handlers: map[string]func(context.Context, []byte) error{},
		Hurry:    hurry,
	}
	for _, h := range w.handlers {
		if err := errors.Join(wire.CheckHandlerName(h.name), h.err); err != nil {
			return fmt.Errorf("handler %q: %w", h.name, err)
		}
		if config.Handlers[h.name] != nil {
			return fmt.Errorf("two handlers are named %q; give each its own name", h.name)
		}
		config.Handlers[h.name], config.Limits[h.name] = h.call, h.limit
	}
	return session.Run(ctx, config)
}

func (w *Worker) check(prefix string) error {
	hasUser := func(broker string) bool { return strings.Contains(broker, "@") }
	switch {
	case !lineName.MatchString(w.Line):
		return badLine(w.Line)
	case len(w.Brokers) == 0 || slices.ContainsFunc(w.Brokers, hasUser):
		return errors.New("each of the worker's Brokers must be host:port, and there must be one; a user and a password " +
			"go in TICKLINE_KAFKA_SASL_USERNAME and TICKLINE_KAFKA_SASL_PASSWORD")
	case !topicPrefix.MatchString(prefix):
		return fmt.Errorf("the topic prefix %q must be 1 to 160 letters, digits, dots, dashes or underscores", prefix)
	case len(w.handlers) == 0:
		return errors.New("the worker has no handler; add one with tickline.Handle")
	case w.Concurrency < 0 || w.Concurrency > maxConcurrency:
		return fmt.Errorf("the worker's Concurrency must be from 1 to %d, not %d", maxConcurrency, w.Concurrency)
	case w.Grace != 0 && w.Grace < minGrace:
		return fmt.Errorf("the worker's Grace must be %v or more, not %v", minGrace, w.Grace)
	case w.DrainTimeout < 0 || w.CleanupTime < 0:
		return errors.New("the worker's DrainTimeout and CleanupTime cannot be negative")
	}
	return nil
}

func badLine(line string) error {
	return fmt.Errorf("%q is no line name: use 1 to 63 of a-z, 0-9 and -", line)
}
