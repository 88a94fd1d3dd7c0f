package cli

import (
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"muster/internal/lib/disk"
	"muster/internal/model"
	"muster/internal/server/snapshot"
)

var _ = register(
	command{name: "snapshot", synopsis: "Save, restore and inspect archives of the servers' whole state"},
	command{
		name:     "snapshot save",
		args:     "FILE",
		synopsis: "Save the servers' state to a file",
		help: "FILE is replaced only once the whole archive has arrived. It holds every secret,\n" +
			"so saving takes acl:write. With -stale it works without a leader.",
		reach: toServers,
		setup: snapshotSave,
	},
	command{
		name:     "snapshot restore",
		args:     "FILE",
		synopsis: "Replace the servers' state with an archive's",
		help:     "FILE was saved by Muster or by Consul. If it is cut or damaged, nothing changes.",
		reach:    toServers,
		setup:    noFlags(snapshotRestore),
	},
)

func snapshotSave(flags *flag.FlagSet) action {
	details := flags.String("append-filename", "", "Add these `details` to the file's name: any of version, dc, node and status, with commas")
	return func(c *call) error {
		path, err := c.detailedName(c.arg(0), *details)
		if err != nil {
			return err
		}
		ctx, stop := untilInterrupted() // so that no partial file is left behind
		defer stop()
		archive, meta, err := c.client.Snapshot().Save(c.query().WithContext(ctx))
		if err != nil {
			return fmt.Errorf("Error saving snapshot: %w", err)
		}
		defer archive.Close()
		if err := disk.Stream(path, func(w io.Writer) error { return snapshot.Verify(io.TeeReader(archive, w)) }); err != nil {
			return fmt.Errorf("Error saving snapshot: %w", err)
		}
		c.sayf("Saved and verified snapshot to index %d", meta.LastIndex)
		return nil
	}
}

// detailedName puts facts about the agent before a file's extension.
func (c *call) detailedName(path, details string) (string, error) {
	if details == "" {
		return path, nil
	}
	self, err := c.client.Agent().Self()
	if err != nil {
		return "", fmt.Errorf("Error querying agent: %w", err)
	}
	facts := map[string]any{
		"version": self["Config"]["Version"], "dc": self["Config"]["Datacenter"], "node": self["Config"]["NodeName"],
		"status": "follower",
	}
	if stats, _ := self["Stats"]["consul"].(map[string]any); stats["leader"] == "true" {
		facts["status"] = "leader"
	}
	if c.config.Datacenter != "" {
		facts["dc"] = c.config.Datacenter
	}
	extension := filepath.Ext(path)
	name := strings.TrimSuffix(path, extension)
	for detail := range strings.SplitSeq(details, ",") {
		fact, known := facts[strings.TrimSpace(detail)]
		if !known {
			return "", usageErrorf("-append-filename takes version, dc, node and status, not %q", detail)
		}
		name += "-" + url.PathEscape(fmt.Sprint(fact)) // a node's name may hold a slash
	}
	return name + extension, nil
}

func snapshotRestore(c *call) error {
	file, err := os.Open(c.arg(0))
	if err != nil {
		return fmt.Errorf("Error opening snapshot file: %w", err)
	}
	defer file.Close()
	var omitted model.Omissions
	if err := c.withReply(&omitted, func() error { return c.client.Snapshot().Restore(nil, file) }); err != nil {
		return fmt.Errorf("Error restoring snapshot: %w", err)
	}
	c.sayf("Restored snapshot")
	c.printOmissions(omitted)
	return nil
}
