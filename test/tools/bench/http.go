//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"
)

// An httpConn is one keep-alive connection. http.Client would cost more than the
// servers under test, on the processors that it shares with them.
type httpConn struct {
	net.Conn
	in   *bufio.Reader
	out  []byte
	body bytes.Buffer

	token string // in place of loadToken
}

func dialHTTP(addr string) (*httpConn, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	if clientTLS != nil {
		conn = tls.Client(conn, clientTLS)
	}
	return &httpConn{Conn: conn, in: bufio.NewReader(conn)}, nil
}

func (c *httpConn) send(method, path string, body []byte) error {
	c.out = fmt.Appendf(c.out[:0], "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n", method, path, len(body))
	if *secure {
		c.out = append(c.out, "X-Consul-Token: "+cmp.Or(c.token, loadToken)+"\r\n"...)
	}
	c.out = append(append(c.out, "\r\n"...), body...)
	if err := c.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	_, err := c.Write(c.out)
	return err
}

// receive returns the body of a 200, which is valid until the next call.
func (c *httpConn) receive() ([]byte, error) {
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err := c.body.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %.200s", response.Status, c.body.Bytes())
	}
	return c.body.Bytes(), nil
}

func (c *httpConn) do(method, path string, body []byte) ([]byte, error) {
	if err := c.send(method, path, body); err != nil {
		return nil, err
	}
	return c.receive()
}

// put makes a write that must be answered with true.
func (c *httpConn) put(path string, body []byte) error {
	answer, err := c.do(http.MethodPut, path, body)
	if err == nil && string(bytes.TrimSpace(answer)) != "true" {
		return fmt.Errorf("the write was answered with %.200s", answer)
	}
	return err
}

type httpWorker struct {
	*httpConn
	exchange func(*httpConn) error
}

func (w httpWorker) request() error { return w.exchange(w.httpConn) }

func httpLoad(addr string, exchange func(*httpConn) error) load {
	return func() (worker, error) {
		conn, err := dialHTTP(addr)
		return httpWorker{conn, exchange}, err
	}
}
