package state

import "muster/internal/mesh/entry"

func checkChain(entry.Source, string) error { return nil }
