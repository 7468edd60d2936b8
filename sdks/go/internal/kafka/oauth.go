package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	bearerPrefix    = "SASL_OAUTHBEARER_"
	providerTimeout = 10 * time.Second
)

var extension = regexp.MustCompile(`^\s*([A-Za-z]+)\s*=\s*([!-~](?:[ -~]*[!-~])?)\s*$`)

// bearer signs in with tokens of OAuth's client credentials grant. All of a worker's connections share one.
func (s settings) bearer() (sasl.Mechanism, error) {
	if !strings.EqualFold(s.take(bearerPrefix+"METHOD"), "oidc") {
		return nil, errors.New("OAUTHBEARER needs " + envPrefix + bearerPrefix + "METHOD=oidc; " +
			"for tokens from another source, put kgo.SASL in Worker.Kafka")
	}
	config := clientcredentials.Config{
		TokenURL:     s.take(bearerPrefix + "TOKEN_ENDPOINT_URL"),
		ClientID:     s.take(bearerPrefix+"CLIENT_CREDENTIALS_CLIENT_ID", bearerPrefix+"CLIENT_ID"),
		ClientSecret: s.take(bearerPrefix+"CLIENT_CREDENTIALS_CLIENT_SECRET", bearerPrefix+"CLIENT_SECRET"),
		Scopes:       strings.Fields(s.take(bearerPrefix + "SCOPE")),
	}
	address, err := url.Parse(config.TokenURL)
	if err != nil || address.Host == "" || address.User != nil || config.ClientID == "" || config.ClientSecret == "" {
		return nil, fmt.Errorf("OIDC needs %s%sCLIENT_ID, %[2]sCLIENT_SECRET, and a %[2]sTOKEN_ENDPOINT_URL that reads "+
			"https://HOST/PATH", envPrefix, bearerPrefix)
	}
	extensions, err := extensionsOf(s.take(bearerPrefix + "EXTENSIONS"))
	if err != nil {
		return nil, err
	}
	roots, err := s.roots("HTTPS_CA")
	if err != nil {
		return nil, err
	}
	client := &http.Client{
		Timeout:       providerTimeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	tokens := config.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if err != nil {
			cause := strings.ReplaceAll(whyNoToken(err), config.ClientSecret, "***")
			return oauth.Auth{}, fmt.Errorf("cannot get a token for Kafka from %s%s: %.300s; check %s%s* and the provider",
				address.Host, address.Path, cause, envPrefix, bearerPrefix)
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: extensions}, nil
	}), nil
}

// whyNoToken leaves out the URL and the answer's body, which may hold secrets.
func whyNoToken(err error) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		words := fmt.Sprint("it answered ", refusal.Response.Status, " ", refusal.ErrorCode, " ", refusal.ErrorDescription)
		return strings.TrimSpace(words)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err.Error()
	}
	return err.Error()
}

func extensionsOf(text string) (map[string]string, error) {
	extensions := map[string]string{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		match := extension.FindStringSubmatch(pair)
		if match == nil || match[1] == "auth" {
			return nil, errors.New(envPrefix + bearerPrefix + "EXTENSIONS must read KEY=VALUE,KEY=VALUE, " +
				"with only letters in a key and only ASCII in a value")
		}
		extensions[match[1]] = match[2]
	}
	return extensions, nil
}
