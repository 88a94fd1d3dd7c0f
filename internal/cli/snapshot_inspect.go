package cli

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"muster/internal/migrate/consul"
	"muster/internal/model"
	"muster/internal/server/snapshot"
	"muster/internal/state"
)

var _ = register(command{
	name:     "snapshot inspect",
	args:     "FILE",
	synopsis: "Check an archive and show what it holds",
	help:     "For an archive of Consul's, it shows what a restore would keep and what it would skip.",
	setup:    snapshotInspect,
})

// inspection has the fields of Consul's -format=json, and some more.
type inspection struct {
	Meta struct {
		ID      string
		Size    int
		Version int
		snapshot.Header
	}
	Stats       []state.Usage
	StatsKV     []state.Usage `json:",omitempty"`
	TotalSize   int
	TotalSizeKV int             `json:",omitempty"`
	Omitted     model.Omissions `json:",omitzero"`
}

func snapshotInspect(flags *flag.FlagSet) action {
	format := formatFlag(flags)
	details := flags.Bool("kvdetails", false, "Also show how much space the keys take, by prefix")
	depth := flags.Uint("kvdepth", 2, "How many `levels` of a key make its prefix, or 0 for all; implies -kvdetails")
	filter := flags.String("kvfilter", "", "Count only the keys with this `prefix`; implies -kvdetails")
	return func(c *call) error {
		archive, err := loadArchive(c.arg(0))
		if err != nil {
			return err
		}
		report := inspection{Omitted: archive.Omitted}
		if report.Stats, err = archive.State.Usage(); err != nil {
			return err
		}
		report.TotalSize = rankUsage(report.Stats)
		if *details || c.given("kvdepth") || c.given("kvfilter") {
			report.StatsKV = usageByPrefix(archive.State.KeysUnder(*filter), *depth)
			report.TotalSizeKV = rankUsage(report.StatsKV)
		}
		meta := &report.Meta
		meta.ID = archive.ID()
		meta.Size, meta.Version, meta.Header = report.TotalSize, archive.Format, archive.Header
		if *format == "json" {
			return c.printJSON(report)
		}
		c.printInspection(report)
		return nil
	}
}

func loadArchive(path string) (*snapshot.Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("Error opening snapshot file: %w", err)
	}
	defer file.Close()
	archive, err := snapshot.Load(file, consul.ReadArchive)
	if err != nil {
		return nil, fmt.Errorf("Error reading snapshot: %w", err)
	}
	return archive, nil
}

func usageByPrefix(entries []*model.KVEntry, depth uint) []state.Usage {
	byPrefix := map[string]state.Usage{}
	for _, entry := range entries {
		prefix := entry.Key
		if levels := strings.Split(prefix, "/"); depth > 0 && uint(len(levels)) > depth {
			prefix = strings.Join(levels[:depth], "/")
		}
		old := byPrefix[prefix]
		byPrefix[prefix] = state.Usage{Name: prefix, Count: old.Count + 1, Sum: old.Sum + len(entry.Key) + len(entry.Value)}
	}
	return slices.Collect(maps.Values(byPrefix))
}

// rankUsage puts the largest first, and returns the total size.
func rankUsage(usage []state.Usage) (total int) {
	slices.SortFunc(usage, func(a, b state.Usage) int { return cmp.Or(b.Sum-a.Sum, strings.Compare(a.Name, b.Name)) })
	for _, u := range usage {
		total += u.Sum
	}
	return total
}

func (t terminal) printInspection(report inspection) {
	meta, facts := report.Meta, table{}
	facts.add("ID", meta.ID)
	facts.add("Size", meta.Size)
	facts.add("Index", meta.Index)
	facts.add("Term", meta.Term)
	facts.add("Version", meta.Version)
	facts.add("Created", meta.Created.Format(time.RFC3339))
	facts.add("Made by", meta.Program)
	facts.add("Datacenter", meta.Datacenter)
	t.printTable(facts)
	t.printUsage("Type", report.Stats, report.TotalSize)
	if len(report.StatsKV) > 0 {
		t.printUsage("Key Name", report.StatsKV, report.TotalSizeKV)
	}
	t.printOmissions(report.Omitted)
}

func (t terminal) printUsage(title string, usage []state.Usage, total int) {
	rows := table{{title, "Count", "Bytes"}}
	for _, u := range usage {
		rows.add(u.Name, u.Count, u.Sum)
	}
	rows.add("Total", "", total)
	t.sayf("")
	t.printTable(rows)
}
