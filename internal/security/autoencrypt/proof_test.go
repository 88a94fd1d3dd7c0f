package autoencrypt

import (
	"errors"
	"testing"

	"muster/internal/model"
	"muster/internal/op"
)

func TestWhoGetsACertificateWithoutAToken(t *testing.T) {
	primary, next, csr := []byte("primary"), []byte("next"), []byte("request")
	ring := [][]byte{primary, next}
	member := func(name, version string, status model.MemberStatus, server *model.ServerInfo) []model.Member {
		return []model.Member{{Name: name, Version: version, Status: status, Server: server}}
	}
	for name, test := range map[string]struct {
		proof   []byte
		keys    [][]byte
		members []model.Member
		want    bool
	}{
		"the primary key":            {prove(primary, csr), ring, nil, true},
		"a key being rotated in":     {prove(next, csr), ring, nil, true},
		"another key":                {prove([]byte("guess"), csr), ring, nil, false},
		"another request's proof":    {prove(primary, []byte("other")), ring, nil, false},
		"a member's name alone":      {nil, ring, member("web", "0.2.0", model.MemberAlive, nil), false},
		"gossip is not encrypted":    {nil, nil, nil, true},
		"a client of 0.1":            {nil, ring, member("web", "0.1.0", model.MemberAlive, nil), true},
		"one that has failed":        {nil, ring, member("web", "0.1.0", model.MemberFailed, nil), false},
		"some other client of 0.1":   {nil, ring, member("db", "0.1.0", model.MemberAlive, nil), false},
		"a server of 0.1 is running": {nil, ring, member("s1", "0.1.0", model.MemberAlive, &model.ServerInfo{}), true},
	} {
		err := CheckProof(op.CertificateRequest{Node: "web", CSR: csr, Proof: test.proof}, test.keys, test.members)
		if (err == nil) != test.want || err != nil && !errors.Is(err, model.ErrDenied) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
