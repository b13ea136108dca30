package otlpsend

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	service "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	rpccode "google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	rpc "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

const (
	protobufType = "application/x-protobuf"
	grpcType     = "application/grpc"

	// longestDelay bounds what a server may ask for, so that one wrong answer does not end a recording's use.
	longestDelay = time.Hour
)

type outcome uint8

const (
	accepted outcome = iota
	tryAgain
	refused
)

// answer is what came of one attempt.
type answer struct {
	outcome  outcome
	message  string        // the cause, or a warning if it was accepted
	delay    time.Duration // that the server asks for before the next attempt
	rejected int           // profiles of an accepted request
}

// httpAnswer follows the specification's "OTLP/HTTP Response".
func httpAnswer(r *http.Response, body []byte) answer {
	contentType := r.Header.Get("Content-Type")
	if r.StatusCode/100 == 2 {
		switch {
		case strings.HasPrefix(contentType, "text/html"):
			return answer{outcome: refused, message: "it answers with a web page; check the URL"}
		case strings.HasPrefix(contentType, protobufType):
			return success(body)
		}
		return answer{}
	}
	a := answer{outcome: refused, message: strings.TrimSpace(fmt.Sprint("HTTP ", r.StatusCode, " ", http.StatusText(r.StatusCode)))}
	var detail string
	switch {
	case strings.HasPrefix(contentType, protobufType):
		detail, _, _ = status(body)
	case strings.HasPrefix(contentType, "text/plain"), strings.HasPrefix(contentType, "application/json"):
		detail = strings.TrimSpace(string(body))
	}
	if detail != "" {
		a.message += ": " + detail
	}
	switch r.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		a.outcome, a.delay = tryAgain, retryAfter(r.Header.Get("Retry-After"))
	case http.StatusNotFound:
		a.message += noProfilesHint
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		a.message += "; only a 307 or 308 within the same server is followed, so give the final URL"
	}
	return a
}

const noProfilesHint = "; check that the server takes profiles: a Collector needs a pipeline for them"

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil {
		return boundedDelay(time.Duration(min(seconds, math.MaxInt32)) * time.Second)
	}
	if at, err := http.ParseTime(value); err == nil {
		return boundedDelay(time.Until(at))
	}
	return 0
}

func boundedDelay(d time.Duration) time.Duration { return min(max(d, 0), longestDelay) }

// grpcAnswer follows the specification's "OTLP/gRPC Response".
func grpcAnswer(r *http.Response, body []byte) answer {
	trailer := r.Trailer
	if trailer.Get("Grpc-Status") == "" { // a failure may come as headers alone
		trailer = r.Header
	}
	code, err := strconv.ParseUint(trailer.Get("Grpc-Status"), 10, 31)
	if err != nil {
		return answer{outcome: refused, message: "its answer is not gRPC; check the URL and the protocol"}
	}
	if code == 0 {
		return success(grpcMessage(body))
	}
	name := cmp.Or(rpccode.Code_name[int32(code)], "UNKNOWN")
	a := answer{outcome: refused, message: "gRPC " + name}
	if raw := trailer.Get("Grpc-Message"); raw != "" {
		decoded, _ := url.PathUnescape(raw)
		a.message += ": " + cmp.Or(decoded, raw)
	}
	details, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(trailer.Get("Grpc-Status-Details-Bin"), "="))
	_, delay, hasRetryInfo := status(details)
	switch name {
	case "CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS":
		a.outcome, a.delay = tryAgain, delay
	case "RESOURCE_EXHAUSTED":
		if hasRetryInfo {
			a.outcome, a.delay = tryAgain, delay
		}
	case "UNIMPLEMENTED":
		a.message += noProfilesHint
	}
	return a
}

// grpcMessage returns the message of a response, or nil. Servers compress it if the request was.
func grpcMessage(body []byte) []byte {
	c := cursor.New("gRPC response", body)
	compressed := c.U8() != 0
	c.Skip(4) // the length: there is just one message
	message := c.Bytes(c.Len())
	if !compressed {
		return message
	}
	r, err := gzip.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil
	}
	message, _ = io.ReadAll(io.LimitReader(r, maxResponse))
	return message
}

// success reads the reply to a request that was taken. One that cannot be read says nothing more.
func success(data []byte) answer {
	var response service.ExportProfilesServiceResponse
	_ = proto.Unmarshal(data, &response)
	partial := response.GetPartialSuccess()
	return answer{rejected: int(min(max(partial.GetRejectedProfiles(), 0), math.MaxInt32)), message: partial.GetErrorMessage()}
}

// status reads as much of a google.rpc.Status as is there.
func status(data []byte) (message string, delay time.Duration, hasRetryInfo bool) {
	const maxSize = 64 << 10 // decoded, its details can take a hundred times their size
	var s rpc.Status
	_ = proto.Unmarshal(data[:min(len(data), maxSize)], &s)
	for _, detail := range s.GetDetails() {
		var retry errdetails.RetryInfo
		if detail.UnmarshalTo(&retry) == nil {
			delay, hasRetryInfo = boundedDelay(retry.GetRetryDelay().AsDuration()), true
		}
	}
	return s.GetMessage(), delay, hasRetryInfo
}
