package server

import (
	"context"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/audit"
	"muster/internal/security/ca"
	"muster/internal/server/authority"
)

// ServeAuthority gives the server the actions of the mesh's authority.
func (s *Server) ServeAuthority(a *authority.Authority) {
	Handle(s, op.SetCAConfig, func(ctx context.Context, _ *Call, q op.CAConfigChange) (op.None, error) {
		return op.None{}, a.SetConfig(ctx, q)
	})
	Handle(s, op.TrustConsul, func(ctx context.Context, _ *Call, q op.ConsulTrust) (op.None, error) {
		return op.None{}, a.TrustConsul(ctx, q)
	})
	Handle(s, op.CAHealth, func(context.Context, *Call, op.None) (model.CAStatus, error) { return a.Status(), nil })
	Handle(s, op.SignIntermediate, func(ctx context.Context, _ *Call, csr []byte) (op.Certificate, error) {
		return a.SignIntermediate(ctx, csr)
	})
	Handle(s, op.SignLeaf, func(ctx context.Context, call *Call, q op.LeafRequest) (op.Certificate, error) {
		q.Accessor = call.Rights.Accessor()
		cert, err := a.SignService(ctx, q)
		if err == nil {
			s.auditLeaf(call, q.Service, cert)
		}
		return cert, err
	})
}

// auditLeaf records who was given which certificate, whichever agent asked.
func (s *Server) auditLeaf(call *Call, service string, cert op.Certificate) {
	if s.Audit == nil {
		return
	}
	params := map[string]string{"service": service}
	if chain, err := ca.ParseCerts(cert.PEM); err == nil {
		params["serial"] = ca.ColonHex(chain[0].SerialNumber.Bytes())
	}
	s.Audit.Record(audit.Event{
		Type:     audit.RPC,
		Auth:     audit.Auth{AccessorID: call.Rights.Accessor()},
		Request:  audit.Request{Operation: call.Op, RemoteAddr: call.From, Params: params},
		Response: audit.Response{Status: "ok"},
	})
}

// ServeCertificates has the authority issue client agents' certificates. A caller that
// shows no ACL token must pass checkProof.
func (s *Server) ServeCertificates(a *authority.Authority, checkProof func(op.CertificateRequest) error) {
	Handle(s, op.SignCertificate, func(ctx context.Context, call *Call, q op.CertificateRequest) (none op.Certificate, _ error) {
		if call.Rights.Accessor() == "" || call.Rights.Anonymous() {
			if err := checkProof(q); err != nil {
				return none, err
			}
		}
		return a.SignAgent(ctx, q)
	})
}
