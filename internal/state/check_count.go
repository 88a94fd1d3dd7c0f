package state

// CheckCount returns how many checks a service has, or with "" the node itself.
func (s *Snapshot) CheckCount(nodeKey, serviceID string) int {
	return len(s.checksOf(nodeKey, serviceID))
}
