package authmethod

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/go-jose/go-jose/v4"
)

// serviceNameAnnotation on a service account replaces its name for binding rules.
const serviceNameAnnotation = "consul.hashicorp.com/service-name"

type kubernetesConfig struct {
	Host              string // a URL, or a host with or without a port
	CACert            string
	ServiceAccountJWT string // of the account that reviews tokens
}

// kubernetes has the API server check each service account's token.
type kubernetes struct {
	client   *http.Client
	base     string
	reviewer string
}

func newKubernetes(config kubernetesConfig) (*kubernetes, error) {
	k := &kubernetes{base: strings.TrimSuffix(config.Host, "/"), reviewer: strings.TrimSpace(config.ServiceAccountJWT)}
	if k.base == "" || k.reviewer == "" {
		return nil, errors.New("Host and ServiceAccountJWT are required")
	}
	if !strings.Contains(k.base, "://") {
		k.base = "https://" + k.base
	}
	if strings.ContainsFunc(k.reviewer, unicode.IsSpace) { // the rest is for Kubernetes to judge
		return nil, errors.New("ServiceAccountJWT is not a JWT: it has a space or a line break")
	}
	var err error
	k.client, err = newClient("CACert", config.CACert)
	return k, cmp.Or(err, checkURL("Host", k.base))
}

type reviewStatus struct {
	Authenticated bool
	Error         string
	User          struct{ Username, UID string }
}

func (k *kubernetes) review(ctx context.Context, token string) (status reviewStatus, _ error) {
	body, _ := json.Marshal(map[string]any{ // only strings
		"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": map[string]string{"token": token},
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, k.base+"/apis/authentication.k8s.io/v1/tokenreviews", bytes.NewReader(body))
	if err != nil {
		return status, err
	}
	request.Header.Set("Authorization", "Bearer "+k.reviewer)
	request.Header.Set("Content-Type", "application/json")
	answer, err := exchange(k.client, request)
	if err == nil {
		err = json.Unmarshal(answer, &struct{ Status *reviewStatus }{&status})
	}
	// A bad token is reported in the answer, so a refusal here is of ServiceAccountJWT.
	return status, providerFault(err)
}

// Authenticate implements authenticator.
func (k *kubernetes) Authenticate(ctx context.Context, token string) (*Identity, error) {
	// What cannot be a service account's token is not worth a request.
	if _, err := jose.ParseSignedCompact(token, Algorithms); err != nil {
		return nil, errors.New("the bearer token is not a signed JWT")
	}
	status, err := k.review(ctx, token)
	if err != nil {
		return nil, err
	}
	if !status.Authenticated {
		return nil, fmt.Errorf("Kubernetes does not accept the token: %.300q", status.Error)
	}
	account, isAccount := strings.CutPrefix(status.User.Username, "system:serviceaccount:")
	namespace, name, _ := strings.Cut(account, ":")
	if !isAccount || namespace == "" || name == "" {
		return nil, fmt.Errorf("the token is of the user %.200q, who is not a service account", status.User.Username)
	}
	annotated, err := k.serviceName(ctx, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the service account: %w", err)
	}
	identity := &Identity{claims: UnverifiedClaims(token)}
	identity.ServiceAccount.Namespace, identity.ServiceAccount.UID = namespace, status.User.UID
	identity.ServiceAccount.Name = cmp.Or(annotated, name)
	return identity, nil
}

// serviceName returns an account's serviceNameAnnotation, if it has one.
func (k *kubernetes) serviceName(ctx context.Context, namespace, name string) (string, error) {
	address := k.base + "/api/v1/namespaces/" + url.PathEscape(namespace) + "/serviceaccounts/" + url.PathEscape(name)
	answer, err := get(ctx, k.client, address, k.reviewer)
	if err != nil {
		return "", err
	}
	var account struct {
		Metadata struct{ Annotations map[string]string }
	}
	err = json.Unmarshal(answer, &account)
	return account.Metadata.Annotations[serviceNameAnnotation], err
}

// Probe implements authenticator. It has the reviewer review its own token.
func (k *kubernetes) Probe(ctx context.Context) error {
	_, err := k.review(ctx, k.reviewer)
	return err
}
