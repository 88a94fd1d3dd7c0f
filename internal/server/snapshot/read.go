package snapshot

import (
	"io"

	"muster/internal/migrate/consul"
)

// Read serves the callers that do not use Load yet.
func Read(r io.Reader) (*Archive, error) { return Load(r, consul.ReadArchive) }
