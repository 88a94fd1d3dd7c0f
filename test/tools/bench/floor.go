//go:build linux

package main

import (
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/miekg/dns"
)

// The floor is this program in another process, answering with fixed bytes: what
// Go and the kernel cost before a server does any work.
const floorCommand = "serve-floor"

const floorKeyPath = "/v1/kv/bench/floor"

var floorHTTP, floorDNS = net.JoinHostPort(host(2, 1), "8500"), net.JoinHostPort(host(2, 1), "8600")

// recordAnswers saves what an agent says, for the floor to repeat. Of a DNS answer it keeps one record.
func recordAnswers(a *agent) error {
	conn, err := dialHTTP(a.httpAddr())
	if err != nil {
		return err
	}
	defer conn.Close()
	body, err := conn.do(http.MethodGet, healthPath, nil)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, "floor.json"), body, 0o600); err != nil {
		return err
	}
	if err := recordKey(conn); err != nil {
		return err
	}
	reply, err := dns.Exchange(webQuestion, a.dnsAddr())
	if err != nil {
		return err
	}
	if len(reply.Answer) == 0 {
		return errors.New("the agent's DNS answer has no record")
	}
	reply.Answer, reply.Compress = reply.Answer[:1], true
	packet, err := reply.Pack()
	progress("  the floor's answers have %d bytes over HTTP and %d over DNS", len(body), len(packet))
	return errors.Join(err, os.WriteFile(filepath.Join(scratch, "floor.dns"), packet, 0o600))
}

func recordKey(conn *httpConn) error {
	if err := conn.put(floorKeyPath, valueOf(0)); err != nil {
		return err
	}
	body, err := conn.do(http.MethodGet, floorKeyPath, nil)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(scratch, "floor.key"), body, 0o600)
}

func floorGetLoad() load {
	encoded := base64.StdEncoding.AppendEncode(nil, valueOf(0))
	return httpLoad(floorHTTP, func(c *httpConn) error { return c.getKey(floorKeyPath, encoded) })
}

func withFloor(work func() error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	floor := &daemon{argv: []string{self, floorCommand, scratch}, logPath: filepath.Join(scratch, "floor.log")}
	if err := floor.start(); err != nil {
		return err
	}
	defer floor.kill()
	err = await("the floor", func() error {
		conn, err := net.Dial("tcp", floorHTTP)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		return err
	}
	return work()
}

func serveFloor(dir string) error {
	scratch = dir
	health, healthErr := os.ReadFile(filepath.Join(dir, "floor.json"))
	key, keyErr := os.ReadFile(filepath.Join(dir, "floor.key"))
	packet, packetErr := os.ReadFile(filepath.Join(dir, "floor.dns"))
	socket, listenErr := net.ListenPacket("udp", floorDNS)
	if err := errors.Join(healthErr, keyErr, packetErr, listenErr); err != nil {
		return err
	}
	for range runtime.GOMAXPROCS(0) {
		go answerDNS(socket.(*net.UDPConn), append([]byte(nil), packet...))
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := health
		if r.URL.Path == floorKeyPath {
			body = key
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body) // the load counts what it does not get
	})
	certificate := pemFile("dc1-client-consul-0")
	if _, err := os.Stat(certificate); err == nil {
		return http.ListenAndServeTLS(floorHTTP, certificate, pemFile("dc1-client-consul-0-key"), handler)
	}
	return http.ListenAndServe(floorHTTP, handler)
}

func answerDNS(socket *net.UDPConn, packet []byte) {
	query := make([]byte, dns.MinMsgSize)
	for {
		_, from, err := socket.ReadFromUDPAddrPort(query)
		if err != nil {
			return
		}
		copy(packet, query[:2]) // the ID
		_, _ = socket.WriteToUDPAddrPort(packet, from)
	}
}
