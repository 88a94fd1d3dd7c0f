package cli

import (
	"context"
	"flag"
	"fmt"
	"os/signal"
	"syscall"

	"muster/internal/lib/logging"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/plan/client"
	"muster/internal/mesh/xds"
)

var _ = register(command{
	name:     "connect grpc-bootstrap",
	synopsis: "Put a gRPC application in the mesh with no proxy",
	help: `Writes ` + xds.BootstrapFile + ` and the service's certificates to a directory, and runs
until it is stopped, to keep them fresh and to answer the application's xDS
requests. No call passes through it.

Run the application as the same user, with GRPC_XDS_BOOTSTRAP naming that file,
and have it dial xds:///SERVICE. The token needs service:write on -service.`,
	reach: toAgent,
	setup: grpcBootstrapCommand,
})

func grpcBootstrapCommand(flags *flag.FlagSet) action {
	var opts xds.Options
	var grpc grpcSettings
	flags.StringVar(&opts.Service, "service", "", "The `name` of the application's service")
	flags.StringVar(&opts.Dir, "dir", "", "The `directory` for the files, which is made if it is missing")
	logJSON := flags.Bool("log-json", false, "Log in JSON")
	grpc.declare(flags)

	return func(c *call) error {
		if opts.Service == "" || opts.Dir == "" {
			return usageErrorf("Give both -service and -dir")
		}
		log, err := logging.New(logging.Options{JSON: *logJSON, Output: c.stderr})
		if err != nil {
			return err
		}
		defer log.Close()
		opts.Logger = logging.Named(log.Logger(), "xds")
		opts.Follow = func(ctx context.Context, definition plan.Definition, apply func(*plan.Plan)) error {
			run := proxyRun{proxySettings: proxySettings{Request: plan.Request{Definition: &definition}, GRPC: grpc}}
			open, err := run.opener(c)
			if err != nil {
				return err
			}
			return client.Follow(ctx, opts.Logger, open, apply)
		}
		signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE) // neither may let the certificates expire
		ctx, stop := untilInterrupted()
		defer stop()
		if err := xds.Run(ctx, opts); err != nil {
			return fmt.Errorf("Error serving %s: %w", opts.Service, err)
		}
		return nil
	}
}
