package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const envPrefix = "TICKLINE_KAFKA_"

// settings are the TICKLINE_KAFKA_ variables that have not been read yet, by the rest of their names. No error repeats
// a value, as a secret may be under the wrong name.
type settings map[string]string

type reader func(value string) (kgo.Opt, error)

// tuning has franz-go's counterparts of librdkafka's properties.
var tuning = map[string]reader{
	"CLIENT_ID":                          text(kgo.ClientID),
	"CLIENT_RACK":                        text(kgo.Rack),
	"GROUP_INSTANCE_ID":                  text(kgo.InstanceID),
	"SESSION_TIMEOUT_MS":                 millis(kgo.SessionTimeout),
	"HEARTBEAT_INTERVAL_MS":              millis(kgo.HeartbeatInterval),
	"MAX_POLL_INTERVAL_MS":               millis(kgo.RebalanceTimeout),
	"FETCH_WAIT_MAX_MS":                  millis(kgo.FetchMaxWait),
	"LINGER_MS":                          millis(kgo.ProducerLinger),
	"REQUEST_TIMEOUT_MS":                 millis(kgo.ProduceRequestTimeout),
	"SOCKET_TIMEOUT_MS":                  millis(kgo.RequestTimeoutOverhead),
	"SOCKET_CONNECTION_SETUP_TIMEOUT_MS": millis(kgo.DialTimeout),
	"TOPIC_METADATA_REFRESH_INTERVAL_MS": millis(kgo.MetadataMaxAge),
	"FETCH_MIN_BYTES":                    number(kgo.FetchMinBytes),
	"FETCH_MAX_BYTES":                    number(kgo.FetchMaxBytes),
	"MAX_PARTITION_FETCH_BYTES":          number(kgo.FetchMaxPartitionBytes),
	"MESSAGE_MAX_BYTES":                  number(kgo.ProducerBatchMaxBytes),
	"COMPRESSION_TYPE":                   compression,
	"COMPRESSION_CODEC":                  compression,
	"GROUP_PROTOCOL": choice(map[string]kgo.Opt{
		"classic": kgo.Balancers(kgo.CooperativeStickyBalancer()), "consumer": kgo.ServerSideBalancer(),
	}),
	"PARTITION_ASSIGNMENT_STRATEGY": choice(map[string]kgo.Opt{
		"cooperative-sticky": kgo.Balancers(kgo.CooperativeStickyBalancer()),
		"range":              kgo.Balancers(kgo.RangeBalancer()),
		"roundrobin":         kgo.Balancers(kgo.RoundRobinBalancer()),
	}),
}

var compression = choice(map[string]kgo.Opt{
	"none":   kgo.ProducerBatchCompression(kgo.NoCompression()),
	"gzip":   kgo.ProducerBatchCompression(kgo.GzipCompression()),
	"snappy": kgo.ProducerBatchCompression(kgo.SnappyCompression()),
	"lz4":    kgo.ProducerBatchCompression(kgo.Lz4Compression()),
	"zstd":   kgo.ProducerBatchCompression(kgo.ZstdCompression()),
})

// OptionsFromEnv reads each TICKLINE_KAFKA_FOO_BAR as librdkafka reads its property foo.bar. It also returns the names
// of those that have no counterpart, unless they are about security, which makes them an error.
func OptionsFromEnv(variables map[string]string) (options []kgo.Opt, ignored []string, err error) {
	s := settings{}
	for variable, value := range variables {
		name, ours := strings.CutPrefix(variable, envPrefix)
		name = strings.ToUpper(name)
		// Kubernetes sets …_PORT* and …_SERVICE_* in every pod, if a service is named tickline-kafka.
		if family := family(name); ours && family != "BROKERS" && family != "PORT" && family != "SERVICE" {
			s[name] = value
		}
	}
	if options, err = s.security(); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		read, known := tuning[name]
		switch family := family(name); {
		case known:
			option, err := read(s[name])
			if err != nil {
				return nil, nil, fmt.Errorf("%s%s %w", envPrefix, name, err)
			}
			options = append(options, option)
		case family == "SSL" || family == "SASL" || family == "SECURITY":
			return nil, nil, fmt.Errorf("%s%s has no effect, with this %[1]sSECURITY_PROTOCOL or in Go at all; "+
				"correct or unset it, and put what it should do in Worker.Kafka", envPrefix, name)
		default:
			ignored = append(ignored, envPrefix+name)
		}
	}
	return options, ignored, nil
}

