package cli

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/config"
	"muster/internal/model"
)

var _ = register(
	command{name: "services", synopsis: "Register and deregister services on the agent"},
	command{
		name:     "services register",
		args:     "[FILE...]",
		synopsis: "Register services, from options or from files",
		help:     "A file holds service blocks in HCL or JSON, as the agent's configuration does.",
		reach:    toServers,
		setup:    servicesRegister,
	},
	command{
		name:     "services deregister",
		args:     "[FILE...]",
		synopsis: "Deregister a service by ID, or those that files define",
		reach:    toServers,
		setup:    servicesDeregister,
	},
)

func servicesRegister(flags *flag.FlagSet) action {
	var service model.Service
	flags.StringVar(&service.Name, "name", "", "The service's `name`")
	flags.StringVar(&service.ID, "id", "", "The instance's `ID`; its name if unset")
	flags.StringVar(&service.Address, "address", "", "The instance's `address`; the node's if unset")
	flags.IntVar(&service.Port, "port", 0, "The instance's `port`")
	flags.StringVar(&service.SocketPath, "socket", "", "The `path` of the instance's Unix socket")
	flags.StringVar(&service.Kind, "kind", "", "The service's `kind`, such as mesh-gateway; a connect-proxy needs a file")
	service.Meta = mapFlag(flags, "meta", "Metadata of the instance")
	tags := listFlag(flags, "tag", "A `tag` of the instance")
	addresses := mapFlag(flags, "tagged-address", "Another address of the instance, such as wan=HOST:PORT")
	return func(c *call) (err error) {
		service.Tags = *tags
		if service.TaggedAddresses, err = parseTaggedAddresses(addresses); err != nil {
			return err
		}
		definitions, err := chooseServices(c, service,
			"name", "id", "address", "port", "socket", "kind", "meta", "tag", "tagged-address")
		if err != nil {
			return err
		}
		for _, definition := range definitions {
			// Sent as it is: the client's own type would drop some settings of a check.
			options := &api.WriteOptions{Token: definition.Token}
			definition.Token = ""
			if _, err := c.client.Raw().Write("/v1/agent/service/register", definition, nil, options); err != nil {
				return fmt.Errorf("Error registering service %q: %w", definition.Name, err)
			}
			c.sayf("Registered service: %s", definition.Name)
		}
		return nil
	}
}

func servicesDeregister(flags *flag.FlagSet) action {
	id := flags.String("id", "", "The `ID` of the instance to remove")
	return func(c *call) error {
		definitions, err := chooseServices(c, model.Service{ID: *id}, "id")
		if err != nil {
			return err
		}
		for _, definition := range definitions {
			id := cmp.Or(definition.ID, definition.Name)
			if err := c.client.Agent().ServiceDeregisterOpts(id, &api.QueryOptions{Token: definition.Token}); err != nil {
				return fmt.Errorf("Error deregistering service %q: %w", id, err)
			}
			c.sayf("Deregistered service: %s", id)
		}
		return nil
	}
}

// chooseServices returns the services in the files given, or else the one that
// the named flags describe. The first of those flags is then required.
func chooseServices(c *call, described model.Service, flags ...string) ([]model.ServiceDefinition, error) {
	if len(c.args) == 0 {
		if c.flags.Lookup(flags[0]).Value.String() == "" {
			return nil, usageErrorf("Give -%s, or at least one FILE", flags[0])
		}
		return []model.ServiceDefinition{{Service: described}}, nil
	}
	if i := slices.IndexFunc(flags, c.given); i >= 0 {
		return nil, usageErrorf("Give -%s or files, not both", flags[i])
	}
	definitions, warnings, err := config.Services(c.args)
	if err != nil {
		return nil, fmt.Errorf("Error reading services: %w", err)
	}
	for _, warning := range warnings {
		c.warnf("Warning: %s", warning)
	}
	if len(definitions) == 0 {
		return nil, fmt.Errorf("No service is defined in %s", strings.Join(c.args, ", "))
	}
	return definitions, nil
}

func parseTaggedAddresses(texts map[string]string) (map[string]model.ServiceAddress, error) {
	addresses := map[string]model.ServiceAddress{}
	for tag, text := range texts {
		host, portText, err := net.SplitHostPort(text)
		if err != nil { // the port is optional
			host, portText = strings.Trim(text, "[]"), "0"
		}
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil {
			return nil, usageErrorf("Invalid port %q in -tagged-address %s", portText, tag)
		}
		addresses[tag] = model.ServiceAddress{Address: host, Port: int(port)}
	}
	return addresses, nil
}
