package cli

import (
	"errors"
	"flag"
	"fmt"

	"github.com/hashicorp/consul/api"
)

var _ = register(
	command{
		name:     "join",
		args:     "ADDRESS...",
		synopsis: "Have the agent join a cluster through any of its members",
		help:     "Succeeds if another agent answers at one of the addresses. Reaching the\nagent itself does not count.",
		reach:    toAgent,
		setup:    join,
	},
	command{
		name:     "leave",
		synopsis: "Have the agent leave the cluster and shut down",
		reach:    toAgent,
		setup:    noFlags(leave),
	},
	command{
		name:     "force-leave",
		args:     "NODE",
		synopsis: "Mark a failed member as having left",
		help:     "NODE is a name or an ID. A member that is alive is left alone, and the\ncommand fails, as it does for an unknown one.",
		reach:    toAgent,
		setup:    forceLeave,
	},
)

func join(flags *flag.FlagSet) action {
	wan := flags.Bool("wan", false, "Join the pool of servers that spans datacenters")
	return func(c *call) error {
		joined := 0
		for _, address := range c.args {
			var reply struct {
				Joined int
				Self   bool
			}
			err := c.withReply(&reply, func() error { return c.client.Agent().Join(address, *wan) })
			switch {
			case err != nil:
				c.report(fmt.Errorf("Error joining address '%s': %w", address, err))
			case reply.Self && reply.Joined == 0:
				c.warnf("Not joined through '%s': the agent that answered there is this agent itself. Give the address of another member.", address)
			default:
				joined++
			}
		}
		if joined == 0 {
			return errors.New("Failed to join any nodes.")
		}
		c.sayf("Successfully joined cluster by contacting %d nodes.", joined)
		return nil
	}
}

func leave(c *call) error {
	if err := c.client.Agent().Leave(); err != nil {
		return fmt.Errorf("Error leaving: %w", err)
	}
	c.sayf("Graceful leave complete")
	return nil
}

func forceLeave(flags *flag.FlagSet) action {
	var options api.ForceLeaveOpts
	flags.BoolVar(&options.Prune, "prune", false, "Also drop the member from the list at once")
	flags.BoolVar(&options.WAN, "wan", false, "Act on the pool of servers that spans datacenters, where names are NAME.DC")
	recovering := flags.Bool("recover", false, "If the quorum went with this server, first do as operator raft recover does")
	recovery := recoveryFlags(flags)
	return func(c *call) error {
		node := c.arg(0)
		recovery.Drop = node
		if *recovering {
			if err := recovery.run(c); err != nil && !unneeded(err) {
				return err
			}
		}
		var reply struct{ Outcome string }
		err := c.withReply(&reply, func() error { return c.client.Agent().ForceLeaveOpts(node, options) })
		switch {
		case err != nil:
			return fmt.Errorf("Error force leaving: %w", err)
		case reply.Outcome == "unknown":
			return fmt.Errorf("Error force leaving: No node found with name or ID '%s'", node)
		case reply.Outcome == "alive":
			return fmt.Errorf("Error force leaving: '%s' is alive, so it stays. Stop it first, or run 'leave' on it.", node)
		}
		return nil
	}
}
