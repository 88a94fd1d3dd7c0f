//go:build linux

package main

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/hashicorp/consul/api"
)

// fleetProxies is how many proxies a change must reach.
const fleetProxies = 200

// runProxyChanges times a write until every proxy's traffic shows it. Each proxy is a process,
// serves the service "fleet", and calls the service "shop".
func runProxyChanges() error {
	return withMesh(func(m *mesh) error {
		fleet, err := m.startFleet()
		if err != nil {
			return err
		}
		var splits, denials samples
		for round := range 5 {
			if err := splits.add(m.timeSplit(fleet, fmt.Sprint("shop-v", round%2))); err != nil {
				return err
			}
			if err := denials.add(m.timeDenial(fleet)); err != nil {
				return err
			}
		}
		printHeader("Change", "Time to reach "+count(fleetProxies)+" proxies")
		printRow("A split: each answers from the other service", seconds.format(splits.median()))
		printRow("An intention: each closes an open connection", seconds.format(denials.median()))
		return nil
	})
}

func (m *mesh) startFleet() (fleet []sidecar, _ error) {
	for _, service := range []string{"shop", "shop-v0", "shop-v1"} {
		if err := m.write(speaks(service, "http"), intends(service, api.SourceIntention{Name: "fleet", Action: api.IntentionActionAllow})); err != nil {
			return nil, err
		}
		if _, err := m.startSidecar(*muster, service, ""); err != nil {
			return nil, err
		}
	}
	for range fleetProxies {
		s, err := m.startSidecar(*muster, "fleet", "shop")
		if err != nil {
			return nil, err
		}
		if err := await("a proxy", reconnecting(smallLoad(s.outbound)).request); err != nil {
			return nil, fmt.Errorf("%w\n%s", err, s.logTail())
		}
		fleet = append(fleet, s)
	}
	return fleet, nil
}

// timeSplit includes a request through each proxy, with its handshake.
func (m *mesh) timeSplit(fleet []sidecar, to string) (sample, error) {
	var conns []*httpConn
	for _, s := range fleet {
		conn, err := net.Dial("tcp", s.outbound)
		if err != nil {
			return sample{}, err
		}
		defer conn.Close()
		conns = append(conns, &httpConn{Conn: conn, in: bufio.NewReader(conn)})
	}
	began := time.Now()
	err := m.write(&api.ServiceSplitterConfigEntry{Kind: api.ServiceSplitter, Name: "shop", Splits: []api.ServiceSplit{
		{Weight: 100, Service: to, ResponseHeaders: &api.HTTPHeaderModifiers{Set: map[string]string{"Split": to}}},
	}})
	for at := 0; at < len(conns) && err == nil; at++ {
		err = await("a split", func() error {
			header, err := conns[at].fetch("/small", smallBytes)
			if err != nil {
				wrongAnswers.Add(1)
			} else if header.Get("Split") != to {
				err = fmt.Errorf("the answer came from %q", header.Get("Split"))
			}
			return err
		})
	}
	return sample{value: time.Since(began).Seconds()}, err
}

func (m *mesh) timeDenial(fleet []sidecar) (sample, error) {
	leaf, _, err := m.agent.api.Agent().ConnectCALeaf("web", nil)
	if err != nil {
		return sample{}, err
	}
	certificate, err := tls.X509KeyPair([]byte(leaf.CertPEM), []byte(leaf.PrivateKeyPEM))
	if err != nil {
		return sample{}, err
	}
	if err := m.write(intends("fleet", api.SourceIntention{Name: "web", Action: api.IntentionActionAllow})); err != nil {
		return sample{}, err
	}
	conns := make([]*tls.Conn, len(fleet))
	for at, s := range fleet {
		err := await("an allowed connection", func() (err error) {
			conns[at], err = openAs(certificate, s.inbound)
			return err
		})
		if err != nil {
			return sample{}, err
		}
		defer conns[at].Close()
	}
	began := time.Now()
	if err := m.write(intends("fleet", api.SourceIntention{Name: "web", Action: api.IntentionActionDeny})); err != nil {
		return sample{}, err
	}
	for _, conn := range conns {
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			return sample{}, errors.New("a denied connection stayed open")
		}
	}
	return sample{value: time.Since(began).Seconds()}, nil
}

// openAs returns a connection to a sidecar that has carried a request.
func openAs(certificate tls.Certificate, address string) (*tls.Conn, error) {
	conn, err := tls.Dial("tcp", address, &tls.Config{Certificates: []tls.Certificate{certificate}, InsecureSkipVerify: true})
	if err != nil {
		return nil, err
	}
	_, err = (&httpConn{Conn: conn, in: bufio.NewReader(conn)}).fetch("/small", smallBytes)
	if err = errors.Join(err, conn.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		conn.Close()
	}
	return conn, err
}
