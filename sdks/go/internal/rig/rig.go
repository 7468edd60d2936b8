// Package rig gives a test a private installation of Tickline on real servers: its own schema and topic prefix.
package rig

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Patience is for conditions that take seconds on an idle machine.
const Patience = 2 * time.Minute

// A Rig is removed when its test ends.
type Rig struct {
	// DB's sessions are in UTC.
	DB      *sql.DB
	Brokers []string
	// Name is that of the schema, and the topic prefix.
	Name string

	server *url.URL
	kafka  *kgo.Client
}

// New returns an installation that has its tables, and nothing running.
func New(t *testing.T) *Rig {
	t.Helper()
	server, err := url.Parse(variable(t, "TICKLINE_TEST_MYSQL_URL"))
	if err != nil {
		t.Fatal("TICKLINE_TEST_MYSQL_URL is not a URL")
	}
	r := &Rig{server: server, Name: "go_" + strings.ToLower(rand.Text()[:12])}
	r.Brokers = strings.Split(variable(t, "TICKLINE_TEST_KAFKA_BROKERS"), ",")
	root := Open(t, r.DSN(func(config *mysql.Config) { config.DBName = "" }))
	_, err = root.Exec("CREATE DATABASE " + r.Name)
	Must(t, err)
	t.Cleanup(func() {
		_, err := root.Exec("DROP DATABASE " + r.Name)
		Must(t, err)
	})
	r.DB = Open(t, r.DSN(func(config *mysql.Config) { config.Params = map[string]string{"time_zone": "'+00:00'"} }))
	r.kafka, err = kgo.NewClient(kgo.SeedBrokers(r.Brokers...))
	Must(t, err)
	t.Cleanup(func() {
		defer r.kafka.Close()
		r.DeleteTopics(t, "")
	})
	Must(t, Start(t, r.Command(t, "migrate")).Wait(t))
	return r
}

func variable(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set; these tests need real servers, which sdks/with-servers starts", name)
	}
	return value
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// DSN names the schema, with the driver's defaults but for what change sets.
func (r *Rig) DSN(change func(*mysql.Config)) string {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName = r.server.User.Username(), "tcp", r.server.Host, r.Name
	config.Passwd, _ = r.server.User.Password()
	change(config)
	return config.FormatDSN()
}

// Open returns a pool that is closed when the test ends.
func Open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// Env is the environment of a process of this installation.
func (r *Rig) Env() []string {
	database := *r.server
	database.Path = "/" + r.Name
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TICKLINE_") })
	return append(env, "TICKLINE_DATABASE_URL="+database.String(), "TICKLINE_TOPIC_PREFIX="+r.Name,
		"TICKLINE_KAFKA_BROKERS="+strings.Join(r.Brokers, ","))
}

// Command is the tickline program, set up for this installation.
func (r *Rig) Command(t *testing.T, args ...string) *exec.Cmd {
	command := exec.Command(variable(t, "TICKLINE_BIN"), args...)
	command.Env = r.Env()
	return command
}

// Serve runs the services until the test ends.
func (r *Rig) Serve(t *testing.T) { Start(t, r.Command(t, "serve", "--listen", "127.0.0.1:0")) }

// AddLine adds a line, whose topics the services then create.
func (r *Rig) AddLine(t *testing.T, line string, partitions int) {
	t.Helper()
	r.Exec(t, "INSERT INTO tickline_lines (line, partitions) VALUES (?, ?)", line, partitions)
}

// Exec runs a statement.
func (r *Rig) Exec(t *testing.T, statement string, args ...any) {
	t.Helper()
	if _, err := r.DB.Exec(statement, args...); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// Value returns the query's rows with commas between them, and their values with spaces.
func (r *Rig) Value(t *testing.T, query string) string {
	t.Helper()
	rows, err := r.DB.Query(query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	Must(t, err)
	var lines []string
	for rows.Next() {
		targets, texts := make([]any, len(columns)), make([]string, len(columns))
		for i := range targets {
			targets[i] = new(sql.NullString)
		}
		Must(t, rows.Scan(targets...))
		for i, target := range targets {
			if texts[i] = "NULL"; target.(*sql.NullString).Valid {
				texts[i] = target.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(texts, " "))
	}
	Must(t, rows.Err())
	return strings.Join(lines, ", ")
}

// Expect ends the test unless the query's Value is want.
func (r *Rig) Expect(t *testing.T, query, want string) {
	t.Helper()
	if got := r.Value(t, query); got != want {
		t.Fatalf("%s\ngives   %.2000s\nand not %s", query, got, want)
	}
}

// Await waits until the query's Value is want.
func (r *Rig) Await(t *testing.T, query, want string) {
	t.Helper()
	Eventually(t, query, want, func() string { return r.Value(t, query) })
}

// Eventually waits until get returns want.
func Eventually(t *testing.T, what, want string, get func() string) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		got := get()
		if got == want {
			return
		}
		if time.Since(began) > Patience {
			t.Fatalf("%s\ngives   %.2000s\nand not %s", what, got, want)
		}
	}
}

// DeleteTopics deletes the installation's topics whose names go on with this.
func (r *Rig) DeleteTopics(t *testing.T, prefix string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, r.kafka)
	Must(t, err)
	request := kmsg.NewPtrDeleteTopicsRequest()
	for _, topic := range metadata.Topics {
		if strings.HasPrefix(*topic.Topic, r.Name+"."+prefix) {
			request.TopicNames = append(request.TopicNames, *topic.Topic)
			request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: topic.Topic})
		}
	}
	if len(request.Topics) > 0 {
		_, err = request.RequestWith(ctx, r.kafka)
		Must(t, err)
	}
}

// Shares describes the line's group as its state, and how many partitions each member has, in rising order.
func (r *Rig) Shares(t *testing.T, line string) string {
	t.Helper()
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{r.Name + ".line." + line + ".workers"}
	response, err := request.RequestWith(t.Context(), r.kafka)
	if err != nil {
		return err.Error()
	}
	var shares []int
	for _, member := range response.Groups[0].Members {
		var assignment kmsg.ConsumerMemberAssignment
		share := 0
		if assignment.ReadFrom(member.MemberAssignment) == nil && len(assignment.Topics) > 0 {
			share = len(assignment.Topics[0].Partitions)
		}
		shares = append(shares, share)
	}
	slices.Sort(shares)
	return fmt.Sprint(response.Groups[0].State, " ", shares)
}
