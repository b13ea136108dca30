package otlpsend

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// env makes an environment of NAME=value, where a name that does not start with OTEL_ is an exporter's option.
func env(variables ...string) func(string) string {
	values := map[string]string{}
	for _, v := range variables {
		name, value, _ := strings.Cut(v, "=")
		if !strings.HasPrefix(name, "OTEL_") {
			name = "OTEL_EXPORTER_OTLP_" + name
		}
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

func TestEndpoints(t *testing.T) {
	for _, tc := range []struct{ target, variables, want string }{
		{"http://c:4318", "ENDPOINT=http://x PROFILES_ENDPOINT=http://y", "http://c:4318/v1development/profiles"},
		{" HTTPS://u:p@c/base/?k=v\r\n", "", "https://c/base/v1development/profiles?k=v"},
		{"http://c/v1development/profiles", "", "http://c/v1development/profiles"},
		{"env", "", "http://localhost:4318/v1development/profiles"},
		{"env", "ENDPOINT=http://c/mine PROFILES_ENDPOINT=", "http://c/mine/v1development/profiles"},
		{"env", "ENDPOINT=http://x PROFILES_ENDPOINT=http://c", "http://c/"},
		{"env", "PROFILES_ENDPOINT=http://c/as/is/", "http://c/as/is/"},
		{"env", "PROTOCOL=GRPC", "http://localhost:4317" + grpcPath},
		{"c:4317", "PROTOCOL=http/protobuf PROFILES_PROTOCOL=grpc", "https://c:4317" + grpcPath},
		{"[::1]:4317", "PROTOCOL=grpc INSECURE=True", "http://[::1]:4317" + grpcPath},
		{"https://c/ignored", "PROTOCOL=grpc INSECURE=true", "https://c" + grpcPath},
	} {
		c, err := settings{env(strings.Fields(tc.variables)...), func(s string) { t.Error(s) }}.config(tc.target)
		if err != nil || c.url.String() != tc.want {
			t.Errorf("%q with %s: got %v, %v; want %s", tc.target, tc.variables, c.url, err, tc.want)
		}
	}
}

func TestNonsenseGetsAWarningAndTheDefault(t *testing.T) {
	var warnings []string
	s := settings{env("PROTOCOL=http/json", "COMPRESSION=zstd", "TIMEOUT=5", "PROFILES_TIMEOUT=5s"), func(s string) { warnings = append(warnings, s) }}
	c, err := s.config("http://c")
	if err != nil || c.grpc || !c.gzip || c.timeout != 10*time.Second || len(warnings) != 3 || !strings.Contains(warnings[2], "PROFILES_TIMEOUT") {
		t.Errorf("got %+v, %v, %q", c, err, warnings)
	}
}

func TestBadSettingsAreRefusedWithoutSecrets(t *testing.T) {
	for _, tc := range []struct{ target, variables, want string }{
		{"c:4318", "", "--otlp is not an http"},
		{"http://u:secret@c:port", "", "--otlp is not an http"},
		{"http://c:99999", "", "over 65535"},
		{"env", "ENDPOINT=ftp://u:secret@c", "OTEL_EXPORTER_OTLP_ENDPOINT is not"},
		{"http://c", "HEADERS=Authorization:secret", "OTEL_EXPORTER_OTLP_HEADERS: entry 1"},
		{"http://c", "HEADERS=Authorization:secret==", "no HTTP header may hold"},
		{"http://c", "HEADERS=a=secret%0D%0Ab:c", "no HTTP header may hold"},
		{"http://c", "OTEL_RESOURCE_ATTRIBUTES=a", "OTEL_RESOURCE_ATTRIBUTES: entry 1"},
		{"https://c", "CERTIFICATE=absent.pem", "absent.pem"},
		{"https://c", "CERTIFICATE=config.go", "holds no certificate"},
		{"https://c", "CLIENT_KEY=key.pem", "set both"},
		{"https://c", "CLIENT_CERTIFICATE=config.go CLIENT_KEY=-----BEGINsecret", "holds PEM text"},
	} {
		_, err := New(tc.target, env(strings.Fields(tc.variables)...), Options{})
		if got := fmt.Sprint(err); !strings.Contains(got, tc.want) || strings.Contains(got, "secret") {
			t.Errorf("%s with %s: got %v, want %q", tc.target, tc.variables, err, tc.want)
		}
	}
	if _, err := New("http://c", env("OTEL_SDK_DISABLED=TRUE"), Options{}); !errors.Is(err, ErrDisabled) {
		t.Errorf("got %v, want ErrDisabled", err)
	}
}

func TestAServerCannotRepeatASecretOfTheURL(t *testing.T) {
	for _, tc := range []struct{ target, said, want string }{
		{"http://c/t/s3cret", "Cannot POST /t/s3cret" + httpPath, "Cannot POST /***" + httpPath},
		{"http://c/s3%20cret", "no /s3%20cret or s3 cret", "no /*** or ***"},
		{"http://s3cret@c", "who is s3cret?", "who is ***?"},
		{"http://alice:s3cret@c", "alice has not s3cret", "alice has not ***"},
	} {
		c, err := settings{env(), func(s string) { t.Error(s) }}.config(tc.target)
		if got := c.hideSecrets(tc.said); err != nil || got != tc.want {
			t.Errorf("%s: got %q, %v; want %q", tc.target, got, err, tc.want)
		}
	}
}
