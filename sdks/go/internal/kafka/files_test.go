package kafka

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func fileOf(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAVariableMayBeAFileUnlessItsPropertyEndsSo(t *testing.T) {
	env := environ("SASL_PASSWORD_FILE="+fileOf(t, "\ufeff a \r\n"), "SASL_PASSWORD=", "SASL_OAUTHBEARER_TOKEN_FILE=t")
	variables, err := Variables(append(env, "TICKLINE_DATABASE_URL_FILE=u"))
	want := "map[TICKLINE_DATABASE_URL_FILE:u TICKLINE_KAFKA_SASL_OAUTHBEARER_TOKEN_FILE:t TICKLINE_KAFKA_SASL_PASSWORD: a ] <nil>"
	if got := fmt.Sprint(variables, err); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAWrongFileIsNamedByItsVariable(t *testing.T) {
	for want, settings := range map[string][]string{
		"are both set":                 {"SASL_PASSWORD=hunter2", "SASL_PASSWORD_FILE=" + fileOf(t, "hunter2")},
		"names a file itself":          {"SSL_KEY_LOCATION_FILE=" + fileOf(t, "hunter2")},
		"PASSWORD_FILE names: no such": {"SASL_PASSWORD_FILE=hunter2"},
		"it is empty":                  {"SASL_PASSWORD_FILE=" + fileOf(t, "\n")},
		"UTF-8":                        {"SASL_PASSWORD_FILE=" + fileOf(t, "\xff\xfeh\x00")},
		"larger than 1 MiB":            {"SASL_PASSWORD_FILE=" + fileOf(t, strings.Repeat("x", maxFileBytes+1))},
	} {
		_, err := Variables(environ(settings...))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%v gave %s", settings, got)
		}
	}
}
