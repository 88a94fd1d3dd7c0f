package model

// Failing reports whether the latest attempt to copy from the primary datacenter failed.
// Times are in whole seconds, and a retry comes at least a second after a failure.
func (s ReplicationStatus) Failing() bool {
	return s.Running && !s.LastError.IsZero() && !s.LastError.Before(s.LastSuccess)
}

// Following reports whether the primary datacenter's changes are arriving.
func (s ReplicationStatus) Following() bool {
	return s.Running && !s.LastSuccess.IsZero() && !s.Failing()
}
