package cli

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
)

var _ = register(
	command{
		name:     "services export",
		synopsis: "Export a service to peers",
		help:     "It adds to the exported-services entry. To stop exporting, write that entry without the service.",
		reach:    toServers,
		setup:    exportService,
	},
	command{name: "services exported-services", synopsis: "List the exported services, and their peers", reach: toServers, setup: listExportedServices},
)

func exportService(flags *flag.FlagSet) action {
	name := flags.String("name", "", "The service's `name`, or * for all (required)")
	consumers := listFlag(flags, "consumer-peers", "The `peers` that may see it, with commas between (required)")
	return func(c *call) error {
		peers := commaSeparated(*consumers...)
		if *name == "" || len(peers) == 0 {
			return usageErrorf("-name and -consumer-peers are required")
		}
		if err := c.addExport(*name, peers); err != nil {
			return fmt.Errorf("Error updating the exported-services entry: %w", err)
		}
		c.sayf("Successfully exported service %q to cluster peers %q", *name, strings.Join(peers, ","))
		return nil
	}
}

func (c *call) addExport(name string, peers []string) error {
	exports := &api.ExportedServicesConfigEntry{Name: "default"}
	stored, _, err := c.client.ConfigEntries().Get(api.ExportedServices, exports.Name, nil)
	if status, _ := errors.AsType[api.StatusError](err); err == nil {
		exports = stored.(*api.ExportedServicesConfigEntry)
	} else if status.Code != http.StatusNotFound {
		return err
	}
	at := slices.IndexFunc(exports.Services, func(s api.ExportedService) bool { return strings.EqualFold(s.Name, name) })
	if at < 0 {
		at, exports.Services = len(exports.Services), append(exports.Services, api.ExportedService{Name: name})
	}
	service := &exports.Services[at]
	for _, peer := range peers {
		if !slices.ContainsFunc(service.Consumers, func(consumer api.ServiceConsumer) bool { return strings.EqualFold(consumer.Peer, peer) }) {
			service.Consumers = append(service.Consumers, api.ServiceConsumer{Peer: peer})
		}
	}
	written, _, err := c.client.ConfigEntries().CAS(exports, exports.ModifyIndex, nil)
	if err == nil && !written {
		return errors.New("someone else changed it meanwhile: try again")
	}
	return err
}

func listExportedServices(flags *flag.FlagSet) action {
	format := formatFlag(flags)
	return func(c *call) error {
		exports, _, err := c.client.ExportedServices(c.query())
		switch {
		case err != nil:
			return fmt.Errorf("Error reading exported services: %w", err)
		case *format == "json":
			return c.printJSON(exports)
		case len(exports) == 0:
			c.sayf("No exported services found")
			return nil
		}
		rows := table{{"Service", "Consumer Peers"}}
		for _, export := range exports {
			rows.add(export.Service, strings.Join(export.Consumers.Peers, ", "))
		}
		c.printTable(rows)
		return nil
	}
}
