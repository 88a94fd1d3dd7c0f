package xds

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/gofrs/flock"
	"google.golang.org/grpc"

	"muster/internal/mesh/plan"
	"muster/internal/mesh/spiffe"
)

// farewellTime is how long streams have to tell their clients that the plan is refused.
const farewellTime = 2 * time.Second

// Options say which application to serve.
type Options struct {
	Service string
	Dir     string // for its files and its socket
	Follow  Follow
	Logger  *slog.Logger
}

// Run keeps an application's files current and answers its xDS requests. It returns nil
// when ctx ends, and an error if the agent refuses the plan or a file cannot be written.
func Run(ctx context.Context, opts Options) error {
	if err := spiffe.ValidateName(opts.Service); err != nil {
		return err
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	files := &files{dir: dir, written: map[string]string{}}
	lock := flock.New(files.path(lockFile))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return errors.Join(err, fmt.Errorf("cannot lock %s: each application needs a directory of its own", dir))
	}
	defer lock.Close()
	listener, err := listen(files.path(socketFile))
	if err != nil {
		return err
	}

	source := newSource(opts.Service, opts.Follow)
	server := grpc.NewServer()
	discovery.RegisterAggregatedDiscoveryServiceServer(server, service{source: source, log: opts.Logger})
	defer server.Stop()
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { fail(server.Serve(listener)) }()

	err = source.run(running, func(p *plan.Plan) {
		if ready, err := files.update(p); err != nil {
			fail(err)
		} else if ready {
			opts.Logger.Info("ready: start the application with GRPC_XDS_BOOTSTRAP=" + files.path(BootstrapFile))
		}
	})
	switch {
	case err != nil:
		timer := time.AfterFunc(farewellTime, server.Stop)
		defer timer.Stop()
		server.GracefulStop()
		return err
	case ctx.Err() != nil:
		return nil //nolint:nilerr // it was asked to stop
	}
	return context.Cause(running)
}

// listen opens a socket that only this user can use, in place of any that a killed process left.
func listen(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, fmt.Errorf("%w (a socket's path may have about 100 bytes)", err)
	}
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

type service struct {
	discovery.UnimplementedAggregatedDiscoveryServiceServer
	source *source
	log    *slog.Logger
}

func (s service) StreamAggregatedResources(conn discovery.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	each := &stream{
		conn: conn, source: s.source, log: s.log,
		subscriptions: map[string]*subscription{}, rollouts: map[string]*rollout{}, warned: map[string]bool{},
	}
	return each.serve()
}
