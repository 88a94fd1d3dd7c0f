package entry

import (
	"cmp"
	"strings"
)

// FileSystemCertificate names the files of a certificate and its key, on the machine of an API gateway.
type FileSystemCertificate struct {
	Header
	Certificate string `json:",omitempty"`
	PrivateKey  string `json:",omitempty"`
}

var _ = register[FileSystemCertificate](spec{kind: KindFileSystemCertificate, read: byMesh, write: byMesh})

func (e *FileSystemCertificate) validate() error {
	// The usual error would quote the key.
	if strings.Contains(e.Certificate+e.PrivateKey, "-----BEGIN") {
		return invalid("Certificate", "and PrivateKey must be the paths of files; for PEM text, use the kind %s", KindInlineCertificate)
	}
	return cmp.Or(checkName("Certificate", e.Certificate), checkName("PrivateKey", e.PrivateKey))
}
