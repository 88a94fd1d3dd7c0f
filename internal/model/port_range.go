package model

// PortRange is the ports from Min to Max. It is empty if Min is not positive.
type PortRange struct{ Min, Max int }

// Contains reports whether the port is in the range.
func (r PortRange) Contains(port int) bool { return r.Min > 0 && r.Min <= port && port <= r.Max }
