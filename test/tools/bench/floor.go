//go:build linux

package main

import (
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
	return errors.Join(err,
		os.WriteFile(filepath.Join(scratch, "floor.json"), body, 0o600),
		os.WriteFile(filepath.Join(scratch, "floor.dns"), packet, 0o600))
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
	body, bodyErr := os.ReadFile(filepath.Join(dir, "floor.json"))
	packet, packetErr := os.ReadFile(filepath.Join(dir, "floor.dns"))
	socket, listenErr := net.ListenPacket("udp", floorDNS)
	if err := errors.Join(bodyErr, packetErr, listenErr); err != nil {
		return err
	}
	for range runtime.GOMAXPROCS(0) {
		go answerDNS(socket.(*net.UDPConn), append([]byte(nil), packet...))
	}
	length := strconv.Itoa(len(body))
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", length)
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
