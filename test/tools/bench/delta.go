//go:build linux

package main

import (
	"errors"
	"fmt"

	"github.com/hashicorp/consul/api"
)

var _ = addSuite("delta", func() error { return withCluster(*muster, (*cluster).printDeltaSize) })

// printDeltaSize measures what an agent receives when one instance of a large service changes.
func (c *cluster) printDeltaSize() error {
	const large = 5000
	if _, err := register(c.servers[0].httpAddr(), 0, large, func(int) string { return "web" }); err != nil {
		return err
	}
	writer, err := dialHTTP(c.servers[0].httpAddr())
	if err != nil {
		return err
	}
	defer writer.Close()
	received := func(want int) (float64, error) {
		entries, _, err := c.client.api.Health().Service("web", "", true, nil)
		if err == nil && len(entries) != want {
			err = fmt.Errorf("%d instances pass, want %d", len(entries), want)
		}
		used, usageErr := c.client.usage()
		return used.read, errors.Join(err, usageErr)
	}
	start, startErr := c.client.usage()
	whole, wholeErr := received(large)
	changeErr := writer.put("/v1/catalog/register", registration(0, "web", api.HealthCritical))
	changed, err := received(large - 1)
	fmt.Printf("\nFor a service of %d instances the agent read %s bytes, and %s after one of them changed.\n",
		large, count(whole-start.read), count(changed-whole))
	return errors.Join(startErr, wholeErr, changeErr, err)
}