func family(name string) string {
	first, _, _ := strings.Cut(name, "_")
	return first
}

// take returns the value of the last of the names that is set.
func (s settings) take(names ...string) (value string) {
	for _, name := range names {
		if set, ok := s[name]; ok {
			value = set
			delete(s, name)
		}
	}
	return value
}

func (s settings) security() (options []kgo.Opt, err error) {
	protocol := strings.ToUpper(s.take("SECURITY_PROTOCOL"))
	if !slices.Contains([]string{"", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return nil, errors.New(envPrefix + "SECURITY_PROTOCOL must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	if strings.HasSuffix(protocol, "SSL") {
		config, err := s.tls()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if strings.HasPrefix(protocol, "SASL") {
		mechanism, err := s.sasl()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

func (s settings) sasl() (sasl.Mechanism, error) {
	name := strings.ToUpper(s.take("SASL_MECHANISMS", "SASL_MECHANISM"))
	if name == "OAUTHBEARER" {
		return s.bearer()
	}
	user, password := s.take("SASL_USERNAME"), s.take("SASL_PASSWORD")
	mechanism, ok := map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}[name]
	if !ok {
		return nil, errors.New(envPrefix + "SASL_MECHANISM must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER; " +
			"for another, put kgo.SASL in Worker.Kafka")
	}
	if user == "" || password == "" {
		return nil, fmt.Errorf("SASL needs %sSASL_USERNAME and %[1]sSASL_PASSWORD", envPrefix)
	}
	return mechanism, nil
}

func (s settings) tls() (*tls.Config, error) {
	roots, caErr := s.roots("SSL_CA")
	certificate, certificateErr := s.pem("SSL_CERTIFICATE")
	key, keyErr := s.pem("SSL_KEY")
	if err := errors.Join(caErr, certificateErr, keyErr); err != nil {
		return nil, err
	}
	config := &tls.Config{InsecureSkipVerify: strings.EqualFold(s.take("ENABLE_SSL_CERTIFICATE_VERIFICATION"), "false")}
	config.RootCAs = roots
	if certificate != nil || key != nil {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("%sSSL_CERTIFICATE_* and %[1]sSSL_KEY_* must be a certificate and its unencrypted key, "+
				"in PEM form: %w", envPrefix, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	switch strings.ToLower(s.take("SSL_ENDPOINT_IDENTIFICATION_ALGORITHM")) {
	case "", "https":
	case "none":
		if !config.InsecureSkipVerify {
			config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
		}
	default:
		return nil, errors.New(envPrefix + "SSL_ENDPOINT_IDENTIFICATION_ALGORITHM must be https or none")
	}
	return config, nil
}

// verifyChain checks who signed the broker's certificate, but not whose name is on it.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}

// roots returns the authorities in NAME_PEM or at NAME_LOCATION, or nil for the system's.
func (s settings) roots(name string) (*x509.CertPool, error) {
	text, err := s.pem(name)
	if text == nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s%s_LOCATION or %[1]s%[2]s_PEM has no certificate in PEM form", envPrefix, name)
	}
	return roots, nil
}

// pem returns the text of NAME_PEM or of the file at NAME_LOCATION, or nil if neither is set.
func (s settings) pem(name string) ([]byte, error) {
	text, path := s.take(name+"_PEM"), s.take(name+"_LOCATION")
	if text != "" {
		return []byte(text), nil
	}
	if path == "" || (strings.HasSuffix(name, "_CA") && path == "probe") {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file at %s%s_LOCATION: %w", envPrefix, name, errors.Unwrap(err))
	}
	return content, nil
}

func text[O kgo.Opt](option func(string) O) reader {
	return func(value string) (kgo.Opt, error) { return option(value), nil }
}

func number[O kgo.Opt](option func(int32) O) reader {
	return func(value string) (kgo.Opt, error) {
		n, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return nil, errors.New("must be a whole number from 0 to 2147483647")
		}
		return option(int32(n)), nil
	}
}

func millis[O kgo.Opt](option func(time.Duration) O) reader {
	return number(func(n int32) O { return option(time.Duration(n) * time.Millisecond) })
}

func choice(options map[string]kgo.Opt) reader {
	return func(value string) (kgo.Opt, error) {
		option, ok := options[strings.ToLower(value)]
		if !ok {
			return nil, fmt.Errorf("must be one of %s", strings.Join(slices.Sorted(maps.Keys(options)), ", "))
		}
		return option, nil
	}
}
