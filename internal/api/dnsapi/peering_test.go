package dnsapi

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestAPeersAddressesNeverLeadIntoTheLocalDomain(t *testing.T) {
	const local = "DB.service.consul."
	at := func(node, service, wan string) model.Instance {
		instance := model.PeerInstance{NodeAddress: node, Address: service, TaggedAddresses: map[string]model.ServiceAddress{"wan": {Address: wan}}}
		return instance.Instance(model.Indexes{})
	}
	r := &request{settings: &settings{zones: []string{"consul."}}}
	outside := []model.Instance{at(local, "db.example", ""), at("192.0.2.1", "", "db.example")}
	require.Equal(t, outside, r.outsideZones(outside))
	require.Empty(t, r.outsideZones([]model.Instance{at(local, "", ""), at("", local, ""), at("", "192.0.2.1", local)}))
}
