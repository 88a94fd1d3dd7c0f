package entry

import (
	"cmp"

	"muster/internal/acl"
)

// TerminatingGateway lets the mesh reach services that have no proxy.
type TerminatingGateway struct {
	Header
	Services []LinkedService `json:",omitempty"`
}

// LinkedService is one such service, or * for all. Its files are on the gateway's machine.
type LinkedService struct {
	Name string `json:",omitempty"`
	Scope
	CAFile                 string `json:",omitempty"`
	CertFile               string `json:",omitempty"`
	KeyFile                string `json:",omitempty"`
	SNI                    string `json:",omitempty"`
	DisableAutoHostRewrite bool   `json:",omitempty"`
}

var _ = register[TerminatingGateway](spec{kind: KindTerminatingGateway, read: byName(acl.Service), write: byMesh})

func (e *TerminatingGateway) validate() error {
	names := seen{}
	return each("Services", e.Services, func(s LinkedService) error {
		if (s.CertFile != "" || s.KeyFile != "") && (s.CertFile == "" || s.KeyFile == "" || s.CAFile == "") {
			return invalid("", "needs all of CertFile, KeyFile and CAFile for mutual TLS")
		}
		return cmp.Or(checkNameOrWildcard(s.Name), names.add("Name", s.Name), checkOptionalName("SNI", s.SNI))
	})
}

// References implements Entry.
func (e *TerminatingGateway) References() (keys []Key) {
	for _, service := range e.Services {
		keys = append(keys, ServiceKey(service.Name))
	}
	return keys
}

// Warnings implements Entry.
func (e *TerminatingGateway) Warnings() []string {
	var w ignored
	for _, service := range e.Services {
		w.add(service.SNI != "" && service.CAFile == "", "SNI without CAFile")
	}
	return w
}
