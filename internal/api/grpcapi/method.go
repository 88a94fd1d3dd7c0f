package grpcapi

import "maps"

// A method says how the checks that all calls share treat one of them.
type method struct {
	// route is the HTTP API's path for the same thing. Blocking that path blocks the method.
	route string
	// write has it audited, and refused from where the HTTP API takes no writes.
	write bool
	// stream has it counted with blocking queries.
	stream bool
}

var (
	services []func(*Server)
	methods  = map[string]method{} // by full name; any other is refused
)

// register adds a service and its methods. Its result exists so that it can be called in a declaration.
func register(service func(*Server), declared map[string]method) struct{} { //nolint:unparam
	services = append(services, service)
	maps.Copy(methods, declared)
	return struct{}{}
}
