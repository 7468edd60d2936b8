package kafka

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

func environ(settings ...string) (env []string) {
	for _, setting := range settings {
		env = append(env, envPrefix+setting)
	}
	return env
}

func optionsOf(env []string) ([]kgo.Opt, []string, error) {
	variables, err := Variables(env)
	if err != nil {
		return nil, nil, err
	}
	return OptionsFromEnv(variables)
}

// clientOf returns a client that has nothing to do, and so connects to nothing.
func clientOf(t *testing.T, member bool, settings ...string) *kgo.Client {
	t.Helper()
	options, _, err := optionsOf(environ(settings...))
	if err != nil {
		t.Fatal(err)
	}
	cluster := &Cluster{Brokers: []string{"kafka.invalid:9092"}, Options: options, Logger: slog.New(slog.DiscardHandler)}
	client, err := cluster.client(t.Context(), member)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestAVariableOverridesADefaultAndAGroupsReachesOnlyItsMember(t *testing.T) {
	for member, want := range map[bool]string{true: "shop 9s", false: "shop 6s"} {
		client := clientOf(t, member, "CLIENT_ID=shop", "SESSION_TIMEOUT_MS=9000")
		if got := fmt.Sprint(client.OptValue(kgo.ClientID), " ", client.OptValue(kgo.SessionTimeout)); got != want {
			t.Errorf("got %s, and not %s", got, want)
		}
	}
}

func TestAVariableWithNoCounterpartIsNamedUnlessItIsSomeoneElses(t *testing.T) {
	env := environ("DEBUG=all", "BROKERS=a:1", "PORT_9092_TCP=x", "SERVICE_HOST=x", "SASL_USERNAME=")
	options, ignored, err := optionsOf(append(env, "PATH=/bin"))
	if got := fmt.Sprint(options, ignored, err); got != "[] [TICKLINE_KAFKA_DEBUG] <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestAWrongVariableIsNamedWithoutItsValue(t *testing.T) {
	for want, settings := range map[string][]string{
		"SECURITY_PROTOCOL must be":    {"SECURITY_PROTOCOL=hunter2"},
		"SASL_PASSWORD has no effect":  {"SASL_PASSWORD=hunter2"},
		"SASL_MECHANISM must be":       {"SECURITY_PROTOCOL=sasl_ssl", "SASL_MECHANISM=hunter2"},
		"SASL needs":                   {"SECURITY_PROTOCOL=SASL_PLAINTEXT", "SASL_MECHANISM=PLAIN", "SASL_PASSWORD=hunter2"},
		"OAUTHBEARER needs":            {"SECURITY_PROTOCOL=SASL_SSL", "SASL_MECHANISM=OAUTHBEARER", "SASL_OAUTHBEARER_TOKEN_FILE=hunter2"},
		"OIDC needs":                   {"SECURITY_PROTOCOL=SASL_SSL", "SASL_MECHANISM=OAUTHBEARER", "SASL_OAUTHBEARER_METHOD=oidc"},
		"SSL_KEY_PASSWORD has no":      {"SECURITY_PROTOCOL=SSL", "SSL_KEY_PASSWORD=hunter2"},
		"cannot read the file at":      {"SECURITY_PROTOCOL=SSL", "SSL_KEY_LOCATION=" + filepath.Join(t.TempDir(), "hunter2")},
		"has no certificate":           {"SECURITY_PROTOCOL=SSL", "SSL_CA_PEM=hunter2"},
		"and its unencrypted key":      {"SECURITY_PROTOCOL=SSL", "SSL_KEY_PEM=hunter2"},
		"LINGER_MS must be a whole":    {"LINGER_MS=hunter2"},
		"COMPRESSION_TYPE must be one": {"COMPRESSION_TYPE=hunter2"},
	} {
		_, _, err := optionsOf(environ(settings...))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%v gave %s", settings, got)
		}
	}
}

func TestSASLIntroducesTheUserByTheChosenMechanism(t *testing.T) {
	for name, want := range map[string]string{"PLAIN": "\x00me\x00secret", "SCRAM-SHA-256": "n,,n=me,", "SCRAM-SHA-512": "n,,n=me,"} {
		client := clientOf(t, false, "SECURITY_PROTOCOL=SASL_PLAINTEXT", "SASL_MECHANISMS="+name, "SASL_USERNAME=me", "SASL_PASSWORD=secret")
		mechanism := client.OptValue(kgo.SASL).([]sasl.Mechanism)[0]
		_, first, err := mechanism.Authenticate(t.Context(), "")
		if err != nil || mechanism.Name() != name || !strings.HasPrefix(string(first), want) {
			t.Errorf("%s gave %s, %q and %v", name, mechanism.Name(), first, err)
		}
	}
}

func TestTLSChecksTheSignerAndTheNameUnlessItIsToldNotTo(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	ca, anyName := "SSL_CA_LOCATION="+path, "SSL_ENDPOINT_IDENTIFICATION_ALGORITHM=none"
	for _, test := range []struct {
		name     string
		settings []string
		connects bool
	}{
		{"127.0.0.1", []string{ca}, true},
		{"127.0.0.1", nil, false},
		{"other.invalid", []string{ca}, false},
		{"other.invalid", []string{ca, anyName}, true},
		{"other.invalid", []string{anyName}, false},
		{"other.invalid", []string{"ENABLE_SSL_CERTIFICATE_VERIFICATION=false"}, true},
	} {
		config := clientOf(t, false, append(test.settings, "SECURITY_PROTOCOL=SSL")...).OptValue(kgo.DialTLSConfig).(*tls.Config).Clone()
		config.ServerName = test.name
		conn, err := tls.Dial("tcp", server.Listener.Addr().String(), config)
		if err == nil {
			conn.Close()
		}
		if (err == nil) != test.connects {
			t.Errorf("%+v gave %v", test, err)
		}
	}
}
