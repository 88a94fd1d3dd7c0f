package cli

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/process"
	"muster/internal/node/watch"
)

var _ = register(command{
	name:     "watch",
	args:     "[CHILD...]",
	synopsis: "Run a command whenever a query's result changes",
	help: `CHILD gets each result as JSON on its standard input, and the result's index
in CONSUL_INDEX. The watch ends if CHILD fails. With no CHILD, the present
result is printed once.`,
	reach: toServers,
	setup: watchCommand,
})

// agentsOwnWatches are the types that an agent answers by itself, which cannot be stale.
var agentsOwnWatches = []string{"event", "connect_roots", "connect_leaf", "agent_service"}

func watchCommand(flags *flag.FlagSet) action {
	params := map[string]any{}
	for name, usage := range map[string]string{
		"type":       "The `kind` of watch: key, keyprefix, services, nodes, service, checks, event, connect_roots, connect_leaf or agent_service (required)",
		"key":        "The `key` of a key watch",
		"prefix":     "The `prefix` of a keyprefix watch",
		"service":    "The service's `name`, for a service, checks or connect_leaf watch",
		"service-id": "The instance's `ID`, for an agent_service watch",
		"state":      "Only checks with this `status`, for a checks watch",
		"name":       "Only events with this `name`, for an event watch",
		"filter":     "A filter `expression`, for a services, nodes, service or checks watch",
	} {
		flags.Func(name, usage, func(value string) error {
			if value != "" {
				params[strings.ReplaceAll(name, "-", "_")] = value
			}
			return nil
		})
	}
	// Not a boolean flag, since Consul's takes its value as the next word too.
	flags.Func("passingonly", "Whether a service watch leaves out unhealthy instances: `true` or false", func(value string) (err error) {
		params["passingonly"], err = strconv.ParseBool(value)
		return err
	})
	tags := listFlag(flags, "tag", "Only instances with this `tag`, for a service watch")
	shell := flags.Bool("shell", true, "Run CHILD through $SHELL")
	return func(c *call) error {
		if len(*tags) > 0 {
			params["tag"] = *tags
		}
		if kind, _ := params["type"].(string); c.stale && !slices.Contains(agentsOwnWatches, kind) {
			params["stale"] = true
		}
		query, err := watch.ParseQuery(params)
		if err != nil {
			return usageErrorf("%w", err)
		}
		child := c.args
		if *shell && len(child) > 0 {
			child = process.Shell(strings.Join(child, " "))
		}
		return c.follow(query, child)
	}
}

func (c *call) follow(query watch.Query, child []string) error {
	ctx, stop := untilInterrupted()
	defer stop()
	started := false
	return query.Follow(ctx, c.client, func(update watch.Update) error {
		started = true
		if len(child) == 0 {
			return exitAfter(c.printJSON(update.Result))
		}
		if err := watch.RunScript(ctx, child, update, c.stdout, c.stderr); err != nil && ctx.Err() == nil {
			return fmt.Errorf("Error executing handler: %w", err)
		}
		return nil
	}, func(err error) error {
		// A wrong address, token or filter shows at once. A missing leader is waited for.
		status, _ := errors.AsType[api.StatusError](err)
		if !started && (len(child) == 0 || status.Code < http.StatusInternalServerError) {
			return fmt.Errorf("Error querying the agent: %w", err)
		}
		c.warnf("Cannot read; retrying: %v", err)
		return nil
	})
}

// exitAfter ends the command, with success if err is nil.
func exitAfter(err error) error {
	if err != nil {
		return err
	}
	return exitWith(0, nil)
}
