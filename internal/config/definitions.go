package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/loose"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/node/watch"
)

// definitionKeys are what a misspelt key of a service or check is compared with.
var definitionKeys = strings.Fields(`id name kind tags address tagged_addresses meta port ports socket_path weights
	passing warning enable_tag_override locality region zone check checks token proxy connect check_id notes service_id
	status success_before_passing failures_before_warning failures_before_critical output_max_size interval timeout
	deregister_critical_service_after http method header body disable_redirects tcp tcp_use_tls udp grpc grpc_use_tls
	h2ping h2ping_use_tls tls_server_name tls_skip_verify args docker_container_id shell ttl alias_node alias_service
	native sidecar_service destination_service_name destination_service_id local_service_address local_service_port
	local_service_socket_path mode config upstreams mesh_gateway expose transparent_proxy access_logs destination_type
	destination_name datacenter local_bind_address local_bind_port local_bind_socket_path local_bind_socket_mode paths
	path listener_port local_path_port protocol outbound_listener_port dialed_directly`)

func (d *draft) addServices(value any) error {
	for _, item := range items(value) {
		fields, err := object(item)
		if err != nil {
			return err
		}
		gatherChecks(fields)
		gatherSidecarChecks(fields)
		if err := d.addService(fields); err != nil {
			if err := d.addWithoutMesh(fields, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) addService(fields block) error {
	service, err := d.decodeService(fields)
	if err != nil {
		return err
	}
	if cmp.Or(service.ID, service.Name) == model.ServerServiceName {
		d.warnf("%s: the service with the ID %q is not registered, since that ID belongs to the servers: give it another id",
			d.source, model.ServerServiceName)
		return nil
	}
	if err := validateService(service); err != nil {
		return err
	}
	d.Services = append(d.Services, service)
	return nil
}

func validateService(service model.ServiceDefinition) error {
	sidecar, _ := service.Sidecar()
	checks := slices.Concat(service.Normalized().Checks, sidecar.Normalized().Checks)
	return named(service.Name, cmp.Or(checkUnits(checks...), service.Validate(), entry.CheckDefinition(service)))
}

// gatherChecks makes repeated check blocks several checks, and not parts of one.
func gatherChecks(fields block) {
	if several, ok := fields["check"].([]any); ok {
		if more, ok := fields["checks"]; ok {
			several = append(several, items(more)...)
		}
		fields["checks"] = several
		delete(fields, "check")
	}
}

func (d *draft) decodeService(fields block) (service model.ServiceDefinition, err error) {
	if err := d.decode(fields, &service); err != nil {
		return service, named(service.Name, err)
	}
	if service.Check != nil {
		d.normalizeStatus(service.Name, service.Check)
	}
	for i := range service.Checks {
		d.normalizeStatus(service.Name, &service.Checks[i])
	}
	return service, nil
}

// normalizeStatus changes an unknown status to critical. It is no error, since Consul starts with
// any word there.
func (d *draft) normalizeStatus(name string, check *model.CheckDefinition) {
	if check.Status != "" && check.Status.Validate() != nil {
		d.warnf("%s: %q: the check's status %q is not passing, warning or critical, so it starts as critical",
			d.source, name, check.Status)
		check.Status = model.Critical
	}
}

func (d *draft) check(value any) (check model.CheckDefinition, err error) {
	fields, err := object(value)
	if err != nil {
		return check, err
	}
	if err = d.decode(fields, &check); err == nil {
		d.normalizeStatus(cmp.Or(check.Name, check.ID), &check)
		err = cmp.Or(checkUnits(check), check.Validate())
	}
	return check, named(cmp.Or(check.Name, check.ID), err)
}

// checkUnits catches a bare number, which the HTTP API reads as nanoseconds but
// which in a file was meant as seconds.
func checkUnits(checks ...model.CheckDefinition) error {
	for _, check := range checks {
		for _, d := range []time.Duration{check.Interval, check.Timeout, check.TTL, check.DeregisterCriticalServiceAfter} {
			if d > 0 && d < time.Millisecond {
				return fmt.Errorf(`the duration %d needs a unit, as in "%ds"`, int64(d), int64(d))
			}
		}
	}
	return nil
}

func (d *draft) decode(fields block, definition any) error {
	unknown, err := loose.Decode(fields, definition)
	if err != nil {
		return err
	}
	slices.Sort(unknown)
	for _, path := range unknown {
		switch name := lastPart(path); strings.ToLower(name) {
		case "namespace", "partition":
			if value, ok := fields[name]; !ok || value != "" && value != "default" {
				return fmt.Errorf("%s is not supported, and ignoring it would mix tenants: %s", name, noTenancy)
			}
		case "script":
			return errors.New(`script is not supported: write args = ["sh", "-c", "COMMAND"]`)
		default:
			return unknownKey(name, definitionKeys)
		}
	}
	return nil
}

func named(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("%q: %w", name, err)
}

func watchParams(value any) (map[string]any, error) {
	params, err := object(value)
	if err != nil {
		return nil, err
	}
	return params, watch.Validate(params)
}
