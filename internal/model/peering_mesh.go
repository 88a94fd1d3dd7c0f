package model

// MeshExport is what a peer's proxies need to call an exported service.
type MeshExport struct {
	SNI        string   // by which the exporter's mesh gateways know it
	Identities []string // the SPIFFE IDs that may answer for it
	Protocol   string
	Status     Status // the best among the instances that take its mesh traffic
}

const maxMeshExportBytes = 32 << 10

// Size returns about how many bytes it takes. It may be nil.
func (m *MeshExport) Size() int {
	if m == nil {
		return 0
	}
	size := len(m.SNI) + len(m.Protocol) + len(m.Status)
	for _, identity := range m.Identities {
		size += entryOverhead + len(identity)
	}
	return size
}

// Validate returns ErrInvalid unless a peer may store it. It may be nil.
func (m *MeshExport) Validate() error {
	if m == nil {
		return nil
	}
	if size := m.Size(); size > maxMeshExportBytes {
		return ErrInvalid.Errorf("a service's mesh settings of %d bytes are over the limit of %d", size, maxMeshExportBytes)
	}
	return m.Status.Validate()
}
