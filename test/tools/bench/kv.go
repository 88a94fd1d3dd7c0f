//go:build linux

package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
)

const (
	valueSize = 256
	readKeys  = 3000
)

// lastKey keeps the keys of all write loads distinct.
var lastKey atomic.Int64

// nextKey scatters keys, since appending in order would flatter a tree.
func nextKey() (key string, value []byte) {
	n := lastKey.Add(1)
	return fmt.Sprintf("bench/put/%08x", uint32(n)*2654435761), valueOf(int(n))
}

func readKey(n int) string { return fmt.Sprint("bench/get/", n) }

func valueOf(n int) []byte { return fmt.Appendf(nil, "%0*d", valueSize, n) }

func putLoad(addr string) load {
	return httpLoad(addr, func(c *httpConn) error {
		key, value := nextKey()
		return c.put("/v1/kv/"+key, value)
	})
}

// getLoad stores the keys that it then reads.
func getLoad(addr string) (load, error) {
	var stored atomic.Int64
	encoded := make([][]byte, readKeys)
	_, err := drive(httpLoad(addr, func(c *httpConn) error {
		n := int(stored.Add(1)) - 1
		encoded[n] = base64.StdEncoding.AppendEncode(nil, valueOf(n))
		return c.put("/v1/kv/"+readKey(n), valueOf(n))
	}), connections, times(readKeys))

	return httpLoad(addr, func(c *httpConn) error {
		n := rand.IntN(readKeys)
		return c.getKey("/v1/kv/"+readKey(n), encoded[n])
	}), err
}

func (c *httpConn) getKey(path string, encodedValue []byte) error {
	body, err := c.do(http.MethodGet, path, nil)
	if err == nil && !bytes.Contains(body, encodedValue) {
		return fmt.Errorf("%s is %.400s", path, body)
	}
	return err
}
