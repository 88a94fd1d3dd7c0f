package cli

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
)

var _ = register(
	command{name: "peering", synopsis: "Share services with separate clusters"},
	command{
		name:     "peering generate-token",
		synopsis: "Make a token with which another cluster becomes a peer",
		help:     "The token works once, and replaces any unused one. Give it to `peering establish` in the other cluster.",
		reach:    toServers,
		setup:    generatePeeringToken,
	},
	command{name: "peering establish", synopsis: "Peer with the cluster that made a token", reach: toServers, setup: establishPeering},
	command{name: "peering list", synopsis: "List the peerings", reach: toServers, setup: listPeerings},
	command{name: "peering read", synopsis: "Show a peering", reach: toServers, setup: readPeering},
	command{name: "peering exported-services", synopsis: "List the services that a peer is sent", reach: toServers, setup: listExportedToPeer},
	command{
		name:     "peering delete",
		synopsis: "Delete a peering",
		help:     "Each side loses the services that it has from the other.",
		reach:    toServers,
		setup:    deletePeering,
	},
)

// forPeer declares -name, and has an action refuse to run without it.
func forPeer(flags *flag.FlagSet, run func(c *call, name string) error) action {
	name := flags.String("name", "", "What this cluster calls the peer: a `name` (required)")
	return func(c *call) error {
		if *name == "" {
			return usageErrorf("Missing the required -name flag")
		}
		return run(c, *name)
	}
}

func generatePeeringToken(flags *flag.FlagSet) action {
	meta := mapFlag(flags, "meta", "Metadata for the peering, as `key=value`")
	external := listFlag(flags, "server-external-addresses", "The `addresses` that the peer dials in place of the servers' own, with commas between")
	format := formatFlag(flags)
	return forPeer(flags, func(c *call, name string) error {
		request := api.PeeringGenerateTokenRequest{PeerName: name, Meta: meta, ServerExternalAddresses: commaSeparated(*external...)}
		reply, _, err := c.client.Peerings().GenerateToken(context.Background(), request, nil)
		if err != nil {
			return fmt.Errorf("Error generating peering token for %s: %w", name, err)
		}
		if *format == "json" {
			return c.printJSON(reply)
		}
		c.sayf("%s", reply.PeeringToken)
		return nil
	})
}

func commaSeparated(lists ...string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(lists, " "), ",", " "))
}

func establishPeering(flags *flag.FlagSet) action {
	meta := mapFlag(flags, "meta", "Metadata for the peering, as `key=value`")
	token := flags.String("peering-token", "", "The `token` from the other cluster, @FILE, or - for standard input (required)")
	return forPeer(flags, func(c *call, name string) error {
		if *token == "" {
			return usageErrorf("Missing the required -peering-token flag")
		}
		text, err := c.data(*token)
		if err != nil {
			return err
		}
		request := api.PeeringEstablishRequest{PeerName: name, Meta: meta, PeeringToken: string(text)}
		if _, _, err := c.client.Peerings().Establish(context.Background(), request, nil); err != nil {
			return fmt.Errorf("Error establishing peering for %s: %w", name, err)
		}
		c.sayf("Successfully established peering connection with %s", name)
		return nil
	})
}

func deletePeering(flags *flag.FlagSet) action {
	return forPeer(flags, func(c *call, name string) error {
		if _, err := c.client.Peerings().Delete(context.Background(), name, nil); err != nil {
			return fmt.Errorf("Error deleting peering for %s: %w", name, err)
		}
		c.sayf("Successfully submitted peering connection, %s, for deletion", name)
		return nil
	})
}

func listPeerings(flags *flag.FlagSet) action {
	format := formatFlag(flags)
	return func(c *call) error {
		peerings, _, err := c.client.Peerings().List(context.Background(), c.query())
		switch {
		case err != nil:
			return fmt.Errorf("Error listing peerings: %w", err)
		case *format == "json":
			return c.printJSON(peerings)
		case len(peerings) == 0:
			c.sayf("There are no peering connections.")
			return nil
		}
		rows := table{{"Name", "State", "Imported Svcs", "Exported Svcs", "Meta"}}
		for _, p := range peerings {
			imported, exported := len(p.StreamStatus.ImportedServices), len(p.StreamStatus.ExportedServices)
			rows.add(p.Name, p.State, imported, exported, joinPairs(p.Meta, ","))
		}
		c.printTable(rows)
		return nil
	}
}

// shownPeering has the field that Muster adds.
type shownPeering struct {
	api.Peering
	Failure string `json:",omitempty"`
}

func (c *call) peering(name string) (shown shownPeering, _ error) {
	err := c.withReply(&shown, func() error {
		found, _, err := c.client.Peerings().Read(context.Background(), name, c.query())
		if err == nil && found == nil {
			return fmt.Errorf("No peering with name %s found.", name)
		}
		return err
	})
	if err != nil {
		return shown, fmt.Errorf("Error reading peering: %w", err)
	}
	return shown, nil
}

func readPeering(flags *flag.FlagSet) action {
	format := formatFlag(flags)
	return forPeer(flags, func(c *call, name string) error {
		p, err := c.peering(name)
		if err != nil {
			return err
		}
		if *format == "json" {
			return c.printJSON(p)
		}
		when := func(at *time.Time) string {
			if at == nil {
				return "never"
			}
			return at.Format(time.RFC3339)
		}
		status := p.StreamStatus
		c.printTable(slices.DeleteFunc(table{
			{"Name:", p.Name}, {"ID:", p.ID}, {"State:", string(p.State)}, {"Failure:", p.Failure}, {"Meta:", joinPairs(p.Meta, ",")},
			{"Peer ID:", p.PeerID}, {"Peer Server Name:", p.PeerServerName}, {"Peer Server Addresses:", strings.Join(p.PeerServerAddresses, ", ")},
			{"Imported Services:", fmt.Sprint(len(status.ImportedServices))}, {"Exported Services:", fmt.Sprint(len(status.ExportedServices))},
			{"Last Heartbeat:", when(status.LastHeartbeat)}, {"Last Send:", when(status.LastSend)}, {"Last Receive:", when(status.LastReceive)},
			{"Create Index:", fmt.Sprint(p.CreateIndex)}, {"Modify Index:", fmt.Sprint(p.ModifyIndex)},
		}, func(row []string) bool { return row[1] == "" }))
		return nil
	})
}

func listExportedToPeer(flags *flag.FlagSet) action {
	format := formatFlag(flags)
	return forPeer(flags, func(c *call, name string) error {
		p, err := c.peering(name)
		if err != nil {
			return err
		}
		if *format == "json" {
			return c.printJSON(append([]string{}, p.StreamStatus.ExportedServices...))
		}
		for _, service := range p.StreamStatus.ExportedServices {
			c.sayf("%s", printable(service))
		}
		return nil
	})
}
