package cli

import (
	"bytes"
	"flag"
	"fmt"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/loose"
	"muster/internal/mesh/intention"
)

var _ = register(command{
	name: "intention create", synopsis: "Allow or deny connections from one service to another", args: "SOURCE|FILE [DESTINATION|FILE...]",
	help: "Either service may be '*'. With -file, each argument is a file that holds one intention in JSON, or '-' for\n" +
		"standard input. For rules on paths, methods and headers, write a service-intentions entry.",
	reach: toServers, setup: intentionCreate,
})

func intentionCreate(flags *flag.FlagSet) action {
	allow := flags.Bool("allow", false, "Allow the connections, which is the default")
	deny := flags.Bool("deny", false, "Deny the connections")
	fromFiles := flags.Bool("file", false, "Read intentions from the files that the arguments name")
	replace := flags.Bool("replace", false, "Replace the intention between the two services, if there is one")
	description := flags.String("description", "", "A `text` to keep with the intention")
	meta := mapFlag(flags, "meta", "Metadata to keep with the intention")
	return func(c *call) error {
		template := api.Intention{Action: api.IntentionActionAllow, Description: *description, Meta: meta}
		if *deny {
			template.Action = api.IntentionActionDeny
		}
		var intentions []*api.Intention
		var err error
		switch {
		case *allow && *deny:
			return usageErrorf("Only one of -allow and -deny may be given")
		case *fromFiles && (*allow || *deny || *description != "" || len(meta) > 0):
			return usageErrorf("With -file, the action, description and metadata come from the files")
		case *fromFiles:
			intentions, err = intentionsInFiles(c)
		default:
			intentions, err = intentionInArguments(c, template)
		}
		if err != nil {
			return err
		}
		for _, each := range intentions {
			if err := createIntention(c, each, *replace); err != nil {
				return fmt.Errorf("Error creating intention %q: %w", describeIntention(each), err)
			}
			c.sayf("Created: %s", describeIntention(each))
		}
		return nil
	}
}

func intentionInArguments(c *call, i api.Intention) ([]*api.Intention, error) {
	if len(c.args) != 2 {
		return nil, usageErrorf("Expected a source and a destination, and any options before them")
	}
	source, err := intention.ParseSource(c.arg(0))
	if err != nil {
		return nil, err
	}
	i.SourceName, i.SourcePeer = source.Name, source.Peer
	i.DestinationName, err = intention.ParseDestination(c.arg(1))
	return []*api.Intention{&i}, err
}

// intentionsInFiles reads every file before anything is written.
func intentionsInFiles(c *call) (intentions []*api.Intention, _ error) {
	for _, file := range c.args {
		from := "@" + file
		if file == "-" {
			from = file
		}
		data, err := c.data(from)
		if err != nil {
			return nil, err
		}
		read := new(api.Intention)
		if err := loose.JSON(bytes.TrimPrefix(data, []byte("\uFEFF")), read); err != nil {
			return nil, fmt.Errorf("Error reading %s: %w", file, err)
		}
		intentions = append(intentions, read)
	}
	return intentions, nil
}

func createIntention(c *call, i *api.Intention, replace bool) (err error) {
	if replace {
		_, err = c.client.Connect().IntentionUpsert(i, nil)
	} else {
		_, _, err = c.client.Connect().IntentionCreate(i, nil) //nolint:staticcheck // the only call that refuses to overwrite
	}
	return err
}
