package authmethod

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// fetchInterval is the least time between two fetches, whatever callers send.
	fetchInterval = 5 * time.Second
	// defaultKeyAge is how long keys are used without asking, and so how long a withdrawn key works.
	defaultKeyAge = 5 * time.Minute
	// outageGrace is how much longer they are used while the issuer does not answer.
	outageGrace = time.Hour
	// renewalWait is how long a renewal holds up callers who have keys to go on with.
	renewalWait = time.Second
)

// remoteKeys fetches keys when they are needed. All callers share one fetch.
type remoteKeys struct {
	fetch  func(context.Context) (*keySet, error)
	maxAge time.Duration

	mu       sync.Mutex
	set      *keySet
	fetched  time.Time // when set arrived
	err      error     // of the latest fetch
	began    time.Time // of the latest fetch
	ended    time.Time
	fetching chan struct{} // closed when the fetch ends; nil if none is under way
}

// RemoteJWKS returns the keys at a URL. They are cached for maxAge, or five minutes if
// that is zero, and fetched again at most every five seconds for a JWT that none fits.
func RemoteJWKS(client *http.Client, url string, maxAge time.Duration) Keys {
	return &remoteKeys{
		maxAge: cmp.Or(maxAge, defaultKeyAge),
		fetch:  func(ctx context.Context) (*keySet, error) { return fetchJWKS(ctx, client, url) },
	}
}

func fetchJWKS(ctx context.Context, client *http.Client, url string) (*keySet, error) {
	text, err := get(ctx, client, url, "")
	if err != nil {
		return nil, err
	}
	return parseJWKS(text)
}

// discovery is what an OIDC provider publishes about itself.
type discovery struct {
	Issuer      string `json:"issuer"`
	KeysURL     string `json:"jwks_uri"`
	AuthURL     string `json:"authorization_endpoint"`
	TokenURL    string `json:"token_endpoint"`
	UserInfoURL string `json:"userinfo_endpoint"`
}

// discoveredKeys returns the keys of the OIDC provider with an issuer URL.
func discoveredKeys(client *http.Client, issuer string) Keys {
	issuer = strings.TrimSuffix(issuer, "/")
	return &remoteKeys{maxAge: defaultKeyAge, fetch: func(ctx context.Context) (*keySet, error) {
		text, err := get(ctx, client, issuer+"/.well-known/openid-configuration", "")
		if err != nil {
			return nil, err
		}
		var provider discovery
		if err := json.Unmarshal(text, &provider); err != nil {
			return nil, fmt.Errorf("the discovery document is not valid JSON: %w", err)
		}
		if strings.TrimSuffix(provider.Issuer, "/") != issuer {
			return nil, fmt.Errorf("the discovery document is for the issuer %.300q, which is not OIDCDiscoveryURL", provider.Issuer)
		}
		set, err := fetchJWKS(ctx, client, provider.KeysURL)
		if err != nil {
			return nil, err
		}
		set.provider = provider
		return set, nil
	}}
}

func (r *remoteKeys) current(ctx context.Context, missed bool) (*keySet, error) {
	r.mu.Lock()
	age := time.Since(r.fetched)
	if r.set != nil && age < r.maxAge && !missed {
		defer r.mu.Unlock()
		return r.set, nil
	}
	if r.fetching == nil && time.Since(r.ended) >= fetchInterval {
		r.fetching, r.began = make(chan struct{}), time.Now()
		go r.renew()
	}
	fetching := r.fetching
	var giveUp <-chan time.Time
	if r.usable() && !missed {
		giveUp = time.After(time.Until(r.began.Add(renewalWait)))
	}
	r.mu.Unlock()

	if fetching != nil {
		select {
		case <-fetching:
		case <-giveUp:
		case <-ctx.Done():
			return nil, providerFault(context.Cause(ctx))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.usable() && (!missed || r.err == nil) {
		return r.set, nil
	}
	return nil, fmt.Errorf("cannot fetch the keys: %w", providerFault(r.err))
}

func (r *remoteKeys) usable() bool {
	return r.set != nil && time.Since(r.fetched) < r.maxAge+outageGrace
}

// renew belongs to no caller, so that one who hangs up does not fail the others.
func (r *remoteKeys) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), providerTimeout)
	defer cancel()
	set, err := r.fetch(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err, r.ended = err, time.Now()
	if err == nil {
		r.set, r.fetched = set, r.ended
	}
	close(r.fetching)
	r.fetching = nil
}
