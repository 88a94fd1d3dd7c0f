//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sync/errgroup"
)

// measureOpen measures a load on connections that are open and warm, so that it times no handshake.
// It puts in peak the nanoseconds of CPU that both proxies spent on a request.
func (h *hops) measureOpen(l load, workers int) (sample, error) {
	open := make([]worker, workers)
	for at := range open {
		w, err := l()
		if err != nil {
			return sample{}, err
		}
		defer w.Close()
		open[at] = keptOpen{w}
	}
	taken := 0
	inTurn := func() (worker, error) {
		taken++
		return open[taken%workers], nil
	}
	if _, err := drive(inTurn, workers, until(*duration/5)); err != nil {
		return sample{}, err
	}
	before, beforeErr := h.cpu()
	s, err := drive(inTurn, workers, until(*duration))
	after, afterErr := h.cpu()
	s.peak = float64(after-before) / (s.value * duration.Seconds())
	return s, errors.Join(beforeErr, err, afterErr)
}

type keptOpen struct{ worker }

func (keptOpen) Close() error { return nil }

func (h *hops) cpu() (total time.Duration, _ error) {
	for _, d := range h.proxies {
		used, err := d.usage()
		if err != nil {
			return 0, err
		}
		total += used.cpu
	}
	return total, nil
}

// privateMemory counts the pages that a proxy has written. Its code is shared with other proxies.
func (h *hops) privateMemory() (s sample, _ error) {
	for _, d := range h.proxies {
		maps, err := (&process.Process{Pid: int32(d.cmd.Process.Pid)}).MemoryMaps(true)
		if err != nil {
			return s, err
		}
		s.value = max(s.value, float64((*maps)[0].Anonymous)*1024)
	}
	return s, nil
}

// profile starts profiling Muster's proxies, if that was asked for. Its result waits for the files.
func (h *hops) profile(row string) (wait func() error) {
	var saving errgroup.Group
	for at, address := range h.pprof {
		saving.Go(func() error {
			response, err := http.Get(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", address, duration.Seconds()))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			data, err := io.ReadAll(response.Body)
			if err != nil {
				return err
			}
			name := notInFileNames.ReplaceAllString(strings.ToLower(row), "-") + []string{".inbound.prof", ".outbound.prof"}[at]
			return os.WriteFile(filepath.Join(*profiles, name), data, 0o644)
		})
	}
	return saving.Wait
}
