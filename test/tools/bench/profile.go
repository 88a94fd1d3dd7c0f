//go:build linux

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
)

var notInFileNames = regexp.MustCompile(`\W+`)

// profile starts profiling the leader and the client, if that was asked for. Its
// result waits until the files are written.
func (c *cluster) profile(r *row) (wait func() error) {
	var saving errgroup.Group
	if *profiles == "" || r.alone {
		return saving.Wait
	}
	leader, err := c.leader()
	if err != nil {
		return func() error { return err }
	}
	for role, a := range map[string]*agent{"leader": leader, "client": c.client} {
		saving.Go(func() error {
			data, err := a.api.Debug().Profile(int(duration.Seconds()))
			if err != nil {
				return err
			}
			name := notInFileNames.ReplaceAllString(strings.ToLower(r.name), "-") + "." + role + ".prof"
			return os.WriteFile(filepath.Join(*profiles, name), data, 0o644)
		})
	}
	return saving.Wait
}
