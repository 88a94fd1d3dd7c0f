package authmethod

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/security/authmethod/authtest"
)

func TestKubernetesLogin(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	token := func(subject string) string { return issuer.Sign(object{"sub": subject}) }
	web, named, person := token("web"), token("named"), token("person")
	config := authtest.Kubernetes{
		Reviewer: token("reviewer"), ServiceNames: map[string]string{"named": "billing"},
		Users: map[string]string{web: "system:serviceaccount:shop:web", named: "system:serviceaccount:shop:named", person: "shop:web"},
	}.Start(t)
	config["Host"] = strings.TrimPrefix(config["Host"].(string), "https://")
	m := method(t, model.AuthKubernetes, config)
	require.NoError(t, m.Probe(t.Context()))

	for bearer, name := range map[string]string{web: "web", named: "billing"} {
		identity, err := m.Inspect(t.Context(), bearer)
		require.NoError(t, err)
		require.Equal(t, map[string]string{"serviceaccount.namespace": "shop", "serviceaccount.name": name, "serviceaccount.uid": "uid-1"}, identity.Variables())
	}
	for bearer, want := range map[string]string{person: "not a service account", token("x"): "does not accept", "": "not a signed JWT"} {
		_, err := m.Inspect(t.Context(), bearer)
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, ErrProvider)
	}

	config["ServiceAccountJWT"] = web
	require.ErrorContains(t, method(t, model.AuthKubernetes, config).Probe(t.Context()), "401")
	config["CACert"] = ""
	require.ErrorContains(t, method(t, model.AuthKubernetes, config).Probe(t.Context()), "certificate")
}
