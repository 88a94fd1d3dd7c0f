//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
)

const (
	smallBytes = 100
	bulkBytes  = 16 << 20
)

// serveApp answers /bulk with bulkBytes, and anything else with smallBytes, at the least cost.
func serveApp() (net.Listener, error) {
	response := func(size int) []byte {
		head := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n", size)
		return append(head, bytes.Repeat([]byte("x"), size)...)
	}
	small, bulk := response(smallBytes), response(bulkBytes)
	serve := func(conn net.Conn) {
		defer conn.Close()
		for in := bufio.NewReader(conn); ; {
			request, err := http.ReadRequest(in)
			switch {
			case err != nil:
				return
			case request.URL.Path == "/bulk":
				_, _ = conn.Write(bulk)
			default:
				_, _ = conn.Write(small)
			}
		}
	}
	listener, err := net.Listen("tcp", meshAddr(0))
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(conn)
		}
	}()
	return listener, nil
}

// fetch gets a path of the application, checks the answer's size.
func (c *httpConn) fetch(path string, size int64) error {
	if _, err := io.WriteString(c, "GET "+path+" HTTP/1.1\r\nHost: app\r\nUser-Agent: bench\r\nAccept: */*\r\n\r\n"); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.Copy(io.Discard, response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || got != size) {
		err = fmt.Errorf("%s with %d bytes: %s", response.Status, got, response.Header.Get("X-Muster-Error"))
	}
	return err
}

func appLoad(addr, path string, size int64) load {
	return func() (worker, error) {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return nil, err
		}
		c := &httpConn{Conn: conn, in: bufio.NewReaderSize(conn, int(min(size+4096, 256<<10)))}
		return httpWorker{c, func(c *httpConn) error { return c.fetch(path, size) }}, nil
	}
}

func smallLoad(addr string) load { return appLoad(addr, "/small", smallBytes) }

// A reconnecting worker makes each of its requests on a new connection.
type reconnecting load

func (reconnecting) Close() error { return nil }

func (r reconnecting) request() error {
	w, err := r()
	if err != nil {
		return err
	}
	defer w.Close()
	return w.request()
}
