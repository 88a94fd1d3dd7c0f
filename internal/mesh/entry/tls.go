package entry

import (
	"cmp"
	"crypto/tls"
	"slices"
)

// tlsVersions has zero for the default. Muster never goes below TLS 1.2.
var tlsVersions = map[string]uint16{
	"": 0, "TLS_AUTO": 0,
	"TLSv1_0": tls.VersionTLS10, "TLSv1_1": tls.VersionTLS11, "TLSv1_2": tls.VersionTLS12, "TLSv1_3": tls.VersionTLS13,
}

// cipherSuites are those that Consul lets an entry name. The list is Muster's own, so that
// a new Go does not change which entries are valid.
var cipherSuites = map[string]uint16{
	"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256":       tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
	"TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384":       tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
	"TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256": tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
	"TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA":          tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA,
	"TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA":          tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA,
	"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256":         tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	"TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384":         tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	"TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256":   tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
	"TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA":            tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA,
	"TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA":            tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA,
	"TLS_RSA_WITH_AES_128_GCM_SHA256":               tls.TLS_RSA_WITH_AES_128_GCM_SHA256,
	"TLS_RSA_WITH_AES_256_GCM_SHA384":               tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
	"TLS_RSA_WITH_AES_128_CBC_SHA":                  tls.TLS_RSA_WITH_AES_128_CBC_SHA,
	"TLS_RSA_WITH_AES_256_CBC_SHA":                  tls.TLS_RSA_WITH_AES_256_CBC_SHA,
}

// TLSVersion returns crypto/tls's number for a version in a valid entry, or 0 for the default.
func TLSVersion(name string) uint16 { return tlsVersions[name] }

// CipherSuite returns crypto/tls's number for a suite in a valid entry.
func CipherSuite(name string) uint16 { return cipherSuites[name] }

// checkTLS validates the versions and suites of one side. Its fields' names start with prefix.
func checkTLS(prefix, lowest, highest string, suites []string) error {
	names := []string{"", "TLS_AUTO", "TLSv1_0", "TLSv1_1", "TLSv1_2", "TLSv1_3"}
	if err := cmp.Or(oneOf(prefix+"MinVersion", lowest, names...), oneOf(prefix+"MaxVersion", highest, names...)); err != nil {
		return err
	}
	switch low, high := TLSVersion(lowest), TLSVersion(highest); {
	case high != 0 && high < max(low, tls.VersionTLS12):
		return invalid(prefix+"MaxVersion", "must be at least TLSv1_2, and at least %sMinVersion", prefix)
	case low == tls.VersionTLS13 && len(suites) > 0:
		return invalid("CipherSuites", "apply only up to TLS 1.2, which %sMinVersion rules out", prefix)
	}
	return each("CipherSuites", suites, func(suite string) error {
		if CipherSuite(suite) == 0 {
			return invalid("", "%.100q is not a supported cipher suite, such as TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", suite)
		}
		return nil
	})
}

func (w *ignored) addOldTLS(lowest string) {
	w.add(slices.Contains([]string{"TLSv1_0", "TLSv1_1"}, lowest), "a minimum version below TLSv1_2")
}
