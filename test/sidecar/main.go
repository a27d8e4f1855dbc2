// Command sidecar plays the containers that end-to-end tests need. By default it waits for TERM and then exits 0.
//
// Each line that it logs starts with the time in Unix nanoseconds: "up", "got TERM", "cleaned up" and "finished".
package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
)

func main() {
	deaf := flag.Bool("ignore-term", false, "log TERM and carry on")
	cleanUp := flag.Duration("clean-up", 0, "how long to work on after TERM; a second TERM in that time is an exit with 1")
	code := flag.Int("exit-code", 0, "the code to exit with")
	eat := flag.Int("eat-mib", 0, "how much memory to fill")
	forward := flag.String("forward", "", "LISTEN=TARGET: relay TCP, as a mesh proxy does")
	send := flag.Int("signal", 0, "send this signal to PID 1 and exit, as a kill command for an image with no shell")
	await := flag.String("await", "", "with -report, a URL that answers once there is something to report")
	report := flag.String("report", "", "get this URL and exit, as a collector does")
	delay := flag.Duration("report-after", 0, "how long the report takes to prepare")
	finish := flag.Duration("exit-after", 0, "exit by itself after this long")
	flag.Parse()

	if *send != 0 {
		if err := syscall.Kill(1, syscall.Signal(*send)); err != nil {
			log.Fatal(err)
		}
		return
	}
	// As a pod's sandbox it inherits orphans, which the kernel reaps when this signal is ignored.
	signal.Ignore(syscall.SIGCHLD)
	terms := make(chan os.Signal, 16)
	signal.Notify(terms, syscall.SIGTERM)
	if listen, target, ok := strings.Cut(*forward, "="); ok {
		listener, err := net.Listen("tcp", listen)
		if err != nil {
			log.Fatal(err)
		}
		go serve(listener, target)
	}
	if *report != "" {
		go func() {
			get(*await)
			time.Sleep(*delay)
			get(*report)
			os.Exit(*code)
		}()
	}
	if *finish > 0 {
		time.AfterFunc(*finish, func() {
			say("finished")
			os.Exit(*code)
		})
	}
	say("up")
	eaten := bytes.Repeat([]byte{1}, *eat<<20)

	for range terms {
		say("got TERM")
		if !*deaf {
			break
		}
	}
	runtime.KeepAlive(eaten)
	if *cleanUp > 0 {
		select {
		case <-terms:
			say("got TERM")
			os.Exit(1)
		case <-time.After(*cleanUp):
			say("cleaned up")
		}
	}
	os.Exit(*code)
}

func say(what string) { fmt.Println(time.Now().UnixNano(), what) }

func get(url string) {
	response, err := http.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	_ = response.Body.Close() // Only the answer's arrival matters.
}

func serve(listener net.Listener, target string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go relay(client, target)
	}
}

func relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		log.Print(err)
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
