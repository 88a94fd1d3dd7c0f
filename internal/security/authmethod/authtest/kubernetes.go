package authtest

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"
)

// Kubernetes is a stand-in for an API server's TokenReview and service accounts.
type Kubernetes struct {
	// Users are the names of those who bear each token.
	Users map[string]string
	// ServiceNames are the values of Consul's annotation, by the account's name.
	ServiceNames map[string]string
	// Reviewer is the token that may ask.
	Reviewer string
}

// Start serves until the test ends, and returns the Config of an auth method for it.
func (k Kubernetes) Start(t testing.TB) map[string]any {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /apis/authentication.k8s.io/v1/tokenreviews", func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Spec struct{ Token string } }
		_ = json.NewDecoder(r.Body).Decode(&review) // no user has the empty token
		user, known := k.Users[review.Spec.Token]
		writeJSON(w, map[string]any{
			"kind": "TokenReview", "apiVersion": "authentication.k8s.io/v1",
			"status": map[string]any{"authenticated": known, "user": map[string]string{"username": user, "uid": "uid-1"}},
		})
	})
	routes.HandleFunc("GET /api/v1/namespaces/{namespace}/serviceaccounts/{name}", func(w http.ResponseWriter, r *http.Request) {
		annotations := map[string]string{}
		if name := k.ServiceNames[r.PathValue("name")]; name != "" {
			annotations["consul.hashicorp.com/service-name"] = name
		}
		writeJSON(w, map[string]any{"kind": "ServiceAccount", "apiVersion": "v1", "metadata": map[string]any{"annotations": annotations}})
	})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+k.Reviewer {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return map[string]any{"Host": server.URL, "CACert": string(authority), "ServiceAccountJWT": k.Reviewer}
}
