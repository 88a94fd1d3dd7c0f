package httpapi

import (
	"strings"

	"muster/internal/model"
	"muster/internal/op"
)

// nodeID returns the ID that a path gives in place of a node's name, or "" if it gives
// a name. A read by ID follows the node through renames, and to its deletion.
//
// A name may look like an ID. If no node has either, the one that was in use more
// lately is taken, so that a watcher's index does not fall when its node is deleted.
func (r *request) nodeID(given string) string {
	if !model.IsUUID(given) {
		return ""
	}
	id := strings.ToLower(given)
	byID, err := lookUp(r, op.NodeDetail, op.NodeRef{ID: id})
	if err != nil || byID.Value.Node != nil {
		return id // the read that follows reports any failure
	}
	byName, err := lookUp(r, op.NodeDetail, op.NodeRef{Name: given})
	if err == nil && (byName.Value.Node != nil || byName.Version.Index >= byID.Version.Index) {
		return ""
	}
	return id
}
