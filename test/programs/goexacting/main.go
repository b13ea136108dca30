//go:build linux

// Goexacting CALLS KB is exacting.c for Go, whose runtime catches nearly every signal. It needs
// GODEBUG=asyncpreemptoff=1, since the runtime's own signals would cut its calls short too.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const size = 128 << 10

func gives(call string, want int) func(int, error) {
	return func(got int, err error) {
		if got != want || err != nil {
			log.Fatalf("%s gave %d, %v, not %d", call, got, err, want)
		}
	}
}

func drain(fd int, block []byte) {
	got := make([]byte, size)
	for {
		n, _, err := syscall.Recvfrom(fd, got, syscall.MSG_WAITALL)
		if n == 0 {
			return
		}
		if gives("recv", size)(n, err); !bytes.Equal(got, block) {
			log.Fatal("the bytes that arrive are not those that were sent")
		}
	}
}

//go:noinline
func makeCalls(calls int) {
	block, room := bytes.Repeat([]byte("0123456789abcde"), size)[:size], make([]byte, size/8)
	pair, _ := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	_ = syscall.SetsockoptInt(pair[0], syscall.SOL_SOCKET, syscall.SO_SNDBUF, size/8)
	random, _ := syscall.Open("/dev/urandom", syscall.O_RDONLY, 0)
	poller, _ := syscall.EpollCreate1(0)
	var peer sync.WaitGroup
	peer.Go(func() { drain(pair[1], block) })
	for round := range calls / 3 {
		gives("write", size)(syscall.Write(pair[0], block))
		gives("read", len(room))(syscall.Read(random, room))
		if round%16 == 0 {
			start := time.Now()
			if gives("epoll_wait", 0)(syscall.EpollWait(poller, make([]syscall.EpollEvent, 1), 1)); time.Since(start) < time.Millisecond {
				log.Fatal("epoll_wait returned early")
			}
		}
		_ = bytes.ToUpper(block[:size/8])
	}
	_ = syscall.Close(pair[0])
	peer.Wait()
}

//go:noinline
func descend(kilobytes, calls int) byte {
	var frame [1024]byte
	if frame[calls%len(frame)] = 1; kilobytes == 0 {
		makeCalls(calls)
		return 0
	}
	return descend(kilobytes-1, calls) + frame[kilobytes%len(frame)]
}

func main() {
	calls, _ := strconv.Atoi(os.Args[1])
	kilobytes, _ := strconv.Atoi(os.Args[2])
	fmt.Println("started")
	descend(kilobytes, calls)
	fmt.Printf("no difference in %d calls\n", calls)
}
