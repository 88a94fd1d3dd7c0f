package authmethod

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/security/authmethod/authtest"
)

// age makes keys as if they had been fetched that much earlier.
func age(keys Keys, by time.Duration) {
	r := keys.(*remoteKeys)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fetched, r.ended = r.fetched.Add(-by), r.ended.Add(-by)
}

func TestKeysFollowARotation(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	v := &Verifier{Keys: RemoteJWKS(http.DefaultClient, issuer.JWKSURL(), 0)}
	old := issuer.Sign(nil)
	for range 3 {
		_, err := v.Verify(t.Context(), old)
		require.NoError(t, err)
	}
	require.EqualValues(t, 1, issuer.Fetches.Load())

	issuer.Rotate()
	age(v.Keys, fetchInterval)
	_, err := v.Verify(t.Context(), issuer.Sign(nil))
	require.NoError(t, err)
	_, err = v.Verify(t.Context(), old)
	require.ErrorContains(t, err, "has no RS256 key with the ID")
}

func TestUnknownKeysCauseOneFetchInAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches int
		keys := &remoteKeys{maxAge: defaultKeyAge, fetch: func(context.Context) (*keySet, error) {
			fetches++
			return &keySet{}, nil
		}}
		for range 100 {
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() { _, _ = keys.current(t.Context(), true) })
			}
			callers.Wait()
			time.Sleep(fetchInterval / 25)
		}
		require.Equal(t, 4, fetches)
	})
}

func TestOldKeysOutlastAnOutageButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, hangs := &keySet{}, false
		keys := &remoteKeys{maxAge: defaultKeyAge, fetch: func(ctx context.Context) (*keySet, error) {
			if hangs {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return first, nil
		}}
		_, err := keys.current(t.Context(), false)
		require.NoError(t, err)

		hangs = true
		time.Sleep(defaultKeyAge)
		began := time.Now()
		for range 3 {
			set, err := keys.current(t.Context(), false)
			require.NoError(t, err)
			require.Same(t, first, set)
		}
		require.Equal(t, renewalWait, time.Since(began), "on the test's own clock")

		time.Sleep(outageGrace)
		_, err = keys.current(t.Context(), false)
		require.ErrorIs(t, err, ErrProvider)
	})
}

func TestAProviderThatAnswersBadlyIsNamed(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	for body, want := range map[string]string{
		"<html>": "not valid JSON",
		`{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}`: "no public key",
		string(make([]byte, maxProviderReply+1)):  "too large",
	} {
		issuer.Break(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) })
		err := method(t, model.AuthJWT, object{"JWKSURL": issuer.JWKSURL()}).Probe(t.Context())
		require.ErrorIs(t, err, ErrProvider)
		require.ErrorContains(t, err, want)
	}
}
