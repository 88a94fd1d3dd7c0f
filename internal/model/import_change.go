package model

// ImportChangesRequest asks how some records of a kind stand with the importer.
type ImportChangesRequest struct {
	Kind ImportKind // keys or nodes
	// Since asks for those that changed after an index, and if it is 0 for all.
	Since *uint64
	IDs   []string // asks for these too
}

// ImportChanges is the answer to an ImportChangesRequest.
type ImportChanges struct {
	Index uint64 // the next Since
	// All says that every record is listed, so any other is gone.
	All      bool
	Statuses map[string]ImportStatus
	Claimed  []ImportRecord // those of them that are Muster's own
}

// An ImportBase says which versions of a record, one on each side, are in step.
// A side has changed once it has any other.
type ImportBase struct {
	ImportRef
	Digest  string // of Consul's; empty if Consul has none, which forgets the record
	Version uint64 // of Muster's
}

// IsOnlyManagement reports whether a token has the global-management policy, and no other
// policy or role, whose deny rules would outweigh it.
func (t *Token) IsOnlyManagement() bool {
	return len(t.Policies) == 1 && len(t.Roles) == 0 && HasLink(t.Policies, ManagementPolicyID)
}
