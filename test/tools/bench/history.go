//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"muster/internal/model"
)

var (
	_ = addSuite("history", runHistory)
	_ = addSuite("overwrites", runOverwrites)
)

const historyTurns = 7

// overwriteLoad changes one of a number of keys at random.
func overwriteLoad(addr string, keys int) load {
	var written atomic.Int64
	return httpLoad(addr, func(c *httpConn) error {
		return c.put(fmt.Sprint("/v1/kv/bench/overwrite/", rand.IntN(keys)), valueOf(int(written.Add(1))))
	})
}

// runHistory compares puts with and without history, on two clusters that take turns.
func runHistory() error {
	return withCluster(*muster, func(with *cluster) error {
		return withCluster(*muster, func(without *cluster) error {
			if _, err := ask(without, http.MethodPut, "/v1/operator/retention", []byte(`{"MaxAge": "1h", "MaxSize": 0}`)); err != nil {
				return err
			}
			printHeader("KV put at the leader", "With history", "Without", "Ratio")
			for _, work := range []struct {
				name string
				load func(string) load
			}{
				{"New keys", putLoad},
				{"Overwrites of 1,000 keys", func(addr string) load { return overwriteLoad(addr, 1000) }},
			} {
				var results [2]samples
				for turn := range 2 * historyTurns {
					leader, err := []*cluster{with, without}[turn%2].leader()
					if err == nil {
						err = results[turn%2].add(measure(work.load(leader.httpAddr()), connections))
					}
					if err != nil {
						return err
					}
				}
				ours, plain := results[0].median(), results[1].median()
				printRow(work.name, perSecond.format(ours), perSecond.format(plain), perSecond.ratio(ours, plain))
			}
			return nil
		})
	})
}

// runOverwrites shows that history stays within its size while keys are overwritten for -soak.
func runOverwrites() error {
	return withCluster(*muster, func(c *cluster) error {
		leader, err := c.leader()
		if err != nil {
			return err
		}
		printHeader("Overwrites of 1,000 keys", "History", "Archive, unpacked", "Leader's memory")
		const steps = 5
		for step := range steps {
			if _, err := drive(overwriteLoad(leader.httpAddr(), 1000), connections, until(*soakTime/steps)); err != nil {
				return err
			}
			if err := printHistorySize(c, leader, fmt.Sprint("After ", *soakTime*time.Duration(step+1)/steps)); err != nil {
				return err
			}
		}
		return nil
	})
}

func printHistorySize(c *cluster, leader *agent, name string) error {
	used, err := leader.usage()
	if err != nil {
		return err
	}
	var retention struct{ Size int64 }
	body, err := ask(c, http.MethodGet, "/v1/operator/retention", nil)
	if err == nil {
		err = json.Unmarshal(body, &retention)
	}
	if err != nil {
		return err
	}
	if retention.Size > model.DefaultRetention.MaxSize {
		return fmt.Errorf("history has %d bytes", retention.Size)
	}
	archive, err := ask(c, http.MethodGet, "/v1/snapshot", nil)
	if err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	size, err := io.Copy(io.Discard, unpacked)
	printRow(name, megabytes(float64(retention.Size)), megabytes(float64(size)), megabytes(used.resident))
	return err
}

// ask makes one request of a cluster's client.
func ask(c *cluster, method, path string, body []byte) ([]byte, error) {
	conn, err := dialHTTP(c.client.httpAddr())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.do(method, path, body)
}
