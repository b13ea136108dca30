//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

func init() {
	sections = append(sections, section{55, "serve", "The symbol server under 64 clients", serve})
}

const (
	serveClients = 64
	serveBatch   = 1000
	servePeriods = 6
)

func serve(b *bench) {
	path := oracle.SystemDebugFile(b, "/usr/lib/jvm/java-17-openjdk-*/lib/server/libjvm.so", "openjdk-17-dbg")
	file, dir := oracle.Open(b, path), testenv.TempDir(b)
	b.check(os.Symlink(path, filepath.Join(dir, "libjvm.so")))
	server := harness.NewProgram(b, b.skink, "serve", "--symbol-dir", dir, "-P", "0")
	c := symbolClient{
		http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: serveClients}},
		url:  server.LaunchUntil("http://"), debugID: file.ID().Debug, base: file.Base,
	}
	pool := oracle.Addresses(b, file, b.scaled(50_000, 2*serveBatch))
	b.check(c.ask(pool, new(bytes.Buffer)))

	var answered, failed atomic.Int64
	var done atomic.Bool
	var firstError sync.Once
	var clients sync.WaitGroup
	for range serveClients {
		clients.Go(func() {
			var reply bytes.Buffer
			for !done.Load() {
				if err := c.ask(pool[rand.IntN(len(pool)-serveBatch):][:serveBatch], &reply); err != nil {
					failed.Add(1)
					firstError.Do(func() { b.Errorf("%v", err) })
				} else {
					answered.Add(serveBatch)
				}
			}
		})
	}
	t := table{{"After", "Addresses per second", "Errors", "Resident memory"}}
	period := time.Duration(b.scaled(60, 3)) * time.Second / servePeriods
	start, total := time.Now(), int64(0)
	for range servePeriods {
		began := time.Now()
		time.Sleep(period)
		count := answered.Swap(0)
		total += count
		t.add(fmt.Sprintf("%.1f s", time.Since(start).Seconds()), fmt.Sprintf("%.0f", float64(count)/time.Since(began).Seconds()),
			fmt.Sprint(failed.Swap(0)), fmt.Sprintf("%.0f MB", residentMB(b, server.Process.Pid)))
	}
	elapsed := time.Since(start)
	done.Store(true)
	clients.Wait()
	b.check(server.Process.Signal(os.Interrupt))
	server.Exits(0)
	t.print()
	fmt.Printf("\nIn all: %.0f addresses per second.\n", float64(total)/elapsed.Seconds())
}

func residentMB(b *bench, pid int) float64 {
	var size, resident int
	_, err := fmt.Sscan(string(harness.ReadFile(b, fmt.Sprintf("/proc/%d/statm", pid))), &size, &resident)
	b.check(err)
	return float64(resident) * float64(os.Getpagesize()) / 1e6
}

type symbolClient struct {
	http         *http.Client
	url, debugID string
	base         addr.File
}

// ask fails unless the reply has every frame, and names for most. It parses no JSON, to leave the cores to the server.
func (c symbolClient) ask(addresses []addr.File, reply *bytes.Buffer) error {
	body := fmt.Appendf(nil, `{"memoryMap":[["libjvm.so",%q]],"stacks":[[`, c.debugID)
	for _, a := range addresses {
		body = fmt.Appendf(body, "[0,%d],", uint64(a-c.base))
	}
	body = append(body[:len(body)-1], "]]}"...)
	response, err := c.http.Post(c.url+"/symbolicate/v5", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	reply.Reset()
	if _, err := io.Copy(reply, response.Body); err != nil {
		return err
	}
	frames, named := bytes.Count(reply.Bytes(), []byte(`module_offset"`)), bytes.Count(reply.Bytes(), []byte(`function_offset"`))
	if frames != len(addresses) || 2*named < frames {
		return fmt.Errorf("%d frames and %d names for %d addresses: %.200s", frames, named, len(addresses), reply)
	}
	return nil
}
