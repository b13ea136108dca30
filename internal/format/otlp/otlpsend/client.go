package otlpsend

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/klauspost/compress/gzip"
)

// The limits of size, before compression. Those of requests are the specification's.
const (
	maxGRPCRequest = 4 << 20
	maxHTTPRequest = 20 << 20
	maxResponse    = 4 << 20
)

// client makes single attempts, by either protocol.
type client struct {
	config
	http *http.Client
}

func newClient(c config) *client {
	transport := &http.Transport{TLSClientConfig: c.tls, Proxy: http.ProxyFromEnvironment, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!c.grpc)
	transport.Protocols.SetHTTP2(true)
	if c.grpc && c.tls == nil {
		transport.Protocols.SetUnencryptedHTTP2(true)
		transport.Proxy = nil // it would be spoken to in HTTP/1
	}
	return &client{c, &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		// The headers are for this server alone, and a redirect to GET would lose the profile.
		if next.URL.Scheme != c.url.Scheme || next.URL.Host != c.url.Host || next.Method != http.MethodPost || len(before) > 5 {
			return http.ErrUseLastResponse
		}
		return nil
	}}}
}

func (c *client) maxRequest() int {
	if c.grpc {
		return maxGRPCRequest
	}
	return maxHTTPRequest
}

// body returns a message as it is sent.
func (c *client) body(message []byte) []byte {
	const prefixSize = 5 // gRPC's: whether it is compressed, and its length
	var out bytes.Buffer
	if c.grpc {
		out.Write(make([]byte, prefixSize))
	}
	if c.gzip {
		w := gzip.NewWriter(&out)
		_, _ = w.Write(message) // a Buffer takes anything
		_ = w.Close()
	} else {
		out.Write(message)
	}
	body := bytes.Clone(out.Bytes()) // the queue counts lengths, so leave no spare room
	if c.grpc {
		if c.gzip {
			body[0] = 1
		}
		binary.BigEndian.PutUint32(body[1:], uint32(len(body)-prefixSize))
	}
	return body
}

func (c *client) requestHeader() http.Header {
	header := c.header.Clone()
	header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), "skink"))
	encoding := "Content-Encoding"
	header.Set("Content-Type", protobufType)
	if c.grpc {
		encoding = "Grpc-Encoding"
		header.Set("Content-Type", grpcType)
		header.Set("Te", "trailers")
		if ms := c.timeout.Milliseconds(); ms > 0 && ms < 1e8 { // it has eight digits at most
			header.Set("Grpc-Timeout", fmt.Sprint(ms, "m"))
		}
	}
	if c.gzip {
		header.Set(encoding, "gzip")
	}
	return header
}

func (c *client) post(ctx context.Context, body []byte) answer {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return c.unanswered(err)
	}
	request.Header, request.Host = c.requestHeader(), c.header.Get("Host")
	response, err := c.http.Do(request)
	if err != nil {
		return c.unanswered(err)
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxResponse+1))
	_ = response.Body.Close()
	switch {
	case len(content) > maxResponse:
		return answer{outcome: refused, message: "its answer is over 4 MiB"}
	case c.grpc && response.StatusCode == http.StatusOK:
		if err != nil { // the status comes last
			return c.unanswered(err)
		}
		return grpcAnswer(response, content)
	}
	return httpAnswer(response, content)
}

func (c *client) unanswered(err error) answer {
	// An HTTP/2 connection whose peer has vanished would be used again.
	c.http.CloseIdleConnections()
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return answer{outcome: tryAgain, message: fmt.Sprintf("no answer within %v", c.timeout)}
	}
	return answer{outcome: tryAgain, message: err.Error() + c.protocolHint()}
}

// protocolHint is for the commonest mistake: one protocol at the other's usual port.
func (c *client) protocolHint() string {
	switch port := c.url.Port(); {
	case !c.grpc && port == "4317":
		return "; that port is usually gRPC's, which needs " + generalPrefix + "PROTOCOL=grpc"
	case c.grpc && port == "4318":
		return "; that port is usually HTTP's, and gRPC's is 4317"
	}
	return ""
}
