package state

import (
	"time"

	"muster/internal/model"
)

// These tables hold the interim authority. It issues agents' certificates, and no others,
// until the mesh's authority is set up. Release 0.1.0 has only this one.
var (
	caRoots = newTable[*model.CARoot]("ca.roots")
	// Keys have a table of their own so that no read of the roots can leak one.
	caKeys = newTable[string]("ca.keys")
)

// CARootsTopic is the topic of the authority's roots.
func CARootsTopic() Topic { return Topic{"ca.roots", ""} }

// CARoots returns the interim authority's roots, which the mesh never trusts.
func (s *Snapshot) CARoots() []*model.CARoot { return caRoots.values(s, "") }

// ActiveCARoot returns the root that signs and its private key in PEM, or nil.
func (s *Snapshot) ActiveCARoot() (root *model.CARoot, key string) {
	for _, root := range s.CARoots() {
		if root.Active {
			return root, caKeys.get(s, root.ID)
		}
	}
	return nil, ""
}

// CARootChange makes a new root the one that signs.
type CARootChange struct {
	Root     model.CARoot
	Key      string
	Replaces string    // the ID of the root that is expected to be active, if any
	Now      time.Time // roots that have expired by then are dropped
}

// ActivateCARoot reports false if another root than the one expected is active.
// The old root stays trusted, but its key is destroyed.
var ActivateCARoot = command("ca.activate", func(tx *Mutation, change CARootChange) (bool, error) {
	active := ""
	if root, _ := tx.ActiveCARoot(); root != nil {
		active = root.ID
	}
	if active != change.Replaces {
		return false, nil
	}
	for _, old := range tx.CARoots() {
		caKeys.delete(tx, old.ID)
		if old.NotAfter.Before(change.Now) {
			caRoots.delete(tx, old.ID)
		} else if old.Active {
			retired := *old
			retired.Active, retired.Indexes = false, tx.stamp(old.Indexes)
			caRoots.put(tx, old.ID, &retired)
		}
	}
	root := change.Root
	root.Active, root.Indexes = true, tx.stamp(model.Indexes{})
	caRoots.put(tx, root.ID, &root)
	caKeys.put(tx, root.ID, change.Key)
	tx.touch(CARootsTopic())
	return true, nil
})
