package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/hashicorp/consul/api"

	"muster/internal/mesh/entry"
)

var _ = register(
	command{name: "config", synopsis: "Manage the service mesh's configuration entries"},
	command{
		name:     "config write",
		args:     "FILE",
		synopsis: "Create or replace a configuration entry",
		help:     "The file holds one entry in HCL or JSON, with keys in CamelCase or snake_case. A FILE of - is standard input.",
		reach:    toServers,
		setup:    configWrite,
	},
	command{name: "config read", synopsis: "Print a configuration entry as JSON", reach: toServers, setup: configRead},
	command{name: "config list", synopsis: "List the names of the configuration entries of a kind", reach: toServers, setup: configList},
	command{name: "config delete", synopsis: "Delete a configuration entry", reach: toServers, setup: configDelete},
)

// entryCAS declares -cas and -modify-index. Its result gives the index, or nil without -cas.
func entryCAS(flags *flag.FlagSet, usage string) func(*call) (*uint64, error) {
	cas := flags.Bool("cas", false, usage)
	index := flags.Uint64("modify-index", 0, "The entry's ModifyIndex `number`, for -cas")
	return func(c *call) (*uint64, error) {
		switch {
		case *cas:
			return index, nil
		case c.given("modify-index"):
			return nil, usageErrorf("Cannot specify -modify-index without -cas")
		}
		return nil, nil
	}
}

func (c *call) readEntry(path string) (entry.Entry, error) {
	if path == "-" {
		return entry.Read(c.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return entry.Read(file)
}

// writtenEntry has the official client send an entry as it is. The client's own types
// would add and drop fields.
type writtenEntry struct {
	api.ConfigEntry
	entry entry.Entry
}

func (w writtenEntry) MarshalJSON() ([]byte, error) { return json.Marshal(w.entry) }

func configWrite(flags *flag.FlagSet) action {
	casIndex := entryCAS(flags, "Write only if the entry is at -modify-index, or with 0 only if it does not exist")
	return func(c *call) error {
		index, err := casIndex(c)
		if err != nil {
			return err
		}
		e, err := c.readEntry(c.arg(0))
		if err != nil {
			return fmt.Errorf("Failed to decode config entry input: %w", err)
		}
		name := string(e.Head().Kind) + "/" + e.Head().Name
		var written bool
		response, err := c.tapped(func() (err error) {
			if index == nil {
				written, _, err = c.client.ConfigEntries().Set(writtenEntry{entry: e}, nil)
			} else {
				written, _, err = c.client.ConfigEntries().CAS(writtenEntry{entry: e}, *index, nil)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("Error writing config entry %s: %w", name, err)
		}
		if !written {
			return fmt.Errorf("Config entry not updated: %s: its ModifyIndex is not the one given", name)
		}
		for _, warning := range response.header.Values(entry.WarningHeader) {
			c.warnf("Warning: %s", printable(warning))
		}
		c.sayf("Config entry written: %s", name)
		return nil
	}
}

func entryKindFlag(flags *flag.FlagSet) *string {
	return flags.String("kind", "", "The entry's `kind`, such as service-defaults")
}

func requireKindAndName(kind, name string) error {
	switch {
	case kind == "":
		return usageErrorf("Must specify the -kind parameter")
	case name == "":
		return usageErrorf("Must specify the -name parameter")
	}
	return nil
}

func configRead(flags *flag.FlagSet) action {
	kind, name := entryKindFlag(flags), flags.String("name", "", "The entry's `name`")
	return func(c *call) error {
		if err := requireKindAndName(*kind, *name); err != nil {
			return err
		}
		var stored json.RawMessage
		_, err := c.client.Raw().Query("/v1/config/"+*kind+"/"+*name, &stored, c.query())
		if err != nil {
			return fmt.Errorf("Error reading config entry %s/%s: %w", *kind, *name, err)
		}
		return c.printJSON(stored)
	}
}

func configList(flags *flag.FlagSet) action {
	kind, expression := entryKindFlag(flags), flags.String("filter", "", "List only the entries that match this `expression`")
	return func(c *call) error {
		if *kind == "" {
			return usageErrorf("Must specify the -kind parameter")
		}
		options := c.query()
		options.Filter = *expression
		var entries []struct{ Name string }
		if _, err := c.client.Raw().Query("/v1/config/"+*kind, &entries, options); err != nil {
			return fmt.Errorf("Error listing config entries for kind %q: %w", *kind, err)
		}
		for _, e := range entries {
			c.sayf("%s", printable(e.Name))
		}
		return nil
	}
}

func configDelete(flags *flag.FlagSet) action {
	kind, name := entryKindFlag(flags), flags.String("name", "", "The entry's `name`")
	path := flags.String("filename", "", "Take the kind and name from the entry in this `file`")
	casIndex := entryCAS(flags, "Delete only if the entry is at -modify-index")
	return func(c *call) error {
		index, err := casIndex(c)
		switch {
		case err != nil:
			return err
		case index != nil && *index == 0:
			return usageErrorf("Must specify a -modify-index greater than 0 with -cas")
		case *path != "" && (*kind != "" || *name != ""):
			return usageErrorf("Give -filename, or -kind and -name, not both")
		case *path != "":
			e, err := c.readEntry(*path)
			if err != nil {
				return fmt.Errorf("Failed to decode config entry input: %w", err)
			}
			*kind, *name = string(e.Head().Kind), e.Head().Name
		}
		if err := requireKindAndName(*kind, *name); err != nil {
			return err
		}
		return c.deleteEntry(*kind, *name, index)
	}
}

func (c *call) deleteEntry(kind, name string, index *uint64) (err error) {
	deleted := true
	if index == nil {
		_, err = c.client.ConfigEntries().Delete(kind, name, nil)
	} else {
		deleted, _, err = c.client.ConfigEntries().DeleteCAS(kind, name, *index, nil)
	}
	if err != nil {
		return fmt.Errorf("Error deleting config entry %s/%s: %w", kind, name, err)
	}
	if !deleted {
		return fmt.Errorf("Config entry not deleted: %s/%s: its ModifyIndex is not the one given", kind, name)
	}
	c.sayf("Config entry deleted: %s/%s", kind, name)
	return nil
}
