package config

import "muster/internal/mesh/entry"

// addEntries only warns of a bad entry, since release 0.1 started with anything here.
func (d *draft) addEntries(value any) error {
	for i, item := range items(value) {
		parsed, err := entry.FromTree(item)
		var record *entry.Record
		if err == nil {
			record, err = entry.NewRecord(parsed)
		}
		if err != nil {
			d.warnf("%s: config_entries.bootstrap[%d] will not be written: %v", d.source, i, err)
			continue
		}
		for _, warning := range parsed.Warnings() {
			d.warnf("%s: config_entries.bootstrap: %s: %s", d.source, record.Key(), warning)
		}
		d.BootstrapEntries = append(d.BootstrapEntries, record)
	}
	return nil
}
