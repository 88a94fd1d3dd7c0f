package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"muster/internal/node/identity"
)

func (a *Agent) openIdentity() error {
	imported, err := a.readConsulState()
	if err != nil {
		return err
	}
	opts := identity.Options{DataDir: a.dataPath(), NodeID: a.cfg.Node.ID, HostNodeID: a.cfg.Node.HostID, Logger: a.logger}
	if imported != nil && opts.NodeID == "" {
		opts.NodeID = imported.NodeID
	}
	if a.identity, err = identity.Open(opts); err != nil {
		return err
	}
	a.closeOnStop("the data directory", a.identity)
	if imported == nil {
		return nil
	}
	return a.importConsulState(*imported)
}

// dataPath returns a path in the data directory, or "" for an agent that keeps
// everything in memory.
func (a *Agent) dataPath(names ...string) string {
	if a.cfg.Dev {
		return ""
	}
	return filepath.Join(a.cfg.DataDir, filepath.Join(names...))
}

func (a *Agent) writePIDFile() error {
	path := a.cfg.PIDFile
	if path == "" {
		return nil
	}
	if err := os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		return fmt.Errorf("pid_file: %w", err)
	}
	a.onStop(func() { os.Remove(path) })
	return nil
}
