// Package server puts an HTTP handler on the network: it listens, turns away
// requests that come under another name or from another site, and shuts down
// cleanly. What is served lives in its subpackages.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

// Loopback is the address to listen on unless the user names another.
const Loopback = "127.0.0.1"

const (
	maxConnections = 1024
	maxHeaderSize  = 64 << 10
	headerTimeout  = 10 * time.Second
	// exchangeTimeout runs from a request's first byte to its reply's last.
	exchangeTimeout = 5 * time.Minute
	idleTimeout     = time.Minute
	// shutdownGrace is how long the requests that are under way get to finish.
	shutdownGrace = 3 * time.Second
)

// Server is a socket that is ready for requests.
type Server struct {
	listener net.Listener
	bound    netip.AddrPort
	hosts    hosts
}

// Listen opens a port on an address or a name of this machine; port 0 picks a free one.
// names are further names by which clients may call it.
func Listen(address string, port uint16, names ...string) (*Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(int(port))))
	if err != nil {
		return nil, err
	}
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	s := &Server{listener: listener, bound: netip.AddrPortFrom(bound.Addr().Unmap(), bound.Port())}
	s.hosts = hosts{names: append([]string{"localhost", address}, names...), anyAddress: !s.IsLoopback()}
	if name, err := os.Hostname(); err == nil && !s.IsLoopback() {
		s.hosts.names = append(s.hosts.names, name)
	}
	return s, nil
}

// IsLoopback reports whether only this machine can connect.
func (s *Server) IsLoopback() bool { return s.bound.Addr().IsLoopback() }

// URL returns where a client on this machine finds the server. It has no slash at its end.
func (s *Server) URL() string {
	if s.bound.Addr().IsUnspecified() {
		return fmt.Sprintf("http://%s:%d", Loopback, s.bound.Port())
	}
	return "http://" + s.bound.String()
}

// Serve answers requests until ctx ends, lets those under way finish, and closes the socket.
func (s *Server) Serve(ctx context.Context, handler http.Handler) error {
	server := &http.Server{
		Handler:           s.hosts.guard(handler),
		MaxHeaderBytes:    maxHeaderSize,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       exchangeTimeout,
		WriteTimeout:      exchangeTimeout,
		IdleTimeout:       idleTimeout,
		ConnState:         limitConnections(maxConnections),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	err := server.Shutdown(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		err = server.Close()
	}
	return err
}

func limitConnections(limit int64) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			if open.Add(1) > limit {
				_ = conn.Close()
			}
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		}
	}
}

// Error replies with {"error": message}.
func Error(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": message}) // it fails only if the client has gone
}
