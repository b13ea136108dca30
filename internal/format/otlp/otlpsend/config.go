package otlpsend

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/skink-profiler/skink/internal/format/otlp"
)

// FromEnv in the place of a URL takes the endpoint from the variables.
const FromEnv = "env"

const (
	httpPath = "/v1development/profiles"
	grpcPath = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"

	generalPrefix  = "OTEL_EXPORTER_OTLP_"
	profilesPrefix = generalPrefix + "PROFILES_"
)

// config is what a URL and the OTEL_EXPORTER_OTLP_ variables come to.
type config struct {
	url        *url.URL // without a user, who is in header
	grpc, gzip bool
	header     http.Header
	timeout    time.Duration // of one attempt; 0 is none
	tls        *tls.Config
}

// settings reads variables. As the specification asks, a number or word that makes no sense gets a warning and the default.
type settings struct {
	getenv func(string) string
	warn   func(string)
}

// get returns an option's value and the variable that gave it. That for profiles wins, and empty is unset.
func (s settings) get(option string) (value, name string) {
	for _, name = range []string{profilesPrefix + option, generalPrefix + option} {
		if value = strings.TrimSpace(s.getenv(name)); value != "" {
			break
		}
	}
	return value, name
}

// choice returns one of choices, by default the first.
func (s settings) choice(option string, choices ...string) string {
	value, name := s.get(option)
	if word := strings.ToLower(value); slices.Contains(choices, word) {
		return word
	}
	if value != "" {
		s.warn(fmt.Sprintf("%s is %q, which is not %s; using %s", name, value, strings.Join(choices, " or "), choices[0]))
	}
	return choices[0]
}

func (s settings) config(target string) (c config, err error) {
	c.grpc = s.choice("PROTOCOL", "http/protobuf", "grpc") == "grpc"
	c.gzip = s.choice("COMPRESSION", "gzip", "none") == "gzip"
	c.timeout = s.timeout()
	if c.url, err = s.endpoint(target, c.grpc); err != nil {
		return c, err
	}
	if c.header, err = s.header(); err != nil {
		return c, err
	}
	if user := c.url.User; user != nil && c.header.Get("Authorization") == "" {
		password, _ := user.Password()
		c.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	c.url.User = nil
	if c.url.Scheme == "https" {
		c.tls, err = s.tls()
	}
	return c, err
}

func (s settings) timeout() time.Duration {
	const standard = 10 * time.Second
	value, name := s.get("TIMEOUT")
	ms, err := strconv.ParseUint(value, 10, 32)
	if err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	if value != "" {
		s.warn(fmt.Sprintf("%s is %q, which is no number of milliseconds; using %v", name, value, standard))
	}
	return standard
}

// endpoint returns the URL to post to. Its errors do not quote the URL, which may hold a password.
func (s settings) endpoint(target string, grpc bool) (*url.URL, error) {
	target, source := strings.TrimSpace(target), "--otlp"
	standard := "http://localhost:4318"
	if grpc {
		standard = "http://localhost:4317"
	}
	if target == FromEnv {
		target, source = s.get("ENDPOINT")
		target = cmp.Or(target, standard)
	}
	if grpc && !strings.Contains(target, "://") {
		scheme := "https://"
		if s.choice("INSECURE", "false", "true") == "true" {
			scheme = "http://"
		}
		target = scheme + target
	}
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, fmt.Errorf("%s is not an http:// or https:// URL; give one like %s", source, standard)
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return nil, fmt.Errorf("the port in %s is over 65535; give a URL like %s", source, standard)
	}
	switch {
	case grpc:
		u.Path, u.RawPath, u.RawQuery = grpcPath, "", ""
	case source == profilesPrefix+"ENDPOINT", source == "--otlp" && strings.HasSuffix(u.Path, httpPath):
		u.Path = cmp.Or(u.Path, "/")
	default:
		u.Path = cmp.Or(u.Path, "/")
		u = u.JoinPath(httpPath)
	}
	return u, nil
}

func (s settings) header() (http.Header, error) {
	list, name := s.get("HEADERS")
	pairs, err := otlp.ParsePairs(list)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	header := http.Header{}
	for key, value := range pairs {
		if strings.ContainsFunc(key, notInToken) || strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			return nil, fmt.Errorf("%s has a character that no HTTP header may hold; its form is name=value,name=value", name)
		}
		header.Set(key, value)
	}
	return header, nil
}

// notInToken follows RFC 9110, section 5.6.2.
func notInToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

func (s settings) tls() (*tls.Config, error) {
	c := &tls.Config{}
	if path, name := s.get("CERTIFICATE"); path != "" {
		pem, err := readPEM(path, name)
		if err != nil {
			return nil, err
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s holds no certificate in PEM form", name, path)
		}
	}
	certPath, certName := s.get("CLIENT_CERTIFICATE")
	keyPath, keyName := s.get("CLIENT_KEY")
	if certPath == "" && keyPath == "" {
		return c, nil
	}
	if certPath == "" || keyPath == "" {
		return nil, fmt.Errorf("%s and %s go together; set both", certName, keyName)
	}
	// It is read for each connection, since a recording outlives a short-lived certificate.
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		cert, certErr := readPEM(certPath, certName)
		key, keyErr := readPEM(keyPath, keyName)
		if err := cmp.Or(certErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certName, keyName, err)
		}
		return &pair, nil
	}
	_, err := c.GetClientCertificate(nil)
	return c, err
}

func readPEM(path, variable string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") { // an error about the path would print the key
		return nil, errors.New(variable + " holds PEM text; put that in a file, and give its path")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return []byte(strings.TrimPrefix(string(data), "\uFEFF")), nil
}

// server names the endpoint in messages. A path or a query may hold a key.
func (c *config) server() string { return c.url.Scheme + "://" + c.url.Host }

// hideSecrets is for what a server says, which may repeat what it was sent.
func (c *config) hideSecrets(text string) string {
	const shortest = 4
	var secrets []string
	for _, values := range c.header {
		secrets = append(secrets, strings.Fields(values[0])...)
	}
	if basic, ok := strings.CutPrefix(c.header.Get("Authorization"), "Basic "); ok {
		login, _ := base64.StdEncoding.DecodeString(basic)
		user, password, _ := strings.Cut(string(login), ":")
		secrets = append(secrets, cmp.Or(password, user)) // a user alone is a token
	}
	if !c.grpc {
		for _, path := range []string{c.url.Path, c.url.EscapedPath()} {
			secrets = append(secrets, strings.Trim(strings.TrimSuffix(path, httpPath), "/"))
		}
	}
	for _, values := range c.url.Query() {
		secrets = append(secrets, values...)
	}
	secrets = append(secrets, c.url.RawQuery)
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}
