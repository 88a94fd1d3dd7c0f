package cli

import (
	"bufio"
	"encoding/json"
)

var _ = register(command{
	name:     "snapshot decode",
	args:     "FILE",
	synopsis: "Print an archive's records as lines of JSON",
	help: "Each line has a Type and its Data. The output holds every secret. For an archive of\n" +
		"Consul's, it is what a restore would keep, and what that would skip goes to standard error.",
	setup: noFlags(snapshotDecode),
})

func snapshotDecode(c *call) error {
	archive, err := loadArchive(c.arg(0))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(c.stdout)
	lines := json.NewEncoder(out)
	for record := range archive.Records {
		if err := lines.Encode(record); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	notes := c.terminal
	notes.stdout = c.stderr
	notes.printOmissions(archive.Omitted)
	return nil
}
