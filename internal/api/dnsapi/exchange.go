package dnsapi

import (
	"net/netip"

	"github.com/miekg/dns"

	"muster/internal/model"
)

// A Caller is who sent a query, and how.
type Caller struct {
	Addr netip.Addr
	TCP  bool
	// Token, if it is not nil, is used in place of the agent's.
	Token *string
}

// Exchange answers a query that did not come over the DNS port.
func (s *Server) Exchange(packet []byte, caller Caller) ([]byte, error) {
	if len(packet) > maxQuerySize {
		return nil, model.ErrTooLarge.Errorf("a DNS query of %d bytes is over the limit of %d", len(packet), maxQuerySize)
	}
	query := new(dns.Msg)
	if err := query.Unpack(packet); err != nil {
		return nil, model.ErrInvalid.Errorf("cannot read the DNS query: %w", err)
	}
	if query.Response {
		return nil, model.ErrInvalid.Errorf("the DNS message is a reply, not a query")
	}
	return s.answer(query, caller, newScratch()), nil
}
