package httpapi

import (
	"reflect"

	"muster/internal/lib/loose"
	"muster/internal/model"
)

// extraFields are what clients send, or send back from a read, and Muster has no
// use for. Any other unknown field is refused.
var extraFields = loose.Extras{
	// The token counts only in a header or parameter, where these clients put it too.
	reflect.TypeFor[catalogRegistration]():   {Ignored: []string{"Token", "WriteRequest", "CreateIndex", "ModifyIndex"}},
	reflect.TypeFor[catalogDeregistration](): {Ignored: []string{"Token", "WriteRequest", "Address"}},
	reflect.TypeFor[agentService](): {
		Ignored: []string{"ContentHash", "Datacenter", "LocallyRegisteredAsSidecar"}, WhenEmpty: []string{"ProxyDestination", "AI"},
	},
	reflect.TypeFor[catalogCheck](): {Ignored: []string{"ServiceName", "ServiceTags", "ExposedPort", "CreateIndex"}},
	// Consul takes anything here, and only external monitors read it.
	reflect.TypeFor[catalogProbe](): {Ignored: []string{"*"}},

	reflect.TypeFor[model.ServiceDefinition](): {Ignored: []string{"ContentHash"}, WhenEmpty: []string{"ProxyDestination", "AI"}},
	reflect.TypeFor[model.SidecarDefinition](): {WhenEmpty: []string{"ProxyDestination", "AI"}},
	reflect.TypeFor[model.ConnectDefinition](): {WhenEmpty: []string{"Proxy"}},
	reflect.TypeFor[model.ConnectConfig]():     {WhenEmpty: []string{"SidecarService", "Proxy"}},
	reflect.TypeFor[model.ProxyConfig]():       {WhenEmpty: []string{"LocalServicePorts", "MutualTLSMode"}},
	reflect.TypeFor[model.Upstream]():          {WhenEmpty: []string{"DestinationPort"}},
	reflect.TypeFor[model.CheckDefinition]():   {WhenEmpty: []string{"Script", "ServiceTags", "ProxyHTTP", "ProxyGRPC"}},

	// Consul takes anything here too, but with a misspelt TTL a session would never end.
	reflect.TypeFor[sessionRequest](): {Ignored: []string{"ID", "Token", "CreateIndex", "ModifyIndex"}, WhenEmpty: []string{"*"}},

	reflect.TypeFor[tokenRequest](): {
		Ignored: []string{
			"ExpandedPolicies", "ExpandedRoles", "NamespaceDefaultPolicyIDs", "NamespaceDefaultRoleIDs",
			"AgentACLDefaultPolicy", "AgentACLDownPolicy", "ResolvedByAgent",
		},
		WhenEmpty: []string{"AuthMethodNamespace", "Legacy"},
	},
	reflect.TypeFor[model.TemplatedPolicy](): {Ignored: []string{"TemplateID"}},

	reflect.TypeFor[model.ServiceQuery]():    {WhenEmpty: []string{"Peer"}},
	reflect.TypeFor[model.AutopilotConfig](): {Ignored: []string{"DisableUpgradeMigration", "CreateIndex", "ModifyIndex"}},
}

// decode fills out from the JSON body. An empty body leaves it as it is.
func (r *request) decode(out any) error { return r.decodeWithin(maxBodySize, out) }

func (r *request) decodeWithin(limit int64, out any) error {
	data, err := r.readBody(limit)
	if err != nil || len(data) == 0 {
		return err
	}
	if err := extraFields.JSON(data, out); err != nil {
		return model.ErrInvalid.Errorf("Request decode failed: %w", err)
	}
	if scoped, ok := out.(interface{ validateScope() error }); ok {
		return scoped.validateScope()
	}
	return nil
}

// bodyScope is the part of a body that would place a record outside the one
// namespace and partition that Muster has. decode checks it at the top of a body.
type bodyScope struct {
	Namespace string
	Partition string
	PeerName  string
}

func (s bodyScope) validateScope() error {
	switch {
	case s.Namespace != "" && s.Namespace != "default":
		return unsupported("namespaces (the field Namespace)")
	case s.Partition != "" && s.Partition != "default":
		return unsupported("admin partitions (the field Partition)")
	case s.PeerName != "":
		return unsupported("cluster peering (the field PeerName)")
	}
	return nil
}
