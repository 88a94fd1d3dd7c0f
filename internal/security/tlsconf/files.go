package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// material is the certificate, key and authorities that were read for one port.
type material struct {
	cert        *tls.Certificate // nil if there is none
	certFile    string
	authorities []authority
	roots       *x509.CertPool // never nil, which would mean the system's
}

type authority struct {
	file string
	cert *x509.Certificate
}

func load(port Port) (m material, err error) {
	if port.CertFile != "" {
		m.certFile = port.CertFile
		if m.cert, err = readPair(port.CertFile, port.KeyFile); err != nil {
			return m, err
		}
	}
	if port.CAFile != "" {
		if err := m.trust("ca_file", port.CAFile, []string{port.CAFile}); err != nil {
			return m, err
		}
	}
	if port.CAPath != "" {
		files, err := listFiles(port.CAPath)
		if err != nil {
			return m, fmt.Errorf("ca_path: %w", err)
		}
		if err := m.trust("ca_path", port.CAPath, files); err != nil {
			return m, err
		}
	}
	m.roots = x509.NewCertPool()
	for _, authority := range m.authorities {
		m.roots.AddCert(authority.cert)
	}
	return m, nil
}

func readPair(certFile, keyFile string) (*tls.Certificate, error) {
	certPEM, err := readText(certFile)
	if err != nil {
		return nil, fmt.Errorf("cert_file: %w", err)
	}
	keyPEM, err := readText(keyFile)
	if err != nil {
		return nil, fmt.Errorf("key_file: %w", err)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("cert_file %s and key_file %s: %w", certFile, keyFile, err)
	}
	return &pair, nil
}

// trust adds the certificates in files, of which there must be at least one.
func (m *material) trust(key, setting string, files []string) error {
	before := len(m.authorities)
	for _, file := range files {
		data, err := readText(file)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" {
				continue
			}
			cert, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return fmt.Errorf("%s: %s: %w", key, file, err)
			}
			m.authorities = append(m.authorities, authority{file, cert})
		}
	}
	if len(m.authorities) == before {
		return fmt.Errorf("%s: %s holds no certificate in PEM", key, setting)
	}
	return nil
}

// listFiles returns the files directly in dir, and those that its links point to.
// As in Consul, dir may also be one file.
func listFiles(dir string) ([]string, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return []string{dir}, nil
	}
	entries, err := os.ReadDir(dir)
	var files []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files = append(files, path)
		}
	}
	return files, err
}

// readText drops a byte order mark, which would hide a file's first PEM block.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
