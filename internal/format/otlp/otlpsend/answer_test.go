package otlpsend

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"testing"
	"time"

	service "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
)

func marshal(m proto.Message) []byte {
	data, _ := proto.Marshal(m)
	return data
}

func delimited(tag protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, tag, protowire.BytesType), value)
}

// retryStatus is a google.rpc.Status with a RetryInfo.
func retryStatus(delay time.Duration) []byte {
	return delimited(3, marshal(&anypb.Any{TypeUrl: "type.googleapis.com/google.rpc.RetryInfo", Value: delimited(1, marshal(durationpb.New(delay)))}))
}

func partial(rejected int64, message string) []byte {
	return marshal(&service.ExportProfilesServiceResponse{
		PartialSuccess: &service.ExportProfilesPartialSuccess{RejectedProfiles: rejected, ErrorMessage: message},
	})
}

func TestRetryableCodes(t *testing.T) {
	var overHTTP, overGRPC, withRetryInfo []int
	for code := 200; code < 600; code++ {
		a := httpAnswer(&http.Response{StatusCode: code}, nil)
		if (a.outcome == accepted) != (code < 300) {
			t.Errorf("HTTP %d: %+v", code, a)
		}
		if a.outcome == tryAgain {
			overHTTP = append(overHTTP, code)
		}
	}
	for code := range 20 {
		trailer := http.Header{"Grpc-Status": {fmt.Sprint(code)}}
		if grpcAnswer(&http.Response{Trailer: trailer}, nil).outcome == tryAgain {
			overGRPC = append(overGRPC, code)
		}
		trailer.Set("Grpc-Status-Details-Bin", base64.StdEncoding.EncodeToString(retryStatus(1500*time.Millisecond)))
		if a := grpcAnswer(&http.Response{Header: trailer}, nil); a.outcome == tryAgain && a.delay == 1500*time.Millisecond {
			withRetryInfo = append(withRetryInfo, code)
		}
	}
	if !slices.Equal(overHTTP, []int{429, 502, 503, 504}) || !slices.Equal(overGRPC, []int{1, 4, 10, 11, 14, 15}) ||
		!slices.Equal(withRetryInfo, []int{1, 4, 8, 10, 11, 14, 15}) {
		t.Errorf("retried: HTTP %v, gRPC %v, with RetryInfo %v", overHTTP, overGRPC, withRetryInfo)
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "": 0, "-1": 0, "soon": 0, "99999999999999": time.Hour,
		"Wed, 21 Oct 2015 07:28:00 GMT": 0, "Fri, 31 Dec 2199 23:59:59 GMT": time.Hour,
	} {
		if got := retryAfter(value); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(retryStatus(time.Second))
	f.Add(retryStatus(-time.Second))
	f.Add(partial(-2, "why"))
	f.Add((&client{config: config{grpc: true, gzip: true}}).body(partial(2, "why")))
	f.Fuzz(func(t *testing.T, data []byte) {
		header := http.Header{"Content-Type": {protobufType}, "Grpc-Status-Details-Bin": {base64.RawStdEncoding.EncodeToString(data)}}
		for _, a := range []answer{
			httpAnswer(&http.Response{StatusCode: http.StatusOK, Header: header}, data),
			httpAnswer(&http.Response{StatusCode: http.StatusServiceUnavailable, Header: header}, data),
			grpcAnswer(&http.Response{Trailer: http.Header{"Grpc-Status": {"0"}}}, data),
			grpcAnswer(&http.Response{Trailer: http.Header{"Grpc-Status": {"14"}, "Grpc-Status-Details-Bin": header["Grpc-Status-Details-Bin"]}}, nil),
		} {
			if a.delay < 0 || a.delay > longestDelay || a.rejected < 0 {
				t.Errorf("%+v", a)
			}
		}
	})
}

func TestAHugeStatusCostsLittle(t *testing.T) {
	head := slices.Concat(delimited(2, []byte("slow down")), retryStatus(time.Minute))
	body := slices.Concat(head, slices.Repeat(delimited(3, nil), (maxResponse-len(head))/2))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	message, delay, _ := status(body)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; message != "slow down" || delay != time.Minute || used > 4*maxResponse {
		t.Errorf("got %q and %v, for %d bytes of memory", message, delay, used)
	}
}
