package check

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"muster/internal/model"
)

// probeGRPC asks the standard health service about HOST:PORT, or about one of
// its services as HOST:PORT/SERVICE.
func (p Prober) probeGRPC(ctx context.Context, def model.CheckDefinition) Result {
	address, service, _ := strings.Cut(def.GRPC, "/")
	security := insecure.NewCredentials()
	if def.GRPCUseTLS {
		security = credentials.NewTLS(p.tlsConfig(def))
	}
	// Passthrough resolves names as the other probes do, with no service-config lookups.
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(security), grpc.WithUserAgent(userAgent))
	if err != nil {
		return failed("gRPC check %s: %v", def.GRPC, err)
	}
	defer conn.Close()
	reply, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{Service: service})
	switch {
	case err != nil:
		return failed("gRPC check %s: %v", def.GRPC, err)
	case reply.GetStatus() != health.HealthCheckResponse_SERVING:
		return failed("gRPC check %s: serving status is %v", def.GRPC, reply.GetStatus())
	}
	return passed("gRPC check %s: success", def.GRPC)
}
