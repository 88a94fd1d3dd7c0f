package xds

import (
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tls "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"muster/internal/mesh/plan"
)

// certificateProvider is what the bootstrap file calls the service's certificate and the mesh's roots.
const certificateProvider = "muster"

// clientTLS accepts only a server that has one of the target's identities. There must be at least one.
func clientTLS(settings *plan.ClientTLS) *core.TransportSocket {
	var names []*matcher.StringMatcher
	for _, identity := range settings.Identities {
		names = append(names, stringMatcher(plan.TextMatch{Is: plan.Exact, Text: identity}))
	}
	return tlsSocket(&tls.UpstreamTlsContext{CommonTlsContext: mutualTLS(names), Sni: settings.SNI})
}

// serverTLS accepts any certificate that leads to a root. The access filter looks at its name.
func serverTLS() *core.TransportSocket {
	return tlsSocket(&tls.DownstreamTlsContext{CommonTlsContext: mutualTLS(nil), RequireClientCertificate: wrapperspb.Bool(true)})
}

func mutualTLS(peerNames []*matcher.StringMatcher) *tls.CommonTlsContext {
	files := &tls.CertificateProviderPluginInstance{InstanceName: certificateProvider}
	return &tls.CommonTlsContext{
		TlsCertificateProviderInstance: files,
		ValidationContextType: &tls.CommonTlsContext_ValidationContext{ValidationContext: &tls.CertificateValidationContext{
			CaCertificateProviderInstance: files,
			MatchSubjectAltNames:          peerNames, //nolint:staticcheck // gRPC reads only this older field
		}},
	}
}

// narrows reports whether options choose any versions or ciphers, which gRPC refuses to be told.
func narrows(options plan.TLSOptions) bool {
	return options.MinVersion != 0 || options.MaxVersion != 0 || len(options.CipherSuites) > 0
}

func tlsSocket(context proto.Message) *core.TransportSocket {
	return &core.TransportSocket{Name: "envoy.transport_sockets.tls", ConfigType: &core.TransportSocket_TypedConfig{TypedConfig: pack(context)}}
}
