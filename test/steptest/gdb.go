package steptest

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"time"
)

const patience = 30 * time.Second

// remote speaks gdb's remote serial protocol.
type remote struct {
	conn net.Conn
	in   *bufio.Reader
}

// ask sends a packet, and returns the reply.
func (r *remote) ask(format string, args ...any) (string, error) {
	packet := fmt.Sprintf(format, args...)
	var sum byte
	for i := range len(packet) {
		sum += packet[i]
	}
	if err := r.conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	// The plus acknowledges the reply before.
	if _, err := fmt.Fprintf(r.conn, "+$%s#%02x", packet, sum); err != nil {
		return "", err
	}
	reply, err := r.in.ReadString('#')
	if err == nil {
		_, err = r.in.Discard(2)
	}
	if err != nil {
		return "", fmt.Errorf("no reply to %q: %s", packet, err.Error()) // not wrapped: io.EOF means a clean exit
	}
	_, reply, _ = strings.Cut(reply[:len(reply)-1], "$")
	if reply == "" || reply[0] == 'E' {
		return "", fmt.Errorf("%q was refused: %q", packet, reply)
	}
	return reply, nil
}
