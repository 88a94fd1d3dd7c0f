package config

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// pollInterval is also how long files must rest before they count as changed, so
// that a certificate is not read before its key has been written.
const pollInterval = time.Second

// OnChange returns a loop that calls changed whenever the files behind the current
// configuration have changed from what they are now. It polls, since notifications
// miss what happens behind symbolic links and on network mounts.
func (s *Sources) OnChange(current func() *Config, changed func()) func(context.Context) {
	applied := s.stamp(current())
	return func(ctx context.Context) {
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		for seen := applied; ; {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
			now := s.stamp(current())
			if now == seen && now != applied {
				applied = now
				changed()
			}
			seen = now
		}
	}
}

// stamp differs once any file has been added, removed or written.
func (s *Sources) stamp(cfg *Config) string {
	var files []string
	for _, path := range s.Paths {
		listed, _ := listFiles(path, s.Format) // a reload reports what is wrong
		files = append(files, listed...)
	}
	for _, port := range []TLSPort{cfg.TLS.RPC, cfg.TLS.HTTPS, cfg.TLS.GRPC} {
		files = append(files, port.CAFile, port.CertFile, port.KeyFile)
		authorities, _ := os.ReadDir(port.CAPath)
		for _, entry := range authorities {
			files = append(files, filepath.Join(port.CAPath, entry.Name()))
		}
	}
	var stamp strings.Builder
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			// Some deployments give every file one time, and change only where a link points.
			target, _ := filepath.EvalSymlinks(file)
			fmt.Fprintln(&stamp, target, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}
