package kafka

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

func TestOIDCHealsAfterARefusalAndThenKeepsItsToken(t *testing.T) {
	var isUp atomic.Bool
	var handedOut atomic.Int32
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); !isUp.Load() || id+":"+secret != "me:hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client", "error_description": "hunter2 is wrong"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token": "%s-%d", "expires_in": 3600}`, r.FormValue("scope"), handedOut.Add(1))
	}))
	defer provider.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw})
	client := clientOf(t, false, "SECURITY_PROTOCOL=SASL_SSL", "SASL_MECHANISM=OAUTHBEARER", "HTTPS_CA_PEM="+string(ca),
		bearerPrefix+"METHOD=oidc", bearerPrefix+"TOKEN_ENDPOINT_URL="+provider.URL, bearerPrefix+"CLIENT_ID=me",
		bearerPrefix+"CLIENT_SECRET_FILE="+fileOf(t, "hunter2\n"), bearerPrefix+"SCOPE=kafka",
		bearerPrefix+"EXTENSIONS=logicalCluster=lkc-1, identityPoolId=pool-1")
	mechanism := client.OptValue(kgo.SASL).([]sasl.Mechanism)[0]

	_, _, err := mechanism.Authenticate(t.Context(), "")
	if got := fmt.Sprint(err); !strings.Contains(got, "401 Unauthorized invalid_client *** is wrong") {
		t.Errorf("got %s", got)
	}
	isUp.Store(true)
	for range 2 {
		_, first, err := mechanism.Authenticate(t.Context(), "")
		if want := "n,,\x01auth=Bearer kafka-1\x01identityPoolId=pool-1\x01logicalCluster=lkc-1\x01\x01"; string(first) != want {
			t.Errorf("got %q and %v", first, err)
		}
	}
}
