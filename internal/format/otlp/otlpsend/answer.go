package otlpsend

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"iter"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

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
		return boundedDelay(seconds, 0)
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(at), 0), longestDelay)
	}
	return 0
}

func boundedDelay(seconds, nanoseconds uint64) time.Duration {
	return min(time.Duration(min(seconds, math.MaxInt32))*time.Second+time.Duration(nanoseconds%1e9), longestDelay)
}

// grpcAnswer follows the specification's "OTLP/gRPC Response".
func grpcAnswer(r *http.Response, body []byte) answer {
	trailer := r.Trailer
	if trailer.Get("Grpc-Status") == "" { // a failure may come as headers alone
		trailer = r.Header
	}
	code, err := strconv.ParseUint(trailer.Get("Grpc-Status"), 10, 32)
	if err != nil {
		return answer{outcome: refused, message: "its answer is not gRPC; check the URL and the protocol"}
	}
	if code == 0 {
		return success(grpcMessage(body))
	}
	names := [...]string{
		"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED",
		"RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE",
		"DATA_LOSS", "UNAUTHENTICATED",
	}
	name := "UNKNOWN"
	if code < uint64(len(names)) {
		name = names[code]
	}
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

// success reads an ExportProfilesServiceResponse.
func success(response []byte) answer {
	const partialSuccess, rejectedProfiles, errorMessage = 1, 1, 2
	partial := fieldOf(response, partialSuccess).bytes
	return answer{
		rejected: int(min(max(int64(fieldOf(partial, rejectedProfiles).number), 0), math.MaxInt32)),
		message:  string(fieldOf(partial, errorMessage).bytes),
	}
}

// status reads a google.rpc.Status, whose generated code would bring gRPC's modules along.
func status(data []byte) (message string, delay time.Duration, hasRetryInfo bool) {
	const statusMessage, statusDetails, anyType, anyValue, retryDelay, seconds, nanos = 2, 3, 1, 2, 1, 1, 2
	for tag, f := range fields(data) {
		switch {
		case tag == statusMessage:
			message = string(f.bytes)
		case tag == statusDetails && bytes.HasSuffix(fieldOf(f.bytes, anyType).bytes, []byte("/google.rpc.RetryInfo")):
			hasRetryInfo = true
			duration := fieldOf(fieldOf(f.bytes, anyValue).bytes, retryDelay).bytes
			if s, ns := fieldOf(duration, seconds).number, fieldOf(duration, nanos).number; int64(s) >= 0 && int64(ns) >= 0 {
				delay = boundedDelay(s, ns)
			}
		}
	}
	return message, delay, hasRetryInfo
}

// field is the value of a protobuf field: a varint or a string of bytes.
type field struct {
	number uint64
	bytes  []byte
}

// fields yields the fields of a protobuf message by tag, up to any damage.
func fields(message []byte) iter.Seq2[uint64, field] {
	const varint, fixed64, delimited, fixed32 = 0, 1, 2, 5
	return func(yield func(uint64, field) bool) {
		for c := cursor.New("response", message); c.Len() > 0; {
			var f field
			key := c.ULEB()
			switch key & 7 {
			case varint:
				f.number = c.ULEB()
			case delimited:
				f.bytes = c.Bytes(c.ULEB())
			case fixed64:
				c.Skip(8)
			case fixed32:
				c.Skip(4)
			default:
				return
			}
			if c.Err() != nil || !yield(key>>3, f) {
				return
			}
		}
	}
}

func fieldOf(message []byte, tag uint64) (last field) {
	for t, f := range fields(message) {
		if t == tag {
			last = f
		}
	}
	return last
}
