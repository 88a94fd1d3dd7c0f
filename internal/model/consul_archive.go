package model

import "time"

// A ConsulArchive is the content of a file from `consul snapshot save`.
type ConsulArchive struct {
	Records []ImportRecord // each kind after those that it may refer to
	Omitted Omissions

	Version     int // of the archive's layout
	Index, Term uint64
	Created     time.Time
	Datacenter  string
	Release     string // of a server, if the catalog says
}
