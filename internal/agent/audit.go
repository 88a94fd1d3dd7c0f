package agent

import (
	"fmt"

	"muster/internal/lib/logging"
	"muster/internal/security/audit"
)

func (a *Agent) openAudit() error {
	if !a.cfg.Audit.Enabled {
		return nil
	}
	a.audit = &audit.Log{Logger: a.named("audit")}
	a.closeOnStop("the audit log", a.audit)
	for name, sink := range a.cfg.Audit.Sinks {
		file, err := logging.OpenFile(logging.FileOptions(sink))
		if err != nil {
			return fmt.Errorf("audit.sink %q: %w", name, err)
		}
		a.audit.AddSink(name, file)
	}
	return nil
}
