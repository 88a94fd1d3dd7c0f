package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"muster/internal/agent"
	"muster/internal/config"
	"muster/internal/lib/heap"
	"muster/internal/lib/version"
)

var _ = register(command{
	name:     "agent",
	synopsis: "Run a client or a server",
	help: `It runs until it is signalled or told to leave. SIGHUP reloads the configuration.
On SIGINT or SIGTERM a client leaves the cluster and a server keeps its place,
unless skip_leave_on_interrupt or leave_on_terminate say otherwise.`,
	setup: runAgent,
})

func runAgent(flags *flag.FlagSet) action {
	sources := config.RegisterFlags(flags)
	return func(c *call) error {
		signals := make(chan os.Signal, 4)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer signal.Stop(signals)
		// The agent must keep running if the program that reads its log exits.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

		tending, stopTending := context.WithCancel(context.Background())
		defer stopTending()
		go heap.Tend(tending)

		a, err := startAgent(sources, c.stdout)
		if err != nil {
			return fmt.Errorf("==> %w", err)
		}
		defer a.Close()
		announce(a)
		notifySystemd(a, daemon.SdNotifyReady)
		defer notifySystemd(a, daemon.SdNotifyStopping)
		return supervise(a, signals)
	}
}

// startGrace is how long a start may go on after a signal to stop.
const startGrace = 5 * time.Second

// startAgent lets a signal end a start that is stuck, as on a disk that hangs. If the
// start ends in time, supervise acts on the signal.
func startAgent(sources *config.Sources, output io.Writer) (*agent.Agent, error) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(stop)
	var a *agent.Agent
	started := make(chan error, 1)
	go func() {
		var err error
		a, err = agent.Start(sources, output)
		started <- err
	}()
	var giveUp <-chan time.Time
	for {
		select {
		case err := <-started:
			return a, err
		case <-stop:
			stop, giveUp = nil, time.After(startGrace)
		case <-giveUp:
			return nil, errors.New("stopped by a signal before the start had finished")
		}
	}
}

// supervise acts on signals until it is time for the agent to stop.
func supervise(a *agent.Agent, signals <-chan os.Signal) error {
	for leaving := false; ; {
		var received os.Signal
		select {
		case received = <-signals:
		case <-a.Done():
			return a.Err()
		}
		a.Logger().Info("caught a signal", "signal", received)
		node := a.Config().Node
		switch {
		case received == syscall.SIGHUP:
			_ = a.Reload() // it logs its failure, and nobody else is listening
		case leaving:
			return fmt.Errorf("stopped by a second signal before the cluster was told")
		case received == os.Interrupt && node.LeaveOnInterrupt, received == syscall.SIGTERM && node.LeaveOnTerminate:
			leaving = true
			go a.Leave()
		default:
			return nil
		}
	}
}

func announce(a *agent.Agent) {
	cfg := a.Config()
	var http, grpc, dns []string
	for _, listener := range cfg.HTTP.Listeners {
		http = append(http, listener.Address)
	}
	for _, listener := range cfg.HTTP.TLSListeners {
		http = append(http, "https://"+listener.Address)
	}
	for _, listener := range a.GRPC().Plain.Listeners {
		grpc = append(grpc, listener.Address)
	}
	for _, listener := range a.GRPC().TLS.Listeners {
		grpc = append(grpc, "https://"+listener.Address)
	}
	for _, addr := range cfg.DNS.Listeners {
		dns = append(dns, addr.String())
	}
	gossip := "off"
	if cfg.Gossip.LANEnabled {
		gossip = cfg.LAN.Advertise.String()
	}
	a.Logger().Info("Muster agent running!",
		"version", version.Muster, "node", cfg.Node.Name, "datacenter", cfg.Datacenter, "server", cfg.Server,
		"gossip", gossip, "http", strings.Join(http, ","), "dns", strings.Join(dns, ","), "grpc", strings.Join(grpc, ","))
}

// notifySystemd does nothing unless the unit has Type=notify.
func notifySystemd(a *agent.Agent, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		a.Logger().Warn("could not notify systemd", "error", err)
	}
}
