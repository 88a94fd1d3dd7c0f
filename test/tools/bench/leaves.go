//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"sync/atomic"
)

var _ = addSuite("leaves", runLeaves)

// runLeaves counts the leaves that the servers sign, with their rate limit lifted.
func runLeaves() error {
	signed := &row{name: "Leaves signed, through the client", unit: perSecond, cluster: signLeaves}
	if err := withClusters(func(all contenders) error { return all.measure(signed) }); err != nil {
		return err
	}
	printComparison([]*row{signed})
	return nil
}

// leavesAsked names each leaf anew, so that none comes from the agent's cache.
var leavesAsked atomic.Int64

func signLeaves(c *cluster) (sample, error) {
	err := await("the certificate authority", func() error {
		config, _, err := c.client.api.Connect().CAGetConfig(nil)
		if err != nil {
			return err
		}
		config.Config["CSRMaxPerSecond"] = 0
		_, err = c.client.api.Connect().CASetConfig(config, nil)
		return err
	})
	if err != nil {
		return sample{}, err
	}
	return measure(httpLoad(c.client.httpAddr(), func(conn *httpConn) error {
		service := fmt.Sprint("leaf-", leavesAsked.Add(1))
		answer, err := conn.do(http.MethodGet, "/v1/agent/connect/ca/leaf/"+service, nil)
		if err == nil && !bytes.Contains(answer, []byte("/svc/"+service+`"`)) {
			return fmt.Errorf("the leaf of %s is for another service", service)
		}
		return err
	}), connections)
}
