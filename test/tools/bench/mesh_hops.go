//go:build linux

package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
)

// hops are two proxies between a caller and the application, with mutual TLS between them.
type hops struct {
	name    string
	address string
	proxies []*daemon
	// pprof has the addresses of Muster's profiles.
	pprof []string
}

// A hopRow is one kind of work through two hops. Its results are by the hops' names.
type hopRow struct {
	name    string
	measure func(*hops) (sample, error)
	format  func(s *sample) string
	// lessIsBetter turns the ratio over.
	lessIsBetter bool
	results      map[string]*samples
}

func hopRows(direct *hops) []*hopRow {
	micro := func(d time.Duration) string { return count(float64(d.Microseconds())) + " µs" }
	return []*hopRow{{
		name:    "Small requests, 64 connections",
		measure: func(h *hops) (sample, error) { return h.measureOpen(smallLoad(h.address), connections) },
		format: func(s *sample) string {
			return perSecond.format(s) + ", " + micro(time.Duration(s.peak)) + " of CPU"
		},
	}, {
		name: "Private memory of the larger proxy after that", lessIsBetter: true,
		measure: (*hops).privateMemory,
		format:  func(s *sample) string { return megabytes(s.value) },
	}, {
		name: "Added latency on one connection, p50 and p99", lessIsBetter: true,
		measure: func(h *hops) (sample, error) {
			base, err := drive(smallLoad(direct.address), 1, until(*duration/5))
			if err != nil {
				return base, err
			}
			s, err := h.measureOpen(smallLoad(h.address), 1)
			s.p50, s.p99 = s.p50-base.p50, s.p99-base.p99
			s.value = s.p50.Seconds()
			return s, err
		},
		format: func(s *sample) string { return micro(s.p50) + ", " + micro(s.p99) },
	}, {
		name:    "Bulk, 4 connections",
		measure: func(h *hops) (sample, error) { return h.measureOpen(appLoad(h.address, "/bulk", bulkBytes), 4) },
		format:  func(s *sample) string { return megabytes(s.value*bulkBytes) + "/s" },
	}, {
		name: "A new connection for each request, 16 at a time",
		measure: func(h *hops) (sample, error) {
			return measure(func() (worker, error) { return reconnecting(smallLoad(h.address)), nil }, 16)
		},
		format: perSecond.format,
	}}
}

var _ = addSuite("proxy", runProxy)

func runProxy() error {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	return withMesh(func(m *mesh) error {
		printHeader("Work", "Muster", "HAProxy", "Times that", "Consul's proxy", "Times that")
		for _, mode := range []string{"tcp", "http"} {
			all, err := m.startHops(mode)
			if err != nil {
				return err
			}
			for _, r := range hopRows(&hops{address: m.app}) {
				if r.name = strings.ToUpper(mode) + ": " + r.name; !wanted.MatchString(r.name) {
					continue
				}
				if err := r.run(all); err != nil {
					return fmt.Errorf("%s: %w", r.name, err)
				}
				r.print()
			}
		}
		return nil
	})
}

func (r *hopRow) run(all []*hops) error {
	r.results = map[string]*samples{"Muster": {}, "HAProxy": {}, "Consul": {}}
	for range *rounds {
		for _, h := range all {
			saved := h.profile(r.name)
			if err := r.results[h.name].add(r.measure(h)); err != nil {
				return fmt.Errorf("%s: %w", h.name, err)
			}
			if err := saved(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *hopRow) print() {
	ours, comparison := r.results["Muster"].median(), perSecond
	if r.lessIsBetter {
		comparison = seconds
	}
	cells := []string{r.name, r.format(ours)}
	for _, name := range []string{"HAProxy", "Consul"} {
		if theirs := r.results[name].median(); theirs != nil {
			cells = append(cells, r.format(theirs), comparison.ratio(ours, theirs))
		} else {
			cells = append(cells, "", "")
		}
	}
	printRow(cells...)
}

// startHops starts every program that has the mode. In HTTP mode, Muster also applies an L7 rule.
func (m *mesh) startHops(mode string) ([]*hops, error) {
	ours, err := m.startSidecars("Muster", *muster, mode)
	if err != nil {
		return nil, err
	}
	all := []*hops{ours}
	if *haproxy != "" {
		h, err := m.startHAProxy(mode, "muster-"+mode+"-caller", "muster-"+mode)
		if err != nil {
			return nil, err
		}
		h.name = "HAProxy"
		all = append(all, h)
	}
	if *consul != "" && mode == "tcp" {
		h, err := m.startSidecars("Consul", *consul, mode)
		if err != nil {
			return nil, err
		}
		all = append(all, h)
	}
	for _, h := range all {
		if err := await(h.name, reconnecting(smallLoad(h.address)).request); err != nil {
			return nil, fmt.Errorf("%w\n%s\n%s", err, h.proxies[0].logTail(), h.proxies[1].logTail())
		}
	}
	return all, nil
}

func (m *mesh) startSidecars(name, binary, mode string) (*hops, error) {
	service := strings.ToLower(name) + "-" + mode
	source := api.SourceIntention{Name: service + "-caller", Action: api.IntentionActionAllow}
	if mode == "http" {
		source.Action, source.Permissions = "", []*api.IntentionPermission{
			{Action: api.IntentionActionDeny, HTTP: &api.IntentionHTTPPermission{PathPrefix: "/admin"}},
			{Action: api.IntentionActionAllow, HTTP: &api.IntentionHTTPPermission{PathPrefix: "/"}},
		}
	}
	if err := m.write(speaks(service, mode), intends(service, source)); err != nil {
		return nil, err
	}
	h := &hops{name: name}
	for _, pair := range [][2]string{{service, ""}, {source.Name, service}} {
		var flags []string
		if *profiles != "" && binary == *muster {
			h.pprof = append(h.pprof, meshAddr(m.newPort()))
			flags = []string{"-pprof-addr", h.pprof[len(h.pprof)-1]}
		}
		s, err := m.startSidecar(binary, pair[0], pair[1], flags...)
		if err != nil {
			return nil, err
		}
		h.address, h.proxies = s.outbound, append(h.proxies, s.daemon)
	}
	return h, nil
}
